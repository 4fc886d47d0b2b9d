//! A root's settings and its workers.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorKind, Result};
use crate::ids::{JobId, SessionId, WorkerId};
use crate::table::name;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RootSettings {
    /// Empty for the folder inside the root, so that the root can be moved.
    pub cache: Vec<PathBuf>,
    /// Cache bytes allowed to each worker.
    pub quota: Option<u64>,
    pub auto_balance: bool,
    /// Whether the workers are other processes, which a session must be given a way to reach.
    pub remote: bool,
    /// Where the root was last opened.
    pub location: Option<PathBuf>,
    /// It is to be thrown away, so nothing is synced.
    pub temporary: bool,
    /// The system's start that its cache was last swept after.
    pub boot: String,
    /// The id of the root that it is a backup of, until it is changed in any other way.
    pub backup_of: Option<String>,
    /// The OS group that may read its global tables.
    pub group: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WorkerEntry {
    pub id: WorkerId,
    pub name: String,
    pub state: WorkerState,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum WorkerState {
    Live,
    /// Serves its blocks, and takes no new ones.
    Draining,
    Gone,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Root {
    pub id: String,
    pub epoch: i64,
    pub settings: RootSettings,
    /// Every worker that there has been, by number.
    pub workers: Vec<WorkerEntry>,
}

impl Root {
    /// The workers that take new blocks.
    pub fn live(&self) -> Vec<WorkerId> {
        self.workers
            .iter()
            .filter(|worker| worker.state == WorkerState::Live)
            .map(|worker| worker.id)
            .collect()
    }

    /// The workers that may hold blocks.
    pub fn present(&self) -> impl Iterator<Item = &WorkerEntry> {
        self.workers.iter().filter(|worker| worker.state != WorkerState::Gone)
    }

    pub fn name_of(&self, id: WorkerId) -> &str {
        self.workers
            .binary_search_by_key(&id, |worker| worker.id)
            .map_or("", |found| &self.workers[found].name)
    }

    pub fn named(&self, wanted: &str) -> Option<&WorkerEntry> {
        self.workers.iter().find(|worker| name::same(&worker.name, wanted))
    }

    /// Starts the name of each of the root's cache files.
    pub fn file_prefix(&self) -> String {
        format!("{}-", self.id)
    }

    pub fn session_prefix(&self, session: SessionId) -> String {
        format!("{}-{}-", self.id, session.0)
    }

    pub fn job_prefix(&self, job: JobId) -> String {
        format!("{}{}-", self.session_prefix(job.session), job.number)
    }

    /// The job that wrote a cache file, if that is one of this root's.
    pub fn writer_of(&self, file: &str) -> Option<JobId> {
        let mut numbers =
            file.strip_prefix(&self.file_prefix())?.split('-').map(|number| number.parse().ok());
        Some(JobId { session: SessionId(numbers.next()??), number: numbers.next()?? })
    }

    pub fn check_quota(&self, worker: WorkerId, needed: u64) -> Result<()> {
        let Some(quota) = self.settings.quota.filter(|&quota| needed > quota) else { return Ok(()) };
        let cause = format!(
            "{} needs at least {needed} bytes of cache, over its quota of {quota}.",
            self.name_of(worker)
        );
        let remedy =
            "Drop tables (cache.usage lists them), lower `copies`, or open the root with a larger `quota`.";
        Err(Error::new(ErrorKind::Quota, format!("{cause} {remedy}")))
    }
}
