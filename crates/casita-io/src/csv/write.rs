//! Writes CSV.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray};
use casita_core::error::Result;
use casita_store::saved::Description;

use super::outline::{DELIMITERS, character};
use crate::saving::{Output, Saving, TableWriter, refuse_nested};
use crate::text::write::{Printer, Syntax, TextWriter};

struct Csv {
    delimiter: u8,
}

pub(crate) fn create<'a>(
    file: Output<'a>,
    table: Description,
    saving: &Saving,
) -> Result<Box<dyn TableWriter + 'a>> {
    refuse_nested(&table.schema, "CSV")?;
    let options = saving.options;
    let has_tabs = match &*saving.extension {
        "txt" => options.file_type != "csv",
        other => ["tsv", "tab"].contains(&other),
    };
    let usual = Ok(if has_tabs { b'\t' } else { b',' });
    let csv = Csv {
        delimiter: options
            .delimiter
            .as_deref()
            .map_or(usual, |it| character(it, "exportOptions.delimiter"))?,
    };
    let (names, mut header) = (table.schema.fields().iter().map(|field| field.name()), Vec::new());
    if options.put_names.unwrap_or(true) {
        // Bare, these could be taken for a delimiter, for padding, for a comment or for JSON.
        let is_odd = |name: &String| {
            name.starts_with([' ', '#', '[']) || name.bytes().any(|it| DELIMITERS.contains(&it))
        };
        let cells: Vec<ArrayRef> =
            names.clone().map(|name| Arc::new(StringArray::from(vec![name.as_str()])) as _).collect();
        csv.row(
            &csv.columns(&cells)?,
            0,
            if names.clone().any(is_odd) { usize::MAX } else { 0 },
            &mut header,
        )?;
    }
    TextWriter::start(file, saving.packing, csv, header)
}

impl Csv {
    /// Each with whether any of its values may need quotes.
    fn columns<'c>(&self, columns: &'c [ArrayRef]) -> Result<Vec<(Printer<'c>, bool)>> {
        let column = |column: &'c ArrayRef| {
            let printer = Printer::new(column, false)?;
            let is_risky = match column
                .as_string_opt::<i32>()
                .map(|texts| (texts.value_offsets(), texts.value_data()))
            {
                Some((offsets, bytes)) => {
                    self.needs_quotes(&bytes[offsets[0] as usize..offsets[column.len()] as usize])
                }
                None => {
                    !DELIMITERS.contains(&self.delimiter)
                        || !printer.is_number_or_truth() && !column.data_type().is_temporal()
                }
            };
            Ok((printer, is_risky))
        };
        columns.iter().map(column).collect()
    }

    fn needs_quotes(&self, text: &[u8]) -> bool {
        text.iter()
            .fold(false, |any, &byte| any | (byte == self.delimiter) | matches!(byte, b'"' | b'\n' | b'\r'))
    }

    /// The first `quoted` fields get quotes in any case.
    fn row(&self, columns: &[(Printer, bool)], row: usize, quoted: usize, text: &mut Vec<u8>) -> Result<()> {
        for (at, (printer, is_risky)) in columns.iter().enumerate() {
            let start = text.len();
            if !printer.is_missing(row) {
                printer.print(row, text)?;
            }
            if at < quoted || *is_risky && self.needs_quotes(&text[start..]) {
                quote(text, start);
            }
            text.push(self.delimiter);
        }
        text.pop();
        text.push(b'\n');
        Ok(())
    }
}

/// Puts what follows `start` in quotes.
fn quote(text: &mut Vec<u8>, start: usize) {
    if text[start..].contains(&b'"') {
        let value = text.split_off(start);
        text.extend(
            value.into_iter().flat_map(|byte| std::iter::repeat_n(byte, 1 + usize::from(byte == b'"'))),
        );
    }
    text.insert(start, b'"');
    text.push(b'"');
}

impl Syntax for Csv {
    fn rows(&self, rows: &RecordBatch, _: bool) -> Result<Vec<u8>> {
        let (columns, mut text) = (self.columns(rows.columns())?, Vec::new());
        for row in 0..rows.num_rows() {
            let start = text.len();
            self.row(&columns, row, 0, &mut text)?;
            // A row of missing values starts with quotes, or readers would skip it.
            if text[start..].iter().all(|&byte| byte == self.delimiter || byte.is_ascii_whitespace()) {
                text.truncate(start);
                self.row(&columns, row, 1, &mut text)?;
            }
            if row == 16 {
                text.reserve(text.len() * (rows.num_rows() / 15).min((4 << 20) / text.len()));
            }
        }
        Ok(text)
    }
}
