//! Hive's folders, whose names such as `day=2024-03-01` give their rows a column.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray, UInt32Array};
use arrow::compute::{CastOptions, cast, cast_with_options, take_arrays};
use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use casita_core::error::{Error, Result, WithContext};
use casita_core::table::{column, name, values};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::Entry;
use super::listing::last_part;
use crate::ImportOptions;
use crate::text::write::Printer;

const MISSING: &str = "__HIVE_DEFAULT_PARTITION__";
const ESCAPED: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'%')
    .add(b'\'')
    .add(b'*')
    .add(b'/')
    .add(b':')
    .add(b'=')
    .add(b'?')
    .add(b'\\')
    .add(b'{')
    .add(b'}')
    .add(b'[')
    .add(b']')
    .add(b'^')
    .add(b'+')
    .add(b'<')
    .add(b'>')
    .add(b'|');

pub fn key_of(folder: &str) -> Option<(&str, &str)> {
    folder.split_once('=').filter(|(key, _)| !key.is_empty())
}

/// The folders for one row of `keys`.
pub fn folder_of(keys: &RecordBatch, row: usize) -> Result<String> {
    const LONGEST_NAME: usize = 255;
    let folder = |(field, column): (&Arc<Field>, &ArrayRef)| {
        let (printer, mut text) = (Printer::new(column, false)?, Vec::new());
        if printer.is_missing(row) {
            text.extend(MISSING.bytes())
        } else {
            printer.print(row, &mut text)?
        }
        let escaped = |text: &str| utf8_percent_encode(text, ESCAPED).to_string();
        // A folder that starts with a point would be hidden.
        let key = escaped(field.name()).replace('.', "%2E");
        let folder = format!("{key}={}", escaped(&String::from_utf8_lossy(&text)));
        Some(folder).filter(|folder| folder.len() <= LONGEST_NAME).ok_or_else(|| {
            Error::data(format!(
                "The column '{}' has a value too long for a folder's name. Partition by another.",
                field.name()
            ))
        })
    };
    Ok(keys
        .schema_ref()
        .fields()
        .iter()
        .zip(keys.columns())
        .map(folder)
        .collect::<Result<Vec<_>>>()?
        .join("/"))
}

/// The columns that files' paths give, and how many of them come from folders. Each file comes with the number of
/// its folders that the user named. Of those only the last count, as far back as they are Hive's.
pub(super) fn keys(
    files: &[(Entry, Option<usize>)],
    options: &ImportOptions,
) -> Result<(RecordBatch, usize)> {
    let mut columns: Vec<(String, Vec<Option<String>>)> = Vec::new();
    let decoded =
        |text| percent_decode_str(text).decode_utf8().map_or_else(|_| String::from(text), Into::into);
    for (row, (file, named)) in files.iter().enumerate() {
        let Some(named) = *named else { continue };
        let mut folders: Vec<_> = file.name.split('/').filter(|part| !part.is_empty()).map(key_of).collect();
        folders.pop();
        let first = folders.iter().take(named).rposition(Option::is_none).map_or(0, |plain| plain + 1);
        for (key, value) in folders[first..].iter().flatten() {
            let key = decoded(key);
            let at = columns.iter().position(|(own, _)| name::same(own, &key)).unwrap_or_else(|| {
                columns.push((key, vec![None; files.len()]));
                columns.len() - 1
            });
            columns[at].1[row] = (*value != MISSING).then(|| decoded(value));
        }
    }
    let typed = columns.into_iter().map(|(key, values)| Ok((typed(&key, values.into(), options)?, key)));
    let mut columns = typed.collect::<Result<Vec<_>>>()?;
    let folder_keys = columns.len();
    let paths = || files.iter().map(|(file, _)| file.name.as_str());
    if options.show_file {
        columns.push((Arc::new(StringArray::from_iter_values(paths().map(last_part))), "fileName".into()));
    }
    if options.show_path {
        columns.push((Arc::new(StringArray::from_iter_values(paths())), "path".into()));
    }
    let fields: Vec<Field> =
        columns.iter().map(|(values, key)| Field::new(key, values.data_type().clone(), true)).collect();
    let columns = columns.into_iter().map(|(values, _)| values).collect();
    Ok((values::batch_of(&Arc::new(Schema::new(fields)), columns, files.len())?, folder_keys))
}

/// In the type that is declared or appended to, or else in the first that gives every value back as it was written.
fn typed(key: &str, texts: StringArray, options: &ImportOptions) -> Result<ArrayRef> {
    const CALENDAR: [&str; 9] = ["month", "mm", "week", "day", "dd", "hour", "hh", "minute", "second"];
    let strictly = |data_type: &DataType| {
        cast_with_options(&texts, data_type, &CastOptions { safe: false, ..CastOptions::default() })
    };
    let declared =
        options.vars.as_ref().and_then(|vars| vars.named(key)?.r#type).map(|it| it.data_type(1, 0));
    let wanted = options
        .target
        .as_ref()
        .and_then(|schema| Some(schema.field(column::find(schema, key)?).data_type().clone()));
    if let Some(data_type) = declared.or(wanted.filter(|wanted| !wanted.is_floating())) {
        return strictly(&data_type).context(|| format!("The folders of '{key}'"));
    }
    let plain = |text: &str| {
        let is_padded = CALENDAR.iter().any(|unit| name::same(unit, key)) && text.len() == 2;
        let text = text.strip_prefix('0').filter(|_| is_padded).unwrap_or(text);
        text.strip_suffix(".0").unwrap_or(text).to_lowercase().replace(' ', "t")
    };
    let types = [
        DataType::Int64,
        DataType::Float64,
        DataType::Boolean,
        DataType::Date32,
        DataType::Timestamp(TimeUnit::Microsecond, None),
    ];
    let is_exact = |values: &ArrayRef| {
        let is_finite = |text: &str| !text.ends_with("inf") && text != "nan";
        cast(values, &DataType::Utf8).is_ok_and(|back| {
            let pairs = back.as_string::<i32>().iter().flatten().zip(texts.iter().flatten());
            pairs
                .map(|(back, own)| (plain(back), plain(own)))
                .all(|(back, own)| back == own && is_finite(&own))
        })
    };
    let candidates = types.iter().filter(|_| texts.null_count() < texts.len());
    Ok(candidates
        .filter_map(|data_type| strictly(data_type).ok())
        .find(is_exact)
        .unwrap_or_else(|| Arc::new(texts.clone())))
}

pub(super) fn rows_at(keys: &RecordBatch, places: &[u32]) -> Result<RecordBatch> {
    let columns = take_arrays(keys.columns(), &UInt32Array::from(places.to_vec()), None)?;
    values::batch_of(keys.schema_ref(), columns, places.len())
}
