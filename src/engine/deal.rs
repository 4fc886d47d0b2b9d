//! Deals rows that pass through the controller out to the workers, evenly and in order.

use std::collections::VecDeque;

use arrow::array::RecordBatch;

use super::{ActionContext, CasOut, Created};
use crate::error::Result;
use crate::placement::{self, spread};
use crate::table::wire::Batch;
use crate::table::{Block, NodeId, values};
use crate::worker::copy::Put;
use crate::worker::{Route, Target};

/// The last rows of a load are held back, a block for each worker, so that they can be cut to level the
/// workers exactly. With many workers, blocks shrink to keep that within this much memory.
const MOST_HELD_BYTES: usize = 256 << 20;

pub struct Dealer<'a> {
    cx: &'a ActionContext<'a>,
    target: Target,
    workers: Vec<NodeId>,
    /// The rows and blocks that each worker has.
    rows: Vec<u64>,
    turns: Vec<usize>,
    queue: VecDeque<(RecordBatch, usize)>,
    queued_bytes: usize,
    lane: u64,
    blocks: Vec<Block>,
}

impl<'a> Dealer<'a> {
    pub fn new(cx: &'a ActionContext<'a>, target: Target) -> Result<Self> {
        let workers = cx.workers()?;
        let (rows, turns) = (vec![0; workers.len()], vec![0; workers.len()]);
        Ok(Self {
            cx,
            target,
            workers,
            rows,
            turns,
            queue: VecDeque::new(),
            queued_bytes: 0,
            lane: 0,
            blocks: Vec::new(),
        })
    }

    /// The best size for the batches that are pushed.
    pub fn batch_bytes(&self) -> usize {
        match self.levels() {
            true => self.target.format.block_bytes.min(MOST_HELD_BYTES / self.workers.len()),
            false => self.target.gathers(),
        }
    }

    fn levels(&self) -> bool {
        matches!(self.target.route, Route::Here { .. }) && self.workers.len() > 1
    }

    pub fn push(&mut self, batches: Vec<RecordBatch>) -> Result<()> {
        let size = self.batch_bytes();
        for batch in batches {
            let (rows, bytes) = (batch.num_rows() as u64, values::batch_bytes(&batch));
            for part in spread::ranges(spread::block_rows(rows, bytes as u64, size)) {
                let share = (bytes as f64 * part.len() as f64 / rows as f64) as usize;
                self.queue.push_back((batch.slice(part.start, part.len()), share));
                self.queued_bytes += share;
            }
        }
        // Half a block waits in any case, for later rows to fill it.
        let held = if self.levels() { size * self.workers.len() } else { size / 2 };
        let mut puts = Vec::new();
        while self.queued_bytes > held {
            let batches = self.take_block(size);
            let emptiest = (0..self.workers.len()).min_by_key(|&worker| self.rows[worker]).unwrap_or(0);
            puts.push(self.put(emptiest, batches));
        }
        self.run(puts)
    }

    /// The blocks, ready for `commit` or `hold`.
    pub fn finish(mut self) -> Result<Vec<Block>> {
        let batches: Vec<RecordBatch> = self.queue.drain(..).map(|(batch, _)| batch).collect();
        let sizes: Vec<u64> = batches.iter().map(|batch| batch.num_rows() as u64).collect();
        let rows: u64 = sizes.iter().sum();
        let shares = if self.levels() { spread::shares(&self.rows, rows) } else { vec![rows] };
        let bytes = |share: u64| (self.queued_bytes as f64 * share as f64 / rows as f64) as u64;
        let blocks = |(worker, &share): (usize, &u64)| {
            spread::block_rows(share, bytes(share), self.target.gathers())
                .into_iter()
                .map(move |rows| (worker, rows))
        };
        let (workers, block_rows): (Vec<usize>, Vec<u64>) =
            shares.iter().enumerate().flat_map(blocks).unzip();
        let mut puts = Vec::new();
        for (worker, run) in workers.into_iter().zip(spread::cut(&sizes, &block_rows)) {
            let slices =
                run.into_iter().map(|(at, rows)| batches[at].slice(rows.start as usize, rows.count()));
            puts.push(self.put(worker, slices.collect()));
        }
        self.run(puts)?;
        Ok(self.blocks)
    }

    /// Removes what has been written, so that the load can start again.
    pub fn discard(self) -> Result<()> {
        self.cx.discard_blocks(&self.blocks)
    }

    fn take_block(&mut self, size: usize) -> Vec<RecordBatch> {
        let (mut batches, mut taken) = (Vec::new(), 0);
        while let Some((batch, bytes)) =
            self.queue.pop_front_if(|(_, bytes)| batches.is_empty() || taken + *bytes <= size)
        {
            batches.push(batch);
            taken += bytes;
        }
        self.queued_bytes -= taken;
        batches
    }

    fn put(&mut self, worker: usize, batches: Vec<RecordBatch>) -> (NodeId, Put) {
        let node = self.workers[worker];
        let route = match &self.target.route {
            Route::Here { copies } => {
                Route::To(placement::homes(node, &self.workers, *copies, self.turns[worker]))
            }
            route => route.clone(),
        };
        self.rows[worker] += batches.iter().map(|batch| batch.num_rows() as u64).sum::<u64>();
        self.turns[worker] += 1;
        self.lane += 1;
        (
            node,
            Put {
                target: self.target.with_route(route),
                lane: self.lane,
                batches: batches.into_iter().map(Batch).collect(),
            },
        )
    }

    fn run(&mut self, puts: Vec<(NodeId, Put)>) -> Result<()> {
        let bytes = puts
            .iter()
            .flat_map(|(_, put)| &put.batches)
            .map(|batch| values::batch_bytes(&batch.0) as u64)
            .sum();
        self.blocks.extend(self.cx.run_weighing(bytes, puts)?.into_iter().flatten());
        Ok(())
    }
}

impl ActionContext<'_> {
    /// Makes a table of rows that the controller holds.
    pub fn store_batch(&self, cas_out: &CasOut, batch: RecordBatch) -> Result<Created> {
        let output = self.output(cas_out, batch.schema_ref())?;
        let mut dealer = Dealer::new(self, output.target())?;
        dealer.push(vec![batch])?;
        self.commit(output, dealer.finish()?)
    }
}
