//! Writes one table's rows as another's.

use std::collections::BTreeMap;

use super::{ActionContext, CasOut, ColumnSpec, Created, Input, Output};
use crate::error::Result;
use crate::placement::spread;
use crate::table::{Block, Home, Manifest, NodeId};
use crate::worker::copy::CopyRows;
use crate::worker::files::CopyFiles;
use crate::worker::{Piece, Route, Scan, Target};

/// Each block that is partitioned by itself leaves a fragment for each bucket. Past this many, blocks are
/// brought together first.
const MOST_FRAGMENTS: usize = 20_000;

impl Input {
    /// The chosen columns, then any keys that are not among them.
    fn vars_and_keys(&self) -> Vec<usize> {
        let mut columns = self.vars.clone();
        for key in self.group_by.iter().chain(&self.order_by) {
            columns.extend((!columns.contains(key)).then_some(*key));
        }
        columns
    }

    /// Asks [`ActionContext::copy_table`] for the table's own partitioning, unless another layout is given.
    pub fn keeping_layout(mut self, cas_out: &CasOut) -> Self {
        let unset = !cas_out.repeat
            && cas_out.partition.is_empty()
            && self.group_by.is_empty()
            && self.order_by.is_empty();
        if let Some(kept) = self.layout().project(&self.vars).partitioning().filter(|_| unset) {
            let chosen = |columns: &[usize]| columns.iter().map(|&column| self.vars[column]).collect();
            (self.group_by, self.order_by) = (chosen(&kept.keys), chosen(&kept.order));
        }
        self
    }
}

impl ActionContext<'_> {
    /// Makes a table of an input, partitioned by its `groupBy` and sorted by its `orderBy`.
    pub fn copy_table(&self, input: &Input, cas_out: &CasOut) -> Result<Created> {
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
        let output = self.output(&cas_out, &input.schema_of(&columns))?;
        let blocks = if sorts_whole {
            let sorted = self.sort_as_asked(input)?;
            self.copy_rows(&sorted, &sorted.vars, &output.target())?
        } else {
            self.copy_rows(input, &columns, &output.target())?
        };
        self.commit(output, blocks)
    }

    /// A temporary copy of an input, partitioned by its `groupBy` and sorted by its `orderBy`.
    pub fn sort_as_asked(&self, input: &Input) -> Result<Input> {
        let columns = input.vars_and_keys();
        let among = |keys: &[usize]| {
            keys.iter().filter_map(|key| columns.iter().position(|column| column == key)).collect()
        };
        let layout = self.partitioned(among(&input.group_by), among(&input.order_by), true)?;
        let mut output = self.temporary(&input.schema_of(&columns), layout)?;
        output.header.label.clone_from(&input.table.header.label);
        self.copy_temporarily(input, &columns, &output)
    }

    /// The same blocks in new files, on the same workers.
    pub fn duplicate_blocks(&self, table: &Manifest) -> Result<Vec<Block>> {
        self.check_whole(table)?;
        let wanted =
            table.blocks.iter().flat_map(|block| block.nodes().into_iter().map(move |node| (&**block, node)));
        let mut homes = self.copy_files(&table.header.title(), &wanted.collect::<Vec<_>>())?.into_iter();
        let duplicate = |block: &Block| Block {
            id: 0,
            homes: homes.by_ref().take(block.homes.len()).collect(),
            ..block.clone()
        };
        Ok(table.blocks.iter().map(|block| &**block).map(duplicate).collect())
    }

    /// Gives each block a new cache file on the worker beside it. The homes come in the same order.
    pub fn copy_files(&self, table: &str, wanted: &[(&Block, NodeId)]) -> Result<Vec<Home>> {
        let mut by_node: BTreeMap<NodeId, Vec<Block>> = BTreeMap::new();
        wanted.iter().for_each(|&(block, node)| by_node.entry(node).or_default().push(block.clone()));
        let nodes: Vec<NodeId> = by_node.keys().copied().collect();
        let tasks =
            by_node.into_iter().map(|(node, blocks)| (node, CopyFiles { table: table.to_owned(), blocks }));
        let copied = self.run(tasks.collect())?.into_iter().map(Vec::into_iter);
        let mut copied: BTreeMap<NodeId, _> = nodes.into_iter().zip(copied).collect();
        Ok(wanted.iter().filter_map(|(_, node)| copied.get_mut(node)?.next()).collect())
    }

    /// Writes columns of an input, in row order. A spread output gets an even share on each worker.
    pub fn copy_rows(&self, input: &Input, columns: &[usize], target: &Target) -> Result<Vec<Block>> {
        let scans = match target.route {
            Route::Here { .. } => {
                let nothing = vec![0; self.workers()?.len()];
                self.even_scans(input, columns, |rows| spread::shares(&nothing, rows))?
            }
            Route::ByKey { ref homes, .. } if input.table.blocks.len() * homes.len() > MOST_FRAGMENTS => {
                self.gathered_scans(input, columns, target.gathers() as u64)?
            }
            _ => input.scans(columns),
        };
        Ok(self.run_scans(scans, |scan| CopyRows { scan, target: target.clone() })?.concat())
    }

    /// Deals out runs of neighbouring blocks that hold about `bytes`, wherever those blocks are.
    fn gathered_scans(&self, input: &Input, columns: &[usize], bytes: u64) -> Result<Vec<(NodeId, Scan)>> {
        let (whole, workers) = (input.whole_scan(columns), self.workers()?);
        let runs = whole.runs(bytes).into_iter();
        let placed = runs.flat_map(|run| {
            let node = run[0].block.active().unwrap_or(workers[0]);
            run.iter().map(move |piece| (node, piece.clone()))
        });
        Ok(input.scans_of(columns, placed.collect()))
    }

    /// Gives each worker a run of the input's rows, as long as `shares` says for that many rows.
    pub fn even_scans(
        &self,
        input: &Input,
        columns: &[usize],
        shares: impl FnOnce(u64) -> Vec<u64>,
    ) -> Result<Vec<(NodeId, Scan)>> {
        let (pieces, counts): (Vec<_>, Vec<u64>) = self.count_pieces(input)?.into_iter().unzip();
        let runs = self.workers()?.into_iter().zip(spread::cut(&counts, &shares(counts.iter().sum())));
        let parts = runs.flat_map(|(node, run)| run.into_iter().map(move |part| (node, part)));
        let parts = parts.enumerate().map(|(position, (node, (piece, rows)))| {
            let (_, whole): &(_, Piece) = &pieces[piece];
            (node, Piece { block: whole.block.clone(), position: position as u64, rows: Some(rows) })
        });
        Ok(input.scans_of(columns, parts.collect()))
    }

    /// A temporary copy of some columns of an input, laid out as `output` plans.
    pub fn copy_temporarily(&self, input: &Input, columns: &[usize], output: &Output) -> Result<Input> {
        self.hold(output, self.copy_rows(input, columns, &output.target())?)
    }
}
