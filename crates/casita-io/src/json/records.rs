//! Finds the records, and in each the value of every column.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use casita_core::error::{Error, Result};
use casita_core::table::column::MAX_COLUMNS;
use casita_core::table::name;
use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};

use crate::names::column_names;
use crate::text::input::Input;
use crate::text::records::{
    Flaw, Intake, MAX_RECORD_BYTES, PADDING, Record, Records, Skipped, Span, WINDOW_BYTES, Window,
};
use crate::text::{Fault, Outcome, excerpt};

/// No value starts where a window does, so this stands for `null` and for a key that is absent.
const MISSING: Span = Span { start: 0, end: 0 };
/// Records with few keys each, among many columns, would otherwise fill memory with missing values.
const MOST_SPANS: usize = 1 << 16;
const LOOKED_AT_BYTES: usize = 64 << 10;
const UNCLOSED: &str = "the array is never closed, so the file is cut short. Copy it again.";

pub(super) struct Json {
    input: Input,
    first_row: u64,
    is_array: bool,
    /// Then reading can go on after a record that is not valid.
    is_one_a_line: bool,
    is_lone_object: bool,
    names: Vec<String>,
    keys: Vec<Vec<String>>,
    columns: HashMap<String, usize>,
    notes: Vec<String>,
}

/// What reading a window gathers besides its spans.
#[derive(Default)]
struct Gathered {
    /// Text that had escapes, by its place among the spans. It is shorter than as written.
    unescaped: Vec<(usize, String)>,
    new_keys: Vec<String>,
    seen: HashSet<String>,
}

enum Halt {
    /// At this offset in the window.
    Syntax(usize, JiterErrorType),
    /// Valid JSON up to this offset, with such a fault.
    Unfit(usize, String),
}

