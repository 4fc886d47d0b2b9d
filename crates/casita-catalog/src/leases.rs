//! Leases queue the writers of a table, and claim draining workers. Readers have holds instead.

use casita_core::error::Result;
use casita_core::ids::{JobId, SessionId, TableId, WorkerId};
use casita_core::root::{WorkerEntry, WorkerState};
use rusqlite::Row;

use crate::Tx;
use crate::columns::{Lease, Queue};
use crate::failure::Fallible;

fn job(row: &Row) -> Fallible<JobId> {
    Ok(JobId { session: SessionId(row.get(0)?), number: row.get(1)? })
}

impl Tx<'_> {
    fn take(&self, job: JobId, lease: Lease) -> Result<()> {
        let [table, version, writes] = lease.columns();
        let sql = "INSERT INTO leases (session, job, table_id, version, writes) VALUES (?, ?, ?, ?, ?)";
        self.run(sql, [job.session.0, job.number, table, version, writes]).map(drop)
    }

    /// In order of arrival.
    fn holders(&self, lease: Lease) -> Result<Vec<JobId>> {
        let sql =
            "SELECT session, job FROM leases WHERE table_id = ? AND version = ? AND writes = ? ORDER BY id";
        self.all(sql, lease.columns(), job)
    }

    /// The versions that, between them, have every block that the table has or had.
    pub fn births(&self, table: TableId) -> Result<Vec<i64>> {
        self.all("SELECT DISTINCT born FROM blocks WHERE table_id = ?", [table.0], |row| Ok(row.get(0)?))
    }

    pub fn join(&self, job: JobId, queue: Queue) -> Result<()> {
        self.take(job, Lease::Turn(queue))
    }

    /// The first job that is ahead of this one in the queue. One that has ended, or died, stands in nobody's way.
    pub fn job_ahead(&self, job: JobId, queue: Queue) -> Result<Option<JobId>> {
        let ahead: Vec<JobId> =
            self.holders(Lease::Turn(queue))?.into_iter().take_while(|&other| other != job).collect();
        if ahead.is_empty() {
            return Ok(None);
        }
        self.holds().map(|holds| ahead.into_iter().find(|&other| holds.is_running(other)))
    }

    pub fn start_draining(&self, job: JobId, worker: &WorkerEntry) -> Result<()> {
        self.set_worker(&worker.name, WorkerState::Draining)?;
        self.take(job, Lease::Drain(worker.id))
    }

    /// Whether the worker has taken no block since the job began to drain it.
    pub fn is_draining_for(&self, job: JobId, worker: &WorkerEntry) -> Result<bool> {
        Ok(self.holders(Lease::Drain(worker.id))?.contains(&job))
    }

    pub(super) fn cancel_draining(&self, worker: WorkerId) -> Result<()> {
        let sql = "DELETE FROM leases WHERE table_id = ? AND version = ? AND writes = ?";
        self.run(sql, Lease::Drain(worker).columns()).map(drop)
    }

    /// Makes live again the workers whose removal ended without them leaving.
    pub(super) fn restore_abandoned_workers(&self) -> Result<()> {
        let sql = "SELECT id, name FROM nodes WHERE state = 'draining'";
        for (id, name) in self.all(sql, [], |row| Ok((WorkerId(row.get(0)?), row.get::<_, String>(1)?)))? {
            if self.holders(Lease::Drain(id))?.is_empty() {
                self.set_worker(&name, WorkerState::Live)?;
            }
        }
        Ok(())
    }

    /// Gives up the job's leases and reservations.
    pub fn release(&self, job: JobId) -> Result<()> {
        self.run("DELETE FROM leases WHERE session = ? AND job = ?", [job.session.0, job.number])?;
        self.run("DELETE FROM reservations WHERE session = ? AND job = ?", [job.session.0, job.number])?;
        self.restore_abandoned_workers()
    }
}
