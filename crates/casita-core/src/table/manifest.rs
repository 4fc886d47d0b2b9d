//! A table's content: what it is called, how it is stored, and its blocks.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use super::block::Block;
use super::column::{Column, MAX_CHAR_WIDTH};
use super::layout::Layout;
use super::selection::Selection;
use super::wire;
use crate::ids::WorkerId;

/// Everything about a table but its blocks. Times are seconds since 1970.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub caslib: String,
    pub name: String,
    #[serde(with = "wire::schema")]
    pub schema: SchemaRef,
    pub layout: Layout,
    /// The extra copies that each block should have. Fewer exist after a worker fails.
    pub copies: usize,
    pub format: BlockFormat,
    pub label: String,
    pub created: f64,
    pub modified: f64,
    /// Seconds of idleness after which the table is dropped.
    pub lifetime: Option<f64>,
    pub origin: Option<Origin>,
    pub view: Option<View>,
}

/// How a table's blocks are written.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BlockFormat {
    pub block_bytes: usize,
    pub compress: bool,
    /// Positions of the columns that have an index.
    pub indexed: Vec<usize>,
    /// Whether text that repeats is [coded](super::coded).
    pub dvr: bool,
}

impl BlockFormat {
    pub fn plain(block_bytes: usize) -> Self {
        Self { block_bytes, compress: false, indexed: Vec::new(), dvr: false }
    }
}

/// The file or database table that a table was loaded from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub caslib: String,
    pub name: String,
    pub modified: Option<f64>,
}

/// A view has no blocks: it is another table, seen through some selections, or else a query.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub caslib: String,
    pub name: String,
    pub selection: Selection,
    /// The CREATE VIEW statement, whose tables are in `caslib` unless it names another.
    pub query: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Manifest {
    pub header: Header,
    /// In row order.
    pub blocks: Vec<Arc<Block>>,
}

impl Header {
    /// The name as messages give it.
    pub fn title(&self) -> String {
        format!("{}.{}", self.caslib, self.name)
    }

    /// Widens each CHAR column to its longest value in `blocks`.
    pub fn fit_text(&mut self, blocks: &[Block]) {
        let fitted = |(column, field): (usize, &Arc<Field>)| {
            let longest =
                || blocks.iter().filter_map(|block| Some(block.stats.get(column)?.longest as usize)).max();
            match field.char_width().and_then(|width| longest().filter(|&longest| longest > width)) {
                Some(longest) => Arc::new(
                    Field::clone(field).with_char_width((longest <= MAX_CHAR_WIDTH).then_some(longest)),
                ),
                None => field.clone(),
            }
        };
        self.schema =
            Arc::new(Schema::new(self.schema.fields().iter().enumerate().map(fitted).collect::<Vec<_>>()));
    }
}

impl Manifest {
    pub fn rows(&self) -> u64 {
        self.blocks.iter().map(|block| block.rows).sum()
    }

    /// The size of one copy of the rows, uncompressed.
    pub fn bytes(&self) -> u64 {
        self.blocks.iter().map(|block| block.bytes).sum()
    }

    /// The rows that each of `nodes` serves. Every worker serves all of a repeated table.
    pub fn rows_by_worker(&self, workers: &[WorkerId]) -> BTreeMap<WorkerId, u64> {
        let mut rows: BTreeMap<WorkerId, u64> = workers.iter().map(|&worker| (worker, 0)).collect();
        let serving = if self.header.layout == Layout::Repeated { usize::MAX } else { 1 };
        for block in &self.blocks {
            block
                .homes
                .iter()
                .take(serving)
                .for_each(|home| *rows.entry(home.worker).or_default() += block.rows);
        }
        rows
    }

    /// The most rows on a worker, over the mean; 1 for an empty table.
    pub fn skew(&self, workers: &[WorkerId]) -> f64 {
        let rows = self.rows_by_worker(workers);
        match (rows.values().max(), rows.values().sum::<u64>()) {
            (Some(&most), total) if total > 0 => most as f64 * rows.len() as f64 / total as f64,
            _ => 1.0,
        }
    }

    /// The workers of each bucket that has rows, the active one first.
    pub fn bucket_homes(&self) -> BTreeMap<u32, Vec<WorkerId>> {
        let mut homes = BTreeMap::new();
        for block in self.blocks.iter().filter(|block| !block.homes.is_empty()) {
            homes.entry(block.bucket).or_insert_with(|| block.holders());
        }
        homes
    }

    /// A `start` that comes after every block's rows.
    pub fn end(&self) -> u64 {
        self.blocks.iter().map(|block| block.start + block.rows).max().unwrap_or(0)
    }
}
