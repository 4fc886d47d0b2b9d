//! Writes a table as text. Threads each print some rows, while one writes those before.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Date32Type, Float32Type, Float64Type, Int32Type, Int64Type, TimeUnit};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use casita_core::error::Result;
use casita_core::process::map_in_pool;
use casita_core::table::values;
use chrono::{Datelike, NaiveDate};

use crate::packing::Packing;
use crate::saving::{Output, TableWriter};

/// A thread prints rows of about this size at a time.
const PIECE_BYTES: usize = 512 << 10;

pub(crate) trait Syntax: Sync {
    /// `is_first` if no row came before these.
    fn rows(&self, rows: &RecordBatch, is_first: bool) -> Result<Vec<u8>>;

    fn end(&self) -> &[u8] {
        b""
    }

    fn warning(&self) -> Option<String> {
        None
    }
}

pub(crate) struct TextWriter<'a, S> {
    file: Output<'a>,
    packing: Packing,
    syntax: S,
    has_rows: bool,
    waiting: Vec<Vec<u8>>,
}

impl<'a, S: Syntax + 'a> TextWriter<'a, S> {
    pub(crate) fn start(
        file: Output<'a>,
        packing: Packing,
        syntax: S,
        header: Vec<u8>,
    ) -> Result<Box<dyn TableWriter + 'a>> {
        Ok(Box::new(Self { file, packing, syntax, has_rows: false, waiting: vec![packing.pack(header)?] }))
    }
}

impl<S: Syntax> TableWriter for TextWriter<'_, S> {
    fn write(&mut self, batch: &RecordBatch, _: u32, _: u64) -> Result<()> {
        enum Work<'w> {
            Write(Output<'w>),
            Print(usize),
        }
        let Self { file, packing, syntax, has_rows, waiting } = self;
        let rows = batch.num_rows();
        let step = rows.div_ceil(values::batch_bytes(batch).div_ceil(PIECE_BYTES).max(1)).max(1);
        let work = [Work::Write(&mut **file)].into_iter().chain((0..rows).step_by(step).map(Work::Print));
        *waiting = map_in_pool(work, |work| match work {
            Work::Write(file) => {
                Ok(waiting.iter().try_for_each(|text| file.write_all(text)).map(|()| Vec::new())?)
            }
            Work::Print(start) => packing
                .pack(syntax.rows(&batch.slice(start, step.min(rows - start)), start == 0 && !*has_rows)?),
        })?;
        *has_rows |= rows > 0;
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<Option<String>> {
        if !self.syntax.end().is_empty() {
            self.waiting.push(self.packing.pack(self.syntax.end().to_vec())?);
        }
        self.waiting.iter().try_for_each(|text| self.file.write_all(text))?;
        Ok(self.syntax.warning())
    }
}

/// Prints a column's values. The common types have short cuts, which give the same text as the library.
pub(crate) struct Printer<'a> {
    values: Values<'a>,
    general: ArrayFormatter<'a>,
    nulls: Option<NullBuffer>,
    is_number_or_truth: bool,
    /// Whether a whole double is written `4711.0`, and not `4711`.
    shows_fractions: bool,
}

