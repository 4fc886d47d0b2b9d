//! Formats whose seeds are what casita itself writes.

use std::sync::Arc;

use arrow::array::{ArrayRef, Date32Array, Float64Array, RecordBatch, StringArray};
use casita_io::{ExportOptions, ImportOptions, Saving};
use casita_store::saved::Description;
use serde_json::{Value as Json, json};

use crate::harness::{fuzz, read_file};

fn written(name: &str, options: Json) -> Vec<u8> {
    let columns: [(_, ArrayRef); 3] = [
        ("x", Arc::new(Float64Array::from(vec![Some(1.5), None, Some(-1e70)]))),
        ("name", Arc::new(StringArray::from(vec!["Zoë", "", "a\"b"]))),
        ("day", Arc::new(Date32Array::from(vec![0, 20_000, -1]))),
    ];
    let (rows, mut file) = (RecordBatch::try_from_iter(columns).unwrap(), Vec::new());
    let table = Description {
        schema: rows.schema(),
        label: "Rows".into(),
        partitioning: None,
        compressed: false,
        blocks: Vec::new(),
    };
    let (options, scratch): (ExportOptions, _) =
        (serde_json::from_value(options).unwrap(), std::env::temp_dir());
    let mut writer = Saving::new(name, &options, &scratch).unwrap().create(&mut file, table, None).unwrap();
    writer.preview(&rows).and_then(|()| writer.write(&rows, 0, 0)).and_then(|()| writer.finish()).unwrap();
    file
}

fn fuzz_files(name: &str, seeds: Vec<Vec<u8>>, tokens: &[&str]) {
    fuzz(name, seeds, tokens, |_, path| read_file(path, &ImportOptions::default(), 200).map(drop));
}

#[test]
fn transport() {
    let seeds = [5, 8].map(|version| written("t.xpt", json!({"version": version})));
    fuzz_files("transport", seeds.into(), &["9999", "        ", "LABELV8 "]);
}

#[test]
fn packed() {
    fuzz_files(
        "packed",
        ["t.xlsx", "t.csv.zst", "t.json.gz"].map(|name| written(name, json!({}))).into(),
        &[],
    );
}
