//! The ledger: every cache file, and the bytes that running actions have reserved.
//!
//! A file is reserved, written, then committed. To go, it is retired, unlinked, then forgotten. Each step
//! can be repeated, so any process can finish what a dead one began. Clones and kept versions have homes that name
//! the same file. A new one is only ever made from one that is not retired.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use casita_core::error::{Error, Result};
use casita_core::ids::{BlockId, JobId, Scope, SessionId, TableId, WorkerId};
use casita_core::root::Root;
use casita_core::table::block::SourceRange;
use casita_core::table::{Backing, Block, Home};
use casita_store::record;
use rusqlite::params;

use super::Tx;
use crate::columns;
use crate::columns::{Retired, blob};

/// A block of any version that is still kept.
pub struct KeptBlock {
    pub table: TableId,
    /// Whether only older versions have it.
    pub retired: bool,
    pub block: Block,
    /// Homes that it has left, and whose files remain.
    pub former_homes: Vec<Home>,
}

pub struct Garbage {
    id: i64,
    pub home: Home,
    /// Of its table.
    pub scope: Scope,
    /// Whether another home still needs its file.
    pub is_shared: bool,
}

pub struct Reservation {
    pub session: SessionId,
    pub worker: WorkerId,
    pub bytes: u64,
}

impl Tx<'_> {
    pub(super) fn add_home(&self, block: BlockId, rank: usize, died: Option<i64>, home: &Home) -> Result<()> {
        let (bytes, file, source) = match &home.backing {
            Backing::Cache(file) => (file.bytes, Some(file.name.as_str()), None),
            Backing::Source(range) => (0, None, Some(range.path.to_string_lossy())),
        };
        let sql = "INSERT INTO homes (block, node, rank, died, bytes, file, source, place) VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
        self.run(
            sql,
            params![block.0, home.worker.0, rank, died, bytes, file, source, record::encode(&home.backing)?],
        )
        .map(drop)
    }

    /// Gives a block exactly these homes, and retires its others. So it does wherever the table's kept versions have
    /// the block. Fails as stale unless it still has the homes that `block` lists.
    pub fn rehome(&self, block: &Block, homes: &[Home]) -> Result<()> {
        let stale = || Error::stale("Another action keeps moving the same blocks.");
        let id = block.id.ok_or_else(stale)?;
        let (table, died) = self.replace_homes(id, &block.homes, homes)?.ok_or_else(stale)?;
        let twins = if died.is_none() { self.twins(table, block)? } else { Vec::new() };
        twins.into_iter().try_for_each(|twin| self.replace_homes(twin, &block.homes, homes).map(drop))
    }

    /// Gives the block's table, and the version at which it died. `None` if its homes are not the `expected` ones.
    fn replace_homes(
        &self,
        id: BlockId,
        expected: &[Home],
        homes: &[Home],
    ) -> Result<Option<(TableId, Option<i64>)>> {
        let sql = "SELECT table_id, died FROM blocks WHERE id = ?";
        let found =
            self.first(sql, [id.0], |row| Ok((TableId(row.get(0)?), row.get::<_, Option<i64>>(1)?)))?;
        let Some((table, died)) = found else { return Ok(None) };
        let sql = "SELECT id, node, place FROM homes WHERE block = ? AND died IS ? ORDER BY rank";
        let old =
            self.all(sql, params![id.0, died], |row| Ok((row.get::<_, i64>(0)?, columns::home(row, 1)?)))?;
        if !old.iter().map(|(_, home)| home).eq(expected) {
            return Ok(None);
        }
        let version = self.next_version(table)?;
        self.run("DELETE FROM absent_homes WHERE block = ?", [id.0])?;
        let retired = if died.is_some() { Retired::AtOnce } else { Retired::From(version) };
        for (row, home) in &old {
            match homes.iter().position(|kept| kept == home) {
                Some(rank) => self.run("UPDATE homes SET rank = ? WHERE id = ?", params![rank, row])?,
                None => self.run("UPDATE homes SET died = ? WHERE id = ?", [retired.column(), *row])?,
            };
        }
        let mut added = homes.iter().enumerate().filter(|(_, home)| !expected.contains(home));
        added.try_for_each(|(rank, home)| self.add_home(id, rank, died, home)).map(|()| found)
    }

    /// Retires everything on a worker, whoever is reading it.
    pub fn lose_homes_on(&self, worker: WorkerId) -> Result<()> {
        self.run("UPDATE matrices SET key = NULL WHERE node = ?", [worker.0])?;
        self.run("UPDATE homes SET died = ? WHERE node = ?", params![Retired::AtOnce.column(), worker.0])
            .map(drop)
    }

    /// The tables, of any session, that map one file, or any.
    pub fn tables_mapping(&self, path: Option<&Path>) -> Result<Vec<TableId>> {
        let sql = "SELECT DISTINCT table_id FROM homes h JOIN blocks b ON b.id = h.block \
                   WHERE h.died IS b.died AND source NOT NULL AND source = coalesce(?, source)";
        self.all(sql, [path.map(Path::to_string_lossy)], |row| Ok(TableId(row.get(0)?)))
    }

    /// Points mapped blocks at the ranges that `change` gives for theirs.
    pub fn change_sources(&self, change: impl Fn(&SourceRange) -> Option<SourceRange>) -> Result<()> {
        let sql = "SELECT id, place FROM homes WHERE source NOT NULL";
        for (id, backing) in self.all(sql, [], |row| Ok((row.get::<_, i64>(0)?, blob(row, 1)?)))? {
            if let Backing::Source(range) = &backing
                && let Some(range) = change(range)
            {
                let values = params![
                    range.path.to_string_lossy(),
                    record::encode(&Backing::Source(range.clone()))?,
                    id
                ];
                self.run("UPDATE homes SET source = ?, place = ? WHERE id = ?", values)?;
            }
        }
        Ok(())
    }

    /// Every block of one table, or of all.
    pub fn kept_blocks(&self, table: Option<TableId>) -> Result<Vec<KeptBlock>> {
        let range = table.map_or([i64::MIN, i64::MAX], |table| [table.0; 2]);
        let sql = "SELECT id, table_id, died NOT NULL, body FROM blocks WHERE table_id BETWEEN ? AND ?";
        let blocks = self.all(sql, range, |row| {
            let block = Block { id: Some(BlockId(row.get(0)?)), ..blob(row, 3)? };
            Ok((
                row.get(0)?,
                KeptBlock {
                    table: TableId(row.get(1)?),
                    retired: row.get(2)?,
                    block,
                    former_homes: Vec::new(),
                },
            ))
        })?;
        let mut blocks: BTreeMap<i64, KeptBlock> = blocks.into_iter().collect();
        let sql = "SELECT h.block, h.node, h.place, h.died IS b.died FROM blocks b JOIN homes h ON h.block = b.id \
                   WHERE b.table_id BETWEEN ? AND ? ORDER BY h.rank";
        self.all(sql, range, |row| {
            if let Some(kept) = blocks.get_mut(&row.get(0)?) {
                let homes = if row.get(3)? { &mut kept.block.homes } else { &mut kept.former_homes };
                homes.push(columns::home(row, 1)?);
            }
            Ok(())
        })?;
        Ok(blocks.into_values().collect())
    }

    /// The retired homes that nobody holds.
    pub fn garbage(&self) -> Result<Vec<Garbage>> {
        let sql = "SELECT h.id, h.node, h.place, b.table_id, b.born, h.died, t.session, \
                   (SELECT count(*) FROM homes o WHERE o.file = h.file AND o.node = h.node) \
                   FROM homes h INDEXED BY retired_homes CROSS JOIN blocks b ON b.id = h.block \
                   CROSS JOIN tables t ON t.id = b.table_id WHERE h.died IS NOT NULL";
        let mut holds = None;
        let retired = self.all(sql, [], |row| {
            let holds = match &mut holds {
                Some(holds) => holds,
                None => holds.insert(self.holds()?),
            };
            if holds.keeps(TableId(row.get(3)?), row.get(4)?..row.get(5)?) {
                return Ok(None);
            }
            let (id, home, scope) = (row.get(0)?, columns::home(row, 1)?, columns::scope(row, 6)?);
            Ok(Some((Garbage { id, home, scope, is_shared: false }, row.get::<_, usize>(7)?)))
        })?;
        let file_of = |Garbage { home, .. }: &Garbage| {
            (home.worker, home.backing.cache_file().map(|file| file.name.clone()))
        };
        let mut unneeded = HashMap::<_, usize>::new();
        retired.iter().flatten().for_each(|(garbage, _)| *unneeded.entry(file_of(garbage)).or_default() += 1);
        let judged = |(garbage, homes): (Garbage, usize)| Garbage {
            is_shared: unneeded[&file_of(&garbage)] < homes,
            ..garbage
        };
        Ok(retired.into_iter().flatten().map(judged).collect())
    }

    /// Forgets homes whose files are gone or shared, and whatever dead blocks and tables that leaves empty. One that has
    /// since become its file's last is left for the next time.
    pub fn forget(&self, garbage: &[Garbage]) -> Result<()> {
        let sql = "DELETE FROM homes AS h WHERE id = ? AND \
                   (NOT ? OR EXISTS (SELECT 1 FROM homes o WHERE o.file = h.file AND o.node = h.node AND o.id != h.id))";
        for Garbage { id, is_shared, .. } in garbage {
            self.run(sql, params![id, is_shared])?;
        }
        self.run("DELETE FROM blocks WHERE died IS NOT NULL AND NOT EXISTS (SELECT 1 FROM homes WHERE block = blocks.id)", [])?;
        let sql = "DELETE FROM tables WHERE key IS NULL AND NOT EXISTS (SELECT 1 FROM blocks WHERE table_id = tables.id) \
                   RETURNING id";
        self.all(sql, [], |row| Ok(TableId(row.get(0)?)))?
            .into_iter()
            .for_each(|table| self.forget_reads(table));
        Ok(())
    }

    /// The cache files whose names start with `prefix`, those of awaited workers included.
    pub fn files_named(&self, prefix: &str) -> Result<HashSet<(WorkerId, String)>> {
        let sql = "SELECT * FROM (SELECT node, file FROM homes UNION ALL SELECT node, file FROM absent_homes \
                   UNION ALL SELECT node, file FROM matrices) \
                   WHERE substr(file, 1, length(?1)) = ?1";
        Ok(self.all(sql, [prefix], |row| Ok((WorkerId(row.get(0)?), row.get(1)?)))?.into_iter().collect())
    }

    /// Committed and reserved bytes, on all workers.
    pub fn cache_bytes(&self) -> Result<u64> {
        let sql = "SELECT coalesce(sum(bytes), 0) FROM (SELECT bytes FROM nodes UNION ALL SELECT bytes FROM reservations)";
        Ok(self.first(sql, [], |row| Ok(row.get(0)?))?.unwrap_or(0))
    }

    /// Committed and reserved bytes, on one worker.
    pub fn bytes_on(&self, worker: WorkerId) -> Result<u64> {
        let sql = "SELECT bytes + (SELECT coalesce(sum(bytes), 0) FROM reservations WHERE node = ?1) FROM nodes WHERE id = ?1";
        Ok(self.first(sql, [worker.0], |row| Ok(row.get(0)?))?.unwrap_or(0))
    }

    pub fn reservations(&self) -> Result<Vec<Reservation>> {
        let sql = "SELECT session, node, sum(bytes) FROM reservations WHERE bytes > 0 GROUP BY session, node";
        self.all(sql, [], |row| {
            Ok(Reservation {
                session: SessionId(row.get(0)?),
                worker: WorkerId(row.get(1)?),
                bytes: row.get(2)?,
            })
        })
    }

    /// Records all that the job holds on a worker.
    pub fn reserve(&self, job: JobId, worker: WorkerId, bytes: u64) -> Result<()> {
        self.run(
            "REPLACE INTO reservations VALUES (?, ?, ?, ?)",
            params![job.session.0, job.number, worker.0, bytes],
        )
        .map(drop)
    }

    pub fn check_quota(&self, root: &Root, worker: WorkerId) -> Result<()> {
        root.check_quota(worker, self.bytes_on(worker)?)
    }
}
