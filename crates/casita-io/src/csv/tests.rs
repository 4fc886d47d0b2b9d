use std::io::Write;

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::concat_batches;
use arrow::datatypes::Float64Type;
use casita_core::error::{ErrorKind, Result, Retry};
use fearless_simd::Level;
use flate2::write::GzEncoder;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::prelude::{IndexedRandom, Rng as _, SeedableRng, StdRng};

use super::split::{self, Dialect, Strip};
use super::tidy::TidySplitter;
use crate::text::doubles;
use crate::text::number::{self, Number};
use crate::text::records::{Cells, Span, Window};
use crate::{ImportOptions, Opening, SharedFile, Wave, open_file};

/// Reads as the loader does, with `batches` ranges at a time.
fn load(bytes: &[u8], batch_bytes: usize, batches: usize) -> Result<RecordBatch> {
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(bytes)?;
    let mut source = open_file(
        SharedFile::open(file.path(), "test.csv")?,
        Opening::new(&ImportOptions::default(), file.path(), &|| Ok(())),
    )?;
    let mut read = Vec::new();
    loop {
        let wave = Wave::of_all(&source.schema(), batch_bytes, batches);
        match source.read(&wave) {
            Ok(Some(more)) => read.extend(more),
            Ok(None) => return Ok(concat_batches(&source.schema(), &read)?),
            Err(error) if error.kind == ErrorKind::Retry(Retry::Retype) => {
                source.settle(&|| Ok(()))?;
                read.clear();
            }
            Err(error) => return Err(error),
        }
    }
}

fn stored(text: &str, form: u8) -> Vec<u8> {
    match form {
        0 => {
            let mut packed = GzEncoder::new(Vec::new(), flate2::Compression::fast());
            packed.write_all(text.as_bytes()).unwrap();
            packed.finish().unwrap()
        }
        1 => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        2 => format!("\u{feff}{text}").into_bytes(),
        _ => text.into(),
    }
}

/// Text that invites a wrong guess at a row's start: it has line breaks, and lines that look like rows.
fn awkward_text() -> impl Strategy<Value = String> {
    let pieces = ["a", "é", "惠", " ", ",", ";", "\"", "\n", "\r\n", "\r", "\n7,x,1.5\n8,y,2\n", "\",\""];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..12).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_ranges_give_the_table_that_was_written(
        rows in prop::collection::vec((awkward_text(), prop::option::of(-1e6..1e6f64), 0..3usize), 0..60),
        form in 0..6u8,
        batch_bytes in 1..1500usize,
        batches in 1..9usize,
    ) {
        let mut text = "id,text,x\n0,first,0.5".to_owned();
        for (id, (value, x, line_end)) in rows.iter().enumerate() {
            let needs_quotes = value.contains([',', '\n', '\r']) || value.trim_start().starts_with('"');
            let field = if needs_quotes { format!("\"{}\"", value.replace('"', "\"\"")) } else { value.clone() };
            let x = x.map_or(String::new(), |x| x.to_string());
            text += &format!("{}{id},{field},{x}", ["\n", "\r\n", "\r"][*line_end]);
        }
        let table = load(&stored(&text, form), batch_bytes, batches).unwrap().slice(1, rows.len());
        let values: Vec<_> = table.column(1).as_string::<i32>().iter().map(Option::unwrap_or_default).collect();
        prop_assert_eq!(values, rows.iter().map(|row| &row.0[..]).collect::<Vec<_>>());
        let numbers: Vec<_> = table.column(2).as_primitive::<Float64Type>().iter().collect();
        prop_assert_eq!(numbers, rows.iter().map(|row| row.1).collect::<Vec<_>>());
    }

    #[test]
    fn any_ranges_give_the_same_table_or_error_for_any_text(
        body in prop::collection::vec(prop::sample::select(vec!["1", "x", ",", "\"", "\n", "\r", "\n1,2", " "]), 0..40),
        batch_bytes in 1..100usize,
        batches in 1..9usize,
    ) {
        let text = format!("a,b\n1,2{}", body.concat());
        let outcome = |bytes, batches| load(text.as_bytes(), bytes, batches).map_err(|error| (error.kind, error.message));
        prop_assert_eq!(outcome(batch_bytes, batches), outcome(1 << 20, 1));
    }
}

#[test]
fn short_cuts_read_numbers_as_the_standard_library_does() {
    let mut random = StdRng::seed_from_u64(1);
    for longest in [3, 8, 20] {
        let mut window = Window::default();
        for _ in 0..20_000 {
            let start = window.text.len() as u32;
            let alphabet = b"00123456789900123456789..-+,e/: ";
            window
                .text
                .extend((0..random.random_range(0..=longest)).map(|_| alphabet.choose(&mut random).unwrap()));
            window.spans.push(Span { start, end: window.text.len() as u32 });
        }
        window.text.extend([0; 64]);
        let mut values = Vec::new();
        doubles::append(Cells { window: &window, column: 0, width: 1 }, b'.', &mut values);
        assert!(values.iter().filter(|value| !value.is_nan()).count() > 2000);
        for (value, &span) in values.into_iter().zip(&window.spans) {
            let text = str::from_utf8(window.value(span)).unwrap();
            for value in
                [number::ordinary(text.as_bytes()), (!value.is_nan()).then_some(value)].into_iter().flatten()
            {
                assert_eq!(Ok(value.to_bits()), text.parse().map(f64::to_bits), "{text}");
                assert_eq!(
                    Number::parse(text.as_bytes(), b'.').and_then(Number::exact),
                    Some(value),
                    "{text}"
                );
            }
        }
    }
}

#[test]
fn the_tidy_splitter_agrees_with_the_general_one_on_any_processor() {
    let (mut random, mut records) = (StdRng::seed_from_u64(1), 0);
    let dialect = Dialect { delimiter: b',', quote: b'"', strip: Strip::None };
    let fields = ["", "", " ", "12.5", "some text", "\"\"", "\"a,\r\nb\"", "\"\"\"x\"\" y\""];
    for _ in 0..2000 {
        let mut text = String::new();
        for _ in 0..random.random_range(0..100) {
            text += if random.random_bool(0.01) { "\"" } else { "" };
            text += fields.choose(&mut random).unwrap();
            text += [",", ",", ",", "\n", "\r\n", "\r"].choose(&mut random).unwrap();
        }
        let unsplit = Window { text: [text.as_bytes(), &[b'"'; 64]].concat(), ..Window::default() };
        for level in [Level::new(), Level::baseline()] {
            let (mut tidy, mut general) = (unsplit.clone(), unsplit.clone());
            let used = TidySplitter::default().split(level, &mut tidy, dialect, text.len());
            assert_eq!(split::split(&mut general, dialect, text.len(), true, 0..used).0, used, "{text:?}");
            records += tidy.records.len();
            assert_eq!((tidy.records, tidy.spans, tidy.text), (general.records, general.spans, general.text));
        }
    }
    assert!(records > 20_000, "only {records} records were tidy");
}

#[test]
fn rows_longer_than_a_window_are_read_whole() {
    let long = "ab\n".repeat(200_000);
    let table = load(format!("n,t\n1,\"{long}\"\n2,x\n3,\"{long}\"\n").as_bytes(), 100_000, 4).unwrap();
    assert_eq!(table.column(1).as_string::<i32>().iter().flatten().collect::<Vec<_>>(), [&long, "x", &long]);
}
