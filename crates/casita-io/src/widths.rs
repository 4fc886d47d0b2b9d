//! Gives any source's CHAR columns the widths that its import options ask for, and holds values to them.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::datatypes::{Field, Schema, SchemaRef};
use casita_core::error::{Error, Result};
use casita_core::table::widths::Widths;
use casita_core::table::{Column, values};

use super::{ImportOptions, Reject, Source, Wave};

pub fn apply<'a>(source: Box<dyn Source + 'a>, options: &ImportOptions) -> Result<Box<dyn Source + 'a>> {
    // Text is cut to a declared length as it is to a multiplied one.
    let multiplier =
        options.nchar_multiplier.or((options.allow_truncation && options.vars.is_some()).then_some(1.0));
    if multiplier.is_none() && options.varchar_conversion.is_none() {
        return Ok(source);
    }
    let overflow = match multiplier {
        None => Overflow::Widen,
        Some(_) if options.allow_truncation => Overflow::Cut,
        Some(_) => Overflow::Refuse,
    };
    let widths = Widths::new(multiplier, options.varchar_conversion)?;
    Ok(Box::new(Widened { source, widths, overflow, rows_read: 0, cut: BTreeMap::new() }))
}

/// What happens to a value that is longer than its column.
#[derive(Clone, Copy, PartialEq)]
enum Overflow {
    /// The engine widens the column once every row is in.
    Widen,
    Refuse,
    Cut,
}

struct Widened<'a> {
    source: Box<dyn Source + 'a>,
    widths: Widths,
    overflow: Overflow,
    rows_read: usize,
    /// How many values were cut, by column.
    cut: BTreeMap<String, usize>,
}

impl Widened<'_> {
    fn widened(&self, schema: &Schema) -> SchemaRef {
        Arc::new(Schema::new(
            schema.fields().iter().map(|field| self.widths.apply(field)).collect::<Vec<_>>(),
        ))
    }

    fn fit(&mut self, field: &Field, column: &ArrayRef) -> Result<ArrayRef> {
        let (Some(width), Some(text)) = (field.char_width(), column.as_string_opt::<i32>()) else {
            return Ok(column.clone());
        };
        let mut too_long = text.offsets().lengths().enumerate().filter(|(_, length)| *length > width);
        let Some((row, length)) = too_long.next().filter(|_| self.overflow != Overflow::Widen) else {
            return Ok(column.clone());
        };
        if self.overflow == Overflow::Refuse {
            return Err(Error::data(format!(
                "Column '{}', row {}: the value takes {length} bytes in UTF-8, and ncharMultiplier makes the \
                 column CHAR({width}). Raise ncharMultiplier, leave it out for the least width that fits, or \
                 set allowTruncation.",
                field.name(),
                self.rows_read + row + 1
            )));
        }
        *self.cut.entry(field.name().clone()).or_default() += 1 + too_long.count();
        let cut =
            text.iter().map(|value| value.map(|v| v[..v.floor_char_boundary(width)].trim_end_matches(' ')));
        Ok(Arc::new(cut.collect::<StringArray>()))
    }
}

impl Source for Widened<'_> {
    fn schema(&self) -> SchemaRef {
        self.widened(&self.source.schema())
    }

    fn read(&mut self, wave: &Wave) -> Result<Option<Vec<RecordBatch>>> {
        // What is cut may meet a filter that the whole value would not.
        let wave = &Wave { tests: Vec::new(), ..wave.clone() };
        let Some(batches) = self.source.read(wave)? else { return Ok(None) };
        let fitted = batches.iter().map(|batch| {
            let schema = self.widened(batch.schema_ref());
            let columns = schema.fields().iter().zip(batch.columns());
            let columns = columns.map(|(field, column)| self.fit(field, column)).collect::<Result<_>>()?;
            self.rows_read += batch.num_rows();
            values::batch_of(&schema, columns, batch.num_rows())
        });
        fitted.collect::<Result<_>>().map(Some)
    }

    fn settle(&mut self, tick: &dyn Fn() -> Result<()>) -> Result<bool> {
        self.rows_read = 0;
        self.cut.clear();
        self.source.settle(tick)
    }

    fn may_gain_columns(&self) -> bool {
        self.source.may_gain_columns()
    }

    fn progress(&self) -> Option<f64> {
        self.source.progress()
    }

    fn stated_rows(&self) -> Option<u64> {
        self.source.stated_rows()
    }

    fn label(&self) -> Option<String> {
        self.source.label()
    }

    fn is_saved_table(&self) -> bool {
        self.source.is_saved_table()
    }

    fn partitioning(&self) -> Option<casita_core::table::Partitioning> {
        self.source.partitioning()
    }

    fn take_rejects(&mut self) -> Vec<Reject> {
        self.source.take_rejects()
    }

    fn notes(&self) -> Vec<String> {
        let note =
            |(column, count)| format!("Column '{column}': {count} value(s) were truncated to its width.");
        self.source.notes().into_iter().chain(self.cut.iter().map(note)).collect()
    }
}
