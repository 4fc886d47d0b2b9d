//! CSV and other delimited text. `outline` finds the delimiter and the header, and `split` and `tidy` cut the rest into
//! fields, which `text` then reads.

mod footer;
mod outline;
mod rows;
mod split;
#[cfg(test)]
mod tests;
mod tidy;
mod title;
mod write;

use casita_core::error::Result;
use rows::Rows;

use crate::formats::FileFormat;
use crate::options::Kind;
use crate::text::input::Input;
use crate::text::{self, Flavour};
use crate::{Opening, Source};

pub(crate) const FORMAT: FileFormat = FileFormat {
    types: &["csv", "delimited"],
    extensions: &["csv", "tsv", "tab", "txt"],
    kind: Kind::Delimited,
    recognises: |_| false,
    open: |file, opening| {
        let input = Input::open(file, opening.options.encoding.as_deref())?;
        let rows = rows_of(input, opening, Vec::new())?;
        let flavour = Flavour::Csv { delimiter: rows.outline.dialect.delimiter };
        text::open(Box::new(rows), flavour, opening)
    },
    create: Some(write::create),
};

/// A sheet that was written out as CSV, with all its text and nothing else in quotes.
pub(crate) fn open_sheet(input: Input, opening: Opening, notes: Vec<String>) -> Result<Box<dyn Source>> {
    text::open(Box::new(rows_of(input, opening, notes)?), Flavour::Sheet, opening)
}

fn rows_of(input: Input, opening: Opening, notes: Vec<String>) -> Result<Rows> {
    let outline = outline::find(&input, opening.options, notes).map_err(|fault| fault.explain(&input))?;
    Ok(Rows { input, outline, keeps_empty_rows: opening.options.keep_empty_rows })
}
