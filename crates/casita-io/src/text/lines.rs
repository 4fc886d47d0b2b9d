//! Counts lines. That takes a pass of its own, so it is done only where a number is to be reported.

use std::io::{BufRead, BufReader, Read};

use casita_core::error::Result;

/// Goes through a text once, from its start.
pub(crate) struct Lines {
    reader: BufReader<Box<dyn Read + Send>>,
    /// The lines and the bytes that were passed.
    lines: u64,
    offset: u64,
    line_start: u64,
    after_return: bool,
}

impl Lines {
    pub(super) fn new(text: Box<dyn Read + Send>) -> Self {
        let reader = BufReader::with_capacity(64 << 10, text);
        Self { reader, lines: 0, offset: 0, line_start: 0, after_return: false }
    }

    pub(super) fn offset(&self) -> u64 {
        self.offset
    }

    /// Goes on to whichever limit comes first, and returns the lines and the bytes that lie before it.
    pub(super) fn pass(&mut self, most_bytes: u64, most_lines: u64) -> Result<(u64, u64)> {
        loop {
            let text = self.reader.fill_buf()?;
            let text = &text[..(most_bytes - self.offset).min(text.len() as u64) as usize];
            for at in memchr::memchr2_iter(b'\n', b'\r', text) {
                let position = self.offset + at as u64;
                let ends_pair = self.after_return && text[at] == b'\n' && self.line_start == position;
                if !ends_pair && self.lines == most_lines {
                    return Ok((self.lines, self.line_start));
                }
                self.lines += u64::from(!ends_pair);
                (self.line_start, self.after_return) = (position + 1, text[at] == b'\r');
            }
            let length = text.len();
            if length == 0 {
                return Ok((
                    self.lines,
                    if self.lines == most_lines { self.line_start } else { self.offset },
                ));
            }
            self.reader.consume(length);
            self.offset += length as u64;
        }
    }
}
