//! The files that CAS saves: a file header, a table header, then segments of pages of rows.
//!
//! SAS publishes no description of the format. This reader accepts the layout that public files show, and
//! refuses whatever departs from it.

mod cursor;
mod pages;
mod table;

use std::fmt::Display;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use casita_core::error::{Error, Result, WithContext};
use cursor::Cursor;
use pages::Page;
use table::Table;

use super::sas_rows::{CHUNK_BYTES, Cell, RowFile, RowSource, Rows, cannot_read};
use super::{ImportOptions, Source};
use crate::formats::FileFormat;
use crate::options::Kind;

pub(crate) const FORMAT: FileFormat = FileFormat {
    types: &["hdat"],
    extensions: &["sashdat"],
    recognises: is_sashdat,
    kind: Kind::Typed,
    open: |file, opening| open(file.path()?, file.name(), opening.options),
    create: None,
};

const MAGIC: &[u8] = b"SASDNFS ";
/// The size of the file header, and the boundary on which segments start.
const PAGE: u64 = 4096;
/// More than the most columns take with the longest names and labels.
const LONGEST_TABLE_HEADER: u64 = 32 << 20;

/// Whether a file that starts with these bytes, 8 or more, was saved by CAS.
pub fn is_sashdat(head: &[u8]) -> bool {
    head.starts_with(MAGIC)
}

pub fn open(path: &Path, name: &str, options: &ImportOptions) -> Result<Box<dyn Source>> {
    let open = || {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        let header = read_at(&file, 0, size.min(PAGE))?;
        if !is_sashdat(&header) {
            return Err(variant(
                "not a SASHDAT file, or one saved to HDFS or by LASR",
                "it starts otherwise",
            ));
        }
        let length =
            header.get(0xFC8..).filter(|_| size >= PAGE).map(|field| Cursor(field).u64()).transpose()?;
        let length = length.filter(|&length| length <= LONGEST_TABLE_HEADER.min(size - PAGE));
        let length = length.ok_or_else(|| damaged("its table header passes the end of the file"))?;
        let table = Table::parse(&read_at(&file, PAGE, length)?, options.encoding.as_deref())?;
        let pages = pages::find(&file, &header, PAGE + length, table.row_length as u64)?;
        let rows = pages.last().map_or(0, |page| page.rows.end);
        if table.rows != 0 && table.rows != rows {
            let sign = format!("it states {} rows and holds {rows}", table.rows);
            return Err(variant("damaged, or saved with deleted rows", sign));
        }
        let sashdat = Sashdat { file, pages, row_length: table.row_length };
        RowSource::new(sashdat, name, None, table.columns, table.codepage)
    };
    Ok(Box::new(open().context(|| cannot_read(name))?))
}

fn damaged(sign: impl Display) -> Error {
    Error::data(format!("it is truncated or damaged ({sign}). Copy or save it again."))
}

fn variant(kinds: &str, sign: impl Display) -> Error {
    Error::data(format!(
        "it seems to be {kinds} ({sign}). casita reads plain SASHDAT files only: in CAS, save the table \
         without those options, or as Parquet."
    ))
}

fn read_at(file: &File, position: u64, length: u64) -> Result<Vec<u8>> {
    let mut bytes = vec![0; length as usize];
    file.read_exact_at(&mut bytes, position)?;
    Ok(bytes)
}

struct Sashdat {
    file: File,
    pages: Vec<Page>,
    row_length: usize,
}

impl Sashdat {
    /// Each page that `range` touches, with its part of the range.
    fn parts(&self, range: Range<u64>) -> impl Iterator<Item = (&Page, Range<u64>)> {
        let first = self.pages.partition_point(|page| page.rows.end <= range.start);
        let touched = self.pages[first..].iter().take_while(move |page| page.rows.start < range.end);
        touched.map(move |page| (page, page.rows.start.max(range.start)..page.rows.end.min(range.end)))
    }

    /// The stretch of a page's variable data that `cells` of `rows` point to. Values lie in order, past
    /// the `used` bytes of earlier rows, so no file can make its data count twice.
    fn variable_extent(&self, page: &Page, rows: &[u8], cells: &[Cell], used: u64) -> Result<Range<u64>> {
        let each_row = rows.chunks_exact(self.row_length);
        let mut slots = each_row
            .flat_map(|row| cells.iter().map(move |cell| cell.slot(row)))
            .filter(|slot| !slot.is_empty());
        let first = slots.next().unwrap_or(used..used);
        match slots.try_fold(first.end, |end, slot| (slot.start >= end).then_some(slot.end)) {
            Some(end) if first.start >= used && end <= page.variable_bytes => Ok(first.start..end),
            _ => Err(damaged("a variable-length value lies outside its place")),
        }
    }
}

impl RowFile for Sashdat {
    fn stated_rows(&self) -> Option<u64> {
        Some(self.pages.last().map_or(0, |page| page.rows.end))
    }

    fn scan(&self, range: Range<u64>, cells: &[Cell], take: &mut dyn FnMut(&Rows)) -> Result<()> {
        let variable_cells: Vec<Cell> =
            cells.iter().copied().filter(|cell| cell.storage.is_variable()).collect();
        let (row_length, step) = (self.row_length as u64, CHUNK_BYTES.div_ceil(self.row_length));
        for (page, part) in self.parts(range) {
            let mut used = 0;
            for first in part.clone().step_by(step) {
                let position = page.rows_at + (first - page.rows.start) * row_length;
                let bytes = read_at(&self.file, position, (part.end - first).min(step as u64) * row_length)?;
                let extent = self.variable_extent(page, &bytes, &variable_cells, used)?;
                let variable =
                    read_at(&self.file, page.variable_at + extent.start, extent.end - extent.start)?;
                take(&Rows {
                    bytes: &bytes,
                    row_length: self.row_length,
                    variable: &variable,
                    variable_start: extent.start,
                });
                used = extent.end;
            }
        }
        Ok(())
    }

    fn cut(&self, range: Range<u64>, bytes: usize) -> u64 {
        let mut room = bytes as u64;
        for (page, part) in self.parts(range.clone()) {
            let row_bytes = page.variable_bytes.div_ceil(page.rows.end - page.rows.start);
            match room.checked_sub(row_bytes * (part.end - part.start)) {
                Some(left) => room = left,
                None => return (part.start + room / row_bytes).max(range.start + 1),
            }
        }
        range.end
    }
}
