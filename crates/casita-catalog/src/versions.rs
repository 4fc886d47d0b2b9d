//! The versions that users see. An earlier one is kept as a table in no caslib, whose homes name the same files. So
//! whatever looks after tables, such as failover, looks after it too.

use casita_core::error::{Error, Result};
use casita_core::ids::{BlockId, Scope, TableId};
use casita_core::process::now;
use casita_core::table::{Block, Header, Home, name};
use casita_store::record;
use rusqlite::params;

use super::tables::{ENTRY, entry};
use super::{Entry, Tx};
use crate::columns;

/// A table's place among its versions.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct History {
    /// It counts from 1, and goes on across a replacement.
    pub number: i64,
    /// The action that made this version, and when.
    pub made_by: String,
    pub made: Option<f64>,
    /// How many earlier versions are kept.
    pub keep: u32,
    /// The table of which this is an earlier version.
    pub kept_for: Option<TableId>,
}

/// A version of a global table, as another root has it.
pub struct Replica {
    pub header: Header,
    pub blocks: Vec<Block>,
    pub history: History,
    pub batches: Vec<String>,
}

impl Tx<'_> {
    /// Oldest first.
    pub fn kept_versions(&self, table: TableId) -> Result<Vec<Entry>> {
        self.all(&format!("{ENTRY} WHERE kept_for = ? AND key NOT NULL ORDER BY number"), [table.0], entry)
    }

    pub(super) fn kept_ids(&self, table: TableId) -> Result<Vec<TableId>> {
        let sql = "SELECT id FROM tables WHERE kept_for = ? AND key NOT NULL ORDER BY number";
        self.all(sql, [table.0], |row| Ok(TableId(row.get(0)?)))
    }

    /// 0 if there is no such table.
    pub fn number_of_global(&self, caslib: &str, table: &str) -> Result<i64> {
        let sql = "SELECT number FROM tables WHERE caslib = ? AND key = ? AND session = 0";
        Ok(self.first(sql, [name::key(caslib), name::key(table)], |row| Ok(row.get(0)?))?.unwrap_or(0))
    }

    /// The bytes of the files that no other table or version has.
    pub fn own_bytes(&self, table: TableId) -> Result<u64> {
        let sql = "SELECT coalesce(sum(h.bytes), 0) FROM blocks b JOIN homes h ON h.block = b.id \
                   WHERE b.table_id = ? AND h.died IS NULL AND NOT EXISTS (SELECT 1 FROM homes o \
                   WHERE o.file = h.file AND o.node = h.node AND o.id != h.id AND o.died IS NULL)";
        Ok(self.first(sql, [table.0], |row| Ok(row.get(0)?))?.unwrap_or(0))
    }

    /// Sets the current version aside, before a change, if any are to be kept. Gives what the next one follows.
    pub fn keep_current(&self, table: TableId, keep: Option<u32>) -> Result<History> {
        let current = self.table_by_id(table)?.filter(|current| !current.dropped);
        let current = current.ok_or_else(|| Error::stale("The table keeps being replaced."))?;
        let history = History { keep: keep.unwrap_or(current.history.keep), ..current.history.clone() };
        if history.keep == 0 {
            return Ok(history);
        }
        let blocks: Vec<Block> =
            self.manifest(&current)?.blocks.iter().map(|block| Block::clone(block)).collect();
        let kept = self.add_kept(table, current.scope, &current.header, &blocks, &current.history)?;
        // Should a power cut take any of its files, it goes whole.
        self.run(
            "INSERT INTO unsynced SELECT ?, 0, 1, boot FROM unsynced WHERE table_id = ?",
            [kept.0, table.0],
        )?;
        self.copy_batches(table, kept).map(|()| history)
    }

    /// Makes the table the version after `before`, and drops the versions that are then too old.
    pub fn begin_version(&self, table: TableId, before: &History, action: &str) -> Result<()> {
        let (number, made_by) = (before.number + 1, action.to_owned());
        self.set_history(table, &History { number, made_by, made: Some(now()), ..before.clone() })?;
        self.set_keep(table, before.keep)
    }

    pub fn set_keep(&self, table: TableId, keep: u32) -> Result<()> {
        self.run("UPDATE tables SET keep = ? WHERE id = ?", params![keep, table.0])?;
        self.kept_ids(table)?.into_iter().rev().skip(keep as usize).try_for_each(|old| self.drop_table(old))
    }

    /// Drops a table whose place another is to take, and gives its kept versions, the last one included.
    pub fn make_way(&self, table: TableId, keep: Option<u32>) -> Result<(History, Vec<TableId>)> {
        let (history, kept) = (self.keep_current(table, keep)?, self.kept_ids(table)?);
        self.drop_alone(table).map(|()| (history, kept))
    }

    /// Gives a table these versions in place of its own.
    pub fn inherit(&self, table: TableId, kept: &[TableId]) -> Result<()> {
        self.set_keep(table, 0)?;
        let sql = "UPDATE tables SET kept_for = ? WHERE id = ?";
        kept.iter().try_for_each(|version| self.run(sql, [table.0, version.0]).map(drop))
    }

    pub fn recreate(&self, current: &Replica, earlier: &[Replica]) -> Result<TableId> {
        let add_batches = |table, replica: &Replica| {
            replica.batches.iter().try_for_each(|batch| self.add_batch(table, batch))
        };
        let table = self.create_table(Scope::Global, &current.header, &current.blocks)?;
        self.set_history(table, &current.history)?;
        for version in earlier {
            add_batches(
                self.add_kept(table, Scope::Global, &version.header, &version.blocks, &version.history)?,
                version,
            )?;
        }
        add_batches(table, current).map(|()| table)
    }

    /// The blocks of the table's other versions that have exactly these homes, and so move when `block` does.
    pub(super) fn twins(&self, table: TableId, block: &Block) -> Result<Vec<BlockId>> {
        let sql = "SELECT kept_for FROM tables WHERE id = ?1 AND kept_for NOT NULL \
                   UNION ALL SELECT kept_for FROM tables WHERE kept_for = ?1";
        let family: Option<i64> = self.first(sql, [table.0], |row| Ok(row.get(0)?))?;
        let (Some(family), Some(Home { worker, backing })) = (family, block.homes.first()) else {
            return Ok(Vec::new());
        };
        let sql = "SELECT h.block FROM homes h CROSS JOIN blocks b ON b.id = h.block \
                   CROSS JOIN tables t ON t.id = b.table_id WHERE h.file IS ? AND h.node = ? AND h.place = ? \
                   AND h.died IS NULL AND t.id != ? AND coalesce(t.kept_for, t.id) = ?";
        let file = backing.cache_file().map(|file| &file.name);
        let values = params![file, worker.0, record::encode(backing)?, table.0, family];
        self.all(sql, values, |row| Ok(BlockId(row.get(0)?)))
    }

    fn add_kept(
        &self,
        table: TableId,
        scope: Scope,
        header: &Header,
        blocks: &[Block],
        history: &History,
    ) -> Result<TableId> {
        let sql = "INSERT INTO tables (caslib, key, session, version, rows, accessed, header, kept_for) \
                   VALUES ('', ?, ?, 1, ?, ?, ?, ?)";
        let (key, rows) =
            (format!("{} {}", table.0, history.number), blocks.iter().map(|block| block.rows).sum::<u64>());
        let values = params![key, columns::of_scope(scope), rows, now(), record::encode(header)?, table.0];
        let kept = TableId(self.insert(sql, values)?);
        self.set_history(kept, history)?;
        self.add_blocks(kept, 1, blocks).map(|()| kept)
    }

    fn set_history(
        &self,
        table: TableId,
        History { number, made_by, made, keep, .. }: &History,
    ) -> Result<()> {
        let sql = "UPDATE tables SET number = ?, made_by = ?, made = ?, keep = ? WHERE id = ?";
        self.run(sql, params![number, made_by, made, keep, table.0]).map(drop)
    }
}
