//! A table's next version, made a step at a time and committed as one change.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::{FieldRef, Schema};
use casita_catalog::{Delta, TableVersion};
use casita_core::error::Result;
use casita_core::ids::{BlockId, WorkerId};
use casita_core::process::now;
use casita_core::table::block::number_rows;
use casita_core::table::{Block, Header, Layout, Manifest, column};
use casita_worker::edit::{AssignRows, Edit, EditRows};
use casita_worker::patch::Patch;
use casita_worker::{Piece, Target};

use crate::{Change, Commit, Context, Input, Output};

pub struct Draft {
    /// From `tables.to_change`.
    pub table: TableVersion,
    pub header: Header,
    /// In row order. Those that have no id are new.
    pub(super) blocks: Vec<Arc<Block>>,
    is_relabelled: bool,
    /// Rows that have left their buckets, or are new, in the table's columns.
    pub(super) waiting: Vec<Block>,
    pub counts: Counts,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Counts {
    pub inserted: u64,
    pub updated: u64,
    pub deleted: u64,
}

impl Draft {
    pub fn of(table: TableVersion) -> Self {
        let (header, blocks) = (Header { modified: now(), ..table.header.clone() }, table.blocks.clone());
        Self { table, header, blocks, is_relabelled: false, waiting: Vec::new(), counts: Counts::default() }
    }

    /// The table as it would be now.
    pub fn input(&self) -> Input {
        Input::whole(Arc::new(Manifest { header: self.header.clone(), blocks: self.blocks.clone() }))
    }

    /// Describes each block anew, for other columns.
    pub fn relabel(&mut self, relabel: impl Fn(&Block) -> Result<Block>) -> Result<()> {
        self.blocks = self.blocks.iter().map(|block| relabel(block).map(Arc::new)).collect::<Result<_>>()?;
        self.is_relabelled = true;
        Ok(())
    }

    /// Adds columns that are missing in every row.
    pub(super) fn widen(&mut self, cx: &Context, fields: &[FieldRef]) -> Result<()> {
        if fields.is_empty() {
            return Ok(());
        }
        self.header.schema = Arc::new(Schema::new([&self.header.schema.fields()[..], fields].concat()));
        column::check(&self.header.schema)?;
        let names: Vec<&str> = fields.iter().map(|field| field.name().as_str()).collect();
        cx.report.note(format!("{} gains the column(s) {}.", self.header.name, names.join(", ")));
        self.relabel(|block| block.with_absent(fields))
    }

    /// Swaps the pieces' blocks for edited ones. Gives the rows of any lookup that were used.
    pub fn edit(
        &mut self,
        cx: &Context,
        input: &Input,
        pieces: Vec<(WorkerId, Piece)>,
        edit: &Edit,
    ) -> Result<Vec<u32>> {
        let target = self.output(cx)?.target_in_place();
        let partitioning =
            self.header.layout.partitioning().filter(|_| matches!(edit, Edit::Replace(..) | Edit::Patch(_)));
        let strays =
            partitioning.map(|known| self.waiting_room(cx).map(|room| (known.clone(), room))).transpose()?;
        let columns: Vec<usize> = (0..input.schema.fields().len()).collect();
        let task =
            |scan| EditRows { scan, edit: edit.clone(), target: target.clone(), strays: strays.clone() };
        let outcomes = cx.workers.for_each_piece(input, &columns, pieces.clone(), task)?;
        let (mut gone, mut matched) = (HashSet::new(), Vec::new());
        for ((_, piece), edited) in pieces.into_iter().zip(outcomes) {
            let Some(edited) = edited else { continue };
            gone.insert(piece.block.id);
            self.counts.updated += edited.updated;
            self.counts.deleted += edited.deleted;
            self.blocks.extend(edited.blocks.into_iter().map(Arc::new));
            self.waiting.extend(edited.strays);
            matched.extend(edited.matched);
        }
        self.blocks.retain(|block| block.id.is_none() || !gone.contains(&block.id));
        self.blocks.sort_by_key(|block| (block.bucket, block.start));
        Ok(matched)
    }

