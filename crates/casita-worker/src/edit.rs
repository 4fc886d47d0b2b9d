//! Tasks that change rows as they write them.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, UInt64Array};
use arrow::compute::{filter_record_batch, not};
use casita_compute::hash;
use casita_core::error::Result;
use casita_core::ids::WorkerId;
use casita_core::table::block::number_rows;
use casita_core::table::{Block, coded, values};
use casita_lang::Assignments;
use serde::{Deserialize, Serialize};

use super::retype::retyped;
use super::{Reader, Route, Scan, Sink, Target, Task, Worker};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Edit {
    /// Pairs of a column and an expression.
    Set(Vec<(String, String)>),
    Delete,
    /// To the target's types.
    Retype,
}

/// Rewrites, on the same workers, each block in which the scan's filter picks a row. A block that is
/// mapped from a source is rewritten in any case.
#[derive(Serialize, Deserialize)]
pub struct EditRows {
    pub scan: Scan,
    pub edit: Edit,
    pub target: Target,
}

impl Task for EditRows {
    const NAME: &str = "EditRows";
    /// For each piece that was rewritten, the rows that were picked and the blocks that replace it.
    type Output = Vec<Option<(u64, Vec<Block>)>>;

    fn run(self, worker: &Worker) -> Result<Self::Output> {
        let assignments = match &self.edit {
            Edit::Set(pairs) => Some(Assignments::compile(pairs, &self.scan.schema)?),
            Edit::Delete | Edit::Retype => None,
        };
        let (reader, live) = (Reader::new(worker, self.scan)?, worker.job.ticket.root.live());
        let stored: Vec<usize> = (0..self.target.schema.fields().len()).collect();
        worker.job.map(&reader.scan.pieces, |piece| {
            let old = &piece.block;
            let (batch, mask) = reader.masked(old)?;
            let mask = mask.unwrap_or_else(|| BooleanArray::from(vec![true; batch.num_rows()]));
            if mask.true_count() == 0 && !old.is_mapped_from_source() {
                return Ok(None);
            }
            let batch = coded::plain_batch(batch, &reader.scan.schema)?;
            let edited = match &assignments {
                Some(assignments) => assignments.apply(&batch, &mask)?.project(&stored)?,
                None if matches!(self.edit, Edit::Retype) => retyped(&batch, &self.target.schema)?,
                None => filter_record_batch(&batch.project(&stored)?, &not(&mask)?)?,
            };
            let homes: Vec<WorkerId> = old.holders().into_iter().filter(|id| live.contains(id)).collect();
            let mut target = self.target.with_route(if homes.is_empty() {
                Route::Here { copies: 0 }
            } else {
                Route::To(homes)
            });
            // A block that grows a little stays one block.
            target.format.block_bytes += target.format.block_bytes / 2;
            let mut sink = Sink::new(worker, &target, 0);
            sink.push(&edited)?;
            let mut blocks: Vec<Block> =
                sink.finish()?.into_iter().map(|block| Block { bucket: old.bucket, ..block }).collect();
            number_rows(&mut blocks, old.start);
            Ok(Some((mask.true_count() as u64, blocks)))
        })
    }
}

/// Writes a scan's rows with one more column, of random keys to sort them by.
#[derive(Serialize, Deserialize)]
pub struct AddRandomKeys {
    pub scan: Scan,
    pub target: Target,
    pub seed: u64,
}

impl Task for AddRandomKeys {
    const NAME: &str = "AddRandomKeys";
    type Output = Vec<Block>;

    fn run(self, worker: &Worker) -> Result<Vec<Block>> {
        Reader::new(worker, self.scan)?.write_each(&self.target, |piece, batch| {
            let first = hash::mix(hash::mix(self.seed) ^ piece.position);
            let keys = (0..batch.num_rows() as u64).map(|row| hash::mix(first.wrapping_add(row)) >> 1);
            let keys: ArrayRef = Arc::new(UInt64Array::from_iter_values(keys));
            values::batch_of(&self.target.schema, [batch.columns(), &[keys]].concat(), batch.num_rows())
        })
    }
}
