//! A text file's rows as fields, parsed in parallel ranges.
//!
//! No thread can know where a row starts in its range, since a line end may lie inside quotes. Each guesses;
//! a guess is right if the range before ends exactly there, and otherwise that range is parsed again.

use std::ops::Range;

use casita_core::error::Result;
use casita_core::process::map_in_pool;

use super::input::Input;
use super::{Fault, Outcome};

pub(crate) const MAX_RECORD_BYTES: usize = 64 << 20;
pub(crate) const WINDOW_BYTES: usize = 128 << 10;
/// Spare bytes after a window's text, so that readers may load whole words past a field's end.
pub(crate) const PADDING: usize = 64;
/// Of a rejected row, this much is kept.
const MOST_REJECTED_BYTES: u64 = 32_767;

/// Cuts one kind of text into fields.
pub(crate) trait Records: Send + Sync {
    fn input(&self) -> &Input;

    fn first_row(&self) -> u64;

    /// One for each field of a row: unique, and never blank.
    fn names(&self) -> &[String];

    /// The columns from here on had no name in the file.
    fn named(&self) -> usize {
        self.names().len()
    }

    /// What rows call a column, where each names its own fields.
    fn keys(&self, _column: usize) -> &[String] {
        &[]
    }

    /// Adds a column for each of these keys that has none.
    fn learn(&mut self, _keys: Vec<String>) -> Result<()> {
        Ok(())
    }

    /// Takes the names and the keys that other files have, where it has no header.
    fn adopt(&mut self, _columns: &mut dyn Iterator<Item = (&str, &[String])>) {}

    /// Where the first row that starts in `range` probably does.
    fn likely_start(&self, range: Range<u64>) -> Result<u64>;

    /// Hands over the rows that start within `range`, and returns where the next one does.
    fn parse(&self, range: Range<u64>, intake: &mut Intake) -> Outcome<u64>;

    fn notes(&self, skipped: &Skipped) -> Vec<String>;
}

/// Where a field's value lies in its window, without quotes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub(crate) fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    pub(crate) fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Record {
    pub span: Span,
    pub fields: u32,
    /// Nothing but delimiters and blanks.
    pub is_empty: bool,
}

/// Whole records of valid UTF-8.
#[derive(Default, Clone)]
pub(crate) struct Window {
    /// Of `text` in the input.
    pub offset: u64,
    pub text: Vec<u8>,
    pub records: Vec<Record>,
    /// The fields of all the records, in order.
    pub spans: Vec<Span>,
}

impl Window {
    pub(crate) fn value(&self, span: Span) -> &[u8] {
        &self.text[span.range()]
    }

    pub(crate) fn is_quoted(&self, span: Span) -> bool {
        span.start > 0 && self.text[span.start as usize - 1] == b'"'
    }

    pub(crate) fn in_input(&self, span: Span) -> Range<u64> {
        self.offset + u64::from(span.start)..self.offset + u64::from(span.end)
    }

    /// Removes the records that `keeps` turns down. It is given each with its fields.
    pub(crate) fn retain(
        &mut self,
        mut keeps: impl FnMut(&Self, &Record, &[Span]) -> Outcome<bool>,
    ) -> Outcome<()> {
        let (mut read, mut spans, mut records) = (0, 0, 0);
        for at in 0..self.records.len() {
            let record = self.records[at];
            let fields = read..read + record.fields as usize;
            read = fields.end;
            if keeps(self, &record, &self.spans[fields.clone()])? {
                self.spans.copy_within(fields, spans);
                self.records[records] = record;
                (spans, records) = (spans + record.fields as usize, records + 1);
            }
        }
        self.spans.truncate(spans);
        self.records.truncate(records);
        Ok(())
    }
}

/// One column's values in a window.
#[derive(Clone, Copy)]
pub(crate) struct Cells<'a> {
    pub window: &'a Window,
    pub column: usize,
    pub width: usize,
}

impl<'a> Cells<'a> {
    pub(crate) fn spans(self) -> impl ExactSizeIterator<Item = Span> + 'a {
        self.window.spans.chunks_exact(self.width).map(move |row| row[self.column])
    }
}

/// What is made of a range's rows.
pub(crate) trait Sink: Send {
    /// Every record of the window has `width` fields.
    fn add(&mut self, window: &Window, width: usize) -> Outcome<()>;

