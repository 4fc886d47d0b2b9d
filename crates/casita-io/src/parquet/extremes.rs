//! What a row group's footer says of a column's values, as a block's statistics would.

use arrow::array::{Array, AsArray};
use arrow::compute::{cast, concat};
use arrow::datatypes::{DataType, Field};
use casita_core::table::stats::ColumnStats;
use casita_core::table::{Column, values};
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::file::metadata::RowGroupMetaData;

/// `None` where the footer cannot be relied on.
pub(super) fn of(group: &RowGroupMetaData, leaf: usize, field: &Field) -> Option<ColumnStats> {
    // Old writers compared text and unsigned numbers as if they had signs.
    let own = group.column(leaf).statistics().filter(|own| !own.is_min_max_deprecated())?;
    let converter = StatisticsConverter::from_column_index(leaf, field, group.schema_descr()).ok()?;
    let (least, most) = (converter.row_group_mins([group]).ok()?, converter.row_group_maxes([group]).ok()?);
    let ends = concat(&[&least, &most]).ok().filter(|ends| ends.null_count() == 0)?;
    let range = if field.is_text() {
        let texts = cast(&ends, &DataType::Utf8).ok()?;
        let (least, most) = (texts.as_string::<i32>().value(0), texts.as_string::<i32>().value(1));
        // SAS pads text with blanks before it compares, and Parquet does not.
        (!most.contains(char::is_control)).then(|| (key(least, 0), key(most, u8::MAX)))
    } else {
        values::sas_numbers(&ends).ok().filter(|numbers| field.is_number() && numbers.null_count() == 0)?;
        ColumnStats::of(field, &ends).ok()?.range
    };
    // Each NaN becomes missing, and the footer does not count those.
    let nulls = own.null_count_opt().filter(|_| !field.data_type().is_floating()).unwrap_or(1);
    Some(ColumnStats { range, nulls, special_missing: nulls > 0, ..ColumnStats::default() })
}

fn key(text: &str, padding: u8) -> u128 {
    text.bytes().chain(std::iter::repeat(padding)).take(16).fold(0, |key, byte| key << 8 | u128::from(byte))
}
