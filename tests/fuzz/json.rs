use casita_io::ImportOptions;
use serde_json::json;

use crate::harness::{fuzz, read_in_any_ranges};

const SEEDS: [&str; 4] = [
    "{\"id\":1,\"name\":\"a\\\"b\\u00e9\",\"x\":1.5e3}\n{\"x\":null,\"id\":-2,\"tags\":[{\"id\":1},{\"id\":2}]}\n",
    "[{\"a\":true,\"b\":\"2024-01-02\"},{\"a\":false,\"b\":\"\"},{\"b\":\"}, {\",\"A\":NaN}]",
    "[\n  {\n    \"a\": 9007199254740993,\n    \"b\": {\"c\": []}\n  },\n  {\n    \"a\": 0.5\n  }\n]\n",
    "\u{feff}{\"惠\":\"Zoë\"}\r\n\r\n{}\r\n{\"\":\"NA\"}",
];

const TOKENS: [&str; 15] =
    ["{", "}", "[", "]", ",", ":", "\"", "\\", "\\ud800", "\n", " ", "null", "e999", "惠", "{\"id\":1}\n"];

#[test]
fn json() {
    let options = [
        json!({"fileType": "json", "badRows": "rejects"}),
        json!({"fileType": "json", "guessTypes": true, "badRows": "rejects", "vars": [{"type": "int32"}]}),
        json!({"fileType": "json"}),
    ];
    let [others @ .., plain]: [ImportOptions; 3] =
        options.map(|options| serde_json::from_value(options).unwrap());
    let seeds = SEEDS.iter().flat_map(|seed| [seed.to_string(), seed.replace(',', &format!(",{:150}", ""))]);
    fuzz("json", seeds.map(Into::into).collect(), &TOKENS, move |input, path| {
        let _refused = read_in_any_ranges(path, &others[input.len() % others.len()], input.len());
        read_in_any_ranges(path, &plain, input.len())
    });
}
