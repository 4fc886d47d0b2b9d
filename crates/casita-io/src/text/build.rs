//! Turns the fields of a range into a batch, a column at a time.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, BinaryArray, BooleanBuilder, Decimal256Builder, FixedSizeBinaryArray, Float64Array,
    Int64Builder, RecordBatch,
};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, SchemaRef};
use casita_core::error::{Error, Result};
use casita_core::table::values::batch_of;
use casita_core::table::{Column, text};
use casita_format::{Temporal, numbers_to_temporal};

use super::cell::CellReader;
use super::guess::{Kinds, Rules};
use super::plan::{Plan, Reading};
use super::records::{Cells, Flaw, Sink, Span, Window};
use super::{Fault, Outcome, doubles, number};

pub(crate) struct BatchBuilder<'a> {
    schema: &'a SchemaRef,
    columns: Vec<ColumnBuilder<'a>>,
    rows: usize,
}

impl<'a> BatchBuilder<'a> {
    /// Each plan comes with the expected bytes of text in a row. Plans beyond the schema are only checked.
    pub(crate) fn new(
        schema: &'a SchemaRef,
        plans: &[(&'a Plan, f64)],
        rules: &'a Rules,
        rows: usize,
    ) -> Self {
        let column = |&(plan, text_bytes): &(&'a Plan, f64)| {
            let rows = if plan.is_left_out { 0 } else { rows };
            let values = match plan.reading {
                Reading::Text(_) => {
                    let mut offsets = Vec::with_capacity(rows + 1);
                    offsets.push(0);
                    let bytes = Vec::with_capacity((text_bytes * rows as f64) as usize);
                    Values::Text { offsets, bytes, empty_rows: Vec::new() }
                }
                Reading::Integer | Reading::Instant(..) => {
                    Values::Integers(Int64Builder::with_capacity(rows))
                }
                Reading::Boolean => Values::Booleans(BooleanBuilder::with_capacity(rows)),
                Reading::Decimal => Values::Decimals(Decimal256Builder::with_capacity(rows)),
                _ => Values::Doubles { values: Vec::with_capacity(rows), has_missing: false },
            };
            ColumnBuilder { reader: CellReader { plan, rules }, values }
        };
        Self { schema, columns: plans.iter().map(column).collect(), rows: 0 }
    }

    pub(crate) fn finish(self) -> Result<RecordBatch> {
        let columns = self.columns.into_iter().take(self.schema.fields().len()).map(ColumnBuilder::finish);
        batch_of(self.schema, columns.collect::<Result<_>>()?, self.rows)
    }
}

impl Sink for BatchBuilder<'_> {
    fn add(&mut self, window: &Window, width: usize) -> Outcome<()> {
        self.rows += window.records.len();
        self.columns.iter_mut().try_for_each(|builder| {
            let reader = builder.reader;
            builder.add(Cells { window, column: reader.plan.position, width }).map_err(|span| {
                if reader.plan.is_guessed { Fault::Retype } else { Fault::Row(reader.flaw(window, span)) }
            })
        })
    }

    fn flaw(&self, window: &Window, row: &[Span]) -> Option<Flaw> {
        let declared =
            self.columns.iter().map(|builder| builder.reader).filter(|reader| !reader.plan.is_guessed);
        let mut cells = declared.map(|reader| (reader, row[reader.plan.position]));
        cells
            .find(|(reader, span)| !reader.fits(window, *span))
            .map(|(reader, span)| reader.flaw(window, span))
    }
}

struct ColumnBuilder<'a> {
    reader: CellReader<'a>,
    values: Values,
}

enum Values {
    /// A missing value is empty.
    Text {
        offsets: Vec<i32>,
        bytes: Vec<u8>,
        /// Those that are empty, and yet not missing.
        empty_rows: Vec<usize>,
    },
    /// SAS numbers; a missing value is a NaN.
    Doubles {
        values: Vec<f64>,
        has_missing: bool,
    },
    Integers(Int64Builder),
    Booleans(BooleanBuilder),
    Decimals(Decimal256Builder),
}

