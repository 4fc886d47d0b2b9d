use std::fs::File;
use std::path::{Path, PathBuf};

use arrow::array::RecordBatchReader;
use arrow::compute::concat_batches;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::*;
use crate::{ImportOptions, Opening, SharedFile, Wave, open_file};

/// The public sample files, if CASITA_TEST_DATA says where they are.
fn samples(extension: &str) -> Vec<PathBuf> {
    let Some(root) = std::env::var_os("CASITA_TEST_DATA") else { return Vec::new() };
    let paths = Path::new(&root).join(extension).read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension() == Some(extension.as_ref())).collect()
}

fn expected(sample: &Path) -> RecordBatch {
    let file = File::open(sample.with_extension("parquet")).unwrap();
    let reader = ParquetRecordBatchReaderBuilder::try_new(file).unwrap().build().unwrap();
    concat_batches(&reader.schema(), &reader.map(Result::unwrap).collect::<Vec<_>>()).unwrap()
}

#[test]
fn the_size_of_batches_and_the_choice_of_columns_change_no_value() {
    for extension in ["sas7bdat", "sashdat"] {
        for path in samples(extension) {
            let file = SharedFile::open(&path, &path.to_string_lossy()).unwrap();
            let mut source =
                open_file(file, Opening::new(&ImportOptions::default(), &path, &|| Ok(()))).unwrap();
            let whole = expected(&path);
            for (step, batch_bytes) in [(1, 1 << 20), (1, 20_000), (2, 3_000)] {
                let columns: Vec<usize> = (0..whole.num_columns()).step_by(step).collect();
                let schema = Arc::new(source.schema().project(&columns).unwrap());
                let expected = values::conform(&whole.project(&columns).unwrap(), &schema).unwrap();
                let wave = Wave { columns, batch_bytes, batches: 3, tests: Vec::new() };
                let batches: Vec<_> = std::iter::from_fn(|| source.read(&wave).unwrap()).flatten().collect();
                assert!(concat_batches(&schema, &batches).unwrap() == expected, "{path:?} by {batch_bytes}");
                source.settle(&|| Ok(())).unwrap();
            }
        }
    }
}

#[test]
fn only_trailing_blanks_and_nuls_are_padding() {
    for (length, padding) in (0..20).flat_map(|length| (0..20).map(move |padding| (length, padding))) {
        let text = &b"  a \0 b  \xA0 c   d  ! @"[20 - length..];
        let field: Vec<u8> = text.iter().chain(b"  \0".iter().cycle().take(padding)).copied().collect();
        assert_eq!(unpadded(&field), text);
    }
}
