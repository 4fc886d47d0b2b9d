//! Adds rows to a table, and merges the small blocks that gather at its end.

use std::sync::Arc;

use arrow::datatypes::FieldRef;
use casita_catalog::{TableVersion, Tx};
use casita_core::error::{Error, Result};
use casita_core::ids::WorkerId;
use casita_core::placement;
use casita_core::placement::{spread, tail};

use casita_core::table::block::number_rows;
use casita_core::table::{Block, Column, Header, Layout, Manifest, column, values};
use casita_worker::Route;
use casita_worker::copy::CopyRows;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Draft, even_scans};
use crate::read::keys::converts;
use crate::{Context, Input, Output};

type Blocks = Vec<Arc<Block>>;

/// What an append does where the source's columns are not the table's.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Columns {
    #[default]
    Same,
    Merge,
}

/// Appends an input's chosen columns, matched by name, to a table from `tables.to_change`, and returns the rows added.
pub fn append(cx: &Context, table: &TableVersion, source: &Input) -> Result<u64> {
    let mut draft = Draft::of(table.clone());
    draft.append(cx, source, Columns::Same)?;
    Ok(draft.commit(cx)?.inserted)
}

impl Draft {
    pub fn append(&mut self, cx: &Context, source: &Input, rule: Columns) -> Result<()> {
        let (columns, new_fields) = matching_columns(&self.header, source, rule)?;
        self.widen(cx, &new_fields)?;
        self.counts.inserted += self.add(cx, source, &columns)?;
        Ok(())
    }

    /// Puts rows after the table's own, and gives their number.
    pub(super) fn add(&mut self, cx: &Context, source: &Input, columns: &[usize]) -> Result<u64> {
        self.header.layout = self.header.layout.unsorted();
        let (turn, end) = (self.table.version, self.table.end());
        let mut output = self.output(cx)?;
        output.place_like(&self.table, &cx.workers.live()?);
        let mut added = write_after(cx, &self.blocks, source, columns, &output, turn)?;
        let rows = added.iter().map(|block| block.rows).sum();
        if rows == 0 {
            return Ok(0);
        }
        number_rows(&mut added, end);
        self.blocks.extend(added.into_iter().map(Arc::new));
        self.blocks.sort_by_key(|block| (block.bucket, block.start));
        let merged;
        (self.blocks, merged) = split_off_tails(cx, &self.header, &self.blocks)?;
        if !merged.is_empty() {
            let tails = Input::whole(Arc::new(Manifest { blocks: merged, header: self.header.clone() }));
            let mut rewritten = write_after(cx, &self.blocks, &tails, &tails.vars, &output, turn)?;
            number_rows(&mut rewritten, end + rows);
            self.blocks.extend(rewritten.into_iter().map(Arc::new));
        }
        Ok(rows)
    }
}

/// Writes rows where they best even out `held`. A few rows stay together, in one block.
fn write_after(
    cx: &Context,
    held: &[Arc<Block>],
    source: &Input,
    columns: &[usize],
    output: &Output,
    turn: i64,
) -> Result<Vec<Block>> {
    let (target, workers) = (output.target(), cx.workers.live()?);
    let scans = match target.route {
        Route::Here { .. } => {
            let rows_on = |&worker: &WorkerId| {
                held.iter().filter(|block| block.active() == Some(worker)).map(|block| block.rows).sum()
            };
            let held: Vec<u64> = workers.iter().map(rows_on).collect();
            even_scans(cx.workers, source, columns, |rows| spread::shares_unless_few(&held, rows))?
        }
        Route::Everywhere if source.table.bytes() <= target.gathers() as u64 => {
            vec![(workers[turn as usize % workers.len()], source.whole_scan(columns))]
        }
        _ => source.scans(columns),
    };
    let bytes = scans.iter().map(|(_, scan)| scan.bytes()).sum();
    let tasks = scans.into_iter().map(|(worker, scan)| match target.route {
        // The version stands in for a count of the worker's blocks, so that copies still rotate.
        Route::Here { copies } if scan.bytes() <= target.gathers() as u64 => {
            let homes = placement::homes(
                worker,
                &workers,
                copies,
                casita_compute::hash::mix(turn as u64) as usize >> 1,
            );
            (worker, CopyRows { scan, target: target.with_route(Route::To(homes)) })
        }
        _ => (worker, CopyRows { scan, target: target.clone() }),
    });
    Ok(cx.workers.run_weighing(bytes, tasks.collect())?.concat())
}

