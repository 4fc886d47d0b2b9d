//! Leases keep a version's files while it is read, and queue the writers of a table.

use rusqlite::params;

use super::{Entry, JobId, Tx};
use crate::error::Result;
use crate::process::now;

impl Tx<'_> {
    pub fn lease(&self, job: JobId, table: &Entry) -> Result<()> {
        self.run("UPDATE tables SET accessed = ? WHERE id = ?", params![now(), table.id])?;
        let sql = "INSERT INTO leases (session, job, table_id, version, writes) VALUES (?, ?, ?, ?, 0)";
        self.run(sql, [job.session, job.number, table.id, table.version]).map(drop)
    }

    /// Keeps the files of every block that the table has or had, until the job ends.
    pub fn lease_every_version(&self, job: JobId, table: i64) -> Result<()> {
        let sql = "INSERT INTO leases (session, job, table_id, version, writes) \
                   SELECT DISTINCT ?, ?, table_id, born, 0 FROM blocks WHERE table_id = ?";
        self.run(sql, [job.session, job.number, table]).map(drop)
    }

    /// Joins the queue of the table's writers. Version 0 has no files, so waiting keeps none.
    pub fn queue_to_write(&self, job: JobId, table: i64) -> Result<()> {
        let sql = "INSERT INTO leases (session, job, table_id, version, writes) VALUES (?, ?, ?, 0, 1)";
        self.run(sql, [job.session, job.number, table]).map(drop)
    }

    pub fn has_turn(&self, job: JobId, table: i64) -> Result<bool> {
        let sql = "SELECT session, job FROM leases WHERE table_id = ? AND writes ORDER BY id";
        Ok(self.first(sql, [table], |row| Ok(JobId { session: row.get(0)?, number: row.get(1)? }))?
            == Some(job))
    }

    /// Gives up the job's leases and reservations.
    pub fn release(&self, job: JobId) -> Result<()> {
        self.run("DELETE FROM leases WHERE session = ? AND job = ?", [job.session, job.number])?;
        self.run("DELETE FROM reservations WHERE session = ? AND job = ?", [job.session, job.number])?;
        self.restore_abandoned_workers()
    }

    /// The jobs that hold a lease or a reservation, as any that writes files does.
    pub fn running_jobs(&self) -> Result<Vec<JobId>> {
        let sql = "SELECT session, job FROM leases UNION SELECT session, job FROM reservations";
        self.all(sql, [], |row| Ok(JobId { session: row.get(0)?, number: row.get(1)? }))
    }

    /// Shows that the job is running, before it has written anything.
    pub fn announce(&self, job: JobId) -> Result<()> {
        self.run("REPLACE INTO reservations VALUES (?, ?, 0, 0)", [job.session, job.number]).map(drop)
    }

    /// A process that reads the table, for each table that has one.
    pub fn readers(&self) -> Result<Vec<(i64, u32)>> {
        let sql =
            "SELECT table_id, pid FROM leases l JOIN sessions s ON s.id = l.session ORDER BY version DESC";
        self.all(sql, [], |row| Ok((row.get(0)?, row.get(1)?)))
    }
}