impl ColumnBuilder<'_> {
    /// The error is the first value that does not fit.
    fn add(&mut self, cells: Cells) -> Result<(), Span> {
        let reader = self.reader;
        let CellReader { plan, rules } = reader;
        let (window, mark) = (cells.window, plan.mark);
        let text = &window.text[..];
        if rules.marks_text {
            self.heed_quotes(cells)?;
        }
        match (&mut self.values, &plan.reading) {
            _ if plan.is_left_out => {
                return cells.spans().find(|&span| reader.text(window, span).is_none()).map_or(Ok(()), Err);
            }
            (Values::Text { offsets, bytes, .. }, Reading::Text(0))
                if !rules.has_missing_values() && plan.field.cas_type().is_variable() =>
            {
                copy_text(cells, offsets, bytes);
            }
            (Values::Text { offsets, bytes, .. }, _) => {
                let width = plan.field.char_width();
                for span in cells.spans() {
                    bytes.extend_from_slice(reader.text_within(window, span, width).ok_or(span)?);
                    offsets.push(bytes.len() as i32);
                }
            }
            (Values::Doubles { values, has_missing }, reading) => {
                let is_double = *plan.field.data_type() == DataType::Float64;
                let is_plain = !rules.misses_numbers && is_double && matches!(reading, Reading::Double);
                let start = values.len();
                match is_plain {
                    true => doubles::append(cells, mark, values),
                    false => values.resize(start + cells.spans().len(), f64::NAN),
                }
                if !has_nan(&values[start..]) {
                    return Ok(());
                }
                for (value, span) in values[start..].iter_mut().zip(cells.spans()) {
                    if value.is_nan() & (span.start < span.end) {
                        let cell = &text[span.range()];
                        let ordinary = if is_plain && mark == b'.' { number::ordinary(cell) } else { None };
                        *value = ordinary.or_else(|| reader.double(cell)).ok_or(span)?;
                    }
                    *has_missing |= value.is_nan();
                }
            }
            (Values::Integers(values), _) => {
                let is_plain = !rules.misses_numbers && *plan.field.data_type() == DataType::Int64;
                for span in cells.spans() {
                    match number::short_whole(&text[span.range()]).filter(|_| is_plain) {
                        Some(whole) => values.append_value(whole),
                        None => values.append_option(reader.integer(&text[span.range()]).ok_or(span)?),
                    }
                }
            }
            (Values::Booleans(values), _) => {
                for span in cells.spans() {
                    values.append_option(reader.boolean(&text[span.range()]).ok_or(span)?);
                }
            }
            (Values::Decimals(values), _) => {
                for span in cells.spans() {
                    values.append_option(reader.decimal(&text[span.range()]).ok_or(span)?);
                }
            }
        }
        Ok(())
    }

    /// Where quotes mark text, `""` is not missing, and `"7"` undoes a guess of numbers.
    fn heed_quotes(&mut self, cells: Cells) -> Result<(), Span> {
        let (CellReader { plan, rules }, window) = (self.reader, cells.window);
        if let Values::Text { offsets, empty_rows, .. } = &mut self.values {
            let rows = (offsets.len() - 1..).zip(cells.spans());
            empty_rows.extend(
                rows.filter(|(_, it)| it.start == it.end && window.is_quoted(*it)).map(|(row, _)| row),
            );
            return Ok(());
        }
        let is_text = |&span: &Span| window.is_quoted(span) && rules.kinds(window, span, Kinds::MAX) == 0;
        cells.spans().find(|span| plan.is_guessed && is_text(span)).map_or(Ok(()), Err)
    }

    fn finish(self) -> Result<ArrayRef> {
        let field = &self.reader.plan.field;
        Ok(match self.values {
            Values::Text { offsets, bytes, empty_rows } => {
                let has_empty =
                    offsets.iter().zip(&offsets[1..]).fold(false, |any, (start, end)| any | (start == end));
                let is_valid =
                    |row: usize| offsets[row] != offsets[row + 1] || empty_rows.binary_search(&row).is_ok();
                let nulls = has_empty.then(|| nulls_unless(offsets.len() - 1, is_valid));
                if field.is_text() {
                    return Ok(Arc::new(text::array(offsets, bytes, nulls)?));
                }
                let binary = BinaryArray::try_new(OffsetBuffer::new(offsets.into()), bytes.into(), nulls)?;
                let &DataType::FixedSizeBinary(width) = field.data_type() else {
                    return Ok(Arc::new(binary));
                };
                let padded = |value: &[u8]| [value, &vec![0; width as usize - value.len()]].concat();
                let values = binary.iter().map(|value| value.map(padded));
                Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(values, width)?)
            }
            Values::Doubles { values, has_missing } => {
                let nulls = has_missing.then(|| nulls_unless(values.len(), |row| !values[row].is_nan()));
                let numbers = Float64Array::new(values.into(), nulls);
                let temporal = match field.data_type() {
                    DataType::Date32 => Temporal::Date,
                    DataType::Time64(_) => Temporal::Time,
                    DataType::Timestamp(..) => Temporal::Datetime,
                    other => return Ok(cast(&numbers, other)?),
                };
                let converted = numbers_to_temporal(&numbers, temporal);
                converted.filter(|array| array.data_type() == field.data_type()).ok_or_else(|| {
                    let (name, cas_type) = (field.name(), field.cas_type().name());
                    Error::data(format!(
                        "Column '{name}' has a value beyond the range of a {cas_type}. Make it a double."
                    ))
                })?
            }
            Values::Integers(mut values) => cast(&values.finish(), field.data_type())?,
            Values::Booleans(mut values) => Arc::new(values.finish()),
            Values::Decimals(mut values) => {
                let (precision, scale) = self.reader.digits();
                cast(&values.finish().with_precision_and_scale(precision, scale)?, field.data_type())?
            }
        })
    }
}

fn copy_text(cells: Cells, offsets: &mut Vec<i32>, bytes: &mut Vec<u8>) {
    let text = &cells.window.text[..];
    offsets.extend(cells.spans().map(|span| {
        let (source, length) = (&text[span.start as usize..], (span.end - span.start) as usize);
        match source.first_chunk::<32>() {
            // A copy of fixed length is an instruction or two.
            Some(padded) if length <= padded.len() => {
                let end = bytes.len() + length;
                bytes.extend_from_slice(padded);
                bytes.truncate(end);
            }
            _ => bytes.extend_from_slice(&source[..length]),
        }
        bytes.len() as i32
    }));
}

fn has_nan(values: &[f64]) -> bool {
    values.iter().fold(false, |any, value| any | value.is_nan())
}

fn nulls_unless(rows: usize, is_valid: impl Fn(usize) -> bool) -> NullBuffer {
    NullBuffer::new(BooleanBuffer::collect_bool(rows, is_valid))
}