/// The blocks to keep, and the small ones at each bucket's end to merge, if the quota has room for that.
fn split_off_tails(cx: &Context, header: &Header, blocks: &[Arc<Block>]) -> Result<(Blocks, Blocks)> {
    let workers = cx.workers.live()?;
    let tolerated = if header.layout == Layout::Spread { 2 * workers.len() + 2 } else { 3 };
    let (mut kept, mut merged) = (Vec::new(), Blocks::new());
    for bucket in blocks.chunk_by(|a, b| a.bucket == b.bucket) {
        let plain: Vec<&Block> = bucket.iter().map(|block| &**block).collect();
        let (front, tail) =
            bucket.split_at(bucket.len() - tail::to_merge(&plain, header.format.block_bytes, tolerated));
        kept.extend_from_slice(front);
        merged.extend_from_slice(tail);
    }
    let needed: u64 = merged.iter().map(|block| block.homes[0].backing.bytes()).sum();
    let has_room = |tx: &Tx| {
        let fullest =
            workers.iter().map(|&worker| tx.bytes_on(worker)).collect::<Result<Vec<_>>>()?.into_iter().max();
        Ok(cx.workers.root().check_quota(workers[0], fullest.unwrap_or(0) + needed + needed / 4).is_ok())
    };
    let fits =
        merged.is_empty() || cx.workers.root().settings.quota.is_none() || cx.attempt.read(has_room)?;
    Ok(if fits { (kept, merged) } else { (blocks.to_vec(), Vec::new()) })
}

/// The source's columns in the order of the table's and then of those that it is to gain, and the fields of those.
pub(super) fn matching_columns(
    table: &Header,
    source: &Input,
    rule: Columns,
) -> Result<(Vec<usize>, Vec<FieldRef>)> {
    let chosen = source.schema_of(&source.vars);
    let refuse = |cause: String| {
        Error::parameter(format!("{} cannot be appended to {}: {cause}", source.name(), table.name))
    };
    let (in_table, in_source) = (column::Finder::new(&table.schema), column::Finder::new(&chosen));
    let extra: Vec<usize> =
        (0..source.vars.len()).filter(|&at| in_table.find(chosen.field(at).name()).is_none()).collect();
    if let (Some(&at), Columns::Same) = (extra.first(), rule) {
        return Err(refuse(format!(
            "the target has no column '{}'. Add it with schema=\"merge\", or leave it out with the source's `vars`.",
            chosen.field(at).name()
        )));
    }
    let mut columns = Vec::new();
    for wanted in table.schema.fields() {
        let name = wanted.name();
        match in_source.find(name) {
            None if rule == Columns::Merge => {}
            None => {
                return Err(refuse(format!(
                    "it lacks the column '{name}'. With schema=\"merge\", it is missing in new rows."
                )));
            }
            Some(at) if converts(chosen.field(at), wanted) || source.has_no_values(source.vars[at]) => {
                columns.push(at)
            }
            Some(at) => {
                let (from, to) = (chosen.field(at).type_name(), wanted.type_name());
                return Err(refuse(format!(
                    "its column '{name}' is {from}, and the target's is {to}. Convert it first."
                )));
            }
        }
    }
    if columns.is_empty() {
        return Err(refuse("they have no column in common. Check the source's header.".to_owned()));
    }
    let new_fields = values::stored_schema(&chosen.project(&extra)?).fields().to_vec();
    Ok((columns.iter().chain(&extra).map(|&at| source.vars[at]).collect(), new_fields))
}

impl Input {
    /// Of a file or a frame, whose empty column has a type only by chance.
    fn has_no_values(&self, column: usize) -> bool {
        let is_empty =
            |block: &Arc<Block>| block.stats.get(column).is_some_and(|stats| stats.nulls == block.rows);
        self.is_temporary && self.table.blocks.iter().all(is_empty)
    }
}
