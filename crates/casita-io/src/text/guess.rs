//! Finds each column's type. Every value has a set of kinds that hold it without loss, and a column's set is
//! what its values' sets share. So a guess from the first rows is right exactly if all later values fit it.

use std::ops::RangeInclusive;

use casita_core::table::missing;
use serde::{Deserialize, Serialize};

use super::dates::Spelling;
use super::number::{self, Number};
use super::records::{Cells, Sink, Span, Window};
use super::{Flavour, Outcome, doubles, excerpt};
use crate::ImportOptions;

/// A set of kinds, as bits. Text holds anything, so it needs no bit.
pub(crate) type Kinds = u16;
pub(crate) const EMPTY: Kinds = 1;
/// Only words such as `NA`, which are text unless there is a number among them.
pub(crate) const WORDS: Kinds = 1 << 1;
pub(crate) const INT64: Kinds = 1 << 2;
const POINT: Kinds = 1 << 3;
const COMMA: Kinds = 1 << 4;
pub(crate) const NUMBERS: Kinds = INT64 | POINT | COMMA;
pub(crate) const BOOLEAN: Kinds = 1 << 12;

/// Doubles written with this decimal mark.
pub(crate) fn doubles(mark: u8) -> Kinds {
    if mark == b',' { COMMA } else { POINT }
}

/// Doubles that may have marks between their thousands too.
pub(crate) fn grouped(mark: u8) -> Kinds {
    doubles(mark) << 10
}

pub(crate) fn dates(spelling: Spelling) -> Kinds {
    1 << (5 + spelling as u16)
}

/// What the user, and the kind of file, say about values.
#[derive(Debug, Clone)]
pub(crate) struct Rules {
    missing_values: Vec<String>,
    /// Whether any of those is a number, such as `-999`.
    pub misses_numbers: bool,
    guesses_dates: bool,
    guesses_types: bool,
    pub prefers_integers: bool,
    /// Whether quotes tell text from other values.
    pub marks_text: bool,
    /// Whether text must fit its CHAR column as read, rather than being widened or cut later.
    pub checks_widths: bool,
}

impl Rules {
    pub(crate) fn new(flavour: Flavour, options: &ImportOptions, prefers_integers: bool) -> Self {
        let usual = ["n/a", "N/A", "#N/A", "null", "NULL"].iter().filter(|_| options.guess_types);
        Self {
            missing_values: options
                .missing_values
                .iter()
                .cloned()
                .chain(usual.map(|&it| it.to_owned()))
                .collect(),
            misses_numbers: options.missing_values.iter().any(|it| it.contains(|c: char| c.is_ascii_digit())),
            guesses_dates: options.guess_dates || options.guess_types || options.target.is_some(),
            guesses_types: options.guess_types,
            prefers_integers,
            marks_text: flavour == Flavour::Json || flavour == Flavour::Sheet && !options.guess_types,
            checks_widths: options.nchar_multiplier.is_none() && !options.allow_truncation,
        }
    }

    pub(crate) fn has_missing_values(&self) -> bool {
        !self.missing_values.is_empty()
    }

    pub(crate) fn is_missing(&self, value: &[u8]) -> bool {
        self.missing_values.iter().any(|missing| missing.as_bytes() == value.trim_ascii())
    }

    pub(crate) fn is_text(&self, window: &Window, span: Span) -> bool {
        self.marks_text && window.is_quoted(span)
    }

    fn takes_numbers_as_written(&self, window: &Window, span: Span) -> bool {
        !self.misses_numbers && !self.guesses_types && !self.is_text(window, span)
    }

