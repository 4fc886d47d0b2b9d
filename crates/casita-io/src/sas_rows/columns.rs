//! Turns rows of fixed length into Arrow columns.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, PrimitiveArray, StringArray};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::datatypes::{ArrowPrimitiveType, DataType, Float64Type, Int32Type, Int64Type};
use casita_core::error::{Error, Result};
use casita_core::table::{missing, text};

use super::codepage::{Codepage, Decoded};
use super::unpadded;

/// How a value is stored in a row.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Storage {
    /// The high bytes of a double: all 8, or fewer.
    Double {
        big_endian: bool,
    },
    /// The high bytes of a double of the IBM 360.
    IbmDouble,
    Int32,
    Int64,
    Char,
    /// An offset and a length, into data kept outside the row.
    Varchar,
    Varbinary,
}

impl Storage {
    pub(crate) fn data_type(self) -> DataType {
        match self {
            Self::Double { .. } | Self::IbmDouble => DataType::Float64,
            Self::Int32 => DataType::Int32,
            Self::Int64 => DataType::Int64,
            Self::Char | Self::Varchar => DataType::Utf8,
            Self::Varbinary => DataType::Binary,
        }
    }

    pub(crate) fn is_variable(self) -> bool {
        matches!(self, Self::Varchar | Self::Varbinary)
    }
}

/// Where a column lies in a row. The reader that makes one checks it against the row's length.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Cell {
    pub storage: Storage,
    pub offset: usize,
    pub length: usize,
}

impl Cell {
    /// The most that a value takes in Arrow's layout, before transcoding and without variable data.
    pub(crate) fn arrow_bytes(self) -> usize {
        match self.storage {
            Storage::Double { .. } | Storage::IbmDouble | Storage::Int64 => 8,
            Storage::Char => 4 + self.length,
            Storage::Int32 | Storage::Varchar | Storage::Varbinary => 4,
        }
    }

    /// The part of its block's variable data that this cell of `row` points to.
    pub(crate) fn slot(self, row: &[u8]) -> Range<u64> {
        let start = u64::from_le_bytes(bytes_at(row, self.offset));
        start..start.saturating_add(u64::from_le_bytes(bytes_at(row, self.offset + 8)))
    }
}

/// Whole rows, with every byte of variable data that the wanted cells point to.
pub(crate) struct Rows<'a> {
    pub bytes: &'a [u8],
    pub row_length: usize,
    pub variable: &'a [u8],
    /// The offset, as slots count it, at which `variable` starts.
    pub variable_start: u64,
}

pub(crate) struct ColumnBuilder {
    cell: Cell,
    values: Values,
}

enum Values {
    Double(Vec<f64>),
    Int32(Vec<i32>),
    Int64(Vec<i64>),
    Bytes { offsets: Vec<i32>, bytes: Vec<u8> },
}

impl ColumnBuilder {
    pub(crate) fn new(cell: Cell, rows: usize) -> Self {
        let values = match cell.storage {
            Storage::Double { .. } | Storage::IbmDouble => Values::Double(Vec::with_capacity(rows)),
            Storage::Int32 => Values::Int32(Vec::with_capacity(rows)),
            Storage::Int64 => Values::Int64(Vec::with_capacity(rows)),
            Storage::Char | Storage::Varchar | Storage::Varbinary => {
                let mut offsets = Vec::with_capacity(rows + 1);
                offsets.push(0);
                Values::Bytes { offsets, bytes: Vec::with_capacity(rows * cell.length) }
            }
        };
        Self { cell, values }
    }

    pub(crate) fn push(&mut self, rows: &Rows) {
        let cell @ Cell { storage, offset, length } = self.cell;
        let each = rows.bytes.chunks_exact(rows.row_length);
        match &mut self.values {
            Values::Double(values) if storage == Storage::IbmDouble => values
                .extend(each.map(|row| from_ibm(short_double(row[offset..][..length].iter()).to_bits()))),
            Values::Double(values) => match storage == (Storage::Double { big_endian: true }) {
                false if length == 8 => {
                    values.extend(each.map(|row| f64::from_le_bytes(bytes_at(row, offset))))
                }
                false => values.extend(each.map(|row| short_double(row[offset..][..length].iter().rev()))),
                true => values.extend(each.map(|row| short_double(row[offset..][..length].iter()))),
            },
            Values::Int32(values) => values.extend(each.map(|row| i32::from_le_bytes(bytes_at(row, offset)))),
            Values::Int64(values) => values.extend(each.map(|row| i64::from_le_bytes(bytes_at(row, offset)))),
            // An offset that wraps is caught in `finish`.
            Values::Bytes { offsets, bytes } if storage == Storage::Char => offsets.extend(each.map(|row| {
                bytes.extend_from_slice(unpadded(&row[offset..][..length]));
                bytes.len() as i32
            })),
            Values::Bytes { offsets, bytes } => offsets.extend(each.map(|row| {
                let (slot, start) = (cell.slot(row), rows.variable_start);
                if !slot.is_empty() {
                    bytes.extend_from_slice(
                        &rows.variable[(slot.start - start) as usize..(slot.end - start) as usize],
                    );
                }
                bytes.len() as i32
            })),
        }
    }

