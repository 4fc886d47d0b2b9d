//! One attempt at one action: its job, its messages, and its beginning and end.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::report::{Message, Performance, Severity};
use super::snapshot::Snapshot;
use super::{Host, Session};
use crate::catalog::{JobId, NodeState, Root, Tx};
use crate::error::{Error, ErrorKind, Result};
use crate::table::NodeId;
use crate::worker::Job;
use crate::worker::meter::{Budget, Meter};

pub struct ActionContext<'a> {
    pub session: &'a Arc<Session>,
    pub host: &'a dyn Host,
    pub job: Arc<Job>,
    pub id: JobId,
    pub(super) bytes_before: u64,
    /// The tables that were leased, with their versions.
    pub(super) leased: Mutex<Vec<(i64, i64)>>,
    pub(super) snapshots: Mutex<Vec<Arc<Snapshot>>>,
    pub(super) progress: Mutex<Option<f64>>,
    wrote_catalog: AtomicBool,
    messages: Mutex<Vec<Message>>,
    subject: Mutex<String>,
}

impl<'a> ActionContext<'a> {
    pub(super) fn begin(session: &'a Arc<Session>, host: &'a dyn Host) -> Result<Self> {
        session.check_open()?;
        session.follow_cluster()?;
        let read = |tx: &Tx| Ok((tx.root()?, tx.cache_bytes()?, tx.expired_tables()?));
        let (mut root, mut bytes_before, mut expired) = session.catalog.read(read)?;
        // The process that was removing a worker may have died, which would leave too few to take copies.
        if root.nodes.iter().any(|node| node.state == NodeState::Draining) && session.clear_dead_sessions()? {
            (root, bytes_before, expired) = session.catalog.read(read)?;
        }
        if !expired.is_empty() {
            session
                .catalog
                .write(|tx| tx.expired_tables()?.into_iter().try_for_each(|id| tx.drop_table(id)))?;
            bytes_before = session.collect_garbage(None)?;
        }
        let id = session.new_job();
        let meter = Meter::new(budget(session, id, &root));
        Ok(Self {
            session,
            host,
            job: session.job(root, id, meter),
            id,
            bytes_before,
            leased: Mutex::default(),
            snapshots: Mutex::default(),
            progress: Mutex::default(),
            wrote_catalog: AtomicBool::new(false),
            messages: Mutex::default(),
            subject: Mutex::default(),
        })
    }

    /// Removes what was not committed and gives up the leases. Also returns the bytes now in the cache.
    pub(super) fn end(&self, succeeded: bool) -> (Performance, u64) {
        self.snapshots.lock().clear();
        let tally = std::mem::take(&mut *self.job.meter.tally());
        tally.warnings.iter().for_each(|warning| self.warn(warning));
        let performance = Performance {
            elapsed_time: 0.0,
            data_movement_bytes: tally.moved_bytes,
            cache_peak_bytes: tally.peak as u64,
            blocks_read: tally.blocks_read,
        };
        let wrote = self.wrote_catalog.load(Ordering::Relaxed) || !tally.held().is_empty();
        // A failure may leave files that the tally never heard of.
        let sweep = !succeeded && (wrote || self.root().settings.remote);
        let bytes_after =
            (wrote || sweep).then(|| self.session.finish_job(self.id, tally.files, sweep)).flatten();
        (performance, bytes_after.unwrap_or(self.bytes_before))
    }

    /// Whether a failure may be due to a change of workers, or to blocks that have since been moved.
    pub(super) fn world_changed(&self) -> bool {
        let changed = |tx: &Tx| {
            let moved = |&(id, version): &(i64, i64)| {
                Ok(tx.table_by_id(id)?.is_some_and(|now| now.version != version))
            };
            let moved = self.leased.lock().iter().map(moved).collect::<Result<Vec<bool>>>()?;
            Ok(tx.epoch()? != self.root().epoch || moved.contains(&true))
        };
        self.read(changed).unwrap_or(false)
    }

    /// The workers and settings as they were when the attempt began.
    pub fn root(&self) -> &Root {
        &self.job.ticket.root
    }

    /// The workers that take new blocks; never empty.
    pub fn workers(&self) -> Result<Vec<NodeId>> {
        Some(self.root().live()).filter(|live| !live.is_empty()).ok_or_else(|| {
            Error::new(ErrorKind::DataLoss, "No worker is left. Bring one back with builtins.addNode.")
        })
    }

    pub fn read<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.session.catalog.read(work)
    }

    /// One transaction. Files that it retires are removed when the action ends.
    pub fn write<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.transaction(false, work)
    }

    pub(super) fn transaction<T>(&self, durable: bool, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.wrote_catalog.store(true, Ordering::Relaxed);
        self.session.catalog.commit(durable, work)
    }

    /// Gives the caller a chance to interrupt. Call it between steps, on the action's own thread.
    pub fn poll(&self) -> Result<()> {
        let progress = *self.progress.lock();
        self.session.check_open().and_then(|()| self.host.poll(progress)).inspect_err(|_| self.job.cancel())
    }

    pub fn set_progress(&self, share: Option<f64>) {
        *self.progress.lock() = share;
    }

    pub fn note(&self, text: impl Into<String>) {
        self.say(Severity::Note, text.into());
    }

    pub fn warn(&self, text: impl Into<String>) {
        self.say(Severity::Warning, text.into());
    }

    fn say(&self, severity: Severity, text: String) {
        let (mut messages, message) = (self.messages.lock(), Message { severity, text });
        if !messages.contains(&message) {
            messages.push(message);
        }
    }

    pub(super) fn into_messages(self) -> Vec<Message> {
        self.messages.into_inner()
    }

    /// Names the table that the history shows beside the action.
    pub fn set_subject(&self, table: &str) {
        table.clone_into(&mut self.subject.lock());
    }

    pub(super) fn subject(&self) -> String {
        self.subject.lock().clone()
    }
}

/// Under a quota, each file is reserved in the ledger before it is written.
fn budget(session: &Session, job: JobId, root: &Root) -> Option<Budget> {
    root.settings.quota?;
    let (catalog, root) = (session.catalog.clone(), root.clone());
    Some(Box::new(move |node, held, _| {
        catalog.write(|tx| tx.reserve(job, node, held).and_then(|()| tx.check_quota(&root, node)))
    }))
}
