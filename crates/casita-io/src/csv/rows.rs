//! The data rows of a file.

use std::ops::Range;

use casita_core::error::Result;

use super::outline::Outline;
use super::split::Splitter;
use crate::text::input::Input;
use crate::text::records::{Flaw, Intake, MAX_RECORD_BYTES, Record, Records, Skipped, Window};
use crate::text::{Fault, Outcome, excerpt};

pub(super) struct Rows {
    pub input: Input,
    pub outline: Outline,
    pub keeps_empty_rows: bool,
}

impl Records for Rows {
    fn input(&self) -> &Input {
        &self.input
    }

    fn first_row(&self) -> u64 {
        self.outline.data_start
    }

    fn names(&self) -> &[String] {
        &self.outline.names
    }

    fn named(&self) -> usize {
        self.outline.named
    }

    /// The first line in `range` from which a few rows in a row have the right width.
    fn likely_start(&self, range: Range<u64>) -> Result<u64> {
        const SEARCH_BYTES: usize = 16 << 10;
        const TRIAL_BYTES: u64 = 1024;
        const MOST_TRIALS: usize = 64;
        let is_likely = |&start: &u64| {
            let mut splitter =
                Splitter::new(&self.input, self.outline.dialect, start..start + TRIAL_BYTES, SEARCH_BYTES);
            let fits = |record: &Record| record.is_empty || record.fields as usize == self.names().len();
            matches!(splitter.next_window(), Ok(Some(window)) if window.records.iter().all(fits))
        };
        let mut text = vec![0; SEARCH_BYTES + 1];
        for offset in (range.start - 1..range.end).step_by(SEARCH_BYTES) {
            let length = self.input.read_at(offset, &mut text)?;
            let mut starts = memchr::memchr2_iter(b'\n', b'\r', &text[..length.saturating_sub(1)])
                .filter(|&at| &text[at..at + 2] != b"\r\n")
                .map(|at| offset + at as u64 + 1)
                .peekable();
            if let Some(&first) = starts.peek() {
                return Ok(starts.take(MOST_TRIALS).find(is_likely).unwrap_or(first));
            }
            if length < text.len() {
                break;
            }
        }
        Ok(range.end)
    }

    fn parse(&self, range: Range<u64>, intake: &mut Intake) -> Outcome<u64> {
        let mut splitter = Splitter::new(&self.input, self.outline.dialect, range, MAX_RECORD_BYTES);
        let width = self.names().len();
        loop {
            let window = match splitter.next_window() {
                Ok(Some(window)) => window,
                Ok(None) => return Ok(splitter.offset()),
                Err(Fault::Row(flaw)) => {
                    splitter.skip_to(intake.reject_line(splitter.offset(), flaw)?);
                    continue;
                }
                Err(fault) => return Err(fault),
            };
            if window.records.iter().any(|record| record.is_empty || record.fields as usize != width) {
                self.keep_data_rows(window, intake)?;
            }
            if let Some(last) = window.spans.rchunks(width).next() {
                let mut values = last.iter().map(|&span| window.value(span).trim_ascii());
                intake.skipped.total_label =
                    values.find(|value| !value.is_empty()).filter(|label| is_total(label)).map(excerpt);
            }
            intake.add(window)?;
        }
    }

    fn notes(&self, skipped: &Skipped) -> Vec<String> {
        let mut notes = self.outline.notes.clone();
        if let Some(text) = self.input.footer().filter(|_| self.outline.guesses_footer) {
            notes.push(format!(
                "The text below the rows, from {}, was skipped. importOptions.skipFooter overrides that.",
                excerpt(text)
            ));
        }
        if let count @ 1.. = skipped.empty_rows {
            notes.push(format!(
                "Empty rows were skipped: {count}. importOptions.keepEmptyRows=True loads them."
            ));
        }
        if let Some(label) = &skipped.total_label {
            notes.push(format!(
                "The last row starts with {label}. If it holds totals, leave it out with where."
            ));
        }
        notes
    }
}

impl Rows {
    /// Rejects ragged rows, and removes empty ones.
    fn keep_data_rows(&self, window: &mut Window, intake: &mut Intake) -> Outcome<()> {
        window.retain(|window, record, fields| {
            let is_even = fields.len() == self.names().len();
            if is_even && (!record.is_empty || self.keeps_empty_rows) {
                return Ok(true);
            }
            let row = window.in_input(record.span);
            match record.is_empty {
                true => intake.skipped.empty_rows += u64::from(is_even),
                false => intake
                    .reject(row.clone(), self.ragged(row.start, fields.len(), window.value(fields[0])))?,
            }
            Ok(false)
        })
    }

    fn ragged(&self, offset: u64, fields: usize, first: &[u8]) -> Flaw {
        let counted = |count| if count == 1 { "1 field".to_owned() } else { format!("{count} fields") };
        let (own, usual) = (counted(fields), counted(self.names().len()));
        Flaw {
            offset,
            cause: format!(
                "the row that starts with {} has {own}, but the first row has {usual}",
                excerpt(first)
            ),
            remedy: format!(
                "Mend the row, quoting any text that holds {:?}. If the delimiter is another, a title stands above \
                 the header, or notes below the rows, set importOptions.delimiter, skipRows or skipFooter.",
                char::from(self.outline.dialect.delimiter)
            ),
        }
    }
}

fn is_total(label: &[u8]) -> bool {
    let label = label.strip_suffix(b":").unwrap_or(label);
    ["total", "totals", "grand total", "sum"].iter().any(|word| label.eq_ignore_ascii_case(word.as_bytes()))
}
