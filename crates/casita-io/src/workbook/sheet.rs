//! A sheet's cells as CSV, in which text and nothing else has quotes.

use std::io::Write;

use calamine::{Data, DataRef, ExcelDateTime, Reader, Sheets};
use casita_core::error::{Error, Result};
use casita_core::memory::Claim;

use super::area::Area;
use super::{NAME, SHEET, Workbook, damaged};
use crate::text::input::Input;
use crate::{SharedFile, Tick};

/// Of the rectangle that holds every cell. One stray cell far away would otherwise make billions of empty ones.
const MOST_CELLS: u64 = 250_000_000;
const DAYS_TO_10000: std::ops::Range<f64> = 1.0..2_958_466.0;

pub(super) struct SheetText<'a> {
    area: &'a Area,
    /// Each row from its first cell to its last.
    text: Vec<u8>,
    rows: Vec<Row>,
    /// Cells such as `#DIV/0!`, and the first of them.
    errors: (u64, String),
    claim: Claim,
}

struct Row {
    number: u32,
    first_column: u32,
    last_column: u32,
    start: usize,
}

impl<'a> SheetText<'a> {
    pub(super) fn read(
        file: &SharedFile,
        workbook: &mut Workbook,
        sheet: &str,
        area: &'a Area,
        tick: Tick,
    ) -> Result<Self> {
        let mut this = Self {
            area,
            text: Vec::new(),
            rows: Vec::new(),
            errors: (0, String::new()),
            claim: Claim::default(),
        };
        file.decoding(NAME, || {
            // Only this kind can be read without holding the whole sheet as cells.
            if let Sheets::Xlsx(workbook) = workbook {
                let mut cells = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
                while let Some(cell) =
                    cells.next_cell().map_err(damaged)?.filter(|it| it.get_position().0 <= *area.rows.end())
                {
                    this.add(cell.get_position(), cell.get_value(), tick)?;
                }
                return Ok(());
            }
            let cells = workbook.worksheet_range(sheet).map_err(damaged)?;
            let (top, left) = cells.start().unwrap_or_default();
            cells.used_cells().try_for_each(|(row, column, value)| {
                this.add((top + row as u32, left + column as u32), &borrowed(value), tick)
            })
        })?;
        Ok(this)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub(super) fn note(&self) -> Option<String> {
        let (count, first) = &self.errors;
        (*count > 0).then(|| format!("Cells with an error, such as {first}, were read as missing: {count}."))
    }

    fn add(&mut self, (number, column): (u32, u32), value: &DataRef, tick: Tick) -> Result<()> {
        let is_blank = matches!(value, DataRef::Empty | DataRef::SharedString(""))
            || matches!(value, DataRef::String(text) if text.is_empty());
        if is_blank || !self.area.rows.contains(&number) || !self.area.columns.contains(&column) {
            return Ok(());
        }
        match self.rows.last_mut() {
            Some(row) if (number, column) <= (row.number, row.last_column) => {
                return Err(damaged("its cells are out of order"));
            }
            Some(row) if row.number == number => {
                self.text.resize(self.text.len() + (column - row.last_column).min(1 << 16) as usize, b',');
                row.last_column = column;
            }
            _ => {
                self.rows.push(Row {
                    number,
                    first_column: column,
                    last_column: column,
                    start: self.text.len(),
                });
                self.rows.len().is_multiple_of(1024).then(tick).transpose()?;
            }
        }
        let capacity = self.text.capacity();
        self.put(value)?;
        // The text is copied once more, to even out the rows.
        (self.text.capacity() > capacity)
            .then(|| self.claim.resize(2 * self.text.capacity() as u64, &SHEET))
            .transpose()
            .map(drop)
    }

    fn put(&mut self, value: &DataRef) -> Result<()> {
        let text = &mut self.text;
        match value {
            DataRef::Int(whole) => text.extend_from_slice(itoa::Buffer::new().format(*whole).as_bytes()),
            DataRef::Float(number) => put_number(*number, text),
            DataRef::SharedString(value) => put_text(value, text),
            DataRef::String(value) => put_text(value, text),
            DataRef::Bool(truth) => write!(text, "{truth}")?,
            DataRef::DateTime(moment) => put_moment(moment, text)?,
            DataRef::DateTimeIso(moment) if !moment.contains([',', '"', '\n', '\r']) => {
                text.extend_from_slice(moment.as_bytes())
            }
            DataRef::DurationIso(span) if let Some(seconds) = seconds_of(span) => put_span(seconds, text)?,
            DataRef::DateTimeIso(value) | DataRef::DurationIso(value) => put_text(value, text),
            DataRef::Error(error) => {
                self.errors.0 += 1;
                if self.errors.0 == 1 {
                    self.errors.1 = error.to_string();
                }
            }
            DataRef::Empty => {}
        }
        Ok(())
    }

    /// With every row as wide as the widest, and without the last `footer` rows.
    pub(super) fn into_input(mut self, name: &str, footer: usize) -> Result<Input> {
        let first_row = *self.area.rows.start();
        let used = self
            .rows
            .last()
            .map_or(0, |last| u64::from(last.number - first_row) + 1)
            .saturating_sub(footer as u64);
        let leftmost =
            self.rows.iter().map(|row| row.first_column).min().filter(|_| !self.area.has_first_column);
        let (left, right) = (
            leftmost.unwrap_or(*self.area.columns.start()),
            self.rows.iter().map(|row| row.last_column).max().unwrap_or(0),
        );
        let width = u64::from(right - left) + 1;
        if used * width > MOST_CELLS {
            return Err(Error::data(format!(
                "The cells of '{name}' span {used} rows and {width} columns, and the limit is {} million cells. Name \
                 the table's own with importOptions.range.",
                MOST_CELLS / 1_000_000
            )));
        }
        let size = self.text.len() as u64 + used * width;
        self.claim.resize(self.text.capacity() as u64 + size + 8 * used, &SHEET)?;
        let (mut text, mut starts) = (Vec::with_capacity(size as usize), Vec::with_capacity(used as usize));
        let pad = |text: &mut Vec<u8>, commas: u32| text.resize(text.len() + commas as usize, b',');
        let mut rows = self.rows.iter().peekable();
        for number in (first_row..=u32::MAX).take(used as usize) {
            starts.push(text.len() as u64);
            match rows.next_if(|row| row.number == number) {
                Some(row) => {
                    pad(&mut text, row.first_column - left);
                    text.extend_from_slice(
                        &self.text[row.start..rows.peek().map_or(self.text.len(), |next| next.start)],
                    );
                    pad(&mut text, right - row.last_column);
                }
                None => pad(&mut text, right - left),
            }
            text.push(b'\n');
        }
        self.claim.resize(size, &SHEET)?;
        Input::of_sheet(SharedFile::in_memory(text, self.claim, name), u64::from(first_row) + 1, starts)
    }
}

fn borrowed(value: &Data) -> DataRef<'_> {
    match value {
        Data::Int(whole) => DataRef::Int(*whole),
        Data::Float(number) => DataRef::Float(*number),
        Data::String(text) => DataRef::SharedString(text),
        Data::Bool(truth) => DataRef::Bool(*truth),
        Data::DateTime(moment) => DataRef::DateTime(*moment),
        Data::DateTimeIso(text) => DataRef::DateTimeIso(text.clone()),
        Data::DurationIso(text) => DataRef::DurationIso(text.clone()),
        Data::Error(error) => DataRef::Error(error.clone()),
        Data::Empty => DataRef::Empty,
    }
}

