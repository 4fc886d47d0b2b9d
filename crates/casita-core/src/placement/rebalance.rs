//! Plans that move blocks: to even out a table, to restore its copies, or to empty a worker.

use std::collections::BTreeMap;

use super::{buckets, spread};
use crate::ids::WorkerId;
use crate::table::{Block, Layout};

/// A worker may keep this share of the mean too many rows, rather than split a block.
const TOLERANCE: f64 = 0.02;

/// A block's new homes. With several parts, it is split.
#[derive(Debug, Clone, PartialEq)]
pub struct Move {
    pub block: usize,
    /// The rows of each part, in order, and its workers, the active one first.
    pub chunks: Vec<(u64, Vec<WorkerId>)>,
}

/// Evens out the rows and gives every block `copies` copies, moving only the excess. No block may be lost.
pub fn rebalance(layout: &Layout, blocks: &[&Block], live: &[WorkerId], copies: usize) -> Vec<Move> {
    plan(layout, blocks, live, copies, true)
}

/// As [`rebalance`], but the rows of a spread table stay where they are.
pub fn restore_copies(layout: &Layout, blocks: &[&Block], live: &[WorkerId], copies: usize) -> Vec<Move> {
    plan(layout, blocks, live, copies, false)
}

fn plan(layout: &Layout, blocks: &[&Block], live: &[WorkerId], copies: usize, levels: bool) -> Vec<Move> {
    let actives = match layout {
        Layout::Spread if levels => level(blocks, live),
        Layout::Spread | Layout::Repeated => {
            blocks.iter().map(|block| vec![(block.rows, block.homes[0].worker)]).collect()
        }
        Layout::Partitioned(partitioning) => {
            let homes = buckets::homes(partitioning.buckets, live, 0);
            blocks.iter().map(|block| vec![(block.rows, homes[block.bucket as usize][0])]).collect()
        }
    };
    let count = if *layout == Layout::Repeated { live.len() } else { 1 + copies };
    let mut placer = Placer::new(layout, blocks, live);
    let moves = blocks.iter().zip(actives).enumerate().map(|(at, (block, chunks))| Move {
        block: at,
        chunks: chunks
            .into_iter()
            .map(|(rows, active)| (rows, placer.homes(block, Some(active), count)))
            .collect(),
    });
    moves
        .filter(|planned| planned.chunks != [(blocks[planned.block].rows, blocks[planned.block].holders())])
        .collect()
}

/// Replaces each home that is not on a live worker. No block is split, and the others stay as they are.
pub fn evacuate(layout: &Layout, blocks: &[&Block], live: &[WorkerId]) -> Vec<Move> {
    let mut placer = Placer::new(layout, blocks, live);
    let leaving = blocks
        .iter()
        .enumerate()
        .filter(|(_, block)| block.homes.iter().any(|home| !live.contains(&home.worker)));
    let replace = |(at, block): (usize, &&Block)| {
        let active = block.active().filter(|worker| live.contains(worker));
        Move { block: at, chunks: vec![(block.rows, placer.homes(block, active, block.homes.len()))] }
    };
    leaving.map(replace).collect()
}

/// As [`evacuate`], but a home that no live worker can replace is kept, as a copy. It goes when its worker
/// does, so a removal that fails midway has cost no block a copy.
pub fn drain(layout: &Layout, blocks: &[&Block], live: &[WorkerId]) -> Vec<Move> {
    let mut moves = evacuate(layout, blocks, live);
    moves.retain_mut(|planned| {
        let (old, new) = (blocks[planned.block].holders(), &mut planned.chunks[0].1);
        new.extend(old.iter().filter(|worker| !live.contains(worker)));
        new.truncate(old.len());
        new.iter().any(|worker| !old.contains(worker))
    });
    moves
}

/// Chooses workers for homes that a block does not have yet.
struct Placer<'a> {
    live: &'a [WorkerId],
    /// For a partitioned table, every worker, in each bucket's order of preference.
    by_bucket: Vec<Vec<WorkerId>>,
    /// The rows that are active, and that are copies, on each worker.
    loads: [BTreeMap<WorkerId, u64>; 2],
}

