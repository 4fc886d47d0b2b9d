//! Writes an Excel workbook of one sheet. A value that Excel's numbers or dates cannot hold exactly is written as text.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Field, SchemaRef};
use casita_core::error::{Error, ErrorKind, Result, without_panic};
use casita_core::table::{CasType, Column, values};
use casita_format::calendar::SECONDS_A_DAY;
use casita_format::to_temporal;
use casita_store::saved::Description;
use rust_xlsxwriter::{Format, Workbook, Worksheet, XlsxError};

use crate::saving::{Output, Saving, TableWriter, refuse_nested};
use crate::text::write::Printer;

const MOST_ROWS: usize = 1 << 20;
const MOST_COLUMNS: usize = 1 << 14;
/// In units of UTF-16.
const LONGEST_TEXT: usize = 32_767;
/// Excel's number for 1 January 1960.
const SAS_EPOCH: f64 = 21_916.0;
/// From 1 March 1900, before which Excel's calendar is wrong, to the year 10000.
const DAYS: std::ops::Range<f64> = 61.0..2_958_466.0;

struct Writer<'a> {
    file: Output<'a>,
    workbook: Workbook,
    sheet: Worksheet,
    schema: SchemaRef,
    previewed: usize,
    next_row: u32,
}

pub(crate) fn create<'a>(
    file: Output<'a>,
    table: Description,
    saving: &Saving,
) -> Result<Box<dyn TableWriter + 'a>> {
    refuse_nested(&table.schema, "Excel")?;
    if let count @ 1.. = table.schema.fields().len().saturating_sub(MOST_COLUMNS) {
        return Err(too_large(format!("{MOST_COLUMNS} columns, and the table has {count} more")));
    }
    let mut workbook = Workbook::new();
    let mut sheet = workbook
        .set_tempdir(saving.scratch)
        .and_then(Workbook::new_worksheet_with_constant_memory)
        .map_err(failure)?;
    if let Some(name) = &saving.options.sheet {
        sheet
            .set_name(name)
            .map_err(|error| Error::parameter(format!("exportOptions.sheet is not valid. {error}")))?;
    }
    let (has_names, bold) = (saving.options.put_names.unwrap_or(true), Format::new().set_bold());
    for (column, field) in (0..).zip(table.schema.fields()) {
        // A date that is wider than its column shows as ####.
        let is_dated = field.data_type().is_temporal()
            || field.format().as_ref().and_then(casita_format::temporal).is_some();
        let width = field.name().chars().count().clamp(if is_dated { 18 } else { 8 }, 40);
        sheet.set_column_width(column, width as f64 + 2.0).map_err(failure)?;
        has_names
            .then(|| sheet.write_string_with_format(0, column, field.name(), &bold).map(drop))
            .transpose()
            .map_err(failure)?;
    }
    sheet.set_freeze_panes(has_names.into(), 0).map_err(failure)?;
    Ok(Box::new(Writer {
        file,
        workbook,
        sheet,
        schema: table.schema,
        previewed: 0,
        next_row: has_names.into(),
    }))
}

fn too_large(limit: String) -> Error {
    Error::data(format!("An Excel sheet holds {limit}. Save a part of it, or save to .csv or .parquet."))
}

fn failure(error: XlsxError) -> Error {
    match error {
        XlsxError::IoError(error) | XlsxError::ZipError(zip::result::ZipError::Io(error)) => error.into(),
        other => Error::data(other.to_string()),
    }
}

/// The library panics where its temporary file cannot be written.
fn guarded<T>(write: impl FnOnce() -> Result<T>) -> Result<T> {
    without_panic(|| Ok(write())).unwrap_or_else(|_| {
        Err(Error::new(ErrorKind::Quota, "The sheet cannot be written to the root's disk. Free some space."))
    })
}

enum Cells<'a> {
    /// With whether each must be checked against its exact digits.
    Numbers(Vec<f64>, bool),
    Days(Vec<f64>, Format, bool),
    Truths(&'a arrow::array::BooleanArray),
    Text,
}