    /// Those of the kinds `among` that hold a value.
    pub(crate) fn kinds(&self, window: &Window, span: Span, among: Kinds) -> Kinds {
        let (value, is_text) = (window.value(span).trim_ascii(), self.is_text(window, span));
        if value.is_empty() || self.is_missing(value) {
            return among;
        }
        let mark = if value.contains(&b',') { b',' } else { b'.' };
        let is_typed = self.marks_text && !is_text;
        let kinds = match Number::parse(value, mark) {
            Some(Number::Word(word)) if self.prefers_integers && missing::code(word).is_some() => {
                !(EMPTY | INT64)
            }
            Some(Number::Word(word)) if word.is_nan() => !EMPTY,
            Some(_) if is_text => 0,
            Some(Number::Missing) => !(EMPTY | WORDS),
            Some(Number::Word(_)) if is_typed => POINT | COMMA,
            Some(Number::Word(_)) => WORDS | POINT | COMMA,
            Some(whole @ Number::Whole(_)) if whole.exact().is_some() => NUMBERS,
            Some(Number::Whole(_)) => INT64,
            Some(Number::Real(_)) if value.contains(&mark) => doubles(mark),
            Some(Number::Real(_)) => POINT | COMMA,
            Some(Number::Code(_)) => 0,
            None if (is_typed || self.guesses_types && !is_text) && number::truth(value).is_some() => BOOLEAN,
            None if is_typed || self.guesses_dates => {
                let text = String::from_utf8_lossy(value);
                let fits =
                    |&spelling: &Spelling| among & dates(spelling) != 0 && spelling.read(&text).is_some();
                Spelling::ALL.into_iter().filter(fits).map(dates).sum()
            }
            None => 0,
        };
        let may_group = |&mark: &u8| {
            self.guesses_types
                && !self.marks_text
                && among & grouped(mark) != 0
                && (kinds & doubles(mark) != 0
                    || Number::grouped(value, mark).and_then(Number::exact).is_some())
        };
        among & [b'.', b','].into_iter().filter(may_group).map(grouped).fold(kinds, |all, kind| all | kind)
    }
}

/// What some rows show of a column.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Evidence {
    pub kinds: Kinds,
    /// Whether some value's mark cannot be one between thousands, as that of `1,234` can.
    has_sure_mark: bool,
    /// The decimal mark of the first value such as `3.480,50` or `12,50 €`, which is text without an informat.
    pub mark_of_amounts: Option<u8>,
    pub longest: usize,
    total_bytes: usize,
    rows: u64,
    pub most_decimals: usize,
    /// Counts of the values that are numbers by themselves, and of those that are not.
    pub numbers: u64,
    pub others: u64,
    /// The first value after which no number was left among the kinds, and the first with a decimal mark.
    pub first_text: Option<String>,
    pub first_fraction: Option<String>,
}

impl Default for Evidence {
    fn default() -> Self {
        Self {
            kinds: Kinds::MAX,
            has_sure_mark: false,
            mark_of_amounts: None,
            longest: 0,
            total_bytes: 0,
            rows: 0,
            most_decimals: 0,
            numbers: 0,
            others: 0,
            first_text: None,
            first_fraction: None,
        }
    }
}

impl Evidence {
    fn add(&mut self, cells: Cells, rules: &Rules) {
        let mut plain = Vec::new();
        doubles::append(cells, b'.', &mut plain);
        self.rows += plain.len() as u64;
        for (span, plain) in cells.spans().zip(plain) {
            let value = cells.window.value(span);
            self.longest = self.longest.max(value.len());
            self.total_bytes += value.len();
            // Once a column is plainly text, only the lengths are of use.
            if value.is_empty() || (self.kinds == 0 && self.others > self.numbers + 100) {
                continue;
            }
            let mark = value.iter().position(|byte| matches!(byte, b'.' | b','));
            let is_plain = !plain.is_nan() && rules.takes_numbers_as_written(cells.window, span);
            let kinds = match is_plain {
                true => {
                    if mark.is_some() {
                        POINT
                    } else {
                        NUMBERS
                    }
                }
                false => rules.kinds(cells.window, span, self.kinds | NUMBERS),
            };
            self.kinds &= kinds;
            *(if kinds & NUMBERS == 0 { &mut self.others } else { &mut self.numbers }) += 1;
            if self.kinds & NUMBERS == 0 {
                self.first_text.get_or_insert_with(|| excerpt(value));
            }
            if let Some(at) = mark {
                let decimals = value[at + 1..].iter().take_while(|byte| byte.is_ascii_digit()).count();
                self.most_decimals = self.most_decimals.max(decimals);
                if kinds & NUMBERS == 0 && self.mark_of_amounts.is_none() {
                    self.mark_of_amounts = mark_of_amount(value);
                }
                if matches!(kinds & !(grouped(b'.') | grouped(b',')), POINT | COMMA) {
                    self.has_sure_mark = self.has_sure_mark || !may_be_thousands(value.trim_ascii());
                    self.first_fraction.get_or_insert_with(|| excerpt(value));
                }
            }
        }
    }