    /// Applies what a SQL statement made of [`Input::with_addresses`]. It must be the first edit.
    pub fn patch(&mut self, cx: &Context, patches: &[(Input, Vec<usize>)]) -> Result<()> {
        let patch = |(rows, columns): &(Input, Vec<usize>)| {
            let buckets = rows.table.header.layout.partitioning()?.buckets;
            (rows.table.rows() > 0).then(|| Patch {
                scan: rows.whole_scan(&rows.vars),
                buckets,
                columns: columns.clone(),
            })
        };
        let patches: Vec<Patch> = patches.iter().filter_map(patch).collect();
        if patches.is_empty() {
            return Ok(());
        }
        patches.iter().for_each(|patch| self.unsort_if_set(&patch.columns));
        let input = self.input();
        self.edit(cx, &input, input.pieces(), &Edit::Patch(patches)).map(drop)
    }

    /// Has rows wait for [`Self::add_waiting`], with their values in these columns as SQL's INSERT stores them.
    pub fn insert(&mut self, cx: &Context, rows: &Input, columns: &[usize]) -> Result<()> {
        let target = self.waiting_room(cx)?;
        let task = |scan| AssignRows { scan, columns: columns.to_vec(), target: target.clone() };
        let blocks = cx.workers.run_scans(rows.scans(&rows.vars), task)?.concat();
        self.wait_as_new(blocks);
        Ok(())
    }

    pub(super) fn wait_as_new(&mut self, mut blocks: Vec<Block>) {
        number_rows(&mut blocks, 0);
        self.counts.inserted += blocks.iter().map(|block| block.rows).sum::<u64>();
        self.waiting.extend(blocks);
    }

    pub fn add_waiting(&mut self, cx: &Context) -> Result<()> {
        if self.waiting.is_empty() {
            return Ok(());
        }
        let header = cx.writer.temporary(&self.header.schema, Layout::Spread)?.header;
        let rows = Input::temporary(header, std::mem::take(&mut self.waiting));
        self.add(cx, &rows, &rows.vars)?;
        cx.writer.discard(&rows)
    }

    pub(super) fn output(&self, cx: &Context) -> Result<Output> {
        Ok(cx.writer.output_with(self.header.clone())?.in_scope(self.table.scope))
    }

    pub(super) fn waiting_room(&self, cx: &Context) -> Result<Target> {
        Ok(Target { fragments: true, ..cx.writer.temporary(&self.header.schema, Layout::Spread)?.target() })
    }

    pub(super) fn unsort_if_set(&mut self, columns: &[usize]) {
        if self.header.layout.after_setting(columns) != self.header.layout {
            self.header.layout = self.header.layout.unsorted();
        }
    }

    pub fn delta(&self) -> Delta {
        let (kept, added): (Vec<&Block>, _) =
            self.blocks.iter().map(|block| &**block).partition(|block| block.id.is_some());
        let stay: HashSet<Option<BlockId>> = kept.iter().map(|block| block.id).collect();
        Delta {
            removed: self.table.blocks.iter().filter(|block| !stay.contains(&block.id)).cloned().collect(),
            added: added.into_iter().cloned().collect(),
            relabelled: kept.into_iter().filter(|_| self.is_relabelled).cloned().collect(),
            ..Delta::new(self.header.clone())
        }
    }

    /// `None` if no row or column has changed.
    pub fn change(&self, batch: Option<&str>) -> Option<Change> {
        let delta = || Delta { batch: batch.map(str::to_owned), ..self.delta() };
        (self.is_relabelled || self.counts != Counts::default())
            .then(|| Change::Rewrite(self.table.clone(), delta()))
    }

    pub fn commit(self, cx: &Context) -> Result<Counts> {
        self.change(None).map(|change| cx.writer.commit(Commit::of([change]))).transpose()?;
        Ok(self.counts)
    }
}
