//! Workers that have dropped out of a cluster, and may return with their disks.
//!
//! Their homes leave the ledger, so that everything else sees a plain failure, and wait here.

use std::collections::HashSet;

use casita_core::error::Result;
use casita_core::ids::{BlockId, WorkerId};
use casita_core::table::Home;
use rusqlite::params;

use super::Tx;
use crate::columns::blob;

impl Tx<'_> {
    /// The workers that join as soon as they are seen. Those that were removed on purpose do not.
    pub fn awaited_workers(&self) -> Result<Vec<WorkerId>> {
        self.all("SELECT id FROM nodes WHERE awaited", [], |row| Ok(WorkerId(row.get(0)?)))
    }

    /// For a worker that is gone, or new.
    pub fn await_worker(&self, name: &str) -> Result<()> {
        let sql = "INSERT INTO nodes (name, state, awaited) VALUES (?, 'gone', 1) \
                   ON CONFLICT (name) DO UPDATE SET awaited = (state = 'gone')";
        self.run(sql, [name]).map(drop)
    }

    pub fn set_homes_aside(&self, worker: WorkerId) -> Result<()> {
        let sql = "REPLACE INTO absent_homes SELECT block, node, rank, file, place \
                   FROM homes h JOIN blocks b ON b.id = h.block WHERE node = ? AND h.died IS b.died";
        self.run(sql, [worker.0])?;
        self.run("DELETE FROM matrices WHERE node = ?", [worker.0])?;
        self.run("DELETE FROM homes WHERE node = ?", [worker.0]).map(drop)
    }

    /// Puts back the homes whose files the worker still has, and forgets the others.
    pub fn restore_homes(&self, worker: WorkerId, files: &HashSet<&str>) -> Result<()> {
        let sql = "SELECT block, rank, b.died, place FROM absent_homes a JOIN blocks b ON b.id = a.block \
                   WHERE node = ?";
        let homes = self.all(sql, [worker.0], |row| {
            Ok((BlockId(row.get(0)?), row.get(1)?, row.get(2)?, Home { worker, backing: blob(row, 3)? }))
        })?;
        for (block, rank, died, home) in homes {
            if home.backing.cache_file().is_none_or(|file| files.contains(file.name.as_str())) {
                self.add_home(block, rank, died, &home)?;
            }
        }
        self.run("DELETE FROM absent_homes WHERE node = ?", params![worker.0]).map(drop)
    }
}
