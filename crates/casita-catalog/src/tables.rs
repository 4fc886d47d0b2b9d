//! Tables, their versions and their blocks. A commit is a delta.

use std::collections::{HashMap, HashSet};
use std::ops::Deref;
use std::sync::Arc;

use casita_core::error::{Error, Result};
use casita_core::ids::{BlockId, Scope, SessionId, TableId};
use casita_core::process::now;
use casita_core::table::{Block, Header, Home, Manifest, name};
use casita_store::record;
use rusqlite::{Row, params};

use super::failure::Fallible;
use super::{Caslib, History, Tx};
use crate::columns;
use crate::columns::blob;

/// A table's current version, without its blocks.
#[derive(Debug, Clone)]
pub struct Entry {
    pub id: TableId,
    pub scope: Scope,
    pub version: i64,
    pub rows: u64,
    /// When it last changed; see [`Tx::last_used`].
    pub accessed: f64,
    pub dropped: bool,
    pub header: Header,
    pub history: History,
}

/// One version of a table, with its blocks.
#[derive(Debug, Clone)]
pub struct TableVersion {
    pub id: TableId,
    pub version: i64,
    pub scope: Scope,
    pub history: History,
    pub manifest: Arc<Manifest>,
}

impl Deref for TableVersion {
    type Target = Manifest;

    fn deref(&self) -> &Manifest {
        &self.manifest
    }
}

/// What makes a table's next version.
#[derive(Debug, Clone)]
pub struct Delta {
    pub header: Header,
    pub removed: Vec<Arc<Block>>,
    pub added: Vec<Block>,
    /// Blocks that keep their files, and are described anew.
    pub relabelled: Vec<Block>,
    /// Whether users see the same version afterwards, as when blocks are only split.
    pub is_same_version: bool,
    /// A new number of versions to keep.
    pub keep: Option<u32>,
    /// The `batchId` of the new rows.
    pub batch: Option<String>,
    /// The table whose blocks `added` are, and whose batches come with them.
    pub shared_with: Option<TableId>,
}

pub(super) const ENTRY: &str = "SELECT id, session, version, rows, accessed, key IS NULL, header, \
                                number, made_by, made, keep, kept_for FROM tables";

pub(super) fn entry(row: &Row) -> Fallible<Entry> {
    Ok(Entry {
        id: TableId(row.get(0)?),
        scope: columns::scope(row, 1)?,
        version: row.get(2)?,
        rows: row.get(3)?,
        accessed: row.get(4)?,
        dropped: row.get(5)?,
        header: blob(row, 6)?,
        history: History {
            number: row.get(7)?,
            made_by: row.get(8)?,
            made: row.get(9)?,
            keep: row.get(10)?,
            kept_for: row.get::<_, Option<i64>>(11)?.map(TableId),
        },
    })
}

impl Entry {
    pub fn is_global(&self) -> bool {
        self.scope == Scope::Global
    }
}

impl Delta {
    pub fn new(header: Header) -> Self {
        Self {
            header,
            removed: Vec::new(),
            added: Vec::new(),
            relabelled: Vec::new(),
            is_same_version: false,
            keep: None,
            batch: None,
            shared_with: None,
        }
    }

    /// Puts every block in bucket 0, in the same order, for a table that is no longer partitioned.
    pub fn leave_buckets(&mut self, old: &Manifest) {
        let changed =
            self.removed.iter().map(|block| block.id).chain(self.relabelled.iter().map(|block| block.id));
        let changed: HashSet<_> = changed.collect();
        let untouched = old.blocks.iter().filter(|block| !changed.contains(&block.id));
        self.relabelled.extend(untouched.map(|block| Block::clone(block)));
        let mut blocks: Vec<&mut Block> = self.relabelled.iter_mut().chain(&mut self.added).collect();
        blocks.sort_by_key(|block| (block.bucket, block.start));
        blocks.into_iter().fold(0, |start, block| {
            (block.bucket, block.start) = (0, start);
            start + block.rows
        });
    }
}

