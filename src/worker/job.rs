//! One attempt at an action, as the workers see it, and how its tasks reach them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Task;
use super::message::{self, Reply, Request};
use super::meter::Meter;
use crate::catalog::Root;
use crate::error::{Error, ErrorKind, Result, without_panic};
use crate::process::{self, now};
use crate::store::Store;
use crate::table::{CacheFile, NodeId};

/// The workers, by name.
pub trait Cluster: Send + Sync {
    /// The worker's files, if it lives in this process. Its tasks are then plain calls.
    fn local(&self, worker: &str) -> Option<Arc<Store>>;

    /// Sends an encoded [`Request`] and waits for the encoded [`Reply`]. A worker that cannot be reached
    /// is `ErrorKind::WorkerDown`.
    fn call(&self, worker: &str, request: Vec<u8>) -> Result<Vec<u8>>;

    /// Asks other processes to stop the tasks of the job with this [`Ticket::prefix`].
    fn cancel(&self, _prefix: &str) {}

    /// The workers that are connected now, when they are other processes.
    fn members(&self, _root: &Root) -> Result<Vec<Member>> {
        Ok(Vec::new())
    }
}

pub struct Member {
    pub name: String,
    pub address: String,
}

/// What every task of a job needs to know.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ticket {
    pub root: Root,
    /// Starts the name of each file that the job writes.
    pub prefix: String,
    /// Does one thing at a time, so that a simulation can be replayed.
    pub serial: bool,
}

pub struct Job {
    pub ticket: Ticket,
    pub meter: Meter,
    pub cluster: Arc<dyn Cluster>,
    cancelled: AtomicBool,
    turns: Mutex<HashMap<NodeId, usize>>,
}

impl Job {
    pub fn new(ticket: Ticket, cluster: Arc<dyn Cluster>, meter: Meter) -> Arc<Self> {
        Arc::new(Self { ticket, meter, cluster, cancelled: AtomicBool::new(false), turns: Mutex::default() })
    }

    /// Runs a task on a worker, from this thread, and waits for it.
    pub fn ask<T: Task>(self: &Arc<Self>, node: NodeId, task: T) -> Result<T::Output> {
        let worker = self.ticket.root.name_of(node);
        if let Some(store) = self.cluster.local(worker) {
            return without_panic(|| task.run(&Worker { node, store, job: self.clone() }));
        }
        let request = Request { ticket: self.ticket.clone(), node, task_name: std::any::type_name::<T>() };
        let request = message::encode(&task, message::encode(&request, Vec::new())?)?;
        Ok(message::decode(self.output_of(&self.cluster.call(worker, request)?)?)?.0)
    }

    fn output_of<'a>(&self, reply: &'a [u8]) -> Result<&'a [u8]> {
        let Reply { output, tally } = message::decode(reply)?.0;
        self.meter.tally().merge(tally);
        Ok(output?)
    }

    /// Applies `work` to the items in parallel, and keeps their order. It stops at the first error.
    pub fn map<T: Send, U: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> Result<U> + Sync,
    ) -> Result<Vec<U>> {
        let work = |item| self.check().and_then(|()| work(item));
        if self.ticket.serial {
            return items.into_iter().map(work).collect();
        }
        process::map_in_pool(items, work)
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// Long loops call this, so that Ctrl-C is obeyed.
    pub fn check(&self) -> Result<()> {
        match self.cancelled.load(Ordering::Relaxed) {
            true => Err(Error::new(ErrorKind::Interrupted, "The action was interrupted.")),
            false => Ok(()),
        }
    }

    /// How many blocks the job has placed on `node` before this one.
    pub fn next_turn(&self, node: NodeId) -> usize {
        let mut turns = self.turns.lock();
        let turn = turns.entry(node).or_default();
        *turn += 1;
        *turn - 1
    }
}

/// The worker that a task is running on. It is cheap to clone.
#[derive(Clone)]
pub struct Worker {
    pub node: NodeId,
    pub store: Arc<Store>,
    pub job: Arc<Job>,
}

impl Worker {
    /// A name that no file has had. The count starts from the clock, since a restarted worker may be given
    /// the same job again.
    pub fn new_file_name(&self, extension: &str) -> String {
        static NEXT: LazyLock<AtomicU64> = LazyLock::new(|| AtomicU64::new((now() * 1e6) as u64));
        format!(
            "{}{}-{:x}.{extension}",
            self.job.ticket.prefix,
            self.node,
            NEXT.fetch_add(1, Ordering::Relaxed)
        )
    }

    /// A path in the cache for a file or folder that goes when the job ends. The caller charges the meter
    /// for what it puts there.
    pub fn scratch_path(&self) -> Result<PathBuf> {
        let (folder, _) = self.store.folder_with_room(0)?;
        let scratch = CacheFile { folder, name: self.new_file_name("tmp"), bytes: 0, checksum: 0 };
        self.job.meter.wrote(self.node, &scratch);
        Ok(self.store.path(&scratch))
    }
}
