//! Writes JSON Lines, or an array of records.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow::array::{Array, RecordBatch};
use arrow_json::writer::{EncoderOptions, make_encoder};
use casita_core::error::{Error, Result, WithContext};
use casita_format::to_temporal;
use casita_store::saved::Description;

use crate::saving::{Output, Saving, TableWriter};
use crate::text::write::{Printer, Syntax, TextWriter};

struct Json {
    /// For each column, all that comes before its value.
    keys: Vec<Vec<u8>>,
    is_array: bool,
    infinities: AtomicUsize,
}

pub(crate) fn create<'a>(
    file: Output<'a>,
    table: Description,
    saving: &Saving,
) -> Result<Box<dyn TableWriter + 'a>> {
    let key = |(at, field): (usize, &Arc<arrow::datatypes::Field>)| {
        let mut key = vec![if at == 0 { b'{' } else { b',' }];
        quote(field.name(), &mut key).map(|()| [key, b":".to_vec()].concat())
    };
    let keys = table.schema.fields().iter().enumerate().map(key).collect::<Result<_>>()?;
    let is_array = !saving.options.lines.unwrap_or(saving.extension != "json");
    let json = Json { keys, is_array, infinities: AtomicUsize::new(0) };
    TextWriter::start(file, saving.packing, json, if is_array { b"[".to_vec() } else { Vec::new() })
}

fn quote(text: &str, json: &mut Vec<u8>) -> Result<()> {
    serde_json::to_writer(json, text).map_err(Error::internal)
}

impl Syntax for Json {
    fn rows(&self, rows: &RecordBatch, is_first: bool) -> Result<Vec<u8>> {
        let (fields, options) =
            (rows.schema_ref().fields(), EncoderOptions::default().with_explicit_nulls(true));
        let dated = fields
            .iter()
            .zip(rows.columns())
            .map(|(field, column)| Ok(to_temporal(field, column)?.unwrap_or(column.clone())));
        let columns = dated.collect::<Result<Vec<_>>>()?;
        let cells = fields.iter().zip(&columns).map(|(field, column)| {
            let nested = column.data_type().is_nested().then(|| make_encoder(field, column, &options));
            let nested = nested.transpose().context(|| format!("The column '{}'", field.name()))?;
            Ok((Printer::new(column, true)?, nested))
        });
        let (mut cells, mut json) = (cells.collect::<Result<Vec<_>>>()?, Vec::new());
        for row in 0..rows.num_rows() {
            if self.is_array {
                json.extend_from_slice(if is_first && row == 0 { b"\n" } else { b",\n" });
            }
            for (key, (printer, nested)) in self.keys.iter().zip(&mut cells) {
                json.extend_from_slice(key);
                match (printer.text(row), nested) {
                    _ if printer.is_missing(row) => json.extend_from_slice(b"null"),
                    (_, Some(nested)) => nested.encode(row, &mut json),
                    (Some(text), _) => quote(text, &mut json)?,
                    _ if printer.is_infinite(row) => {
                        self.infinities.fetch_add(1, Relaxed);
                        json.extend_from_slice(b"null");
                    }
                    _ if printer.is_number_or_truth() => printer.print(row, &mut json)?,
                    _ => {
                        json.push(b'"');
                        printer.print(row, &mut json)?;
                        json.push(b'"');
                    }
                }
            }
            json.extend_from_slice(if self.is_array { b"}" } else { b"}\n" });
        }
        Ok(json)
    }

    fn end(&self) -> &[u8] {
        if self.is_array { b"\n]\n" } else { b"" }
    }

    fn warning(&self) -> Option<String> {
        let count = self.infinities.load(Relaxed);
        (count > 0).then(|| format!("JSON has no infinity, so {count} such value(s) were written as null."))
    }
}