fn put_number(number: f64, text: &mut Vec<u8>) {
    let mut digits = zmij::Buffer::new();
    let digits = digits.format(number);
    text.extend_from_slice(digits.strip_suffix(".0").unwrap_or(digits).as_bytes());
}

fn put_text(value: &str, text: &mut Vec<u8>) {
    for part in value.split('"') {
        text.push(b'"');
        text.extend_from_slice(part.as_bytes());
        text.push(b'"');
    }
}

fn put_moment(moment: &ExcelDateTime, text: &mut Vec<u8>) -> Result<()> {
    let days = moment.as_f64();
    if moment.is_duration() {
        put_number((days * 86_400e3).round() / 1e3, text);
    } else if (0.0..1.0).contains(&days) {
        put_span((days * 86_400.0).min(86_399.999), text)?;
    } else if DAYS_TO_10000.contains(&days)
        && let (year @ ..10_000, month, day, hour, minute, second, millisecond) = moment.to_ymd_hms_milli()
    {
        write!(text, "{year:04}-{month:02}-{day:02}")?;
        match (hour, minute, second, millisecond) {
            (0, 0, 0, 0) => {}
            (.., 0) => write!(text, "T{hour:02}:{minute:02}:{second:02}")?,
            _ => write!(text, "T{hour:02}:{minute:02}:{second:02}.{millisecond:03}")?,
        }
    } else {
        put_number(days, text);
    }
    Ok(())
}

fn put_span(seconds: f64, text: &mut Vec<u8>) -> Result<()> {
    let milliseconds = (seconds * 1e3).round() as u64;
    let (minutes, rest) = (milliseconds / 60_000, milliseconds % 60_000);
    Ok(write!(text, "{:02}:{:02}:{:02}.{:03}", minutes / 60, minutes % 60, rest / 1000, rest % 1000)?)
}

/// OpenDocument writes a time as `PT13H05M00S`.
fn seconds_of(span: &str) -> Option<f64> {
    let parts = span.strip_prefix("PT")?.strip_suffix('S')?.split(['H', 'M']);
    let parts: Vec<f64> = parts.map(|part| part.parse().ok()).collect::<Option<_>>()?;
    if let [hours, minutes, seconds] = parts[..] {
        Some(3600.0 * hours + 60.0 * minutes + seconds)
    } else {
        None
    }
}
