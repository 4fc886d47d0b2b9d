//! Reads single values as their column's plan says.

use arrow::array::timezone::Tz;
use arrow::compute::kernels::cast_utils::{parse_decimal, string_to_datetime};
use arrow::datatypes::{DataType, Decimal256Type, TimeUnit, i256};
use casita_core::table::values::{SECONDS_1960_TO_1970, trim_blanks};
use casita_core::table::{Column, missing};
use chrono::DateTime;

use super::dates::Spelling;
use super::excerpt;
use super::guess::{EMPTY, Kinds, Rules, WORDS};
use super::number::{self, Number};
use super::plan::{Plan, Reading};
use super::records::{Flaw, Span, Window};

/// Each method gives `None` for a value that does not fit.
#[derive(Clone, Copy)]
pub(super) struct CellReader<'a> {
    pub plan: &'a Plan,
    pub rules: &'a Rules,
}

impl CellReader<'_> {
    fn number(&self, value: &[u8]) -> Option<Number> {
        if self.rules.is_missing(value) {
            return Some(Number::Missing);
        }
        let Plan { mark, is_grouped, .. } = *self.plan;
        Number::parse(value, mark).or_else(|| is_grouped.then(|| Number::grouped(value, mark))?)
    }

    pub(super) fn text<'v>(&self, window: &'v Window, span: Span) -> Option<&'v [u8]> {
        let (value, field) = (window.value(span), &self.plan.field);
        let kinds = |among| self.rules.kinds(window, span, among);
        match (&self.plan.reading, field.data_type()) {
            _ if self.rules.is_missing(value) => Some(b""),
            // Plain text does not change the type of a column that had nothing else so far.
            (Reading::Text(EMPTY | WORDS), _) if !self.plan.is_left_out => {
                let kinds = kinds(Kinds::MAX);
                (kinds == 0 || kinds & WORDS != 0).then_some(value)
            }
            (&Reading::Text(own @ 1..), _) => (kinds(own) == own).then_some(value),
            (_, &DataType::FixedSizeBinary(width)) => (value.len() <= width as usize).then_some(value),
            _ => Some(value),
        }
    }

    /// As [`Self::text`], for a CHAR column if `width` is given.
    pub(super) fn text_within<'v>(
        &self,
        window: &'v Window,
        span: Span,
        width: Option<usize>,
    ) -> Option<&'v [u8]> {
        let value = self.text(window, span)?;
        let Some(width) = width else { return Some(value) };
        Some(trim_blanks(value)).filter(|value| !self.rules.checks_widths || value.len() <= width)
    }

    #[inline(never)]
    pub(super) fn double(&self, value: &[u8]) -> Option<f64> {
        let text = || str::from_utf8(value.trim_ascii()).ok();
        let read = match &self.plan.reading {
            _ if value.is_empty() || self.rules.is_missing(value) => return Some(f64::NAN),
            Reading::Date(spelling) => spelling.read(text()?),
            Reading::Informat(informat) if value.is_ascii() => informat.read_number(text()?),
            // Spreadsheets write these in numbers, and SAS's informats do not know them.
            Reading::Informat(informat) => informat.read_number(
                &text()?.replace('−', "-").replace(['\u{a0}', '\u{202f}'], " ").replace('£', "$"),
            ),
            _ if self.plan.is_guessed => return self.number(value)?.exact(),
            _ => return number::truth(value).map(f64::from).or_else(|| self.held(self.number(value)?)),
        };
        read.or_else(|| self.number(value)?.is_missing().then_some(f64::NAN))
    }

    /// The nearest value of a declared type. A table that is appended to takes no whole number that would change.
    fn held(&self, number: Number) -> Option<f64> {
        const EXACT: f64 = (1u64 << 53) as f64;
        let (nearest, is_single) = (number.nearest(), *self.plan.field.data_type() == DataType::Float32);
        let fits = match number {
            Number::Whole(_) | Number::Code(_) if is_single => {
                f64::from(nearest as f32) == nearest && nearest.abs() < EXACT
            }
            Number::Whole(_) => number.exact().is_some(),
            Number::Code(_) => nearest.abs() < EXACT,
            _ => !is_single || (nearest as f32).is_finite() == nearest.is_finite(),
        };
        (fits || !self.plan.is_appended).then_some(nearest)
    }

    pub(super) fn integer(&self, value: &[u8]) -> Option<Option<i64>> {
        if let Reading::Instant(unit, zone) = &self.plan.reading {
            return self
                .unless_missing(value, || instant(str::from_utf8(value.trim_ascii()).ok()?, unit, zone));
        }
        let whole = match self.number(value)? {
            Number::Word(word) if self.plan.is_guessed && self.rules.prefers_integers => {
                return (word.is_nan() && missing::code(word).is_none()).then_some(None);
            }
            number if number.is_missing() => return Some(None),
            Number::Whole(whole) => whole,
            _ if self.plan.is_guessed => return None,
            // A declared integer may be written as 007 or 12.0.
            _ => {
                let mut parts = value.trim_ascii().splitn(2, |&byte| byte == self.plan.mark);
                let whole = number::whole(parts.next()?)?;
                parts.flatten().all(|&digit| digit == b'0').then_some(whole)?
            }
        };
        let data_type = self.plan.field.data_type();
        let (bits, wide) = (8 * data_type.primitive_width()?, i128::from(whole));
        let least = if data_type.is_unsigned_integer() { 0 } else { -1 << (bits - 1) };
        (least..least + (1 << bits)).contains(&wide).then_some(Some(whole))
    }

    pub(super) fn boolean(&self, value: &[u8]) -> Option<Option<bool>> {
        let digit = || matches!(value.trim_ascii(), b"0" | b"1").then(|| value.trim_ascii() == b"1");
        self.unless_missing(value, || {
            number::truth(value).or_else(|| digit().filter(|_| !self.plan.is_guessed))
        })
    }

    fn unless_missing<T>(&self, value: &[u8], read: impl Fn() -> Option<T>) -> Option<Option<T>> {
        read().map(Some).or_else(|| self.number(value)?.is_missing().then_some(None))
    }

    pub(super) fn digits(&self) -> (u8, i8) {
        match *self.plan.field.data_type() {
            DataType::Decimal32(precision, scale)
            | DataType::Decimal64(precision, scale)
            | DataType::Decimal128(precision, scale)
            | DataType::Decimal256(precision, scale) => (precision, scale),
            _ => (20, 0),
        }
    }

    pub(super) fn decimal(&self, value: &[u8]) -> Option<Option<i256>> {
        if self.number(value)?.is_missing() {
            return Some(None);
        }
        let (precision, scale) = self.digits();
        let mark = char::from(self.plan.mark);
        let text = str::from_utf8(value.trim_ascii()).ok()?.replace(if mark == '.' { ',' } else { '.' }, "");
        // The library would round away what an exponent or a long fraction puts beyond the scale.
        let decimals = text.split_once(mark).map_or(0, |(_, fraction)| fraction.trim_end_matches('0').len());
        let is_exact = !text.contains(['e', 'E']) && decimals as i64 <= scale.into();
        let units = is_exact
            .then(|| parse_decimal::<Decimal256Type>(&text.replace(',', "."), precision, scale).ok())??;
        let is_unsigned = *self.plan.field.data_type() == DataType::UInt64;
        (!is_unsigned || units.to_i128().is_some_and(|whole| u64::try_from(whole).is_ok()))
            .then_some(Some(units))
    }

    pub(super) fn fits(&self, window: &Window, span: Span) -> bool {
        let value = window.value(span);
        match self.plan.reading {
            Reading::Text(_) => self.text_within(window, span, self.plan.field.char_width()).is_some(),
            Reading::Integer | Reading::Instant(..) => self.integer(value).is_some(),
            Reading::Boolean => self.boolean(value).is_some(),
            Reading::Decimal => self.decimal(value).is_some(),
            Reading::Double | Reading::Date(_) | Reading::Informat(_) => self.double(value).is_some(),
        }
    }

    /// Of a value that does not fit a type that was not guessed.
    pub(super) fn flaw(&self, window: &Window, span: Span) -> Flaw {
        let Plan { field, reading, .. } = self.plan;
        let (problem, remedy) = match reading {
            Reading::Text(_) => (
                format!("is longer than {} bytes", field.row_bytes()),
                "Set allowTruncation, raise the length",
            ),
            Reading::Informat(_) => ("does not fit its informat".to_owned(), "Change that"),
            _ if self.plan.is_appended => (
                format!("is not a valid {}", self.type_name()),
                "Change the column's type with alterTable, give an informat",
            ),
            _ => (format!("is not a valid {}", self.type_name()), "Give another type or an informat"),
        };
        Flaw {
            offset: window.in_input(span).start,
            cause: format!(
                "the value {} of column '{}' {problem}",
                excerpt(window.value(span)),
                field.name()
            ),
            remedy: format!(
                "{remedy} in importOptions.vars, or list the value in importOptions.missingValues."
            ),
        }
    }

    fn type_name(&self) -> String {
        let Plan { field, reading, .. } = self.plan;
        match reading {
            Reading::Date(spelling) => format!("{:?}", spelling.temporal()).to_lowercase(),
            _ => field.type_name(),
        }
    }
}

/// A time without an offset is one in `zone`.
fn instant(text: &str, unit: &TimeUnit, zone: &Tz) -> Option<i64> {
    let otherwise = || {
        let seconds = Spelling::Datetime.read(text).filter(|seconds| seconds.fract() == 0.0)? as i64;
        DateTime::from_timestamp(seconds - SECONDS_1960_TO_1970, 0)?
            .naive_utc()
            .and_local_timezone(*zone)
            .single()
    };
    let moment = string_to_datetime(zone, text).ok().or_else(otherwise)?;
    let per_tick = match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    };
    let nanoseconds =
        i128::from(moment.timestamp()) * 1_000_000_000 + i128::from(moment.timestamp_subsec_nanos());
    (nanoseconds % per_tick == 0).then(|| (nanoseconds / per_tick).try_into().ok())?
}