    pub(crate) fn mean_bytes(&self) -> f64 {
        self.total_bytes as f64 / self.rows.max(1) as f64
    }

    /// Adds what later rows show.
    pub(crate) fn merge(&mut self, later: Self) {
        self.kinds &= later.kinds;
        self.has_sure_mark |= later.has_sure_mark;
        self.mark_of_amounts = self.mark_of_amounts.or(later.mark_of_amounts);
        self.longest = self.longest.max(later.longest);
        self.most_decimals = self.most_decimals.max(later.most_decimals);
        self.total_bytes += later.total_bytes;
        self.rows += later.rows;
        self.numbers += later.numbers;
        self.others += later.others;
        self.first_text = self.first_text.take().or(later.first_text);
        self.first_fraction = self.first_fraction.take().or(later.first_fraction);
    }
}

fn may_be_thousands(number: &[u8]) -> bool {
    let unsigned = number.strip_prefix(b"-").or(number.strip_prefix(b"+")).unwrap_or(number);
    matches!(unsigned, [b'1'..=b'9', middle @ .., b'.' | b',', _, b'0'..=b'9', _] if middle.len() <= 2)
}

fn mark_of_amount(value: &[u8]) -> Option<u8> {
    let is_sign = |c: char| "$€£%+-()".contains(c) || c.is_whitespace();
    let digits = str::from_utf8(value).ok()?.trim_matches(is_sign);
    let at = digits.rfind(['.', ','])?;
    let (mark, whole, fraction) = (digits.as_bytes()[at], &digits[..at], &digits[at + 1..]);
    let is_digits = |part: &str, count: RangeInclusive<usize>| {
        count.contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit())
    };
    let groups: Vec<&str> =
        whole.split([if mark == b',' { '.' } else { ',' }, ' ', '\u{a0}', '\u{202f}']).collect();
    let is_amount = match &groups[..] {
        [first, rest @ ..] if !rest.is_empty() => {
            is_digits(first, 1..=3) && rest.iter().all(|group| is_digits(group, 3..=3))
        }
        _ => {
            is_digits(whole, 1..=20)
                && digits.len() < value.trim_ascii().len()
                && !may_be_thousands(digits.as_bytes())
        }
    };
    (is_amount && is_digits(fraction, 1..=20)).then_some(mark)
}

/// The decimal mark that most columns show beyond doubt; `preferred` wins a tie.
pub(crate) fn decimal_mark<'a>(
    columns: impl Iterator<Item = &'a Evidence> + Clone,
    preferred: u8,
) -> Option<u8> {
    let votes = |mark| {
        columns.clone().filter(|column| column.has_sure_mark && column.kinds & doubles(mark) != 0).count()
    };
    [b'.', b',']
        .into_iter()
        .filter(|&mark| votes(mark) > 0)
        .max_by_key(|&mark| (votes(mark), mark == preferred))
}

/// Gathers the evidence of a range.
pub(crate) struct Survey<'a> {
    rules: &'a Rules,
    pub columns: Vec<Evidence>,
    pub rows: u64,
}

impl<'a> Survey<'a> {
    pub(crate) fn new(rules: &'a Rules, width: usize) -> Self {
        Self { rules, columns: vec![Evidence::default(); width], rows: 0 }
    }
}

impl Sink for Survey<'_> {
    fn add(&mut self, window: &Window, width: usize) -> Outcome<()> {
        self.rows += window.records.len() as u64;
        for (column, evidence) in self.columns.iter_mut().enumerate() {
            evidence.add(Cells { window, column, width }, self.rules);
        }
        Ok(())
    }
}
