//! Tasks that write rows unchanged.

use arrow::array::RecordBatch;
use arrow::compute::interleave_record_batch;
use casita_compute::order::sorted_rows;
use casita_core::error::Result;
use casita_core::table::wire::Batch;
use casita_core::table::{Block, values};
use serde::{Deserialize, Serialize};

use super::{Reader, Scan, Sink, Target, Task, Worker};
use crate::retype;
use crate::spans::Sort;

/// Writes rows that the controller holds.
#[derive(Serialize, Deserialize)]
pub struct Put {
    pub target: Target,
    pub lane: u64,
    pub batches: Vec<Batch>,
}

impl Task for Put {
    const NAME: &str = "Put";
    type Output = Vec<Block>;

    fn run(self, worker: &Worker) -> Result<Vec<Block>> {
        let mut sink = Sink::new(worker, &self.target, self.lane);
        self.batches.iter().try_for_each(|batch| sink.push(&batch.0))?;
        sink.finish()
    }
}

/// Writes a scan's rows in the order of some of its columns. Ties keep the table's order.
#[derive(Serialize, Deserialize)]
pub struct SortRows {
    pub scan: Scan,
    pub keys: Vec<usize>,
    pub descending: Vec<bool>,
    pub target: Target,
}

impl Task for SortRows {
    const NAME: &str = "SortRows";
    type Output = Vec<Block>;

    fn run(self, worker: &Worker) -> Result<Vec<Block>> {
        let (reader, mut sink) = (Reader::new(worker, self.scan)?, Sink::new(worker, &self.target, 0));
        let keys = |_, batch: &RecordBatch| Ok(batch.project(&self.keys)?.columns().to_vec());
        let sort = Sort::ascending(&reader, &reader.scan.pieces, self.keys.len(), &keys);
        for span in
            (Sort { descending: self.descending.clone(), parts_groups: true, ..sort }).spans(worker)?
        {
            let span = span?;
            let batches: Vec<&RecordBatch> = span.batches.iter().map(|(_, batch)| batch).collect();
            let keys = batches.iter().map(|batch| keys(0, batch)).collect::<Result<Vec<_>>>()?;
            let order = sorted_rows(&keys, &self.descending, None)?;
            let bytes: usize = batches.iter().map(|batch| values::batch_bytes(batch)).sum();
            let at_once = (order.len() * self.target.gathers() / bytes.max(1)).max(1);
            for rows in order.chunks(at_once) {
                worker.job.check()?;
                sink.push(&interleave_record_batch(&batches, rows)?)?;
            }
        }
        sink.finish()
    }
}

/// Writes a scan's rows, keeping the table's order. Scans that share a block are given in row order. A scan
/// that has fewer columns than the target is matched to it by name.
#[derive(Serialize, Deserialize)]
pub struct CopyRows {
    pub scan: Scan,
    pub target: Target,
}

impl Task for CopyRows {
    const NAME: &str = "CopyRows";
    type Output = Vec<Block>;

    fn run(self, worker: &Worker) -> Result<Vec<Block>> {
        let schema = &self.target.schema;
        Reader::new(worker, self.scan)?.write_each(&self.target, |_, batch| {
            let is_whole = batch.num_columns() == schema.fields().len();
            retype::converted(&if is_whole { batch } else { values::with_absent(&batch, schema)? }, schema)
        })
    }
}
