//! Writes one table's rows as another's.

use std::collections::BTreeMap;

use arrow::datatypes::SchemaRef;
use casita_core::error::Result;
use casita_core::ids::WorkerId;
use casita_core::placement::spread;
use casita_core::table::{Block, Home, Layout, Manifest, column};
use casita_worker::copy::{CopyRows, SortRows};
use casita_worker::files::CopyFiles;
use casita_worker::{Piece, Route, Scan, Target};

use super::count_pieces;
use crate::session::workers::Workers;
use crate::{CasOut, ColumnSpec, Commit, Committed, Context, Created, Input};

/// Each block that is partitioned by itself leaves a fragment for each bucket. Past this many, blocks are
/// brought together first.
const MOST_FRAGMENTS: usize = 20_000;
/// They are also brought together where over so many fragments would each be smaller than this.
const FEW_FRAGMENTS: usize = 512;
const LEAST_FRAGMENT_BYTES: usize = 16 << 10;

impl Input {
    /// The chosen columns, then any keys that are not among them.
    pub(super) fn vars_and_keys(&self) -> Vec<usize> {
        let mut columns = self.vars.clone();
        for key in self.group_by.iter().chain(&self.order_by) {
            columns.extend((!columns.contains(key)).then_some(*key));
        }
        columns
    }

    /// Asks [`copy_table`] for the table's own partitioning, unless another layout is given.
    pub fn keeping_layout(mut self, cas_out: &CasOut) -> Self {
        let unset = !cas_out.repeat
            && cas_out.partition.is_empty()
            && self.sort_by.is_empty()
            && self.group_by.is_empty()
            && self.order_by.is_empty();
        if let Some(kept) = self.layout().project(&self.vars).partitioning().filter(|_| unset) {
            let chosen = |columns: &[usize]| columns.iter().map(|&column| self.vars[column]).collect();
            (self.group_by, self.order_by) = (chosen(&kept.keys), chosen(&kept.order));
        }
        self
    }
}

/// Makes a table of an input, partitioned by its `groupBy` and sorted by its `orderBy`.
pub fn copy_table(cx: &Context, input: &Input, cas_out: &CasOut) -> Result<Created> {
    let input = &in_order(cx, input.clone())?;
    let columns = input.vars_and_keys();
    let named = |columns: &[usize]| {
        columns.iter().map(|&at| ColumnSpec::named(input.schema.field(at).name())).collect()
    };
    let mut cas_out = cas_out.clone();
    if cas_out.partition.is_empty() {
        cas_out.partition = named(&input.group_by);
    }
    let sorts_whole = cas_out.partition.is_empty() && !input.order_by.is_empty();
    if cas_out.order_by.is_empty() && !sorts_whole {
        cas_out.order_by = named(&input.order_by);
    }
    cas_out.label.get_or_insert_with(|| input.table.header.label.clone());
    let output = cx.writer.output(&cas_out, &input.schema_of(&columns))?;
    let blocks = if sorts_whole {
        let sorted = sort_as_asked(cx, input)?;
        copy_rows(cx.workers, &sorted, &sorted.vars, &output.target())?
    } else {
        copy_rows(cx.workers, input, &columns, &output.target())?
    };
    cx.writer.commit(Commit::create(output, blocks)).map(Committed::table)
}

/// A temporary copy of an input, partitioned by its `groupBy` and sorted by its `orderBy`.
pub fn sort_as_asked(cx: &Context, input: &Input) -> Result<Input> {
    let columns = input.vars_and_keys();
    let among = |keys: &[usize]| {
        keys.iter().filter_map(|key| columns.iter().position(|column| column == key)).collect()
    };
    let layout = cx.writer.partitioned(among(&input.group_by), among(&input.order_by), true)?;
    let mut output = cx.writer.temporary(&input.schema_of(&columns), layout)?;
    output.header.label.clone_from(&input.table.header.label);
    cx.writer.hold(&output, copy_rows(cx.workers, input, &columns, &output.target())?)
}

/// The input itself, or if it has a `sortBy`, a temporary copy in that order, with the same columns.
pub fn in_order(cx: &Context, input: Input) -> Result<Input> {
    if input.sort_by.is_empty() {
        return Ok(input);
    }
    let (all, worker) = (Vec::from_iter(0..input.schema.fields().len()), cx.workers.live()?[0]);
    let mut output = cx.writer.temporary(&input.schema, Layout::Spread)?;
    output.header.name.clone_from(&input.table.header.name);
    output.header.label.clone_from(&input.table.header.label);
    let (keys, descending) = input.sort_by.iter().map(|key| (key.column, key.descending)).unzip();
    let task = SortRows { scan: input.whole_scan(&all), keys, descending, target: output.target() };
    let mut sorted = cx.writer.hold(&output, cx.workers.run(vec![(worker, task)])?.concat())?;
    (sorted.vars, sorted.group_by, sorted.order_by) = (input.vars, input.group_by, input.order_by);
    sorted.rejects = input.rejects;
    Ok(sorted)
}

