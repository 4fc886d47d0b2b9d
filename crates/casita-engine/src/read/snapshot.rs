//! A lease on one version of a table, which outlasts the action that took it.

use std::sync::{Arc, Weak};

use casita_catalog::{Patience, TableVersion};
use casita_core::error::{Error, Result};
use casita_core::ids::JobId;
use casita_core::table::selection::Selection;
use casita_core::table::{Block, Manifest};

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

impl Snapshot {
    /// What a `table` parameter gives as `snapshot`.
    pub fn id(&self) -> i64 {
        self.job.number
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
        let snapshot = Arc::new(Snapshot { session: Arc::downgrade(self.0.session), job, table, selections });
        if snapshot.table.header.view.is_some() {
            return Err(Error::parameter(
                "A view that is a query has no snapshot. Copy it with table.copyTable.",
            ));
        }
        self.0.session.snapshots.lock().insert(job.number, Arc::downgrade(&snapshot));
        Ok(snapshot)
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