    /// The column, and how many of its values ended part-way through a character. `place` says where a
    /// row of this batch is, for an error.
    pub(crate) fn finish(
        self,
        codepage: &Codepage,
        place: impl Fn(usize) -> String,
    ) -> Result<(ArrayRef, usize)> {
        let (offsets, bytes) = match self.values {
            Values::Double(values) => return Ok((doubles(values), 0)),
            Values::Int32(values) => return Ok((with_nulls::<Int32Type>(values, |v| v != i32::MIN), 0)),
            Values::Int64(values) => return Ok((with_nulls::<Int64Type>(values, |v| v != i64::MIN), 0)),
            Values::Bytes { offsets, bytes } => (offsets, bytes),
        };
        // Decoding can make a byte into three.
        if bytes.len() > i32::MAX as usize / 3 {
            return Err(Error::data(format!(
                "{} starts a run of values that pass 700 MB; leave the column out with vars.",
                place(0)
            )));
        }
        let raw = BinaryArray::try_new(OffsetBuffer::new(offsets.into()), bytes.into(), None)?;
        if self.cell.storage == Storage::Varbinary {
            return Ok((Arc::new(raw), 0));
        }
        if codepage.keeps(raw.value_data())
            && let Ok(text) = StringArray::try_from_binary(raw.clone())
        {
            return Ok((Arc::new(text), 0));
        }
        transcoded(&raw, self.cell, codepage, place)
    }
}

fn transcoded(
    raw: &BinaryArray,
    cell: Cell,
    codepage: &Codepage,
    place: impl Fn(usize) -> String,
) -> Result<(ArrayRef, usize)> {
    let (mut text, mut offsets, mut cut) = (String::with_capacity(raw.value_data().len()), vec![0], 0);
    let mut value = String::new();
    for (row, bytes) in raw.iter().flatten().enumerate() {
        value.clear();
        match codepage.decode(bytes, &mut value) {
            Decoded::Whole => text.push_str(&value),
            Decoded::Invalid => return Err(codepage.invalid(&place(row))),
            Decoded::Cut => {
                cut += 1;
                // SAS cuts by bytes at a column's end. A fragment elsewhere is suspect, so it leaves a mark.
                if cell.storage != Storage::Char || bytes.len() < cell.length {
                    value.push(char::REPLACEMENT_CHARACTER);
                }
                text.push_str(value.trim_end_matches(' '));
            }
        }
        offsets.push(text.len() as i32);
    }
    Ok((Arc::new(text::array(offsets, text.into_bytes(), None)?), cut))
}

fn bytes_at<const N: usize>(row: &[u8], offset: usize) -> [u8; N] {
    let mut bytes = [0; N];
    bytes.copy_from_slice(&row[offset..offset + N]);
    bytes
}

/// The bytes that were not stored count as zero.
fn short_double<'a>(high_first: impl Iterator<Item = &'a u8>) -> f64 {
    let places = (0..8).rev().map(|byte| byte * 8);
    f64::from_bits(high_first.zip(places).fold(0, |bits, (&byte, place)| bits | u64::from(byte) << place))
}

/// A missing value is its character followed by zeros. It is given the form that a sas7bdat file has.
fn from_ibm(bits: u64) -> f64 {
    let (first, fraction) = ((bits >> 56) as u8, bits << 8 >> 8);
    if fraction == 0 && matches!(first, b'.' | b'_' | b'A'..=b'Z') {
        return f64::from_bits(!(u64::from(first) << 40) & 0xFFFF_FF00_0000_0000);
    }
    let size = fraction as f64 * 2f64.powi(4 * (i32::from(first & 0x7F) - 64) - 56);
    if first < 0x80 { size } else { -size }
}

fn doubles(mut values: Vec<f64>) -> ArrayRef {
    let valid = validity(&values, |value| !value.is_nan());
    if let Some(valid) = &valid {
        (!valid.inner()).set_indices().for_each(|row| values[row] = missing_value(values[row]));
    }
    Arc::new(PrimitiveArray::<Float64Type>::new(values.into(), valid))
}

/// SAS writes a missing value as `FFFF`, then the complement of its rank or, on some hosts, of its letter.
fn missing_value(stored: f64) -> f64 {
    let [0, 0, tag, ..] = (!stored.to_bits()).to_be_bytes() else { return f64::NAN };
    match tag {
        _ if stored.to_bits() << 24 != 0 => f64::NAN,
        0 => missing::special(b'_'),
        2..=27 => missing::special(b'A' + tag - 2),
        b'_' | b'A'..=b'Z' => missing::special(tag),
        _ => f64::NAN,
    }
}

fn with_nulls<T: ArrowPrimitiveType>(values: Vec<T::Native>, is_present: fn(T::Native) -> bool) -> ArrayRef {
    let valid = validity(&values, is_present);
    Arc::new(PrimitiveArray::<T>::new(values.into(), valid))
}

fn validity<T: Copy>(values: &[T], is_present: impl Fn(T) -> bool) -> Option<NullBuffer> {
    let complete = values.iter().fold(true, |all, &value| all & is_present(value));
    (!complete)
        .then(|| NullBuffer::new(BooleanBuffer::collect_bool(values.len(), |row| is_present(values[row]))))
}
