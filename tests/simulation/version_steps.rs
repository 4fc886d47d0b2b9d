//! Upserts, clones and kept versions. A version is known by the time at which it was made.

use casita_catalog::Entry;
use casita_core::error::ErrorKind;
use casita_core::ids::Scope;
use casita_engine::TableSpec;
use rand::Rng;
use rand::seq::IndexedRandom;
use serde_json::json;

use crate::model::{Key, Row, Table};
use crate::world::World;

fn stamp(version: &Entry) -> u64 {
    version.history.made.unwrap().to_bits()
}

impl World {
    /// The current one last.
    fn versions(&self, (owner, name): Key) -> Vec<Entry> {
        let scope = owner.map_or(Scope::Global, |client| Scope::Session(self.clients[client].session.id));
        let list = |tx: &casita_catalog::Tx| {
            let current = tx.table_of(scope, &tx.caslib(self.auditor.session.id, "casuser")?, name)?.unwrap();
            Ok([tx.kept_versions(current.id)?, vec![current]].concat())
        };
        self.catalog.read(list).unwrap()
    }

    /// Each kept version reads as it did when it was current, and none has gone before its time.
    pub(crate) fn check_versions(&mut self) {
        let mut known = std::mem::take(&mut self.model.versions);
        for (&key, table) in &self.model.tables.clone() {
            let mut versions = self.versions(key);
            let current = versions.pop().unwrap();
            assert!(versions.len() <= current.history.keep as usize, "{} keeps too many versions", key.1);
            if let Some((_, kept)) = known.remove(&stamp(&current)).filter(|_| self.lazy_clients == 0) {
                assert!(
                    versions.len() >= kept.min(current.history.keep as usize),
                    "{} has lost a version",
                    key.1
                );
            }
            self.model.versions.insert(stamp(&current), (table.clone(), versions.len()));
            // An intruder's versions are not known.
            for (version, (old, _)) in versions.iter().filter_map(|it| Some((it, known.remove(&stamp(it))?)))
            {
                let spec =
                    TableSpec { version: Some(version.history.number), ..TableSpec::named(None, key.1) };
                match key.0.map_or(&self.auditor, |client| &self.clients[client]).read(&spec) {
                    Ok(rows) => assert!(old.matches(rows), "a version of {} has the wrong rows", key.1),
                    Err(error) => assert!(error.kind == ErrorKind::DataLoss && old.at_risk(), "{error}"),
                }
                self.model.versions.insert(stamp(version), (old, 0));
            }
        }
    }

    pub(crate) fn keep_versions(&mut self, client: usize, key: Key) {
        let parameters = json!({"name": key.1, "keepVersions": self.random.random_range(0..=3)});
        self.act(client, ("alterTable", parameters, &[]), true, |model, _| {
            model.tables.get_mut(&key).unwrap().fallbacks.clear()
        });
    }

    pub(crate) fn restore(&mut self, client: usize, key: Key) {
        let mut versions = self.versions(key);
        versions.pop();
        versions.retain(|version| self.model.versions.contains_key(&stamp(version)));
        let Some(version) = versions.choose(&mut self.random) else { return self.keep_versions(client, key) };
        let parameters = json!({"name": key.1, "version": version.history.number});
        self.act(client, ("restore", parameters, &[]), true, |model, _| {
            model
                .tables
                .insert(key, Table { fallbacks: Vec::new(), ..model.versions[&stamp(version)].0.clone() });
        });
    }

    pub(crate) fn clone_table(&mut self, client: usize, source: Key, name: &'static str) {
        let global = self.random.random_bool(0.3);
        let allowed = !global || !self.model.tables.contains_key(&(None, name));
        let fallbacks = self.fallbacks_of_new(client, global);
        let parameters = json!({"name": source.1, "target": name, "replace": true, "promote": global});
        self.act(client, ("clone", parameters, &[]), allowed, |model, _| {
            let table = Table { fallbacks, ..model.tables[&source].clone() };
            model.tables.remove(&(Some(client), name));
            model.tables.insert(((!global).then_some(client), name), table);
        });
    }

    pub(crate) fn upsert(&mut self, client: usize, key: Key) {
        let old = self.model.tables[&key].rows.choose_multiple(&mut self.random, 4).map(|row| row[0]);
        let mut ids: Vec<i64> = old.chain(self.next_id..self.next_id + 2).collect();
        self.next_id += 2;
        ids.sort_unstable();
        ids.dedup();
        let rows: Vec<Row> = ids.into_iter().map(|id| [id, self.random.random_range(0..5), 3]).collect();
        let parameters =
            json!({"source": {"name": ""}, "target": key.1, "on": "id", "batchId": self.next_id});
        self.act(client, ("upsert", parameters, &rows), true, |model, _| {
            let table = model.tables.get_mut(&key).unwrap();
            let new: Vec<Row> =
                rows.iter().copied().filter(|row| table.rows.iter().all(|old| old[0] != row[0])).collect();
            table
                .rows
                .iter_mut()
                .for_each(|old| *old = *rows.iter().find(|row| row[0] == old[0]).unwrap_or(old));
            table.rows.extend(new);
            table.fallbacks.clear();
        });
    }
}
