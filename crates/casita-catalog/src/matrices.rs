//! Shared matrices. Each belongs to one version of a table, and is retired, unlinked and forgotten as any file is.

use casita_core::error::Result;
use casita_core::ids::{TableId, WorkerId};
use casita_core::table::CacheFile;
use casita_store::record;
use rusqlite::{Row, params};

use super::failure::Fallible;
use super::{TableVersion, Tx};
use crate::columns::blob;

pub struct StoredMatrix {
    pub id: i64,
    pub table: TableId,
    pub shape: String,
    pub worker: WorkerId,
    pub file: CacheFile,
}

const MATRIX: &str = "SELECT m.id, table_id, shape, node, place";

fn stored(row: &Row) -> Fallible<StoredMatrix> {
    Ok(StoredMatrix {
        id: row.get(0)?,
        table: TableId(row.get(1)?),
        shape: row.get(2)?,
        worker: WorkerId(row.get(3)?),
        file: blob(row, 4)?,
    })
}

impl Tx<'_> {
    pub fn matrix(&self, table: &TableVersion, key: &str) -> Result<Option<StoredMatrix>> {
        let sql = format!("{MATRIX} FROM matrices m WHERE table_id = ? AND number = ? AND key = ?");
        self.first(&sql, params![table.id.0, table.history.number, key], stored)
    }

    /// Oldest first.
    pub fn matrices(&self) -> Result<Vec<StoredMatrix>> {
        self.all(&format!("{MATRIX} FROM matrices m ORDER BY id"), [], stored)
    }

    pub fn add_matrix(
        &self,
        table: &TableVersion,
        key: &str,
        shape: &str,
        worker: WorkerId,
        file: &CacheFile,
    ) -> Result<()> {
        let (number, place) = (table.history.number, record::encode(file)?);
        let values =
            params![table.id.0, number, table.version, key, shape, worker.0, file.bytes, file.name, place];
        self.run("INSERT INTO matrices VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values).map(drop)
    }

    pub fn retire_matrix(&self, id: i64) -> Result<()> {
        self.run("UPDATE matrices SET key = NULL WHERE id = ?", [id]).map(drop)
    }

    pub fn retire_matrices(&self) -> Result<()> {
        self.run("UPDATE matrices SET key = NULL", []).map(drop)
    }

    /// Those that are retired, and those of a version that is neither current nor being read.
    pub fn unneeded_matrices(&self) -> Result<Vec<StoredMatrix>> {
        let sql = format!(
            "{MATRIX}, iif(m.key IS NULL, NULL, m.version) FROM matrices m LEFT JOIN tables t ON t.id = table_id \
             WHERE m.key IS NULL OR t.key IS NULL OR t.number != m.number"
        );
        let old = self.all(&sql, [], |row| Ok((stored(row)?, row.get::<_, Option<i64>>(5)?)))?;
        let holds = (!old.is_empty()).then(|| self.holds()).transpose()?;
        let is_read = |(matrix, version): &(StoredMatrix, Option<i64>)| {
            holds
                .as_ref()
                .zip(*version)
                .is_some_and(|(holds, version)| holds.keeps(matrix.table, version..version + 1))
        };
        Ok(old.into_iter().filter(|old| !is_read(old)).map(|(matrix, _)| matrix).collect())
    }

    pub fn forget_matrix(&self, id: i64) -> Result<()> {
        self.run("DELETE FROM matrices WHERE id = ?", [id]).map(drop)
    }
}
