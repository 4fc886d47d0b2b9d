//! Gives a column another type, if every value can be had back from it.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, SchemaRef, TimeUnit};
use arrow::util::display::array_value_to_string;
use casita_core::error::{Error, Result};
use casita_core::table::{CasType, Column, values};
use casita_format::{Temporal, numbers_to_temporal, temporal, to_sas_numbers};

pub(crate) fn retyped(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let column = |((from, column), to): ((&FieldRef, &ArrayRef), &FieldRef)| {
        changed(column, to, "Convert it with a DATA step or SQL", |values| recast(from, values, to))
    };
    let columns = batch.schema_ref().fields().iter().zip(batch.columns()).zip(schema.fields()).map(column);
    values::batch_of(schema, columns.collect::<Result<_>>()?, batch.num_rows())
}

/// As SQL stores values in a column: a number is rounded to the digits that it has, a time is cut to its unit, and text is
/// read as a date or a time. No other value may change.
pub(crate) fn assigned(from: &Field, column: &ArrayRef, to: &Field) -> Result<ArrayRef> {
    use DataType::*;
    let is_cast = match (from.data_type(), to.data_type()) {
        (Timestamp(_, Some(zone)), Timestamp(_, None)) if !["UTC", "+00:00"].contains(&&**zone) => {
            return Err(Error::data(format!(
                "The column '{}' has no time zone, and its new values have one. CAST them to TIMESTAMP for their local time.",
                to.name()
            )));
        }
        (own, wanted)
            if (own.is_numeric() && calendar_kind(to).is_some()
                || wanted.is_numeric() && calendar_kind(from).is_some())
                && column.logical_null_count() < column.len()
                && [from, to].iter().all(|field| {
                    field.format().as_ref().and_then(temporal).is_none() || !field.is_number()
                }) =>
        {
            return Err(Error::data(format!(
                "The column '{}' is {}, and its new values are {}. A number does not say what it counts: write date '1960-01-01' + n, or the like.",
                to.name(),
                to.type_name(),
                from.type_name()
            )));
        }
        (Timestamp(..), Timestamp(..)) | (Time32(_) | Time64(_), Time32(_) | Time64(_)) => true,
        (Utf8, wanted) => wanted.is_temporal(),
        (own, wanted) => own.is_numeric() && (wanted.is_floating() || wanted.is_decimal()),
    };
    let infinities = |values: &ArrayRef| match values.data_type().is_floating() {
        true => Some(
            values::sas_numbers(values).ok()?.values().iter().filter(|value| value.is_infinite()).count(),
        ),
        false => Some(0),
    };
    let convert = |values: &ArrayRef| match is_cast && from.data_type() != to.data_type() {
        // A cast would drop a time of day.
        true if *to.data_type() == Date32 => {
            let moments = cast(values, &Timestamp(TimeUnit::Microsecond, None)).ok()?;
            values::converted(&moments, &Date32).filter(|days| days.null_count() == values.null_count())
        }
        true => cast(values, to.data_type())
            .ok()
            .filter(|new| new.null_count() == values.null_count() && infinities(new) == infinities(values)),
        false => recast(from, values, to),
    };
    changed(column, to, if from.is_text() { "Correct it or CAST it" } else { "Round it or CAST it" }, convert)
}

/// What `convert` makes of a column, or an error that names the first value that it refuses.
fn changed(
    column: &ArrayRef,
    to: &Field,
    remedy: &str,
    convert: impl Fn(&ArrayRef) -> Option<ArrayRef>,
) -> Result<ArrayRef> {
    convert(column).ok_or_else(|| {
        // Halving finds it.
        let rows: Vec<usize> = (1..=column.len()).collect();
        let row = rows.partition_point(|&rows| convert(&column.slice(0, rows)).is_some());
        let value: String = array_value_to_string(column, row).unwrap_or_default().chars().take(40).collect();
        Error::data(format!(
            "The column '{}' has the value '{value}', which would change as {}. {remedy}.",
            to.name(),
            to.type_name()
        ))
    })
}

