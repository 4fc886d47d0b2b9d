//! The things that can happen in a step, each with its effect on the model.

use std::fs;

use casita_engine::{NoHost, TableSpec};
use rand::Rng;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};

use crate::model::{Key, Row, Table};
use crate::world::{CLIENTS, World};

pub(crate) const NAMES: [&str; 2] = ["a", "b"];

#[derive(Clone, Copy)]
struct Layout {
    copies: usize,
    repeated: bool,
    partitioned: bool,
}

impl Layout {
    fn table(self, rows: Vec<Row>, ordered: bool, workers: usize) -> Table {
        let copies = if self.repeated { workers - 1 } else { self.copies.min(workers - 1) };
        let ordered = ordered && !self.partitioned;
        Table { rows, ordered, repeated: self.repeated, spare: copies as i64, fallbacks: Vec::new() }
    }
}

impl World {
    pub(crate) fn step(&mut self) {
        let client = self.random.random_range(0..CLIENTS);
        let (name, other) =
            (*NAMES.choose(&mut self.random).unwrap(), *NAMES.choose(&mut self.random).unwrap());
        let Some(key) = self.model.find(client, name) else { return self.load(client, name) };
        match self.random.random_range(0..37) {
            0 => self.load(client, name),
            1..=4 => self.append(client, key, other),
            5..=7 => self.edit(client, key),
            8..=9 => self.partition(client, key, other),
            10..=11 => self.promote(client, name, other),
            12 => self.drop_table(client, key),
            13..=15 => self.change_workers(client),
            16..=17 => self.rebalance(client, key),
            18 => self.damage_and_repair(),
            19 => self.take_snapshot(client, key),
            20..=21 => self.save(client, key),
            22..=23 => {
                self.map_file(client, other);
                if self.random.random_bool(0.5) {
                    self.delete_file(client);
                }
            }
            24 => self.back_up(client),
            25 => self.query(client, key, other),
            26..=27 => self.upsert(client, key),
            28..=29 => self.keep_versions(client, key),
            30..=32 => self.restore(client, key),
            33..=34 => self.clone_table(client, key, other),
            _ => {
                self.cut_power();
                self.check_files();
            }
        }
    }

    fn cas_out(&mut self, name: &str) -> (Value, Layout) {
        let kind = self.random.random_range(0..6);
        let layout =
            Layout { copies: self.random.random_range(0..=2), repeated: kind == 0, partitioned: kind == 1 };
        let keys = if layout.partitioned { vec!["k"] } else { vec![] };
        let indexed = if kind == 2 { vec!["k"] } else { vec![] };
        let out = json!({"name": name, "replace": true, "copies": layout.copies, "repeat": layout.repeated, "partition": keys, "indexVars": indexed, "keepVersions": (kind % 2 == 1).then_some(2)});
        (out, layout)
    }

    pub(crate) fn fallbacks_of_new(&self, client: usize, is_global: bool) -> Vec<Option<Vec<Row>>> {
        if is_global && client < self.lazy_clients { vec![None] } else { Vec::new() }
    }

    fn load(&mut self, client: usize, name: &'static str) {
        let count = *[0, 1, 5, 20, 60, 150].choose(&mut self.random).unwrap();
        let rows: Vec<Row> =
            (self.next_id..self.next_id + count).map(|id| [id, self.random.random_range(0..5), 0]).collect();
        self.next_id += count;
        let (mut out, layout) = self.cas_out(name);
        let global = self.random.random_bool(0.4);
        out["promote"] = global.into();
        let allowed = !global || !self.model.tables.contains_key(&(None, name));
        let fallbacks = self.fallbacks_of_new(client, global);
        self.act(client, ("upload", json!({"casOut": out}), &rows), allowed, |model, workers| {
            model.tables.remove(&(Some(client), name));
            let table = Table { fallbacks, ..layout.table(rows.clone(), true, workers) };
            model.tables.insert(((!global).then_some(client), name), table);
        });
    }

    fn append(&mut self, client: usize, target: Key, source: &'static str) {
        let (found, k) = (self.model.find(client, source), self.random.random_range(0..5));
        let parameters = json!({"source": {"name": source, "where": format!("k = {k}")}, "target": target.1});
        let is_lazy = target.0.is_none() && client < self.lazy_clients;
        self.act(client, ("append", parameters, &[]), found.is_some(), |model, _| {
            let source = model.tables[&found.unwrap()].clone();
            let target = model.tables.get_mut(&target).unwrap();
            let before = target.rows.clone();
            target.rows.extend(source.rows.iter().filter(|row| row[1] == k));
            match (target.rows.len() > before.len(), is_lazy) {
                (true, true) => target.fallbacks.push(Some(before)),
                (true, false) => target.fallbacks.clear(),
                (false, _) => {}
            }
            target.ordered &= source.ordered;
        });
    }