impl<'a> Placer<'a> {
    fn new(layout: &Layout, blocks: &[&Block], live: &'a [WorkerId]) -> Self {
        let mut loads = [BTreeMap::new(), BTreeMap::new()];
        for block in blocks {
            for (rank, home) in block.homes.iter().enumerate() {
                *loads[rank.min(1)].entry(home.worker).or_default() += block.rows;
            }
        }
        let by_bucket =
            layout.partitioning().map(|partitioning| buckets::homes(partitioning.buckets, live, live.len()));
        Self { live, by_bucket: by_bucket.unwrap_or_default(), loads }
    }

    /// `count` homes. The block's own files are kept where they can be, its copies before its active one.
    fn homes(&mut self, block: &Block, active: Option<WorkerId>, count: usize) -> Vec<WorkerId> {
        let active = active.filter(|worker| self.live.contains(worker)).or_else(|| self.another(block, &[]));
        let (mut homes, mut old) = (Vec::from_iter(active), block.holders());
        old.rotate_left(1);
        homes.extend(old.into_iter().filter(|&worker| Some(worker) != active && self.live.contains(&worker)));
        homes.truncate(count);
        while homes.len() < count
            && let Some(worker) = self.another(block, &homes)
        {
            homes.push(worker);
        }
        homes
    }

    fn another(&mut self, block: &Block, taken: &[WorkerId]) -> Option<WorkerId> {
        if let Some(preferred) = self.by_bucket.get(block.bucket as usize) {
            return preferred.iter().copied().find(|worker| !taken.contains(worker));
        }
        let load = &mut self.loads[taken.len().min(1)];
        let worker = self
            .live
            .iter()
            .copied()
            .filter(|worker| !taken.contains(worker))
            .min_by_key(|worker| load.get(worker).copied())?;
        *load.entry(worker).or_default() += block.rows;
        Some(worker)
    }
}

/// For each block, the rows and the active worker of each of its parts.
fn level(blocks: &[&Block], live: &[WorkerId]) -> Vec<Vec<(u64, WorkerId)>> {
    let mut held: BTreeMap<WorkerId, u64> = live.iter().map(|&worker| (worker, 0)).collect();
    blocks.iter().for_each(|block| *held.entry(block.homes[0].worker).or_default() += block.rows);
    let total: u64 = held.values().sum();
    let mut fullest_first = live.to_vec();
    fullest_first.sort_by_key(|worker| std::cmp::Reverse(held[worker]));
    let fair: BTreeMap<WorkerId, u64> =
        fullest_first.into_iter().zip(spread::shares(&vec![0; live.len()], total)).collect();
    let tolerance = (TOLERANCE * total as f64 / live.len() as f64) as u64;
    let mut room: BTreeMap<WorkerId, u64> =
        fair.iter().map(|(&worker, fair)| (worker, fair.saturating_sub(held[&worker]))).collect();
    let mut excess = held;
    excess
        .iter_mut()
        .for_each(|(worker, rows)| *rows = rows.saturating_sub(fair.get(worker).copied().unwrap_or(0)));

    let mut chunks: Vec<Vec<(u64, WorkerId)>> =
        blocks.iter().map(|block| vec![(block.rows, block.homes[0].worker)]).collect();
    for may_split in [false, true] {
        for (block, chunks) in blocks.iter().zip(&mut chunks).rev() {
            let giver = block.homes[0].worker;
            let kept_anyway = if live.contains(&giver) { tolerance } else { 0 };
            while excess[&giver] > kept_anyway && chunks[0].1 == giver {
                let left = chunks[0].0;
                // A worker that has a copy takes the rows without any bytes moving.
                let takers = room.iter().filter(|(_, room)| **room >= if may_split { 1 } else { left });
                let Some((&taker, &space)) =
                    takers.max_by_key(|(worker, room)| (block.home_on(**worker).is_some(), **room))
                else {
                    break;
                };
                let rows = left.min(space).min(excess[&giver]);
                match rows == left {
                    true => chunks[0].1 = taker,
                    false if may_split => {
                        chunks[0].0 -= rows;
                        chunks.push((rows, taker));
                    }
                    false => break,
                }
                room.insert(taker, space - rows);
                excess.insert(giver, excess[&giver] - rows);
            }
        }
    }
    chunks
}