/// Whether one is a date or time, and the other a number with the format of one.
pub fn are_sas_and_arrow_dates(a: &Field, b: &Field) -> bool {
    let is_number_for = |number: &Field, date: &Field| {
        let is_zoned = matches!(date.data_type(), DataType::Timestamp(_, Some(_)));
        let shown = number.format().as_ref().and_then(temporal).filter(|_| number.data_type().is_floating());
        let is_alike = |kind| (kind == Temporal::Time) == (shown == Some(Temporal::Time));
        shown.is_some() && calendar_kind(date).is_some_and(is_alike) && !is_zoned
    };
    is_number_for(a, b) || is_number_for(b, a)
}

/// As `values::convert_exactly`, with dates counted as SAS does where only one side has a type for them.
pub(crate) fn converted(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let mut pairs = batch.schema_ref().fields().iter().zip(schema.fields());
    let differs = |(from, to): (&FieldRef, &FieldRef)| {
        from.data_type() != to.data_type() && are_sas_and_arrow_dates(from, to)
    };
    if pairs.any(differs) { retyped(batch, schema) } else { values::convert_exactly(batch, schema) }
}

fn calendar_kind(field: &Field) -> Option<Temporal> {
    match field.cas_type() {
        CasType::Date => Some(Temporal::Date),
        CasType::Time => Some(Temporal::Time),
        CasType::Datetime => Some(Temporal::Datetime),
        _ => None,
    }
}

fn recast(from: &Field, column: &ArrayRef, to: &Field) -> Option<ArrayRef> {
    let wanted = to.data_type();
    if from.data_type() == wanted || column.logical_null_count() == column.len() {
        return values::converted(column, wanted);
    }
    match (calendar_kind(from), calendar_kind(to)) {
        _ if from.is_text() && to.is_number() => {
            let filled: StringArray = column
                .as_string::<i32>()
                .iter()
                .map(|text| text.map(str::trim).filter(|it| !it.is_empty()))
                .collect();
            let read = cast(&filled, wanted).ok()?;
            let written = cast(&read, &DataType::Utf8).ok()?;
            written
                .as_string::<i32>()
                .iter()
                .map(|text| text.map(plain))
                .eq(filled.iter().map(|text| text.map(plain)))
                .then_some(read)
        }
        _ if from.data_type().is_floating() && to.is_text() => {
            let texts = cast(column, wanted).ok()?;
            Some(Arc::new(
                texts
                    .as_string::<i32>()
                    .iter()
                    .map(|text| text.map(|it| it.strip_suffix(".0").unwrap_or(it)))
                    .collect::<StringArray>(),
            ))
        }
        // Numbers count from 1960, as SAS's do.
        (None, Some(kind)) if from.is_number() => {
            let numbers = values::converted(column, &DataType::Float64)?;
            let kind = from.format().as_ref().and_then(temporal).unwrap_or(kind);
            let moments = numbers_to_temporal(numbers.as_primitive(), kind)?;
            let back = to_sas_numbers(&Field::new("", moments.data_type().clone(), true), &moments).ok()?.1;
            values::converted(&moments, wanted).filter(|_| back.to_data() == numbers.to_data())
        }
        (Some(kind), None) if to.is_number() => {
            // The number's format says whether it counts days or seconds.
            let counted = match (kind, to.format().as_ref().and_then(temporal)) {
                (Temporal::Date, Some(Temporal::Datetime)) => Some(CasType::Datetime),
                (Temporal::Datetime, Some(Temporal::Date)) => Some(CasType::Date),
                _ => None,
            };
            if let Some(between) = counted.map(|cas_type| Field::new("", cas_type.data_type(0, 0), true)) {
                return recast(&between, &values::converted(column, between.data_type())?, to);
            }
            let numbers = to_sas_numbers(from, column).ok()?.1;
            let back = cast(&numbers_to_temporal(&numbers, kind)?, from.data_type()).ok()?;
            values::converted(&(Arc::new(numbers) as ArrayRef), wanted)
                .filter(|_| back.to_data() == column.to_data())
        }
        _ => values::converted(column, wanted),
    }
}

/// Without the zeros that end a fraction, and with a blank between a date and a time.
fn plain(text: &str) -> String {
    let has_fraction = text.contains('.') && !text.contains(['e', 'E']);
    if has_fraction { text.trim_end_matches('0').trim_end_matches('.') } else { text }.replace('T', " ")
}
