//! A saved table, read through into the cache.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use casita_core::error::{Result, WithContext};
use casita_core::process::map_in_pool;
use casita_core::table::Partitioning;
use casita_store::saved::{SavedTable, SavedWriter};

use super::{Source, Wave};
use crate::TableWriter;

pub(crate) struct Saved {
    table: SavedTable,
    name: String,
    next: usize,
}

impl Saved {
    pub(crate) fn new(table: SavedTable, name: &str) -> Self {
        Self { table, name: name.to_owned(), next: 0 }
    }
}

impl Source for Saved {
    fn schema(&self) -> SchemaRef {
        self.table.description.schema.clone()
    }

    fn read(&mut self, wave: &Wave) -> Result<Option<Vec<RecordBatch>>> {
        let (first, mut bytes) = (self.next, 0);
        for saved in &self.table.description.blocks[first..] {
            if bytes >= (wave.batches * wave.batch_bytes) as u64 {
                break;
            }
            (self.next, bytes) = (self.next + 1, bytes + saved.block.bytes);
        }
        let read = |batch| {
            Ok(self
                .table
                .file
                .batch(batch, true)
                .context(|| format!("Cannot read {}", self.name))?
                .project(&wave.columns)?)
        };
        (first < self.next).then(|| map_in_pool(first..self.next, read)).transpose()
    }

    fn progress(&self) -> Option<f64> {
        Some(self.next as f64 / self.table.description.blocks.len().max(1) as f64)
    }

    fn stated_rows(&self) -> Option<u64> {
        Some(self.table.description.blocks.iter().map(|saved| saved.block.rows).sum())
    }

    fn label(&self) -> Option<String> {
        Some(self.table.description.label.clone())
    }

    fn is_saved_table(&self) -> bool {
        true
    }

    fn partitioning(&self) -> Option<Partitioning> {
        self.table.description.partitioning.clone()
    }
}

impl TableWriter for SavedWriter<'_> {
    fn write(&mut self, batch: &RecordBatch, bucket: u32, position: u64) -> Result<()> {
        self.write(batch, bucket, position)
    }

    fn finish(self: Box<Self>) -> Result<Option<String>> {
        (*self).finish().map(|()| None)
    }
}
