//! Brings Arrow data into the form that every block has, and shows any numeric column as SAS numbers.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Float64Array, PrimitiveArray, RecordBatch, RecordBatchOptions, new_null_array,
};
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Field, FieldRef, Float32Type, Float64Type, Int64Type, Schema, SchemaRef,
    TimeUnit,
};

use super::bits::bits_where;
use super::{missing, name};
use crate::error::{Error, Result, WithContext};

/// SAS counts from 1 January 1960, Arrow from 1 January 1970.
pub const DAYS_1960_TO_1970: i32 = 3653;
pub const SECONDS_1960_TO_1970: i64 = DAYS_1960_TO_1970 as i64 * 86_400;

/// The schema under which foreign data is stored: text is plain `Utf8`, nothing is dictionary or
/// run-end encoded, and any column may have missing values.
pub fn stored_schema(schema: &Schema) -> SchemaRef {
    let stored = |field: &FieldRef| {
        let data_type = match stored_type(field.data_type()) {
            DataType::LargeUtf8 | DataType::Utf8View => DataType::Utf8,
            DataType::BinaryView => DataType::Binary,
            other => other,
        };
        field.as_ref().clone().with_data_type(data_type).with_nullable(true)
    };
    Arc::new(Schema::new(schema.fields().iter().map(stored).collect::<Vec<Field>>()))
}

fn stored_type(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Dictionary(_, values) => stored_type(values),
        DataType::RunEndEncoded(_, values) => stored_type(values.data_type()),
        DataType::Utf8View => DataType::Utf8,
        other => map_children(other, stored_type),
    }
}

/// A nested type with each of its parts changed. Any other stays as it is.
pub fn map_children(data_type: &DataType, change: impl Fn(&DataType) -> DataType) -> DataType {
    use DataType::*;
    let child = |field: &FieldRef| Arc::new(field.as_ref().clone().with_data_type(change(field.data_type())));
    match data_type {
        ListView(item) => ListView(child(item)),
        LargeListView(item) => LargeListView(child(item)),
        Union(fields, mode) => Union(fields.iter().map(|(id, field)| (id, child(field))).collect(), *mode),
        List(item) => List(child(item)),
        LargeList(item) => LargeList(child(item)),
        FixedSizeList(item, length) => FixedSizeList(child(item), *length),
        Map(entries, sorted) => Map(child(entries), *sorted),
        Struct(fields) => Struct(fields.iter().map(child).collect()),
        other => other.clone(),
    }
}

/// Gives `batch` the types and names of `schema`, by position, with every NaN null and a NaN under
/// every null float. Columns that already conform are not copied.
pub fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let columns = batch.columns().iter().zip(schema.fields()).map(|(column, field)| {
        let strict = CastOptions { safe: false, ..CastOptions::default() };
        let typed = match column.data_type() == field.data_type() {
            true => column.clone(),
            false => cast_with_options(column, field.data_type(), &strict)
                .context(|| format!("Column '{}'", field.name()))?,
        };
        Ok(conform_missing(&typed))
    });
    batch_of(schema, columns.collect::<Result<_>>()?, batch.num_rows())
}

/// `batch` with the types of `schema`, unless that would change a value.
pub fn convert_exactly(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let convert = |(column, field): (&ArrayRef, &FieldRef)| {
        converted(column, field.data_type()).ok_or_else(|| {
            let (name, from, to) = (field.name(), column.data_type(), field.data_type());
            Error::data(format!(
                "The column '{name}' has a {from} value that {to} cannot hold exactly. Round it first."
            ))
        })
    };
    let columns = batch.columns().iter().zip(schema.fields()).map(convert);
    batch_of(schema, columns.collect::<Result<_>>()?, batch.num_rows())
}

/// `batch` with a missing column for each of `schema`'s that it lacks by name. It has the others, in that order.
pub fn with_absent(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let mut own = batch.schema_ref().fields().iter().zip(batch.columns()).peekable();
    let column = |field: &FieldRef| match own.next_if(|(own, _)| name::same(own.name(), field.name())) {
        Some((own, column)) => (own.clone(), column.clone()),
        None => (field.clone(), new_null_array(field.data_type(), batch.num_rows())),
    };
    let (fields, columns): (Vec<_>, _) = schema.fields().iter().map(column).unzip();
    batch_of(&Arc::new(Schema::new(fields)), columns, batch.num_rows())
}

