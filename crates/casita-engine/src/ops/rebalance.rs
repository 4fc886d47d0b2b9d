//! Moves a table's blocks in small steps, each its own commit, so that readers carry on and little extra
//! space is needed.

use std::sync::Arc;

use casita_catalog::{Delta, Entry};
use casita_core::error::{ErrorKind, Result};
use casita_core::ids::{TableId, WorkerId};
use casita_core::placement::rebalance::Move;
use casita_core::placement::{rebalance, usable_copies};
use casita_core::table::{Block, Header, Home, Layout, Manifest};
use casita_worker::copy::CopyRows;
use casita_worker::{Piece, Route};

use super::copy_files;
use crate::{Change, Commit, Context, Input};

const MOST_BYTES_A_STEP: u64 = 256 << 20;
/// A step moves at most this share of a table, or else one block.
const STEPS_A_TABLE: u64 = 8;

/// Evens out a table, and restores its copies and those of its kept versions. A table that is dropped meanwhile is left alone.
pub fn rebalance(cx: &Context, table: TableId, copies: Option<usize>) -> Result<()> {
    cx.session.check_writable()?;
    while cx.sub_job(|cx| rebalance_some(cx, table, copies))? {}
    for version in cx.tables.kept(table)?.iter().rev() {
        match rebalance(cx, version.id, copies) {
            Err(lost) if lost.kind == ErrorKind::DataLoss => {
                cx.report.warn(format!("Version {}: {}", version.history.number, lost.message))
            }
            restored => restored?,
        }
    }
    Ok(())
}

/// Whether there may be more to move.
fn rebalance_some(cx: &Context, id: TableId, copies: Option<usize>) -> Result<bool> {
    if cx.attempt.read(|tx| tx.table_by_id(id))?.is_none_or(|entry| entry.dropped) {
        return Ok(false);
    }
    let (table, live) = (cx.tables.take_turn(id)?, cx.workers.live()?);
    cx.tables.check_whole(&table)?;
    let mut header = table.header.clone();
    if header.layout != Layout::Repeated {
        header.copies = copies.unwrap_or(header.copies);
    }
    let blocks: Vec<&Block> = table.blocks.iter().map(|block| &**block).collect();
    // To even out a kept version would move the blocks that it shares with the current one.
    let plan =
        if table.history.kept_for.is_some() { rebalance::restore_copies } else { rebalance::rebalance };
    let moves = plan(&header.layout, &blocks, &live, usable_copies(header.copies, live.len()));
    let step = first_step(&blocks, &moves);
    let (whole, split): (Vec<&Move>, Vec<&Move>) = step.iter().partition(|planned| planned.chunks.len() == 1);
    let mut delta = Delta { is_same_version: true, ..Delta::new(header) };
    // The new number of copies is recorded last, once every block has it.
    if step.len() < moves.len() {
        delta.header.copies = table.header.copies;
    } else if moves.is_empty() && delta.header == table.header {
        return Ok(false);
    }
    for planned in split {
        delta.added.extend(split_block(cx, &table.manifest, planned)?);
        delta.removed.push(table.blocks[planned.block].clone());
    }
    let rehomed = prepare_moves(cx, &table.header, &blocks, &whole)?;
    let rehomed = rehomed.into_iter().map(|(block, homes)| Change::Rehome(table.scope, block.clone(), homes));
    cx.writer.commit(Commit::of([Change::Rewrite(table.clone(), delta)].into_iter().chain(rehomed)))?;
    Ok(step.len() < moves.len())
}

/// Moves some of a table's blocks, old versions' included, off the workers that are draining. Returns
/// whether it moved any.
pub(crate) fn evacuate_some(cx: &Context, id: TableId) -> Result<bool> {
    let Some((entry, kept)) = cx.tables.lease_kept_blocks(id)? else { return Ok(false) };
    let blocks: Vec<&Block> = kept.iter().collect();
    let moves = rebalance::drain(&entry.header.layout, &blocks, &cx.workers.live()?);
    let rehomed =
        prepare_moves(cx, &entry.header, &blocks, &first_step(&blocks, &moves).iter().collect::<Vec<_>>())?;
    commit_rehomed(cx, &entry, rehomed)?;
    Ok(!moves.is_empty())
}

