//! Splits text into records and fields, a cache-sized window at a time.
//!
//! A quote opens a quoted field only at the field's start, and any of LF, CRLF and CR ends a record.

use std::ops::Range;

use casita_core::table::column::MAX_COLUMNS;
use fearless_simd::Level;

use super::tidy::TidySplitter;
use crate::text::input::Input;
use crate::text::records::{Flaw, MAX_RECORD_BYTES, PADDING, Record, Span, WINDOW_BYTES, Window};
use crate::text::{Fault, Outcome};

/// Stands for the quote when quoting is off: UTF-8 never has this byte.
pub(crate) const NO_QUOTE: u8 = 0xFF;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Dialect {
    pub delimiter: u8,
    pub quote: u8,
    pub strip: Strip,
}

/// The fields that lose the blanks around them.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Strip {
    None,
    Unquoted,
    All,
}

/// Yields the records that start within a range. The last of them may end beyond it.
pub(crate) struct Splitter<'a> {
    input: &'a Input,
    dialect: Dialect,
    range: Range<u64>,
    window_bytes: usize,
    longest_record: usize,
    window: Window,
    tidy: TidySplitter,
}

impl<'a> Splitter<'a> {
    pub(crate) fn new(input: &'a Input, dialect: Dialect, range: Range<u64>, longest_record: usize) -> Self {
        let window_bytes = (range.end.saturating_sub(range.start).min(WINDOW_BYTES as u64) as usize).max(256);
        Self {
            input,
            dialect,
            range,
            window_bytes,
            longest_record,
            window: Window::default(),
            tidy: TidySplitter::default(),
        }
    }

    /// Where the next record starts.
    pub(crate) fn offset(&self) -> u64 {
        self.range.start
    }

    /// The window starts small again, since the next bad row may be near.
    pub(crate) fn skip_to(&mut self, offset: u64) {
        (self.range.start, self.window_bytes) = (offset, 1024);
    }

    pub(crate) fn next_window(&mut self) -> Outcome<Option<&mut Window>> {
        let window = &mut self.window;
        while !self.range.is_empty() {
            window.offset = self.range.start;
            window.text.resize(self.window_bytes + PADDING, 0);
            let length = self.input.read_at(window.offset, &mut window.text[..self.window_bytes])?;
            if length == 0 {
                break;
            }
            let is_last = length < self.window_bytes;
            let (valid, is_invalid) = match simdutf8::compat::from_utf8(&window.text[..length]) {
                Ok(_) => (length, false),
                Err(error) => (error.valid_up_to(), is_last || error.error_len().is_some()),
            };
            // A window that grew for one long record must not go on to hold millions of short ones.
            let stop = (self.range.end - window.offset).min(WINDOW_BYTES as u64) as usize;
            window.records.clear();
            window.spans.clear();
            let is_stripped = self.dialect.strip != Strip::None;
            let tidy = if is_stripped {
                0
            } else {
                self.tidy.split(Level::new(), window, self.dialect, valid.min(stop))
            };
            let (used, halt) = split(window, self.dialect, valid, is_last && !is_invalid, tidy..stop);
            if used > 0 {
                // Whatever halted the split is met again at the start of the next window.
                self.range.start += used as u64;
                self.window_bytes = (2 * self.window_bytes).min(WINDOW_BYTES.max(2 * used));
                return Ok(Some(window));
            }
            let (at, cause, remedy) = match halt {
                Some(Halt::StrayQuote(at)) => (
                    at,
                    "a quoted field starts here, but its closing quote is followed by more text".to_owned(),
                    "Close the field, double the quotes inside it, or set importOptions.quoteChar to \"\" if quotes \
                     are plain text.",
                ),
                Some(Halt::UnclosedQuote(at)) => (
                    at,
                    "a quote is opened and never closed".to_owned(),
                    "Close it, or set importOptions.quoteChar to \"\" if quotes are plain text.",
                ),
                Some(Halt::TooManyFields) => (
                    0,
                    format!(
                        "there are more than {MAX_COLUMNS} fields, which is the most that a table may have"
                    ),
                    "Check the delimiter and the line ends.",
                ),
                _ if is_invalid => {
                    return Err(Fault::Row(self.input.invalid_at(window.offset + valid as u64)));
                }
                _ if self.window_bytes > self.longest_record => (
                    0,
                    format!("the row is longer than the limit of {} MiB", MAX_RECORD_BYTES >> 20),
                    "Look for a quote that is never closed.",
                ),
                _ => {
                    self.window_bytes = (self.window_bytes * 4).min(self.longest_record + 1);
                    continue;
                }
            };
            return Err(Fault::Row(Flaw {
                offset: window.offset + at as u64,
                cause,
                remedy: remedy.to_owned(),
            }));
        }
        Ok(None)
    }
}

pub(crate) enum Halt {
    /// The window ends inside the record.
    Incomplete,
    StrayQuote(usize),
    UnclosedQuote(usize),
    TooManyFields,
}

/// Adds the records that start within `starts`. Returns where the next one does, and any early halt.
pub(crate) fn split(
    window: &mut Window,
    dialect: Dialect,
    length: usize,
    is_last: bool,
    starts: Range<usize>,
) -> (usize, Option<Halt>) {
    let Window { text, records, spans, .. } = window;
    let mut cursor = Cursor { text, dialect, length, is_last, block: starts.start, marks: 0 };
    cursor.marks = cursor.marks_of_block();
    let mut start = starts.start;
    while start < starts.end.min(length) {
        let first = spans.len();
        match cursor.record(start, spans) {
            Ok((next, is_quoted)) => {
                let is_empty =
                    !is_quoted && spans[first..].iter().all(|span| is_blank(&cursor.text[span.range()]));
                records.push(Record {
                    span: Span::new(start, next),
                    fields: (spans.len() - first) as u32,
                    is_empty,
                });
                start = next;
            }
            Err(halt) => {
                spans.truncate(first);
                return (start, Some(halt));
            }
        }
    }
    (start, None)
}

