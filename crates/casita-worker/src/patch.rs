//! Replaces and deletes given rows of a block.

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::compute::kernels::cmp::eq;
use arrow::compute::{filter_record_batch, interleave};
use arrow::datatypes::{Int64Type, SchemaRef};
use casita_compute::hash;
use casita_core::error::{Error, Result};
use casita_core::table::values;
use serde::{Deserialize, Serialize};

use super::{Reader, Scan, Worker, retype};

/// What a SQL statement does to some of a table's rows.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Patch {
    /// Each row's block and number, and then its new values. It is partitioned by the block.
    pub scan: Scan,
    pub buckets: u32,
    /// The columns that the values are for. With none, the rows are deleted.
    pub columns: Vec<usize>,
}

/// Some rows of one block, and their new values by column. With none, the rows are deleted.
pub(crate) struct Replacement {
    pub rows: Vec<usize>,
    pub values: Vec<(usize, ArrayRef)>,
}

impl Patch {
    pub(crate) fn reader(&self, worker: &Worker) -> Result<Reader> {
        Reader::new(worker, self.scan.clone())
    }

    /// Its part for the block of that number, in the table's types.
    pub(crate) fn of_block(
        &self,
        reader: &Reader,
        block: u64,
        table: &SchemaRef,
    ) -> Result<Vec<Replacement>> {
        let block = Int64Array::from(vec![block as i64]);
        let bucket = hash::buckets(&[std::sync::Arc::new(block.clone())], self.buckets)?[0];
        let mut replacements = Vec::new();
        for piece in self.scan.pieces.iter().filter(|piece| piece.block.bucket == bucket) {
            let batch = reader.read(piece)?;
            let batch =
                filter_record_batch(&batch, &eq(batch.column(0), &arrow::array::Scalar::new(&block))?)?;
            if batch.num_rows() > 0 {
                let rows =
                    batch.column(1).as_primitive::<Int64Type>().values().iter().map(|&row| row as usize);
                let value = |(at, &column): (usize, &usize)| {
                    Ok((
                        column,
                        retype::assigned(
                            batch.schema_ref().field(at),
                            batch.column(at),
                            table.field(column),
                        )?,
                    ))
                };
                let values = (2..).zip(&self.columns).map(value).collect::<Result<_>>()?;
                replacements.push(Replacement { rows: rows.collect(), values });
            }
        }
        Ok(replacements)
    }
}

/// The batch afterwards, and how many of its rows were updated and deleted.
pub(crate) fn replaced(batch: &RecordBatch, replacements: &[Replacement]) -> Result<(RecordBatch, u64, u64)> {
    let deletes = |part: usize| replacements[part].values.is_empty();
    let mut fates: Vec<Option<(usize, usize)>> = vec![None; batch.num_rows()];
    for (part, replacement) in replacements.iter().enumerate() {
        for (at, &row) in replacement.rows.iter().enumerate() {
            if fates[row].replace((part, at)).is_some_and(|(earlier, _)| !deletes(earlier) || !deletes(part))
            {
                return Err(Error::data(
                    "A row of the target matches several rows of the source, so it is not clear what becomes of it. \
                     Make the source's keys unique, with GROUP BY or QUALIFY, or add to the condition.",
                ));
            }
        }
    }
    let kept: Vec<usize> =
        (0..fates.len()).filter(|&row| fates[row].is_none_or(|(part, _)| !deletes(part))).collect();
    // For each column, its new values in each replacement that has any.
    let mut sources = vec![vec![None; replacements.len()]; batch.num_columns()];
    for (part, replacement) in replacements.iter().enumerate() {
        replacement.values.iter().for_each(|(column, values)| sources[*column][part] = Some(values));
    }
    let mut places: (Vec<bool>, Vec<(usize, usize)>) = Default::default();
    let column = |(old, new): (&ArrayRef, Vec<Option<&ArrayRef>>)| {
        let is_set: Vec<bool> = new.iter().map(Option::is_some).collect();
        if kept.len() == fates.len() && !is_set.contains(&true) {
            return Ok(old.clone());
        }
        if places.0 != is_set {
            let place =
                |&row: &usize| fates[row].filter(|&(part, _)| is_set[part]).unwrap_or((new.len(), row));
            places.1 = kept.iter().map(place).collect();
            places.0 = is_set;
        }
        let arrays: Vec<&dyn Array> =
            new.iter().chain([&None]).map(|values| values.unwrap_or(old).as_ref()).collect();
        Ok(interleave(&arrays, &places.1)?)
    };
    let columns = batch.columns().iter().zip(sources).map(column).collect::<Result<_>>()?;
    let (changed, deleted) = (fates.iter().flatten().count(), fates.len() - kept.len());
    Ok((
        values::batch_of(batch.schema_ref(), columns, kept.len())?,
        (changed - deleted) as u64,
        deleted as u64,
    ))
}