impl Json {
    /// `wanted` are columns that it has even if no record does.
    pub(super) fn new(input: Input, wanted: Vec<String>) -> Result<Self> {
        let mut head = vec![0; LOOKED_AT_BYTES];
        let length = input.read_at(0, &mut head)?;
        let head = &head[..length];
        let mut start = head.len() - head.trim_ascii_start().len();
        let is_array = head.get(start) == Some(&b'[');
        start += usize::from(is_array);
        start = head.len() - head[start..].trim_ascii_start().len();
        let rest = head[start..].trim_ascii_end();
        let first_line = rest.split(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii();
        if is_array && rest.is_empty() {
            return Err(Fault::At(0, UNCLOSED.to_owned()).explain(&input));
        }
        let mut first = Jiter::new(rest);
        Ok(Self {
            first_row: if is_array && rest == b"]" { length } else { start } as u64,
            is_array,
            is_one_a_line: !is_array && first_line != b"{",
            is_lone_object: !is_array
                && rest.iter().skip(1).any(|byte| b"[{".contains(byte))
                && first.next_skip().and_then(|()| first.finish()).is_ok(),
            keys: vec![Vec::new(); wanted.len()],
            names: wanted,
            columns: HashMap::new(),
            notes: Vec::new(),
            input,
        })
    }

    /// Adds the spans of the record at `start`, and returns its end.
    fn record(
        &self,
        text: &[u8],
        start: usize,
        spans: &mut Vec<Span>,
        found: &mut Gathered,
    ) -> Result<usize, Halt> {
        let mut json = Jiter::new(&text[start..]).with_allow_inf_nan();
        let halt = |error: JiterError| Halt::Syntax(start + error.index, error.error_type);
        if text[start] != b'{' {
            json.next_skip().map_err(halt)?;
            let cause =
                format!("{} is no record, since it is not in braces", excerpt(json.slice_to_current(0)));
            return Err(Halt::Unfit(start + json.current_index(), cause));
        }
        let first = spans.len();
        spans.resize(first + self.names.len(), MISSING);
        let (mut expected, mut fault) = (0, None);
        let mut next = json.known_object().map_err(halt)?;
        while let Some(key) = next {
            let is_expected =
                self.keys.get(expected).and_then(|keys| keys.first()).is_some_and(|own| own == key);
            let column = if is_expected { Some(expected) } else { self.columns.get(key).copied() };
            match column {
                Some(column) if spans[first + column] != MISSING => {
                    fault = Some(format!("the record has the key {} twice", excerpt(key.as_bytes())));
                }
                None if !found.seen.contains(key) => {
                    found.seen.insert(key.to_owned());
                    found.new_keys.push(key.to_owned());
                }
                _ => {}
            }
            let peek = json.peek().map_err(halt)?;
            let (from, mut length) = (start + json.current_index(), 0);
            match peek {
                Peek::String => length = json.known_str().map_err(halt)?.len(),
                _ if peek.is_num() => json.known_number_bytes(peek).map(drop).map_err(halt)?,
                _ => json.known_skip(peek).map_err(halt)?,
            }
            let to = start + json.current_index();
            if let Some(column) = column {
                expected = column + 1;
                spans[first + column] = match peek {
                    Peek::Null => MISSING,
                    Peek::String => Span::new(from + 1, from + 1 + length),
                    _ => Span::new(from, to),
                };
                if peek == Peek::String && length + 2 < to - from {
                    let value = Jiter::new(&text[from..to]).next_str().map_err(halt)?.to_owned();
                    found.unescaped.push((first + column, value));
                }
            }
            next = json.next_key().map_err(halt)?;
        }
        let end = start + json.current_index();
        fault.map_or(Ok(end), |cause| Err(Halt::Unfit(end, cause)))
    }

    /// Where the record after one that ends at `end` starts; `None` if more of the input must be seen.
    fn following(&self, text: &[u8], end: usize, is_last: bool, offset: u64) -> Outcome<Option<usize>> {
        let next = after_separators(text, end);
        let is_closed = self.is_array && text.get(next) == Some(&b']');
        let rest = text[next + usize::from(is_closed)..].trim_ascii_start();
        let fault = |message: &str| Err(Fault::At(offset + next as u64, message.to_owned()));
        match (rest.is_empty(), is_closed) {
            (true, _) if !is_last => Ok(None),
            (true, false) if self.is_array => fault(UNCLOSED),
            (false, true) => {
                fault("more follows the array's end. Write one array, or one record on each line.")
            }
            _ => Ok(Some(text.len() - rest.len())),
        }
    }

    /// Fills the window with whole records that start before `stop`, and returns where the next one does.
    fn split(
        &self,
        window: &mut Window,
        length: usize,
        is_last: bool,
        stop: usize,
        intake: &mut Intake,
        found: &mut Gathered,
    ) -> Outcome<usize> {
        let Window { offset, text, records, spans } = window;
        let (offset, text, mut start) = (*offset, &text[..length], 0);
        let valid_from = |start: usize| match simdutf8::compat::from_utf8(&text[start..]) {
            Ok(_) => (length, false),
            Err(error) => (start + error.valid_up_to(), is_last || error.error_len().is_some()),
        };
        let (mut valid, mut is_invalid) = valid_from(0);
        while start < stop.min(length) && spans.len() < MOST_SPANS {
            if start > valid {
                (valid, is_invalid) = valid_from(start);
            }
            let (kept, escaped, keys) = (spans.len(), found.unescaped.len(), found.new_keys.len());
            let read = match start < valid {
                true => self.record(&text[..valid], start, spans, found),
                false => {
                    Err(Halt::Syntax(valid, JiterErrorType::JsonError(JsonErrorType::EofWhileParsingValue)))
                }
            };
            let flaw = |at: usize, cause| Flaw {
                offset: offset + at as u64,
                cause,
                remedy: "Mend the record.".to_owned(),
            };
            let (end, flaw) = match read {
                Ok(end) => (Some(end), None),
                Err(Halt::Unfit(end, cause)) => (Some(end), Some(flaw(start, cause))),
                Err(Halt::Syntax(at, error)) => {
                    let flaw = match is_cut(&error) || at + 12 >= valid && valid < length {
                        true if is_invalid => Some(self.input.invalid_at(offset + valid as u64)),
                        true if !is_last => None,
                        _ if !is_last && at + 12 >= length => None,
                        _ => Some(flaw(
                            if self.is_one_a_line { start } else { at },
                            format!("the record is not valid JSON ({error})"),
                        )),
                    };
                    match flaw {
                        Some(Flaw { offset, cause, remedy }) if !self.is_one_a_line => {
                            return Err(Fault::At(offset, format!("{cause}. {remedy}")));
                        }
                        Some(flaw) if !intake.rejects_rows => return Err(Fault::Row(flaw)),
                        flaw => {
                            let line = memchr::memchr(b'\n', &text[start..]).map(|at| start + at);
                            (flaw.as_ref().and(line.or(is_last.then_some(length))), flaw)
                        }
                    }
                }
            };
            let next = end.map(|end| self.following(text, end, is_last, offset)).transpose()?.flatten();
            if flaw.is_some() || next.is_none() {
                spans.truncate(kept);
                found.unescaped.truncate(escaped);
                found.new_keys.drain(keys..).for_each(|key| _ = found.seen.remove(&key));
            }
            let Some((end, next)) = end.zip(next) else { break };
            match flaw {
                Some(flaw) => intake.reject(offset + start as u64..offset + end as u64, flaw)?,
                None => records.push(Record {
                    span: Span::new(start, end),
                    fields: self.names.len() as u32,
                    is_empty: false,
                }),
            }
            start = next;
        }
        for (place, value) in found.unescaped.drain(..) {
            window.text[window.spans[place].range()].copy_from_slice(value.as_bytes());
        }
        Ok(start)
    }
}

fn after_separators(text: &[u8], start: usize) -> usize {
    start + text[start..].iter().take_while(|&&byte| byte.is_ascii_whitespace() || byte == b',').count()
}

fn is_cut(error: &JiterErrorType) -> bool {
    use JsonErrorType::*;
    matches!(
        error,
        JiterErrorType::JsonError(
            EofWhileParsingList | EofWhileParsingObject | EofWhileParsingString | EofWhileParsingValue
        )
    )
}

impl Records for Json {
    fn input(&self) -> &Input {
        &self.input
    }

