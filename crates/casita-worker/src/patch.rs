//! Replaces and deletes given rows of a block.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, MutableArrayData, RecordBatch, Scalar, make_array};
use arrow::compute::filter_record_batch;
use arrow::compute::kernels::cmp::eq;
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
        let bucket = hash::buckets(&[Arc::new(block.clone())], self.buckets)?[0];
        let mut replacements = Vec::new();
        for piece in self.scan.pieces.iter().filter(|piece| piece.block.bucket == bucket) {
            let batch = reader.read(piece)?;
            let batch = filter_record_batch(&batch, &eq(batch.column(0), &Scalar::new(&block))?)?;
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
    let runs = runs_of(replacements)?;
    let count = |deletes: bool| -> usize {
        runs.iter()
            .filter(|run| replacements[run.part].values.is_empty() == deletes)
            .map(|run| run.rows.len())
            .sum()
    };
    let (updated, deleted) = (count(false), count(true));
    // For each column, its new values in each replacement that has any.
    let mut sources = vec![vec![None; replacements.len()]; batch.num_columns()];
    for (part, replacement) in replacements.iter().enumerate() {
        replacement.values.iter().for_each(|(column, values)| sources[*column][part] = Some(values));
    }
    let column = |(old, new): (&ArrayRef, Vec<Option<&ArrayRef>>)| {
        if deleted == 0 && new.iter().all(Option::is_none) {
            return Ok(old.clone());
        }
        let arrays: Vec<_> =
            new.iter().chain([&None]).map(|values| values.unwrap_or(old).to_data()).collect();
        let (mut made, mut next) = (MutableArrayData::new(arrays.iter().collect(), false, old.len()), 0);
        for Run { rows, part, at } in
            runs.iter().filter(|run| new[run.part].is_some() || replacements[run.part].values.is_empty())
        {
            made.try_extend(new.len(), next, rows.start)?;
            new[*part].map(|_| made.try_extend(*part, *at, at + rows.len())).transpose()?;
            next = rows.end;
        }
        made.try_extend(new.len(), next, old.len())?;
        Ok(make_array(made.freeze()))
    };
    let columns = batch.columns().iter().zip(sources).map(column).collect::<Result<_>>()?;
    Ok((
        values::batch_of(batch.schema_ref(), columns, batch.num_rows() - deleted)?,
        updated as u64,
        deleted as u64,
    ))
}

/// Rows of a block that follow each other in one replacement too, from its row `at`.
struct Run {
    rows: Range<usize>,
    part: usize,
    at: usize,
}

/// In the block's order.
fn runs_of(replacements: &[Replacement]) -> Result<Vec<Run>> {
    let deletes = |part: usize| replacements[part].values.is_empty();
    let rows = replacements
        .iter()
        .enumerate()
        .flat_map(|(part, own)| own.rows.iter().enumerate().map(move |(at, &row)| (row, part, at)));
    let (mut rows, mut runs) = (Vec::from_iter(rows), Vec::<Run>::new());
    rows.sort_unstable();
    for (row, part, at) in rows {
        match runs.last_mut() {
            Some(last) if row < last.rows.end && deletes(last.part) && deletes(part) => {}
            Some(last) if row < last.rows.end => {
                return Err(Error::data(
                    "A row of the target matches several rows of the source, so it is not clear what becomes of it. \
                     Make the source's keys unique, with GROUP BY or QUALIFY, or add to the condition.",
                ));
            }
            Some(last) if (row, part, at) == (last.rows.end, last.part, last.at + last.rows.len()) => {
                last.rows.end += 1
            }
            _ => runs.push(Run { rows: row..row + 1, part, at }),
        }
    }
    Ok(runs)
}
