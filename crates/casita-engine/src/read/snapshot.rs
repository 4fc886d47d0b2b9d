//! A lease on one version of a table, which outlasts the action that took it.

use std::sync::{Arc, Weak};

use casita_catalog::{History, Hold, Patience, TableVersion};
use casita_core::error::{Error, Result, Subject};
use casita_core::ids::{JobId, Scope, TableId};
use casita_core::table::selection::Selection;
use casita_core::table::{Block, Header, Manifest};
use casita_worker::message;
use serde::{Deserialize, Serialize};

use super::spec::TableSpec;
use super::tables::Tables;
use crate::Session;
use crate::session::cleanup::Ending;

pub struct Snapshot {
    session: Weak<Session>,
    job: JobId,
    table: TableVersion,
    selections: Vec<Selection>,
}

#[derive(Serialize, Deserialize)]
struct Described {
    root: String,
    table: TableId,
    version: i64,
    number: i64,
    header: Header,
    blocks: Vec<Arc<Block>>,
    selections: Vec<Selection>,
}

impl Snapshot {
    /// What a `table` parameter gives as `snapshot`.
    pub fn id(&self) -> i64 {
        self.job.number
    }

    pub(crate) fn table(&self) -> &TableVersion {
        &self.table
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        if let Some(session) = self.session.upgrade().filter(|session| session.check_open().is_ok()) {
            session.snapshots.lock().remove(&self.id());
            end(&session, self.job);
        }
    }
}

fn end(session: &Session, job: JobId) {
    session.finish_job(Ending { job, leftovers: Some(Vec::new()), in_catalog: false }, Patience::Brief);
}

impl Tables<'_> {
    pub fn snapshot(self, spec: &TableSpec) -> Result<Arc<Snapshot>> {
        if let Some(id) = spec.snapshot {
            return self.find_snapshot(id);
        }
        let job = self.0.session.new_job();
        let (table, selections) = self.hold(job, spec).inspect_err(|_| end(self.0.session, job))?;
        let snapshot = self.keep(job, table, selections);
        if snapshot.table.header.view.is_some() {
            return Err(Error::parameter(
                "A view that is a query has no snapshot or shared matrix. Copy it with table.copyTable.",
            ));
        }
        Ok(snapshot)
    }

    /// What another session of the root gives to [`Self::adopt_snapshot`].
    pub fn describe_snapshot(self, id: i64) -> Result<Vec<u8>> {
        let Snapshot { table, selections, .. } = &*self.find_snapshot(id)?;
        let Manifest { header, blocks } = Manifest::clone(table);
        let (root, number) = (self.0.root().id.clone(), table.history.number);
        message::encode(
            &Described {
                root,
                table: table.id,
                version: table.version,
                number,
                header,
                blocks,
                selections: selections.clone(),
            },
            Vec::new(),
        )
    }

    /// Holds the same version, if somebody has held it meanwhile or it is still current.
    pub fn adopt_snapshot(self, described: &[u8]) -> Result<Arc<Snapshot>> {
        let Described { root, table: id, version, number, header, blocks, selections } =
            message::decode(described)?.0;
        let (history, manifest) =
            (History { number, ..History::default() }, Arc::new(Manifest { header, blocks }));
        let table = TableVersion { id, version, scope: Scope::Global, history, manifest };
        let snapshot = self.keep(self.0.session.new_job(), table, selections);
        self.0.read(|tx| self.0.session.lock.hold(tx, snapshot.job, Hold::Version(id, version)))?;
        let homes = self.0.read(|tx| tx.homes_at(id, version))?;
        let is_kept =
            snapshot.table.blocks.iter().all(|block| block.id.is_some_and(|id| homes.contains_key(&id)));
        (is_kept && root == self.0.root().id).then_some(snapshot).ok_or_else(|| {
            let remedy = "Keep the handle that was pickled until the others have used theirs.";
            Error::not_found(
                Subject::Version,
                format!("The snapshot was released, and its table has changed. {remedy}"),
            )
        })
    }

    fn keep(self, job: JobId, table: TableVersion, selections: Vec<Selection>) -> Arc<Snapshot> {
        let snapshot = Arc::new(Snapshot { session: Arc::downgrade(self.0.session), job, table, selections });
        self.0.session.snapshots.lock().insert(job.number, Arc::downgrade(&snapshot));
        snapshot
    }

    fn find_snapshot(self, id: i64) -> Result<Arc<Snapshot>> {
        let snapshot = self.0.session.snapshots.lock().get(&id).and_then(Weak::upgrade);
        snapshot.ok_or_else(|| Error::parameter("That snapshot was released, or belongs to another session."))
    }

    /// The snapshot's blocks, where they are now.
    pub(super) fn read_snapshot(self, id: i64) -> Result<(Arc<Manifest>, Vec<Selection>)> {
        let snapshot = self.find_snapshot(id)?;
        self.0.snapshots.lock().push(snapshot.clone());
        let old = &snapshot.table;
        let mut homes = self.0.read(|tx| {
            tx.check_epoch(self.0.root().epoch)?;
            tx.homes_at(old.id, old.version)
        })?;
        let mut rehomed = |block: &Arc<Block>| {
            Arc::new(Block {
                homes: block.id.and_then(|id| homes.remove(&id)).unwrap_or_default(),
                ..Block::clone(block)
            })
        };
        let table =
            Manifest { blocks: old.blocks.iter().map(&mut rehomed).collect(), header: old.header.clone() };
        Ok((Arc::new(table), snapshot.selections.clone()))
    }
}