    fn edit(&mut self, client: usize, key: Key) {
        let (k, column) = (self.random.random_range(0..5), self.random.random_range(0..3));
        let table = json!({"name": key.1, "where": format!("k = {k}")});
        let statement =
            ["delete from ?", "update ? set k = 4 - k", "update ? set v = 4 - v"][column].replace('?', key.1);
        let action = match column {
            _ if self.random.random_bool(0.3) => {
                ("execDirect", json!({"query": format!("{statement} where k = {k}")}), &[][..])
            }
            0 => ("deleteRows", json!({"table": table}), &[][..]),
            1 => ("update", json!({"table": table, "set": {"var": "k", "value": "4 - k"}}), &[][..]),
            _ => ("update", json!({"table": table, "set": {"var": "v", "value": "4 - v"}}), &[][..]),
        };
        self.act(client, action, true, |model, _| {
            let Table { rows, fallbacks, .. } = model.tables.get_mut(&key).unwrap();
            if rows.iter().any(|row| row[1] == k) {
                fallbacks.clear();
            }
            rows.retain(|row| column > 0 || row[1] != k);
            rows.iter_mut().filter(|row| row[1] == k).for_each(|row| row[column] = 4 - row[column]);
        });
    }

    fn partition(&mut self, client: usize, source: Key, name: &'static str) {
        let (out, layout) = self.cas_out(name);
        self.act(
            client,
            ("partition", json!({"table": source.1, "casOut": out}), &[]),
            true,
            |model, workers| {
                let source = model.tables[&source].clone();
                model.tables.insert((Some(client), name), layout.table(source.rows, source.ordered, workers));
            },
        );
    }

    fn query(&mut self, client: usize, source: Key, name: &'static str) {
        let (keys, (out, layout)) = (self.model.find(client, name).unwrap_or(source), self.cas_out(name));
        let query =
            format!("select * from {} where k in (select 4 - k from {} where v = 0)", source.1, keys.1);
        self.act(
            client,
            ("execDirect", json!({"query": query, "casOut": out}), &[]),
            true,
            |model, workers| {
                let is_wanted = |row: &Row| {
                    model.tables[&keys].rows.iter().any(|key| 4 - key[1] == row[1] && key[2] == 0)
                };
                let rows = model.tables[&source].rows.iter().copied().filter(is_wanted).collect();
                model.tables.insert((Some(client), name), layout.table(rows, false, workers));
            },
        );
    }

    fn promote(&mut self, client: usize, name: &'static str, target: &'static str) {
        let replace = self.random.random_bool(0.8);
        let free = replace || !self.model.tables.contains_key(&(None, target));
        let fallbacks = self.fallbacks_of_new(client, !self.model.tables.contains_key(&(None, target)));
        let allowed = free && self.model.tables.contains_key(&(Some(client), name));
        self.act(
            client,
            ("promote", json!({"name": name, "target": target, "replace": replace}), &[]),
            allowed,
            |model, _| {
                let table = model.tables.remove(&(Some(client), name)).unwrap();
                model.tables.insert((None, target), Table { fallbacks, ..table });
            },
        );
    }

    fn drop_table(&mut self, client: usize, key: Key) {
        self.act(client, ("dropTable", json!({"name": key.1}), &[]), true, |model, _| {
            drop(model.tables.remove(&key))
        });
    }

    fn change_workers(&mut self, client: usize) {
        let (workers, worker) = (self.workers(), format!("worker{}", self.random.random_range(1..=6)));
        let action = if workers.contains(&worker) {
            *["failNode", "failNode", "removeNode"].choose(&mut self.random).unwrap()
        } else {
            "addNode"
        };
        let allowed = action == "addNode" || workers.len() > 1;
        self.act(client, (action, json!({"node": worker}), &[]), allowed, |_, _| {});
    }

    fn rebalance(&mut self, client: usize, key: Key) {
        let copies = self.random.random_range(0..=2).min(self.workers().len() - 1);
        // Even one that fails midway may have removed copies, from old versions too.
        let versions = self.model.versions.values_mut().map(|(table, _)| table);
        let snapshot = self.snapshot.iter_mut().map(|(.., table)| table).chain(versions);
        for table in
            self.model.tables.get_mut(&key).into_iter().chain(snapshot).filter(|table| !table.repeated)
        {
            table.spare = table.spare.min(copies as i64);
        }
        self.act(
            client,
            ("rebalance", json!({"name": key.1, "copies": copies}), &[]),
            true,
            |model, workers| {
                let table = model.tables.get_mut(&key).unwrap();
                if !table.at_risk() {
                    table.spare = if table.repeated { workers - 1 } else { copies.min(workers - 1) } as i64;
                }
            },
        );
    }

    fn damage_and_repair(&mut self) {
        let Some(file) = self.files().choose(&mut self.random).cloned() else { return };
        let mut bytes = fs::read(&file).unwrap();
        let at = self.random.random_range(0..bytes.len());
        bytes[at] ^= 0x10;
        fs::write(&file, bytes).unwrap();
        self.trace.push(format!("byte {at} of a file is damaged"));
        self.tables().for_each(|table| table.spare -= 1);
        self.check_promises();
        match self.auditor.call("cache.verify", json!({"repair": true})) {
            Ok(_) => self.tables().filter(|table| !table.at_risk()).for_each(|table| table.spare += 1),
            Err(error) => {
                assert_eq!(error.kind, casita_core::error::ErrorKind::Quota, "{error}");
                self.tables().for_each(|table| table.spare = -1);
            }
        }
    }

    fn take_snapshot(&mut self, client: usize, key: Key) {
        let spec = TableSpec::named(None, key.1);
        let snapshot =
            self.clients[client].session.run(None, &NoHost, |cx| cx.tables.snapshot(&spec)).result.unwrap();
        self.trace.push(format!("client {client}: snapshot of {}", key.1));
        self.snapshot = Some((client, snapshot, self.model.tables[&key].clone()));
    }
}
