//! A worker drains only while a job is removing it. The job's claim is a lease whose table is the negative of
//! the worker's id, so it ends as leases do: with the job, or with its dead session.

use super::{JobId, Node, NodeState, Tx};
use crate::error::Result;

impl Tx<'_> {
    pub fn start_draining(&self, job: JobId, node: &Node) -> Result<()> {
        self.set_node(&node.name, NodeState::Draining)?;
        let sql = "INSERT INTO leases (session, job, table_id, version, writes) VALUES (?, ?, -?, 0, 0)";
        self.run(sql, [job.session, job.number, node.id.into()]).map(drop)
    }

    /// Whether the worker has taken no block since the job began to drain it.
    pub fn is_draining_for(&self, job: JobId, node: &Node) -> Result<bool> {
        let sql = "SELECT 1 FROM leases WHERE session = ? AND job = ? AND table_id = -?";
        Ok(self.first(sql, [job.session, job.number, node.id.into()], |_| Ok(()))?.is_some())
    }

    pub(super) fn cancel_draining(&self, worker: &str) -> Result<()> {
        self.run("DELETE FROM leases WHERE table_id = (SELECT -id FROM nodes WHERE name = ?)", [worker])
            .map(drop)
    }

    /// Makes live again the workers whose removal ended without them leaving.
    pub(super) fn restore_abandoned_workers(&self) -> Result<()> {
        let sql =
            "SELECT name FROM nodes WHERE state = 'draining' AND -id NOT IN (SELECT table_id FROM leases)";
        let abandoned: Vec<String> = self.all(sql, [], |row| Ok(row.get(0)?))?;
        abandoned.iter().try_for_each(|worker| self.set_node(worker, NodeState::Live))
    }
}
