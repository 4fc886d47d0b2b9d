//! How a session is opened, and how that shapes a new root or must agree with an old one.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use casita_catalog::{Caslib, Catalog, SessionLock, Tx};
use casita_core::error::{Error, Result};
use casita_core::root::{RootSettings, WorkerState};
use casita_store::Faults;
use casita_store::folders::create_private_folder;
use casita_worker::Cluster;
use casita_worker::cluster::{InProcess, Serialising};

use super::ownership::{claim_cache, location_of};
use crate::registry::Registry;

pub(crate) const MAX_WORKERS: usize = 1024;

#[derive(Clone, Default)]
pub enum Hosting {
    #[default]
    InProcess,
    /// In this process, with every task and result serialised.
    Serialising,
    Remote(Arc<dyn Cluster>),
}

#[derive(Clone, Default)]
pub struct Settings {
    pub root: PathBuf,
    pub count: Option<usize>,
    pub hosting: Hosting,
    /// Cache directories that an existing root must agree with.
    pub cache: Vec<PathBuf>,
    /// Cache directories for a new root, when `cache` is empty.
    pub default_cache: Vec<PathBuf>,
    /// 0 removes the quota.
    pub quota: Option<u64>,
    pub auto_balance: Option<bool>,
    /// Leaves new global tables, and appends to them, unsynced.
    pub lazy: bool,
    /// A new root is to be thrown away, so that no session on it syncs.
    pub temporary: bool,
    /// Asked while the session waits for the catalog. An error ends the wait.
    pub interruption: Option<fn() -> Result<()>>,
    /// A new root is to be the backup of the one with this id, and gets its workers from that.
    pub backup_of: Option<String>,
    /// Opens the root to an OS group, or with `None` makes it private again.
    pub group: Option<Option<u32>>,
    pub read_only: bool,
    /// Another user's root, whose global tables this throw-away one is to show.
    pub mirror_of: Option<PathBuf>,
    pub faults: Faults,
    /// Stands for the system's boot id, so that a simulation can restart it.
    pub boot: Option<String>,
    /// Does one thing at a time, so that a simulation can be replayed.
    pub serial: bool,
}

impl Settings {
    /// Creates the root's catalog if it is new, and applies the settings that can change. If that changes nothing,
    /// it waits for no writer.
    pub(super) fn apply(&self, root: &Path, catalog: &Catalog) -> Result<RootSettings> {
        let is_recorded = |tx: &Tx| -> Result<bool> {
            let old = tx.root()?.settings;
            Ok(old.location == Some(location_of(root)) && self.laid_over(&old) == old)
        };
        let unchanged = |tx: &Tx| {
            (!tx.needs_migration()? && is_recorded(tx)?).then(|| self.apply_in(root, tx)).transpose()
        };
        catalog.read(unchanged)?.map_or_else(|| catalog.write(|tx| self.apply_in(root, tx)), Ok)
    }

    fn apply_in(&self, root: &Path, tx: &Tx) -> Result<RootSettings> {
        if self.count.is_some_and(|count| !(1..=MAX_WORKERS).contains(&count)) {
            return Err(Error::parameter(format!("`workers` must be from 1 to {MAX_WORKERS}.")));
        }
        let remote = matches!(self.hosting, Hosting::Remote(_));
        if tx.migrate(root)? {
            let cache = resolve(root, if self.cache.is_empty() { &self.default_cache } else { &self.cache })?;
            let (temporary, backup_of) = (self.temporary, self.backup_of.clone());
            tx.create_root(&RootSettings { cache, remote, temporary, backup_of, ..RootSettings::default() })?;
            for caslib in Caslib::built_in() {
                create_private_folder(&root.join(&caslib.path))?;
                tx.add_caslib(&caslib)?;
            }
            add_workers(tx, if remote || self.backup_of.is_some() { 0 } else { self.count.unwrap_or(1) })?;
        }
        claim_cache(root, tx)?;
        let old = tx.root()?.settings;
        if old.remote != remote {
            let (has, remedy) =
                if remote { ("in-process", "leave out") } else { ("a Dask cluster's", "pass") };
            let cause = format!("The root {} has {has} workers", root.display());
            return Err(Error::parameter(format!("{cause}: {remedy} `cluster`, or use another root.")));
        }
        if !self.cache.is_empty() && resolve(root, &self.cache)? != old.cache {
            return Err(Error::parameter(format!(
                "The root {} keeps its cache in {:?}, and that cannot change. Leave out `cache`, or use a new root.",
                root.display(),
                cache_directories(root, &old)
            )));
        }
        let new = self.laid_over(&old);
        if new == old { Ok(new) } else { tx.set_root_settings(&new).map(|()| new) }
    }

    fn laid_over(&self, old: &RootSettings) -> RootSettings {
        let quota = self.quota.map_or(old.quota, |quota| (quota > 0).then_some(quota));
        RootSettings { quota, auto_balance: self.auto_balance.unwrap_or(old.auto_balance), ..old.clone() }
    }

    /// Gives an empty, idle root the number of workers that was asked for.
    pub(super) fn reshape(&self, root: &Path, catalog: &Catalog) -> Result<()> {
        match self.count {
            Some(count) if catalog.read(|tx| tx.root())?.live().len() != count => {
                catalog.write(|tx| Self::reshape_in(root, count, tx))
            }
            _ => Ok(()),
        }
    }

    fn reshape_in(root: &Path, count: usize, tx: &Tx) -> Result<()> {
        let present = tx.root()?.live().len();
        if present == count {
            return Ok(());
        }
        if SessionLock::live(root)?.len() > 1 || !tx.every_table()?.is_empty() {
            return Err(Error::parameter(format!(
                "The root {} has {present} workers, not {count}, and has tables or other sessions. Leave out \
                 `workers`, change them with builtins.addNode and removeNode, or use CAS.temporary(workers={count}).",
                root.display()
            )));
        }
        tx.forget_workers()?;
        add_workers(tx, count)
    }

    pub(super) fn cluster(
        &self,
        root: &Path,
        settings: &RootSettings,
        registry: &'static Registry,
    ) -> Arc<dyn Cluster> {
        let stores = Arc::new(InProcess::new(cache_directories(root, settings), self.faults.clone()));
        match &self.hosting {
            Hosting::InProcess => stores,
            Hosting::Serialising => {
                Arc::new(Serialising { stores, tasks: &registry.tasks, serving: Arc::default() })
            }
            Hosting::Remote(cluster) => cluster.clone(),
        }
    }
}

fn add_workers(tx: &Tx, count: usize) -> Result<()> {
    (1..=count).try_for_each(|number| tx.set_worker(&format!("worker{number}"), WorkerState::Live))
}

pub(super) fn cache_directories(root: &Path, settings: &RootSettings) -> Vec<PathBuf> {
    if settings.cache.is_empty() { vec![root.join("cache")] } else { settings.cache.clone() }
}

/// The directories as the root records them.
fn resolve(root: &Path, cache: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut resolved = Vec::new();
    for directory in cache {
        create_private_folder(directory)?;
        let directory = directory.canonicalize()?;
        if !resolved.contains(&directory) {
            resolved.push(directory);
        }
    }
    Ok(if resolved == [root.join("cache")] { Vec::new() } else { resolved })
}
