//! A root, its clients and the model, and the promises that hold between steps.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use casita_catalog::Catalog;
use casita_core::error::ErrorKind;
use casita_engine::registry::Value as Returned;
use casita_engine::{Hosting, Settings, Snapshot, TableSpec};
use casita_store::Faults;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::client::{Client, Effect, Fault};
use crate::disk::Disk;
use crate::model::{Model, Row, Table};

pub(crate) const CLIENTS: usize = 3;

pub(crate) struct World {
    pub random: StdRng,
    pub model: Model,
    pub clients: Vec<Client>,
    /// Never has a fault or a table of its own, and so sees the global tables.
    pub auditor: Client,
    /// A client's old version of a table, and what it held.
    pub snapshot: Option<(usize, Arc<Snapshot>, Table)>,
    pub next_id: i64,
    /// Takes the place of the next action's random fault.
    pub next_fault: Option<Fault>,
    pub trace: Vec<String>,
    seed: u64,
    pub settings: Settings,
    /// The clients below this number leave new tables and appends unsynced.
    pub lazy_clients: usize,
    /// For the auditor, to see what is stored without running an action.
    pub catalog: Catalog,
    pub disk: Arc<Disk>,
}

impl World {
    pub(crate) fn new(seed: u64) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let disk = Disk::new();
        let mut settings = Settings {
            root: disk.top.join("root"),
            count: Some(random.random_range(1..=5)),
            hosting: if random.random_bool(0.1) { Hosting::Serialising } else { Hosting::InProcess },
            quota: random.random_bool(0.15).then_some(40_000),
            serial: true,
            ..Settings::default()
        };
        let auditor = Client::open(&settings);
        settings.count = None;
        let mut world = Self {
            lazy_clients: *[0, 0, 2].choose(&mut random).unwrap(),
            random,
            model: Model::default(),
            clients: Vec::new(),
            auditor,
            snapshot: None,
            next_id: 0,
            next_fault: None,
            trace: Vec::new(),
            seed,
            catalog: Catalog::new(&settings.root, Faults::default()).unwrap(),
            settings,
            disk,
        };
        world.add_caslib();
        world.clients = (0..CLIENTS).map(|client| world.open(client)).collect();
        world
    }

    pub(crate) fn open(&self, client: usize) -> Client {
        Client::open(&Settings { lazy: client < self.lazy_clients, ..self.settings.clone() })
    }

    pub(crate) fn workers(&self) -> Vec<String> {
        let root = self.catalog.read(|tx| tx.root()).unwrap();
        root.live().into_iter().map(|worker| root.name_of(worker).to_owned()).collect()
    }

    fn present(&self) -> usize {
        self.catalog.read(|tx| Ok(tx.root()?.present().count())).unwrap()
    }

    pub(crate) fn tables(&mut self) -> impl Iterator<Item = &mut Table> {
        self.model
            .tables
            .values_mut()
            .chain(self.model.versions.values_mut().map(|(table, _)| table))
            .chain(self.snapshot.iter_mut().map(|(.., table)| table))
    }

    /// Runs an action, perhaps with a fault. If it succeeds, `apply` changes the model, given the number of
    /// workers that it finished on; if not, nothing may have changed. It gives the fault that made it fail.
    pub(crate) fn act(
        &mut self,
        client: usize,
        action: (&str, Value, &[Row]),
        allowed: bool,
        apply: impl FnOnce(&mut Model, usize),
    ) -> Option<Fault> {
        let (name, parameters, rows) = action;
        use Fault::*;
        let faults =
            [(IoError, 30), (FullDisk, 6), (Crash, 30), (WorkerLoss, 4), (Intrusion, 30), (PowerCut, 60)];
        let chosen = self.next_fault.take().map(|fault| (fault, 16));
        let (fault, patience) = chosen.unwrap_or(*faults.choose(&mut self.random).unwrap());
        let wait = self.random.random_range(0..patience) >> self.random.random_range(0..2);
        let armed = (chosen.is_some() || self.random.random_bool(0.45)).then_some((fault, wait));
        let (victim, before) = (self.workers().choose(&mut self.random).unwrap().clone(), self.present());
        let (auditor, disk, lost) =
            (self.auditor.clone(), self.disk.clone(), Arc::new(AtomicBool::new(false)));
        let is_lost = lost.clone();
        let effect: Option<Effect> = match fault {
            WorkerLoss => Some(Box::new(move || {
                is_lost.store(auditor.call("failNode", json!({"node": victim})).is_ok(), Relaxed)
            })),
            Intrusion if name == "execDirect" && parameters.get("casOut").is_none() => {
                Some(self.intrusion("update"))
            }
            Intrusion => Some(self.intrusion(name)),
            PowerCut => Some(Box::new(move || disk.turn_off())),
            IoError | FullDisk | Crash => None,
        };
        let attempt = self.clients[client].attempt((name, &parameters, rows), armed, effect);
        let lost = usize::from(lost.load(Relaxed));
        let (outcome, fired) = (attempt.result.as_ref().map(drop).map_err(|error| error.kind), attempt.fired);
        let fired_note = fired.map(|fault| format!("; {fault:?} fired")).unwrap_or_default();
        self.trace.push(format!(
            "client {client}: {name} {parameters}: {outcome:?} after {} points{fired_note}",
            attempt.chances
        ));

        let losses = (lost + usize::from(name == "failNode" && self.present() + lost < before)) as i64;
        let workers = self.workers().len();
        self.tables().for_each(|table| table.spare = (table.spare - losses).min(workers as i64 - 1));
        match &attempt.result {
            Ok(_) => {
                assert!(
                    allowed || fired == Some(Fault::WorkerLoss) && name.ends_with("Node"),
                    "it should have failed"
                );
                apply(&mut self.model, workers);
            }
            Err(error) => {
                let excused = match error.kind {
                    ErrorKind::Internal => false,
                    _ if matches!(fired, Some(IoError | FullDisk | Crash | PowerCut)) => true,
                    _ if fired == Some(WorkerLoss) && name.ends_with("Node") => true,
                    ErrorKind::DataLoss => self.tables().any(|table| table.at_risk()),
                    ErrorKind::Quota => self.settings.quota.is_some(),
                    _ => !allowed,
                };
                assert!(excused, "it should not have failed: {error}");
            }
        }
        match fired {
            Some(Crash) => self.restart(client),
            Some(PowerCut) => self.cut_power(),
            // A table may now have other copies than the action gave it.
            Some(Intrusion) => {
                self.tables().for_each(|table| (table.spare, table.repeated) = (table.spare.min(0), false))
            }
            _ => {}
        }
        fired.filter(|_| attempt.result.is_err())
    }

    /// It may fail, as for a table that is absent or lost, or under the quota.
    fn intrusion(&mut self, into: &str) -> Effect {
        // A rebalance would wait for the turn that one of the others has.
        let has_no_turn = ["partition", "save", "backup", "execDirect", "loadTable"].contains(&into);
        let (name, auditor) = (*crate::steps::NAMES.choose(&mut self.random).unwrap(), self.auditor.clone());
        let calls = match self.random.random_range(0..4) {
            0 => vec![("cache.verify", json!({"repair": true}))],
            1 if has_no_turn => {
                vec![("rebalance", json!({"name": name, "copies": self.random.random_range(0..=1)}))]
            }
            _ => vec![
                ("partition", json!({"table": name, "casOut": "copy"})),
                ("promote", json!({"name": "copy", "target": name, "replace": true})),
                ("dropTable", json!({"name": "copy", "quiet": true})),
            ],
        };
        Box::new(move || {
            for (action, parameters) in calls {
                let outcome = auditor.call(action, parameters);
                assert!(!outcome.is_err_and(|error| error.kind == ErrorKind::Internal), "{action} failed");
            }
        })
    }

    pub(crate) fn restart(&mut self, client: usize) {
        self.clients[client].session.close();
        self.snapshot.take_if(|(owner, ..)| *owner == client);
        self.model.tables.retain(|(owner, _), _| *owner != Some(client));
        self.clients[client] = self.open(client);
    }

    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let folders =
            fs::read_dir(self.settings.root.join("cache")).unwrap().map(|folder| folder.unwrap().path());
        let mut files: Vec<PathBuf> = folders
            .flat_map(|folder| fs::read_dir(folder).unwrap())
            .map(|file| file.unwrap().path())
            .collect();
        files.sort();
        files
    }

    /// Every table is whole or, past its copies, an error; and the ledger equals the files.
    pub(crate) fn check_promises(&self) {
        let check =
            |client: &Client, spec: TableSpec, table: Option<&Table>| match (client.read(&spec), table) {
                (Ok(rows), Some(table)) => assert!(table.matches(rows), "{} has the wrong rows", spec.name),
                (Err(error), Some(table)) => {
                    assert!(error.kind == ErrorKind::DataLoss && table.at_risk(), "{error}")
                }
                (read, None) => assert!(
                    read.is_err_and(|error| matches!(error.kind, ErrorKind::NotFound(_))),
                    "{} exists",
                    spec.name
                ),
            };
        for name in crate::steps::NAMES {
            check(&self.auditor, TableSpec::named(None, name), self.model.tables.get(&(None, name)));
        }
        for (&(owner, name), table) in &self.model.tables {
            owner.inspect(|&owner| check(&self.clients[owner], TableSpec::named(None, name), Some(table)));
        }
        if let Some((owner, snapshot, table)) = &self.snapshot {
            check(
                &self.clients[*owner],
                TableSpec { snapshot: Some(snapshot.id()), ..TableSpec::named(None, "old") },
                Some(table),
            );
        }
        let listed = self.catalog.read(|tx| tx.every_table()).unwrap();
        assert_eq!(
            listed.iter().filter(|table| !table.dropped && table.history.kept_for.is_none()).count(),
            self.model.tables.len(),
            "the tables are not the model's"
        );

        let Returned::Table(usage) = self.auditor.call("cache.usage", json!({})).unwrap().0.remove(0).1
        else {
            panic!()
        };
        let usage = usage.batch().unwrap();
        let ledger: i64 = usage["Bytes"].as_primitive::<Int64Type>().values().iter().sum();
        let on_disk: u64 = self.files().iter().map(|file| file.metadata().unwrap().len()).sum();
        assert_eq!(ledger as u64, on_disk, "the ledger does not equal the files");
        let mut purposes = usage["Purpose"].as_string::<i32>().iter().flatten();
        assert!(
            !purposes.any(|purpose| purpose == "temp" || purpose == "retired" && self.snapshot.is_none()),
            "files were left over"
        );
    }

    /// Once everything is dropped, no file is left.
    pub(crate) fn finish(mut self) -> Vec<String> {
        self.snapshot = None;
        self.clients.clear();
        for name in crate::steps::NAMES {
            self.auditor.call("dropTable", json!({"name": name, "quiet": true})).unwrap();
        }
        assert_eq!(self.files(), [] as [PathBuf; 0]);
        std::mem::take(&mut self.trace)
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("Replay with CASITA_SEED={}. Its steps were:\n{}", self.seed, self.trace.join("\n"));
        }
    }
}