/// `None` if a value would change.
pub fn converted(column: &ArrayRef, data_type: &DataType) -> Option<ArrayRef> {
    if column.data_type() == data_type {
        return Some(column.clone());
    }
    if column.logical_null_count() == column.len() {
        return Some(new_null_array(data_type, column.len()));
    }
    let converted = cast(column, data_type).ok()?;
    let has_no_items = matches!(column.data_type(), DataType::List(item) | DataType::LargeList(item) if item.data_type().is_null());
    (has_no_items || cast(&converted, column.data_type()).ok()?.to_data() == column.to_data())
        .then_some(converted)
}

/// A column of missing values, as a block would hold it.
pub fn missing_column(data_type: &DataType, rows: usize) -> ArrayRef {
    conform_missing(&new_null_array(data_type, rows))
}

/// A batch that keeps its row count even with no columns.
pub fn batch_of(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

fn conform_missing(array: &ArrayRef) -> ArrayRef {
    let mended =
        match array.data_type() {
            DataType::Float64 => mend::<Float64Type>(array.as_primitive(), |v| {
                if missing::code(v).is_some() { v } else { f64::NAN }
            }),
            DataType::Float32 => mend::<Float32Type>(array.as_primitive(), |_| f32::NAN),
            _ => None,
        };
    mended.unwrap_or_else(|| array.clone())
}

/// `None` when the nulls already are exactly the NaNs.
fn mend<T: ArrowPrimitiveType>(
    array: &PrimitiveArray<T>,
    under_null: impl Fn(T::Native) -> T::Native,
) -> Option<ArrayRef> {
    let values = array.values();
    #[allow(clippy::eq_op)]
    let numbers = NullBuffer::new(bits_where(values, |value| value == value));
    if numbers.null_count() + array.null_count() == 0 || array.nulls() == Some(&numbers) {
        return None;
    }
    let valid = NullBuffer::union(array.nulls(), Some(&numbers))?;
    let mut mended = values.to_vec();
    (!valid.inner()).set_indices().for_each(|row| mended[row] = under_null(mended[row]));
    Some(Arc::new(PrimitiveArray::<T>::new(mended.into(), Some(valid))))
}

/// A numeric column as SAS sees it: dates are days, and datetimes seconds, since 1960; times are seconds.
/// A stored double column is shared, not copied. Missing values are null, with a NaN under them.
pub fn sas_numbers(array: &ArrayRef) -> Result<Float64Array> {
    let per_second = |unit: &TimeUnit| match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    };
    let ticks = |per_unit: i64, epoch: i64| -> Result<ArrayRef> {
        let ticks = cast(array, &DataType::Int64)?;
        let convert = |t: i64| (t / per_unit) as f64 + epoch as f64 + (t % per_unit) as f64 / per_unit as f64;
        Ok(Arc::new(ticks.as_primitive::<Int64Type>().unary::<_, Float64Type>(convert)))
    };
    let doubles = match array.data_type() {
        DataType::Float64 => return Ok(array.as_primitive().clone()),
        DataType::Date32 => ticks(1, DAYS_1960_TO_1970.into())?,
        DataType::Date64 => ticks(86_400_000, DAYS_1960_TO_1970.into())?,
        DataType::Timestamp(unit, _) => ticks(per_second(unit), SECONDS_1960_TO_1970)?,
        DataType::Time32(unit) | DataType::Time64(unit) | DataType::Duration(unit) => {
            ticks(per_second(unit), 0)?
        }
        _ => cast(array, &DataType::Float64)?,
    };
    Ok(conform_missing(&doubles).as_primitive().clone())
}

/// The values, with a NaN for each null. A stored column has that already, and is shared; a kernel's output
/// may have numbers under its nulls, and is copied.
pub fn doubles(array: &Float64Array) -> ScalarBuffer<f64> {
    let values = array.values();
    let stale = array.nulls().map(|valid| &!valid.inner() & &bits_where(values, |value| !value.is_nan()));
    let Some(stale) = stale.filter(BooleanBuffer::has_true) else { return values.clone() };
    let mut mended = values.to_vec();
    stale.set_indices().for_each(|row| mended[row] = f64::NAN);
    mended.into()
}

/// The bytes that a batch's rows take in a block, counting only its own part of any shared buffer.
pub fn batch_bytes(batch: &RecordBatch) -> usize {
    let bytes = |column: &ArrayRef| {
        column.to_data().get_slice_memory_size().unwrap_or_else(|_| column.get_buffer_memory_size())
    };
    batch.columns().iter().map(bytes).sum()
}

/// Text as SAS compares it: trailing blanks do not count.
pub fn trim_blanks(text: &[u8]) -> &[u8] {
    &text[..text.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1)]
}