    /// What `add` would refuse a row for.
    fn flaw(&self, _window: &Window, _row: &[Span]) -> Option<Flaw> {
        None
    }
}

/// Why a row cannot be read.
pub(crate) struct Flaw {
    pub offset: u64,
    /// It starts in lower case, and has no full stop.
    pub cause: String,
    pub remedy: String,
}

pub(crate) struct BadRow {
    pub offset: u64,
    pub cause: String,
    pub text: String,
}

/// What a range held besides its rows.
#[derive(Default)]
pub(crate) struct Skipped {
    /// Rows that had the right number of fields, all empty.
    pub empty_rows: u64,
    /// The start of the last row, if that looks like a row of totals.
    pub total_label: Option<String>,
    pub bad_rows: Vec<BadRow>,
    /// Those that no column has yet.
    pub new_keys: Vec<String>,
}

/// Takes a range's rows, good and bad.
pub(crate) struct Intake<'a> {
    records: &'a dyn Records,
    sink: &'a mut dyn Sink,
    pub rejects_rows: bool,
    pub skipped: Skipped,
}

impl Intake<'_> {
    pub(crate) fn add(&mut self, window: &mut Window) -> Outcome<()> {
        if self.rejects_rows {
            window.retain(|window, record, row| match self.sink.flaw(window, row) {
                Some(flaw) => self.reject(window.in_input(record.span), flaw).map(|()| false),
                None => Ok(true),
            })?;
        }
        self.sink.add(window, self.records.names().len())
    }

    /// An error, unless bad rows are to be set aside.
    pub(crate) fn reject(&mut self, row: Range<u64>, flaw: Flaw) -> Outcome<()> {
        if !self.rejects_rows {
            return Err(Fault::Row(flaw));
        }
        // The window no longer has the row as it was written.
        let mut text = vec![0; (row.end - row.start).min(MOST_REJECTED_BYTES) as usize];
        let length = self.records.input().read_at(row.start, &mut text)?;
        let text = String::from_utf8_lossy(&text[..length]).trim_end_matches(['\r', '\n']).to_owned();
        self.skipped.bad_rows.push(BadRow { offset: row.start, cause: flaw.cause, text });
        Ok(())
    }

    /// For a row whose end cannot be told. Returns the start of the next line.
    pub(crate) fn reject_line(&mut self, start: u64, flaw: Flaw) -> Outcome<u64> {
        let end = if self.rejects_rows { self.records.input().next_line(start)? } else { start };
        self.reject(start..end, flaw).map(|()| end)
    }
}

/// The outcome of a range.
pub(crate) struct Parsed<T> {
    pub output: T,
    /// Where the next row starts.
    pub end: u64,
    pub skipped: Skipped,
}

/// `count` ranges of `bytes` each from `start`, which is a row's start.
pub(crate) struct Ranges {
    pub start: u64,
    pub bytes: u64,
    pub count: usize,
    pub rejects_rows: bool,
}

impl Ranges {
    /// No parts means the end.
    pub(crate) fn parse<S: Sink, T: Send>(
        &self,
        records: &dyn Records,
        sink: impl Fn() -> S + Sync,
        finish: impl Fn(S) -> Result<T> + Sync,
    ) -> Outcome<Vec<Parsed<T>>> {
        let &Self { start, bytes, count, rejects_rows } = self;
        records.input().seek(start)?;
        let parse = |range: Range<u64>| -> Outcome<Parsed<T>> {
            let mut sink = sink();
            let mut intake = Intake { records, sink: &mut sink, rejects_rows, skipped: Skipped::default() };
            let (end, mut skipped) = (records.parse(range, &mut intake)?, intake.skipped);
            skipped.bad_rows.sort_by_key(|row| row.offset);
            Ok(Parsed { output: finish(sink)?, end, skipped })
        };
        let range = |index: usize| start + index as u64 * bytes..start + (index as u64 + 1) * bytes;
        let attempt = |index: usize| {
            let guess = if index == 0 { start } else { records.likely_start(range(index))? };
            Ok((guess, parse(guess..range(index).end)))
        };
        let attempts = map_in_pool(0..count, attempt)?;
        let (mut parts, mut next) = (Vec::new(), start);
        for (index, (guess, attempt)) in attempts.into_iter().enumerate() {
            let part = if guess == next { attempt? } else { parse(next..range(index).end)? };
            if part.end > next {
                next = part.end;
                parts.push(part);
            }
        }
        Ok(parts)
    }
}
