use std::io::Write;

use casita_io::ImportOptions;
use flate2::write::GzEncoder;
use serde_json::json;

use crate::harness::{fuzz, read_in_any_ranges};

const SEEDS: [&str; 7] = [
    "id,name,x\n1,\"a,b\",1.5\n2,\"line\nbreak \"\"q\"\"\",-2e3\n3,Zoë,\n4,5\" disk,NA\n",
    "Sales 2024;;\r\n;;\r\nregion;amount;day\r\nNord;1,5;31.01.2024\r\nSüd;-0,25;01.02.2024\r\n",
    "\u{feff}sep=|\n\"a\"|a||\n007|9007199254740993|.A|\n8|1|.|\n",
    "when\tat\n2024-01-02\t10:20:30\r31JAN2024\t7:05 PM\r\r",
    "x\n1\n\n\"\"\n2",
    "a, b\n1, \"x, y\"\n2, z\n",
    "t,u\n2024-01-02T03:04:05.25Z,12345678\n2024-01-02 03:04,0.000001\n",
];

const TOKENS: [&str; 18] = [
    "\"",
    "\"\"",
    ",",
    ";",
    "\t",
    "|",
    "\n",
    "\r",
    "\r\n",
    " ",
    "-",
    ".",
    "e999",
    "0",
    "NA",
    "惠",
    "99999999999999999999",
    ",,\n",
];

#[test]
fn csv() {
    let mut seeds: Vec<Vec<u8>> = SEEDS.map(Into::into).into();
    seeds.push(format!("\u{feff}{}", SEEDS[0]).encode_utf16().flat_map(u16::to_be_bytes).collect());
    let mut packed = GzEncoder::new(Vec::new(), flate2::Compression::none());
    packed.write_all(SEEDS[1].as_bytes()).unwrap();
    seeds.push(packed.finish().unwrap());

    // Found by a long run: each column that is left out reserved memory for a whole batch.
    seeds
        .push(format!("\u{feff}a{}\n", ";".repeat(5000)).encode_utf16().flat_map(u16::to_le_bytes).collect());

    let others = [
        json!({"guessDates": true, "varChars": false, "missingValues": ["1"]}),
        json!({"getNames": false, "keepEmptyRows": true, "stripBlanks": true, "skipRows": 1}),
        json!({"encoding": "shift_jis", "quoteChar": "", "locale": "de_DE"}),
        json!({"vars": [{"type": "int32"}, {"type": "binary"}]}),
        json!({"vars": [{"type": "decquad"}, {"type": "char", "length": 2}], "allowTruncation": true}),
        json!({"vars": [{"informat": "ANYDTDTM"}, {"type": "time"}]}),
        json!({"guessTypes": true}),
        json!({"badRows": "rejects", "vars": [{"type": "double"}]}),
    ];
    let others: [ImportOptions; 8] = others.map(|options| serde_json::from_value(options).unwrap());

    fuzz("csv", seeds, &TOKENS, move |input, path| {
        let _refused = read_in_any_ranges(path, &others[input.len() % others.len()], input.len());
        read_in_any_ranges(path, &ImportOptions::default(), input.len())
    });
}