/// Steps from mark to mark: delimiters, quotes and line ends.
struct Cursor<'a> {
    text: &'a mut [u8],
    dialect: Dialect,
    length: usize,
    is_last: bool,
    /// The start of the 64 bytes whose unvisited marks are the bits of `marks`.
    block: usize,
    marks: u64,
}

impl Cursor<'_> {
    /// Written so that the comparisons compile to vector instructions.
    #[inline(always)]
    fn marks_of_block(&self) -> u64 {
        const GATHER_LOW_BITS: u64 = 0x0102_0408_1020_4080;
        let Dialect { delimiter, quote, .. } = self.dialect;
        let mut flags = [0; 64];
        for (flag, &byte) in flags.iter_mut().zip(&self.text[self.block..self.block + 64]) {
            *flag = u8::from((byte == delimiter) | (byte == quote) | (byte == b'\n') | (byte == b'\r'));
        }
        let words = flags.as_chunks().0.iter().enumerate();
        let marks = words.fold(0, |marks, (index, word)| {
            marks | (u64::from_le_bytes(*word).wrapping_mul(GATHER_LOW_BITS) >> 56) << (8 * index)
        });
        match self.length - self.block {
            left @ ..64 => marks & ((1 << left) - 1),
            _ => marks,
        }
    }

    /// The next mark's position and byte. The end of the input counts as a line end.
    #[inline(always)]
    fn next_mark(&mut self) -> Result<(usize, u8), Halt> {
        while self.marks == 0 {
            if self.block + 64 >= self.length {
                return if self.is_last { Ok((self.length, b'\n')) } else { Err(Halt::Incomplete) };
            }
            self.block += 64;
            self.marks = self.marks_of_block();
        }
        let at = self.block + self.marks.trailing_zeros() as usize;
        self.marks &= self.marks - 1;
        Ok((at, self.text[at]))
    }

    /// Adds a record's fields. Returns the start of the next record, and whether any field was quoted.
    #[inline(always)]
    fn record(&mut self, mut start: usize, spans: &mut Vec<Span>) -> Result<(usize, bool), Halt> {
        let Dialect { delimiter, quote, strip } = self.dialect;
        let mut has_quoted = false;
        for _ in 0..MAX_COLUMNS {
            let (mut end, mut mark) = self.next_mark()?;
            let mut quoted = None;
            if mark == quote {
                if self.is_spaces(start..end) {
                    (quoted, end, mark) = self.quoted_field(end)?;
                    has_quoted = true;
                }
                while mark == quote {
                    (end, mark) = self.next_mark()?;
                }
            }
            let span = quoted.unwrap_or(Span::new(start, end));
            let keeps_blanks = strip == Strip::None || (strip == Strip::Unquoted && quoted.is_some());
            spans.push(if keeps_blanks { span } else { stripped(self.text, span) });
            start = end + 1;
            if mark != delimiter {
                if mark == b'\r' && start == self.length && !self.is_last {
                    return Err(Halt::Incomplete);
                }
                if mark == b'\r' && start < self.length && self.text[start] == b'\n' {
                    start = self.next_mark()?.0 + 1;
                }
                return Ok((start.min(self.length), has_quoted));
            }
        }
        Err(Halt::TooManyFields)
    }

    /// The value that the quote at `open` starts, and the next mark. There is no value where the quotes turn
    /// out to be part of the text, as in `"Big" Joe`.
    #[inline(always)]
    fn quoted_field(&mut self, open: usize) -> Result<(Option<Span>, usize, u8), Halt> {
        let quote = self.dialect.quote;
        let (mut has_pairs, mut has_separators) = (false, false);
        loop {
            let (at, mark) = self.next_mark()?;
            if at == self.length {
                return Err(Halt::UnclosedQuote(open));
            }
            if mark != quote {
                has_separators = true;
                continue;
            }
            let (next, mark) = self.next_mark()?;
            if mark == quote && next == at + 1 {
                has_pairs = true;
            } else if mark != quote && self.is_spaces(at + 1..next) {
                let length =
                    if has_pairs { undouble(&mut self.text[open + 1..at], quote) } else { at - open - 1 };
                return Ok((Some(Span::new(open + 1, open + 1 + length)), next, mark));
            } else {
                return if has_separators { Err(Halt::StrayQuote(open)) } else { Ok((None, next, mark)) };
            }
        }
    }

    #[inline(always)]
    fn is_spaces(&self, range: Range<usize>) -> bool {
        range.is_empty() || self.text[range].iter().all(|&byte| byte == b' ')
    }
}

/// Ctrl-Z counts, since old programs end their files with it.
pub(crate) fn is_blank(value: &[u8]) -> bool {
    value.iter().all(|byte| b" \t\x1a".contains(byte))
}

fn stripped(text: &[u8], span: Span) -> Span {
    let rest = text[span.range()].trim_ascii_start();
    let start = span.end as usize - rest.len();
    Span::new(start, start + rest.trim_ascii_end().len())
}

/// Turns each pair of quotes into one, in place, and returns the new length.
pub(crate) fn undouble(value: &mut [u8], quote: u8) -> usize {
    let (mut read, mut written) = (0, 0);
    while read < value.len() {
        value[written] = value[read];
        read += 1 + usize::from(value[read] == quote);
        written += 1;
    }
    written
}