impl<'a> Cells<'a> {
    fn of(column: &'a ArrayRef) -> Result<Self> {
        let (data_type, shown) = (column.data_type(), |format: &str| Format::new().set_num_format(format));
        let field = Field::new("", data_type.clone(), true);
        let scaled = |per_day: f64, epoch: f64| -> Result<Vec<f64>> {
            Ok(values::sas_numbers(column)?.values().iter().map(|number| number / per_day + epoch).collect())
        };
        Ok(match (field.cas_type(), data_type) {
            // Excel has no zones.
            (_, DataType::Timestamp(_, Some(_))) => Self::Text,
            (_, DataType::Boolean) => Self::Truths(column.as_boolean()),
            (CasType::Date, _) => Self::Days(scaled(1.0, SAS_EPOCH)?, shown("yyyy-mm-dd"), true),
            (CasType::Datetime, _) => {
                Self::Days(scaled(SECONDS_A_DAY, SAS_EPOCH)?, shown("yyyy-mm-dd hh:mm:ss"), true)
            }
            (_, DataType::Duration(_)) => Self::Days(scaled(SECONDS_A_DAY, 0.0)?, shown("[h]:mm:ss"), false),
            (CasType::Time, _) => Self::Days(scaled(SECONDS_A_DAY, 0.0)?, shown("hh:mm:ss"), false),
            (CasType::Double | CasType::Int32, _) => Self::Numbers(scaled(1.0, 0.0)?, false),
            _ if field.is_number() => Self::Numbers(scaled(1.0, 0.0)?, true),
            _ => Self::Text,
        })
    }
}

/// Excel keeps 15 digits.
fn fits(digits: &[u8]) -> bool {
    let significant = |byte: &u8| matches!(byte, b'1'..=b'9');
    let span = digits.iter().position(significant).zip(digits.iter().rposition(significant));
    span.is_none_or(|(first, last)| {
        digits[first..=last].iter().filter(|byte| byte.is_ascii_digit()).count() <= 15
    })
}

impl TableWriter for Writer<'_> {
    fn needs_preview(&self) -> bool {
        true
    }

    fn preview(&mut self, batch: &RecordBatch) -> Result<()> {
        self.previewed += batch.num_rows();
        let room = MOST_ROWS - self.next_row as usize;
        if self.previewed > room {
            return Err(too_large(format!("{room} rows of data, and the table has more")));
        }
        let is_long = |text: &str| text.len() > LONGEST_TEXT && text.encode_utf16().count() > LONGEST_TEXT;
        let has_long = |column: &ArrayRef| {
            column.as_string_opt::<i32>().is_some_and(|texts| texts.iter().flatten().any(is_long))
        };
        match batch.columns().iter().position(has_long) {
            Some(at) => Err(too_large(format!(
                "{LONGEST_TEXT} characters in a cell, and the column '{}' has more",
                self.schema.field(at).name()
            ))),
            None => Ok(()),
        }
    }

    fn write(&mut self, batch: &RecordBatch, _: u32, _: u64) -> Result<()> {
        let dated = self
            .schema
            .fields()
            .iter()
            .zip(batch.columns())
            .map(|(field, column)| Ok(to_temporal(field, column)?.unwrap_or(column.clone())));
        let columns = dated.collect::<Result<Vec<_>>>()?;
        let cells = columns.iter().map(|column| Ok((Printer::new(column, false)?, Cells::of(column)?)));
        let (cells, sheet, mut text) = (cells.collect::<Result<Vec<_>>>()?, &mut self.sheet, Vec::new());
        guarded(|| {
            for (at, row) in (0..batch.num_rows()).zip(self.next_row..) {
                for (column, (printer, cells)) in
                    (0..).zip(&cells).filter(|(_, (printer, _))| !printer.is_missing(at))
                {
                    text.clear();
                    let mut printed = || printer.print(at, &mut text).map(|()| fits(&text));
                    let written = match cells {
                        Cells::Numbers(numbers, is_exact)
                            if numbers[at].is_finite() && (!is_exact || printed()?) =>
                        {
                            sheet.write_number(row, column, numbers[at])
                        }
                        Cells::Days(days, format, is_date)
                            if if *is_date { DAYS.contains(&days[at]) } else { days[at] >= 0.0 } =>
                        {
                            sheet.write_number_with_format(row, column, days[at], format)
                        }
                        Cells::Truths(truths) => sheet.write_boolean(row, column, truths.value(at)),
                        // This never makes a formula or a link.
                        _ => {
                            text.clear();
                            printer.print(at, &mut text)?;
                            sheet.write_string(row, column, String::from_utf8_lossy(&text))
                        }
                    };
                    written.map_err(failure)?;
                }
            }
            Ok(())
        })?;
        self.next_row += batch.num_rows() as u32;
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Option<String>> {
        let Self { file, mut workbook, sheet, previewed, schema, .. } = *self;
        workbook.use_zip_large_file(previewed * schema.fields().len() > 20_000_000).push_worksheet(sheet);
        guarded(|| workbook.save_to_writer(file).map_err(failure)).map(|()| None)
    }
}
