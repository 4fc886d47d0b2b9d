//! A block is a run of rows in an immutable file, kept on one or more workers.

use std::ops::Range;
use std::path::PathBuf;

use arrow::datatypes::FieldRef;
use serde::{Deserialize, Serialize};

use super::stats::ColumnStats;
use super::values;
use crate::error::Result;
use crate::ids::{BlockId, WorkerId};

/// The place of a column that a table got after the block was written, and that is missing in all its rows.
pub const ABSENT: usize = u32::MAX as usize;
/// The places of two columns that are never stored, and that tell a row from any other: the block's `start`, and the
/// row's number in the block.
pub const ADDRESS: [usize; 2] = [ABSENT - 2, ABSENT - 1];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Block {
    /// None until the block is committed.
    pub id: Option<BlockId>,
    /// 0 unless the table is partitioned.
    pub bucket: u32,
    /// Blocks are ordered by bucket, then by this. No other block of the bucket starts within `rows` of
    /// it, so a block can be split or rewritten in place.
    pub start: u64,
    pub rows: u64,
    /// The size of the rows in Arrow's layout, uncompressed.
    pub bytes: u64,
    pub compressed: bool,
    /// One for each of the table's columns.
    pub stats: Vec<ColumnStats>,
    /// Where the table's columns lie in the file, once `alterTable` has dropped, reordered or added some. An added
    /// one is [`ABSENT`].
    pub projection: Option<Vec<usize>>,
    pub indexes: Vec<IndexRange>,
    /// The active home, then the copies. Empty when the block is lost.
    pub homes: Vec<Home>,
}

/// Where a column's index lies in the block's file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct IndexRange {
    pub column: usize,
    pub range: Range<usize>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Home {
    pub worker: WorkerId,
    pub backing: Backing,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Backing {
    Cache(CacheFile),
    Source(SourceRange),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CacheFile {
    /// Which of the cache directories holds it.
    pub folder: usize,
    pub name: String,
    pub bytes: u64,
    pub checksum: u64,
}

/// One record batch of a saved table, mapped where it lies.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SourceRange {
    pub path: PathBuf,
    /// Changes whenever the file does.
    pub identity: String,
    /// Whether any worker can map the file, and not only the one whose home this is.
    pub shared: bool,
    pub batch: usize,
    pub bytes: u64,
}

impl Block {
    pub fn active(&self) -> Option<WorkerId> {
        self.homes.first().map(|home| home.worker)
    }

    pub fn holders(&self) -> Vec<WorkerId> {
        self.homes.iter().map(|home| home.worker).collect()
    }

    pub fn home_on(&self, worker: WorkerId) -> Option<&Home> {
        self.homes.iter().find(|home| home.worker == worker)
    }

    pub fn is_mapped_from_source(&self) -> bool {
        self.homes.iter().any(|home| home.backing.cache_file().is_none())
    }

    /// Whether any worker can map it from its source.
    pub fn is_shared(&self) -> bool {
        self.homes.iter().any(|home| home.backing.is_shared())
    }

    /// The home that it has on a worker, or could have there without a file being written.
    pub fn free_home_on(&self, worker: WorkerId) -> Option<Home> {
        let home =
            self.home_on(worker).or_else(|| self.homes.iter().find(|home| home.backing.is_shared()))?;
        Some(Home { worker, backing: home.backing.clone() })
    }

    /// Whether it is compressed, or coded in fewer bytes than it is read as.
    pub fn is_packed(&self) -> bool {
        self.compressed || self.homes.first().is_some_and(|home| home.backing.bytes() < self.bytes)
    }

    pub fn index_bytes(&self) -> u64 {
        self.indexes.iter().map(|entry| entry.range.len() as u64).sum()
    }

    /// The same file, seen with these columns after its own.
    pub fn with_absent(&self, added: &[FieldRef]) -> Result<Self> {
        let mut block = self.clone();
        block
            .projection
            .get_or_insert_with(|| (0..self.stats.len()).collect())
            .extend(added.iter().map(|_| ABSENT));
        for field in added {
            let of_one = ColumnStats::of(field, &values::missing_column(field.data_type(), 1))?;
            block.stats.push(ColumnStats { nulls: self.rows, content_bytes: 0, ..of_one });
        }
        Ok(block)
    }

    /// The same file, seen as only these of its columns.
    pub fn project(&self, columns: &[usize]) -> Self {
        let in_file =
            |&column: &usize| self.projection.as_ref().map_or(column, |positions| positions[column]);
        let kept = |entry: &IndexRange| {
            let column = columns.iter().position(|&column| column == entry.column)?;
            Some(IndexRange { column, range: entry.range.clone() })
        };
        Self {
            stats: columns.iter().map(|&column| self.stats[column].clone()).collect(),
            projection: Some(columns.iter().map(in_file).collect()),
            indexes: self.indexes.iter().filter_map(kept).collect(),
            ..self.clone()
        }
    }
}

impl Backing {
    pub fn cache_file(&self) -> Option<&CacheFile> {
        match self {
            Self::Cache(file) => Some(file),
            Self::Source(_) => None,
        }
    }

    fn is_shared(&self) -> bool {
        matches!(self, Self::Source(range) if range.shared)
    }

    /// Bytes on disk, in the cache or in the source.
    pub fn bytes(&self) -> u64 {
        match self {
            Self::Cache(file) => file.bytes,
            Self::Source(range) => range.bytes,
        }
    }
}

/// Puts newly written blocks, whose `start` is still their writer's lane, in order, and numbers their rows
/// from `first_row`.
pub fn number_rows(blocks: &mut [Block], first_row: u64) {
    blocks.sort_by_key(|block| (block.bucket, block.start));
    blocks.iter_mut().fold(first_row, |start, block| {
        block.start = start;
        start + block.rows
    });
}