/// The input's chosen columns in reading order, and two more by which that order can be had again.
pub fn numbered(cx: &Context, mut input: Input, names: [&str; 2]) -> Result<Input> {
    input.sort_by = input.reading_order();
    let mut input = in_order(cx, input)?;
    if !input.selections().is_empty()
        || input.is_filtered()
        || input.schema_of(&input.vars) != input.table.header.schema
    {
        input = temporary_copy(cx, &input, &input.vars, &input.schema_of(&input.vars))?;
    }
    let numbered = Input::with_addresses(&input.table, names);
    column::check(&numbered.schema).map(|()| numbered)
}

/// These columns of the input, in the schema's types, on the workers that have their rows.
pub(super) fn temporary_copy(
    cx: &Context,
    input: &Input,
    columns: &[usize],
    schema: &SchemaRef,
) -> Result<Input> {
    let output = cx.writer.temporary(schema, Layout::Spread)?;
    let copy = |scan| CopyRows { scan, target: output.target() };
    cx.writer.hold(&output, cx.workers.run_scans(input.scans(columns), copy)?.concat())
}

/// The same blocks in new files, on the same workers.
pub fn duplicate_blocks(cx: &Context, table: &Manifest) -> Result<Vec<Block>> {
    cx.tables.check_whole(table)?;
    let wanted = table
        .blocks
        .iter()
        .flat_map(|block| block.holders().into_iter().map(move |worker| (&**block, worker)));
    let mut homes = copy_files(cx.workers, &table.header.title(), &wanted.collect::<Vec<_>>())?.into_iter();
    let duplicate = |block: &Block| Block {
        id: None,
        homes: homes.by_ref().take(block.homes.len()).collect(),
        ..block.clone()
    };
    Ok(table.blocks.iter().map(|block| &**block).map(duplicate).collect())
}

/// Gives each block a new cache file on the worker beside it. The homes come in the same order.
pub(crate) fn copy_files(workers: Workers, table: &str, wanted: &[(&Block, WorkerId)]) -> Result<Vec<Home>> {
    let mut by_worker: BTreeMap<WorkerId, Vec<Block>> = BTreeMap::new();
    wanted.iter().for_each(|&(block, worker)| by_worker.entry(worker).or_default().push(block.clone()));
    let holders: Vec<WorkerId> = by_worker.keys().copied().collect();
    let tasks =
        by_worker.into_iter().map(|(worker, blocks)| (worker, CopyFiles { table: table.to_owned(), blocks }));
    let copied = workers.run(tasks.collect())?.into_iter().map(Vec::into_iter);
    let mut copied: BTreeMap<WorkerId, _> = holders.into_iter().zip(copied).collect();
    Ok(wanted.iter().filter_map(|(_, worker)| copied.get_mut(worker)?.next()).collect())
}

/// Writes columns of an input, in row order. A spread output gets an even share on each worker.
pub fn copy_rows(workers: Workers, input: &Input, columns: &[usize], target: &Target) -> Result<Vec<Block>> {
    let scans = match target.route {
        Route::Here { .. } => {
            let nothing = vec![0; workers.live()?.len()];
            even_scans(workers, input, columns, |rows| spread::shares(&nothing, rows))?
        }
        _ => scans_for(workers, input, columns, target)?,
    };
    Ok(workers.run_scans(scans, |scan| CopyRows { scan, target: target.clone() })?.concat())
}

/// Reads each block where it lies, unless that would leave too many fragments. Then a run of neighbouring blocks
/// goes to one worker, wherever they are.
pub fn scans_for(
    workers: Workers,
    input: &Input,
    columns: &[usize],
    target: &Target,
) -> Result<Vec<(WorkerId, Scan)>> {
    let scans = input.scans(columns);
    let Route::ByKey { homes, .. } = &target.route else { return Ok(scans) };
    let fewest = scans.len() * homes.len();
    let are_crumbs = fewest > FEW_FRAGMENTS && input.table.bytes() < (fewest * LEAST_FRAGMENT_BYTES) as u64;
    if !are_crumbs && input.table.blocks.len() * homes.len() <= MOST_FRAGMENTS {
        return Ok(scans);
    }
    let (whole, live) = (input.whole_scan(columns), workers.live()?);
    let runs = whole.runs(target.gathers() as u64).into_iter();
    let placed = runs.flat_map(|run| {
        let worker = run[0].block.active().unwrap_or(live[0]);
        run.iter().map(move |piece| (worker, piece.clone()))
    });
    Ok(input.scans_of(columns, placed.collect()))
}

/// Gives each worker a run of the input's rows, as long as `shares` says for that many rows.
pub(crate) fn even_scans(
    workers: Workers,
    input: &Input,
    columns: &[usize],
    shares: impl FnOnce(u64) -> Vec<u64>,
) -> Result<Vec<(WorkerId, Scan)>> {
    let (pieces, counts): (Vec<_>, Vec<u64>) = count_pieces(workers, input)?.into_iter().unzip();
    let runs = workers.live()?.into_iter().zip(spread::cut(&counts, &shares(counts.iter().sum())));
    let chunks = runs.flat_map(|(worker, run)| run.into_iter().map(move |chunk| (worker, chunk)));
    let chunks = chunks.enumerate().map(|(position, (worker, (piece, rows)))| {
        let (_, whole): &(_, Piece) = &pieces[piece];
        (worker, Piece { block: whole.block.clone(), position: position as u64, rows: Some(rows) })
    });
    Ok(input.scans_of(columns, chunks.collect()))
}