/// Writes the files that whole blocks need, and gives each block's new homes.
fn prepare_moves<'b>(
    cx: &Context,
    table: &Header,
    blocks: &[&'b Block],
    moves: &[&Move],
) -> Result<Vec<(&'b Block, Vec<Home>)>> {
    let wanted = |planned: &Move| (blocks[planned.block], planned.chunks[0].1.clone());
    let wanted: Vec<(&Block, Vec<WorkerId>)> = moves.iter().copied().map(wanted).collect();
    let homes = wanted.iter().flat_map(|(block, holders)| holders.iter().map(|&worker| (*block, worker)));
    let missing: Vec<_> = homes.filter(|(block, worker)| block.free_home_on(*worker).is_none()).collect();
    let mut copied = copy_files(cx.workers, &table.title(), &missing)?.into_iter();
    let mut homes = |block: &Block, holders: &[WorkerId]| {
        holders.iter().filter_map(|&worker| block.free_home_on(worker).or_else(|| copied.next())).collect()
    };
    Ok(wanted.iter().map(|(block, holders)| (*block, homes(block, holders))).collect())
}

/// Each old home cuts its own file, so only the rows that change worker move.
fn split_block(cx: &Context, table: &Arc<Manifest>, planned: &Move) -> Result<Vec<Block>> {
    let (input, old) = (Input::whole(table.clone()), &table.blocks[planned.block]);
    let mut target = cx.writer.output_with(table.header.clone())?.target_in_place();
    target.format.block_bytes = usize::MAX;
    let (mut chunks, mut first) = (Vec::new(), 0);
    for (rows, holders) in &planned.chunks {
        let scan = input.scan(
            &input.vars,
            vec![Piece { block: old.clone(), position: 0, rows: Some(first..first + rows) }],
        );
        let writer = |worker: WorkerId| old.home_on(worker).unwrap_or(&old.homes[0]).worker;
        let task = |&worker: &WorkerId| {
            (
                writer(worker),
                CopyRows { scan: scan.clone(), target: target.with_route(Route::To(vec![worker])) },
            )
        };
        let written = cx.workers.run_weighing(scan.bytes(), holders.iter().map(task).collect())?.concat();
        let homes = written.iter().flat_map(|block| block.homes.clone()).collect();
        chunks.push(Block { bucket: old.bucket, start: old.start + first, homes, ..written[0].clone() });
        first += rows;
    }
    Ok(chunks)
}

/// Gives blocks their new homes, in one commit.
pub(crate) fn commit_rehomed(cx: &Context, table: &Entry, rehomed: Vec<(&Block, Vec<Home>)>) -> Result<()> {
    let commit = Commit::of(
        rehomed.into_iter().map(|(block, homes)| Change::Rehome(table.scope, block.clone(), homes)),
    );
    if commit.changes.is_empty() { Ok(()) } else { cx.writer.commit(commit).map(drop) }
}

/// The first moves, up to a step's bytes. A bucket moves whole.
fn first_step<'m>(blocks: &[&Block], moves: &'m [Move]) -> &'m [Move] {
    let budget = (blocks.iter().map(|block| block.bytes).sum::<u64>() / STEPS_A_TABLE).min(MOST_BYTES_A_STEP);
    let bucketed = blocks.iter().any(|block| block.bucket > 0);
    let (mut taken, mut bytes) = (0, 0);
    for unit in moves.chunk_by(|a, b| bucketed && blocks[a.block].bucket == blocks[b.block].bucket) {
        bytes += unit.iter().map(|planned| blocks[planned.block].bytes).sum::<u64>();
        if taken > 0 && bytes > budget {
            break;
        }
        taken += unit.len();
    }
    &moves[..taken]
}
