//! The `batchId`s that a table has taken. They belong to its rows, and so go with a clone or a kept version.

use casita_core::error::Result;
use casita_core::ids::TableId;
use rusqlite::params;

use super::Tx;

const MOST_BATCHES: i64 = 10_000;

impl Tx<'_> {
    pub fn has_batch(&self, table: TableId, batch: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM batches WHERE table_id = ? AND batch = ?";
        Ok(self.first(sql, params![table.0, batch], |_| Ok(()))?.is_some())
    }

    /// Oldest first.
    pub fn batches(&self, table: TableId) -> Result<Vec<String>> {
        self.all("SELECT batch FROM batches WHERE table_id = ? ORDER BY turn", [table.0], |row| {
            Ok(row.get(0)?)
        })
    }

    pub fn add_batch(&self, table: TableId, batch: &str) -> Result<()> {
        const LAST: &str = "(SELECT coalesce(max(turn), 0) FROM batches WHERE table_id = ?1)";
        self.run(&format!("INSERT INTO batches VALUES (?1, ?2, {LAST} + 1)"), params![table.0, batch])?;
        let sql = format!("DELETE FROM batches WHERE table_id = ?1 AND turn <= {LAST} - ?2");
        self.run(&sql, [table.0, MOST_BATCHES]).map(drop)
    }

    /// In place of the table's own.
    pub fn copy_batches(&self, from: TableId, to: TableId) -> Result<()> {
        self.run("DELETE FROM batches WHERE table_id = ?", [to.0])?;
        self.run("INSERT INTO batches SELECT ?, batch, turn FROM batches WHERE table_id = ?", [to.0, from.0])
            .map(drop)
    }
}