    fn first_row(&self) -> u64 {
        self.first_row
    }

    fn names(&self) -> &[String] {
        &self.names
    }

    fn keys(&self, column: usize) -> &[String] {
        &self.keys[column]
    }

    fn learn(&mut self, keys: Vec<String>) -> Result<()> {
        let unclaimed = (0..self.names.len()).filter(|&at| self.keys[at].is_empty());
        let mut unclaimed: HashMap<_, _> = unclaimed.map(|at| (name::key(&self.names[at]), at)).collect();
        for key in keys {
            if self.columns.contains_key(&key) {
                continue;
            }
            let column = unclaimed.remove(&name::key(&key)).unwrap_or(self.names.len());
            if column == self.names.len() {
                self.names.push(key.clone());
                self.keys.push(Vec::new());
            }
            self.keys[column].push(key.clone());
            self.columns.insert(key, column);
        }
        if self.names.len() > MAX_COLUMNS {
            return Err(Error::data(format!(
                "The records of '{}' have more than {MAX_COLUMNS} keys, and each would be a column. Give all records \
                 the same keys.",
                self.input.name()
            )));
        }
        self.names = column_names(&self.names, self.names.len(), &mut self.notes);
        Ok(())
    }

    fn adopt(&mut self, columns: &mut dyn Iterator<Item = (&str, &[String])>) {
        (self.names, self.keys) = columns.map(|(name, keys)| (name.to_owned(), keys.to_vec())).unzip();
        let keys =
            self.keys.iter().enumerate().flat_map(|(at, keys)| keys.iter().map(move |key| (key.clone(), at)));
        self.columns = keys.collect();
    }

    /// After a line's end, or else between two objects, if the second has only keys that are known.
    fn likely_start(&self, range: Range<u64>) -> Result<u64> {
        const MOST_TRIALS: usize = 256;
        let mut text = vec![0; LOOKED_AT_BYTES];
        let base = range.start.saturating_sub(64).max(self.first_row);
        let length = self.input.read_at(base, &mut text)?;
        let text = &text[..length];
        let ends = memchr::memchr_iter(if self.is_one_a_line { b'\n' } else { b'}' }, text);
        let starts = ends.map(|end| after_separators(text, end + 1));
        let is_likely = |&start: &usize| {
            let mut found = Gathered::default();
            self.is_one_a_line
                || text[start] == b'{'
                    && self.record(text, start, &mut Vec::new(), &mut found).is_ok()
                    && found.seen.is_empty()
        };
        let starts = starts.filter(|&start| start < length && base + start as u64 >= range.start);
        Ok(starts.take(MOST_TRIALS).find(is_likely).map_or(range.end, |start| base + start as u64))
    }

    fn parse(&self, mut range: Range<u64>, intake: &mut Intake) -> Outcome<u64> {
        let (mut window, mut found) = (Window::default(), Gathered::default());
        let mut size = range.end.saturating_sub(range.start).clamp(256, WINDOW_BYTES as u64) as usize;
        while !range.is_empty() && found.new_keys.len() <= MAX_COLUMNS {
            window.offset = range.start;
            window.text.resize(size + PADDING, 0);
            window.records.clear();
            window.spans.clear();
            let length = self.input.read_at(range.start, &mut window.text[..size])?;
            let stop = (range.end - range.start).min(WINDOW_BYTES as u64) as usize;
            match self.split(&mut window, length, length < size, stop, intake, &mut found)? {
                0 if length == 0 => break,
                0 if size > MAX_RECORD_BYTES => {
                    let message = format!(
                        "the record is longer than the limit of {} MiB. If it wraps a list of records, save that \
                         list by itself.",
                        MAX_RECORD_BYTES >> 20
                    );
                    return Err(Fault::At(range.start, message));
                }
                0 => size = (4 * size).min(MAX_RECORD_BYTES + 1),
                used => {
                    intake.add(&mut window)?;
                    (range.start, size) = (range.start + used as u64, size.min(WINDOW_BYTES.max(2 * used)));
                }
            }
        }
        intake.skipped.new_keys = found.new_keys;
        Ok(range.start)
    }

    fn notes(&self, _: &Skipped) -> Vec<String> {
        let lone = "The file holds one JSON object, and so one row. For a row of each record, write an array of records.";
        self.notes.iter().cloned().chain(self.is_lone_object.then(|| lone.to_owned())).collect()
    }
}