enum Values<'a> {
    Text(&'a StringArray),
    Doubles(&'a [f64]),
    Singles(&'a [f32]),
    Longs(&'a [i64]),
    Integers(&'a [i32]),
    Dates(&'a [i32]),
    /// With the ticks in a second.
    Moments(&'a [i64], i64),
    Other,
}

impl<'a> Printer<'a> {
    pub(crate) fn new(column: &'a ArrayRef, shows_fractions: bool) -> Result<Self> {
        use arrow::datatypes::{TimestampMicrosecondType, TimestampNanosecondType};
        let values = match column.data_type() {
            DataType::Utf8 => Values::Text(column.as_string()),
            DataType::Float64 => Values::Doubles(column.as_primitive::<Float64Type>().values()),
            DataType::Float32 => Values::Singles(column.as_primitive::<Float32Type>().values()),
            DataType::Int64 => Values::Longs(column.as_primitive::<Int64Type>().values()),
            DataType::Int32 => Values::Integers(column.as_primitive::<Int32Type>().values()),
            DataType::Date32 => Values::Dates(column.as_primitive::<Date32Type>().values()),
            DataType::Timestamp(TimeUnit::Microsecond, None) => {
                Values::Moments(column.as_primitive::<TimestampMicrosecondType>().values(), 1_000_000)
            }
            DataType::Timestamp(TimeUnit::Nanosecond, None) => {
                Values::Moments(column.as_primitive::<TimestampNanosecondType>().values(), 1_000_000_000)
            }
            _ => Values::Other,
        };
        const OPTIONS: &FormatOptions = &FormatOptions::new();
        Ok(Self {
            values,
            general: ArrayFormatter::try_new(column, OPTIONS)?,
            nulls: column.logical_nulls(),
            is_number_or_truth: column.data_type().is_numeric() || *column.data_type() == DataType::Boolean,
            shows_fractions,
        })
    }

    pub(crate) fn is_number_or_truth(&self) -> bool {
        self.is_number_or_truth
    }

    #[inline]
    pub(crate) fn is_missing(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    pub(crate) fn is_infinite(&self, row: usize) -> bool {
        match self.values {
            Values::Doubles(values) => values[row].is_infinite(),
            Values::Singles(values) => values[row].is_infinite(),
            _ => false,
        }
    }

    /// `None` unless the column is text.
    #[inline]
    pub(crate) fn text(&self, row: usize) -> Option<&'a str> {
        if let Values::Text(texts) = self.values { Some(texts.value(row)) } else { None }
    }

    /// For a value that is not missing.
    #[inline]
    pub(crate) fn print(&self, row: usize, text: &mut Vec<u8>) -> Result<()> {
        let mut put = |part: &str| text.extend_from_slice(part.as_bytes());
        let mut put_real = |digits: &str| match digits.as_bytes() {
            [.., b'.', b'0'] if !self.shows_fractions => put(&digits[..digits.len() - 2]),
            [.., b'+', _, _] | [.., b'+', _, _, _] => put(&digits.replace('+', "")),
            _ => put(digits),
        };
        match self.values {
            Values::Text(texts) => put(texts.value(row)),
            Values::Doubles(values) => put_real(zmij::Buffer::new().format(values[row])),
            Values::Singles(values) => put_real(zmij::Buffer::new().format(values[row])),
            Values::Longs(values) => put(itoa::Buffer::new().format(values[row])),
            Values::Integers(values) => put(itoa::Buffer::new().format(values[row])),
            Values::Dates(days) if let Some(date) = date(days[row].into()) => text.extend_from_slice(&date),
            Values::Moments(ticks, second)
                if let Some(date) = date(ticks[row].div_euclid(86_400 * second)) =>
            {
                let within = ticks[row].rem_euclid(86_400 * second);
                text.extend_from_slice(&date);
                put_clock(within / second, within % second * (1_000_000_000 / second), text);
            }
            _ => text.extend_from_slice(self.general.value(row).try_to_string()?.as_bytes()),
        }
        Ok(())
    }
}

fn two_digits(number: i64) -> [u8; 2] {
    [b'0' + (number / 10) as u8, b'0' + (number % 10) as u8]
}

/// For years of four digits.
fn date(days: i64) -> Option<[u8; 10]> {
    let date = NaiveDate::from_epoch_days(days.try_into().ok()?)
        .filter(|date| (0..10_000).contains(&date.year()))?;
    let parts = [date.year() / 100, date.year() % 100, date.month() as i32, date.day() as i32];
    let [[a, b], [c, d], [e, f], [g, h]] = parts.map(|part| two_digits(part.into()));
    Some([a, b, c, d, b'-', e, f, b'-', g, h])
}

/// With 0, 3, 6 or 9 decimals.
fn put_clock(seconds: i64, nanoseconds: i64, text: &mut Vec<u8>) {
    let [[a, b], [c, d], [e, f]] = [seconds / 3600, seconds / 60 % 60, seconds % 60].map(two_digits);
    text.extend_from_slice(&[b'T', a, b, b':', c, d, b':', e, f]);
    if nanoseconds > 0 {
        let length =
            [3, 6].into_iter().find(|&digits| nanoseconds % 10_i64.pow(9 - digits) == 0).unwrap_or(9);
        text.push(b'.');
        text.extend_from_slice(
            &itoa::Buffer::new().format(1_000_000_000 + nanoseconds).as_bytes()[1..=length as usize],
        );
    }
}
