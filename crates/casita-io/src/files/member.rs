//! One of many files, while it is read: its batches are given the whole table's columns.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array, new_null_array};
use arrow::compute::take;
use arrow::datatypes::{Field, SchemaRef};
use casita_core::error::{Error, Result, Retry};
use casita_core::table::{Column, column, values};

use super::shape::{Typed, widened};
use crate::{RangeTest, Source, Wave};

/// The table's columns.
pub(super) struct Columns {
    pub schema: SchemaRef,
    /// Those that files hold, which come first.
    pub held: Vec<Typed>,
    /// For each, where it lies among the listing's keys.
    pub keys: Vec<Option<usize>>,
}

pub(super) struct Member {
    pub name: String,
    pub source: Box<dyn Source>,
    own: SchemaRef,
    /// For each of the table's columns, where it lies among the file's.
    positions: Vec<Option<usize>>,
    /// The file's row of the listing's keys.
    keys: RecordBatch,
    pub ready: Vec<RecordBatch>,
    pub is_done: bool,
}

impl Member {
    /// A file whose columns the table's do not hold is a reason to survey them all.
    pub(super) fn new(
        name: &str,
        source: Box<dyn Source>,
        keys: RecordBatch,
        columns: &Columns,
    ) -> Result<Self> {
        let (own, mut positions) = (source.schema(), vec![None; columns.keys.len()]);
        let finder = column::Finder::new(&columns.schema);
        for (position, field) in own.fields().iter().enumerate() {
            let holds = |&at: &usize| {
                let Some(Typed { field: wanted, .. }) = columns.held.get(at) else { return false };
                let is_same = |wide: Field| {
                    wide.data_type() == wanted.data_type() && wide.char_width() == wanted.char_width()
                };
                widened(wanted, field).is_some_and(is_same) || source.has_no_values(position)
            };
            let changed =
                || Error::retry(Retry::Retype, format!("'{name}' changed while it was being read."));
            positions[finder.find(field.name()).filter(holds).ok_or_else(changed)?] = Some(position);
        }
        Ok(Self { name: name.to_owned(), source, own, positions, keys, ready: Vec::new(), is_done: false })
    }

    /// The table's columns that neither the file nor its folders have.
    pub(super) fn lacks<'c>(&self, columns: &'c Columns) -> impl Iterator<Item = &'c String> {
        let lacking = (0..columns.held.len()).filter(|&at| self.positions[at].or(columns.keys[at]).is_none());
        lacking.map(|at| columns.held[at].field.name())
    }

    /// Reads until it has `enough` bytes ready, and returns how many it has added.
    pub(super) fn read(&mut self, wave: &Wave, enough: usize, columns: &Columns) -> Result<usize> {
        let (own, schema, mut bytes) =
            (self.own_wave(wave, columns), Arc::new(columns.schema.project(&wave.columns)?), 0);
        while bytes < enough && !self.is_done {
            let batches = self.source.read(&own)?;
            self.is_done = batches.is_none();
            for batch in batches.into_iter().flatten() {
                let column = |&at: &usize| self.column(at, &batch, &own.columns, columns);
                let batch = values::batch_of(
                    &schema,
                    wave.columns.iter().map(column).collect::<Result<_>>()?,
                    batch.num_rows(),
                )?;
                bytes += values::batch_bytes(&batch);
                self.ready.push(batch);
            }
            bytes += 1;
        }
        Ok(bytes)
    }

    fn own_wave(&self, wave: &Wave, columns: &Columns) -> Wave {
        let mut read: Vec<usize> = wave.columns.iter().filter_map(|&at| self.positions[at]).collect();
        read.sort_unstable();
        // The columns that are filled in take memory too, and some column must count the rows.
        let added = 8 * (wave.columns.len() - read.len()) + values::batch_bytes(&self.keys);
        read.extend((read.is_empty() && !self.own.fields().is_empty()).then_some(0));
        let share = (8 * read.len() + 8) as f64 / (8 * read.len() + 8 + added) as f64;
        let own_test = |test: &RangeTest| {
            let column = self.positions[test.column]?;
            let is_alike =
                self.own.field(column).data_type() == columns.schema.field(test.column).data_type();
            is_alike.then(|| RangeTest { column, ..test.clone() })
        };
        Wave {
            columns: read,
            batch_bytes: ((wave.batch_bytes as f64 * share) as usize).max(1),
            batches: wave.batches,
            tests: wave.tests.iter().filter_map(own_test).collect(),
        }
    }

    fn column(&self, at: usize, batch: &RecordBatch, read: &[usize], columns: &Columns) -> Result<ArrayRef> {
        let wanted = columns.schema.field(at).data_type();
        let values = match (self.positions[at], columns.keys[at]) {
            (Some(position), _) => batch.column(read.partition_point(|&own| own < position)).clone(),
            (None, Some(key)) => {
                take(self.keys.column(key), &UInt32Array::from(vec![0; batch.num_rows()]), None)?
            }
            (None, None) => return Ok(new_null_array(wanted, batch.num_rows())),
        };
        values::converted(&values, wanted).ok_or_else(|| {
            let own = Typed {
                field: Field::new("", values.data_type().clone(), true),
                file: self.name.clone(),
                has_no_values: false,
            };
            columns.held[at].clash(&own, "a value would change in the type that they share")
        })
    }
}