impl Tx<'_> {
    /// The table of that name in exactly one scope.
    pub fn table_of(&self, scope: Scope, caslib: &Caslib, table: &str) -> Result<Option<Entry>> {
        if scope == Scope::Global && !caslib.is_global() {
            return Ok(None);
        }
        let sql = format!("{ENTRY} WHERE caslib = ? AND key = ? AND session = ?");
        self.first(&sql, params![caslib.key(), name::key(table), columns::of_scope(scope)], entry)
    }

    /// The session's own table of that name, else the global one.
    pub fn find_table(&self, session: SessionId, caslib: &Caslib, table: &str) -> Result<Option<Entry>> {
        match self.table_of(Scope::Session(session), caslib, table)? {
            None => self.table_of(Scope::Global, caslib, table),
            found => Ok(found),
        }
    }

    /// A dropped table is found too, while any of its files remain.
    pub fn table_by_id(&self, id: TableId) -> Result<Option<Entry>> {
        self.first(&format!("{ENTRY} WHERE id = ?"), [id.0], entry)
    }

    /// The tables that a session sees in a caslib, oldest first.
    pub fn tables_in(&self, session: SessionId, caslib: &Caslib) -> Result<Vec<Entry>> {
        let sql = format!("{ENTRY} WHERE caslib = ? AND key NOT NULL AND session IN (?, ?) ORDER BY id");
        self.all(&sql, params![caslib.key(), session.0, columns::of_scope(caslib.scope)], entry)
    }

    /// The tables of every session, dropped ones and kept versions included.
    pub fn every_table(&self) -> Result<Vec<Entry>> {
        self.all(&format!("{ENTRY} ORDER BY id"), [], entry)
    }

    /// Each global table, with its version.
    pub fn global_versions(&self) -> Result<Vec<(TableId, i64)>> {
        let sql = "SELECT id, version FROM tables WHERE session = 0 AND key NOT NULL AND kept_for IS NULL";
        self.all(sql, [], |row| Ok((TableId(row.get(0)?), row.get(1)?)))
    }

    /// The tables that have not been used for their lifetime, and are not being read.
    pub fn expired_tables(&self) -> Result<Vec<TableId>> {
        let now = now();
        let mut old = self.all(
            &format!("{ENTRY} WHERE lifetime IS NOT NULL AND accessed + lifetime < ?"),
            [now],
            entry,
        )?;
        old.retain(|table| {
            table.header.lifetime.is_some_and(|lifetime| self.last_used(table) + lifetime < now)
        });
        if !old.is_empty() {
            let holds = self.holds()?;
            old.retain(|table| holds.reader(table.id).is_none());
        }
        Ok(old.iter().map(|table| table.id).collect())
    }

    /// `None` once nothing is left of the table.
    pub fn version_of(&self, table: TableId) -> Result<Option<i64>> {
        self.first("SELECT version FROM tables WHERE id = ?", [table.0], |row| Ok(row.get(0)?))
    }

    pub fn manifest(&self, entry: &Entry) -> Result<TableVersion> {
        let mut homes = self.homes_at(entry.id, entry.version)?;
        let mut blocks = self.all(
            "SELECT id, body FROM blocks WHERE table_id = ? AND died IS NULL",
            [entry.id.0],
            |row| {
                let id = BlockId(row.get(0)?);
                Ok(Arc::new(Block {
                    id: Some(id),
                    homes: homes.remove(&id).unwrap_or_default(),
                    ..blob(row, 1)?
                }))
            },
        )?;
        blocks.sort_by_key(|block| (block.bucket, block.start));
        let manifest = Arc::new(Manifest { header: entry.header.clone(), blocks });
        Ok(TableVersion {
            id: entry.id,
            version: entry.version,
            scope: entry.scope,
            history: entry.history.clone(),
            manifest,
        })
    }

    /// Where a reader of `version` can find each block now.
    pub fn homes_at(&self, table: TableId, version: i64) -> Result<HashMap<BlockId, Vec<Home>>> {
        let sql = "SELECT h.block, h.node, h.place FROM blocks b JOIN homes h ON h.block = b.id \
                   WHERE b.table_id = ? AND (h.died IS NULL OR h.died > ?) ORDER BY h.died IS NOT b.died, h.rank";
        let mut homes: HashMap<BlockId, Vec<Home>> = HashMap::new();
        self.all(sql, [table.0, version], |row| {
            homes.entry(BlockId(row.get(0)?)).or_default().push(columns::home(row, 1)?);
            Ok(())
        })?;
        Ok(homes)
    }

    pub fn create_table(&self, scope: Scope, header: &Header, blocks: &[Block]) -> Result<TableId> {
        let sql = "INSERT INTO tables (caslib, key, session, version, rows, accessed, lifetime, header) \
                   VALUES (?, ?, ?, 1, ?, ?, ?, ?)";
        let (caslib, key) = (name::key(&header.caslib), name::key(&header.name));
        let rows: u64 = blocks.iter().map(|block| block.rows).sum();
        let id = self.insert(
            sql,
            params![
                caslib,
                key,
                columns::of_scope(scope),
                rows,
                now(),
                header.lifetime,
                record::encode(header)?
            ],
        )?;
        self.add_blocks(TableId(id), 1, blocks).map(|()| TableId(id))
    }

    /// Fails as stale if the table was dropped, or its header changed, since `old` was read.
    pub fn change_table(&self, old: &TableVersion, delta: &Delta) -> Result<()> {
        let stale = || Error::stale(format!("The table {} keeps changing.", old.header.title()));
        let current =
            self.table_by_id(old.id)?.filter(|current| !current.dropped && current.header == old.header);
        let current = current.ok_or_else(stale)?;
        let (caslib, key) = (name::key(&delta.header.caslib), name::key(&delta.header.name));
        let sql = "SELECT 1 FROM tables WHERE caslib = ? AND key = ? AND session = ? AND id != ?";
        if current.history.kept_for.is_none()
            && self
                .first(sql, params![caslib, key, columns::of_scope(current.scope), old.id.0], |_| Ok(()))?
                .is_some()
        {
            let taken = delta.header.title();
            return Err(Error::conflict(format!(
                "The table {taken} already exists. Drop it, or choose another name."
            )));
        }
        let version = self.next_version(old.id)?;
        let id_of = |block: &Block| block.id.map(|id| id.0).ok_or_else(stale);
        for block in &delta.removed {
            if self
                .run("UPDATE blocks SET died = ? WHERE id = ? AND died IS NULL", [version, id_of(block)?])?
                == 0
            {
                return Err(stale());
            }
            self.run("UPDATE homes SET died = ? WHERE block = ? AND died IS NULL", [version, id_of(block)?])?;
        }
        for block in &delta.relabelled {
            self.run(
                "UPDATE blocks SET body = ? WHERE id = ?",
                params![record::encode(block)?, id_of(block)?],
            )?;
        }
        self.add_blocks(old.id, version, &delta.added)?;
        let rows = current.rows + delta.added.iter().map(|block| block.rows).sum::<u64>()
            - delta.removed.iter().map(|block| block.rows).sum::<u64>();
        self.run("UPDATE tables SET rows = ? WHERE id = ?", params![rows, old.id.0])?;
        delta.shared_with.map(|source| self.copy_batches(source, old.id)).transpose()?;
        delta.batch.as_ref().map(|batch| self.add_batch(old.id, batch)).transpose()?;
        self.set_header(old.id, current.scope, &delta.header)
    }

    /// Gives a table another name or scope, which must be free.
    pub fn move_table(&self, id: TableId, scope: Scope, header: &Header) -> Result<()> {
        self.next_version(id)?;
        let sql = "UPDATE tables SET session = ?, version = version + 1 WHERE kept_for = ? AND key NOT NULL";
        self.run(sql, [columns::of_scope(scope), id.0])?;
        self.set_header(id, scope, header)
    }

    /// With its kept versions.
    pub fn drop_table(&self, id: TableId) -> Result<()> {
        self.kept_ids(id)?.into_iter().chain([id]).try_for_each(|table| self.drop_alone(table))
    }

    pub(super) fn drop_alone(&self, id: TableId) -> Result<()> {
        let version = self.next_version(id)?;
        let sql = "UPDATE homes SET died = ? WHERE died IS NULL AND block IN (SELECT id FROM blocks WHERE table_id = ?)";
        self.run(sql, [version, id.0])?;
        self.run("UPDATE blocks SET died = ? WHERE table_id = ? AND died IS NULL", [version, id.0])?;
        self.run("UPDATE tables SET key = NULL, lifetime = NULL WHERE id = ?", [id.0]).map(drop)
    }

    pub(super) fn next_version(&self, id: TableId) -> Result<i64> {
        let sql = "UPDATE tables SET version = version + 1 WHERE id = ? RETURNING version";
        self.first(sql, [id.0], |row| Ok(row.get(0)?))?
            .ok_or_else(|| Error::internal("the table has vanished"))
    }

    /// A kept version stays without a name.
    fn set_header(&self, id: TableId, scope: Scope, header: &Header) -> Result<()> {
        self.run("UPDATE tables SET header = ? WHERE id = ?", params![record::encode(header)?, id.0])?;
        let sql = "UPDATE tables SET caslib = ?, key = ?, session = ?, accessed = ?, lifetime = ? \
                   WHERE id = ? AND kept_for IS NULL";
        let (caslib, key) = (name::key(&header.caslib), name::key(&header.name));
        self.run(sql, params![caslib, key, columns::of_scope(scope), now(), header.lifetime, id.0]).map(drop)
    }

    pub(super) fn add_blocks(&self, table: TableId, version: i64, blocks: &[Block]) -> Result<()> {
        for block in blocks {
            let sql = "INSERT INTO blocks (table_id, born, body) VALUES (?, ?, ?)";
            let id = self.insert(sql, params![table.0, version, record::encode(block)?])?;
            for (rank, home) in block.homes.iter().enumerate() {
                self.add_home(BlockId(id), rank, None, home)?;
            }
        }
        Ok(())
    }
}
