//! Adds rows to a table, and merges the small blocks that gather at its end.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use casita_catalog::{Delta, TableVersion, Tx};
use casita_core::error::{Error, Result};
use casita_core::ids::WorkerId;
use casita_core::placement;
use casita_core::placement::{spread, tail};
use casita_core::process::now;
use casita_core::table::block::number_rows;
use casita_core::table::{Block, CasType, Column, Header, Layout, Manifest, column, values};
use casita_worker::Route;
use casita_worker::copy::CopyRows;
use schemars::JsonSchema;
use serde::Deserialize;

use super::even_scans;
use crate::{Change, Commit, Context, Input, Output};

/// What an append does where the source's columns are not the table's.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Columns {
    #[default]
    Same,
    Merge,
}

/// Commits what [`appending`] gives for the same columns, and returns the rows added.
pub fn append(cx: &Context, table: &TableVersion, source: &Input) -> Result<u64> {
    let (change, rows) = appending(cx, table, source, Columns::Same)?;
    change.map(|change| cx.writer.commit(Commit::of([change]))).transpose().map(|_| rows)
}

/// What appends an input's chosen columns, matched by name, to a table from `tables.to_change`, and how many rows.
pub fn appending(
    cx: &Context,
    table: &TableVersion,
    source: &Input,
    rule: Columns,
) -> Result<(Option<Change>, u64)> {
    let (columns, new_fields) = matching_columns(&table.header, source, rule)?;
    let mut header =
        Header { layout: table.header.layout.unsorted(), modified: now(), ..table.header.clone() };
    if !new_fields.is_empty() {
        header.schema = Arc::new(Schema::new([&header.schema.fields()[..], &new_fields].concat()));
        column::check(&header.schema)?;
    }
    let mut output = cx.writer.output_with(header.clone())?;
    output.place_like(table, &cx.workers.live()?);
    let old: Vec<&Block> = table.blocks.iter().map(|block| &**block).collect();
    let mut added = write_after(cx, &old, source, &columns, &output, table.version)?;
    let rows = added.iter().map(|block| block.rows).sum();
    number_rows(&mut added, table.end());
    if !new_fields.is_empty() {
        let names: Vec<&str> = new_fields.iter().map(|field| field.name().as_str()).collect();
        cx.report.note(format!("{} gains the column(s) {}.", header.name, names.join(", ")));
        let relabelled = old.iter().map(|block| block.with_absent(&new_fields)).collect::<Result<_>>()?;
        return Ok((
            Some(Change::Rewrite(table.clone(), Delta { added, relabelled, ..Delta::new(header) })),
            rows,
        ));
    }
    if rows == 0 {
        return Ok((None, 0));
    }

    let mut all: Vec<&Block> = old.iter().copied().chain(&added).collect();
    all.sort_by_key(|block| (block.bucket, block.start));
    let (kept, merged) = split_off_tails(cx, &header, &all)?;
    let mut delta = Delta::new(header);
    delta.added = kept.iter().filter(|block| block.id.is_none()).map(|&block| block.clone()).collect();
    if !merged.is_empty() {
        let blocks: Vec<Arc<Block>> = merged.iter().map(|&block| Arc::new(block.clone())).collect();
        delta.removed = blocks.iter().filter(|block| block.id.is_some()).cloned().collect();
        let tails = Input::whole(Arc::new(Manifest { blocks, header: delta.header.clone() }));
        let mut rewritten = write_after(cx, &kept, &tails, &tails.vars, &output, table.version)?;
        number_rows(&mut rewritten, table.end() + rows);
        delta.added.extend(rewritten);
    }
    Ok((Some(Change::Rewrite(table.clone(), delta)), rows))
}

/// Writes rows where they best even out `held`. A few rows stay together, in one block.
fn write_after(
    cx: &Context,
    held: &[&Block],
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
fn split_off_tails<'b>(
    cx: &Context,
    header: &Header,
    blocks: &[&'b Block],
) -> Result<(Vec<&'b Block>, Vec<&'b Block>)> {
    let workers = cx.workers.live()?;
    let tolerated = if header.layout == Layout::Spread { 2 * workers.len() + 2 } else { 3 };
    let (mut kept, mut merged) = (Vec::new(), Vec::<&Block>::new());
    for bucket in blocks.chunk_by(|a, b| a.bucket == b.bucket) {
        let (front, tail) =
            bucket.split_at(bucket.len() - tail::to_merge(bucket, header.format.block_bytes, tolerated));
        kept.extend(front);
        merged.extend(tail);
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
fn matching_columns(table: &Header, source: &Input, rule: Columns) -> Result<(Vec<usize>, Vec<FieldRef>)> {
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
                    "it lacks the column '{name}'. With schema=\"merge\", it is missing in those rows."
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

/// Whether values can be converted. One that would change is still refused, when it is written.
fn converts(from: &Field, to: &Field) -> bool {
    let plain = |field: &Field| {
        field.is_number() && !matches!(field.cas_type(), CasType::Date | CasType::Time | CasType::Datetime)
    };
    let zoned = |field: &Field| matches!(field.data_type(), DataType::Timestamp(_, Some(_)));
    let alike = from.is_number() && from.cas_type() == to.cas_type() && zoned(from) == zoned(to);
    from.data_type() == to.data_type()
        || *from.data_type() == DataType::Null
        || plain(from) && plain(to)
        || alike
        || casita_worker::retype::are_sas_and_arrow_dates(from, to)
}
