use std::collections::{BTreeMap, HashMap, HashSet};

use casita_core::ids::{Scope, SessionId, TableId, WorkerId};
use casita_core::table::Layout;
use casita_engine::Ledger;
use casita_engine::prelude::*;
use casita_sizing::cas_layout;

/// Shows what is in the cache, for every session: a row for each table, worker and purpose.
///
/// Whenever no action is running, Bytes add up to the sizes of the files. CASBytes is the same rows in
/// CAS's layout. PID is the owner's process, or that of a reader which holds the table; else 0.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Usage {}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
enum Purpose {
    Active,
    Copy,
    Repeat,
    Index,
    /// Files that are counted with another table.
    Shared,
    Version,
    Matrix,
    Retired,
    Temp,
}

#[derive(Default)]
struct Row {
    caslib: String,
    name: String,
    global: bool,
    pid: u32,
    blocks: u64,
    bytes: u64,
    cas_bytes: u64,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Holder {
    Table(TableId),
    /// Of what is temporary.
    Session(SessionId),
}

type Rows = BTreeMap<(WorkerId, Holder, Purpose), Row>;

impl Action for Usage {
    fn run(&self, cx: &Context) -> Result<Results> {
        let rows = rows(cx.session.ledger()?);
        let (keys, rows) = (|| rows.keys(), || rows.values());
        let table = ResultTable::new("Usage")
            .text("Node", keys().map(|(worker, ..)| cx.workers.root().name_of(*worker)))
            .text("Caslib", rows().map(|row| &row.caslib))
            .text("Name", rows().map(|row| &row.name))
            .text("Scope", rows().map(|row| if row.global { "global" } else { "session" }))
            .text("Purpose", keys().map(|(.., purpose)| format!("{purpose:?}").to_lowercase()))
            .int("Blocks", rows().map(|row| row.blocks))
            .int("Bytes", rows().map(|row| row.bytes))
            .int("CASBytes", rows().map(|row| row.cas_bytes))
            .int("PID", rows().map(|row| row.pid));
        Ok(table.into())
    }
}

fn rows(Ledger { tables, mut blocks, matrices, reservations, sessions, readers }: Ledger) -> Rows {
    let tables: HashMap<_, _> = tables.into_iter().map(|table| (table.id, table)).collect();
    let owners: HashMap<_, _> =
        sessions.into_iter().map(|(id, label)| (Scope::Session(id), label.pid)).collect();
    let readers: HashMap<_, _> = readers.into_iter().collect();
    let mut rows = Rows::new();
    // A file counts once: with the oldest current table that has it, else with a kept version, else as retired.
    let kept_for = |table: TableId| tables.get(&table).and_then(|table| table.history.kept_for);
    blocks.sort_by_key(|kept| (kept.retired, kept_for(kept.table).is_some(), kept.table));
    let live: HashSet<_> =
        blocks.iter().filter(|kept| !kept.retired).flat_map(|kept| &kept.block.homes).collect();
    let mut counted = HashSet::new();
    for kept in &blocks {
        let owner = kept_for(kept.table).and_then(|owner| tables.get(&owner));
        let (Some(table), block) = (owner.or(tables.get(&kept.table)), &kept.block) else { continue };
        let purpose = |rank: usize| match rank {
            _ if kept.retired || rank >= block.homes.len() => Purpose::Retired,
            _ if owner.is_some() => Purpose::Version,
            _ if table.header.layout == Layout::Repeated => Purpose::Repeat,
            0 => Purpose::Active,
            _ => Purpose::Copy,
        };
        for (rank, home) in block.homes.iter().chain(&kept.former_homes).enumerate() {
            let Some(file) = home.backing.cache_file() else { continue };
            let mut add = |purpose: Purpose, blocks: u64, bytes: u64, cas_bytes: u64| {
                let pid = owners.get(&table.scope).or(readers.get(&table.id)).copied().unwrap_or(0);
                let (caslib, name) = (table.header.caslib.clone(), table.header.name.clone());
                let new = Row { caslib, name, global: table.is_global(), pid, ..Row::default() };
                let row = rows.entry((home.worker, Holder::Table(table.id), purpose)).or_insert(new);
                (row.blocks, row.bytes, row.cas_bytes) =
                    (row.blocks + blocks, row.bytes + bytes, row.cas_bytes + cas_bytes);
            };
            let is_past = purpose(rank) >= Purpose::Version;
            if purpose(rank) == Purpose::Retired && live.contains(home) || !counted.insert(home) {
                (!is_past).then(|| add(Purpose::Shared, 1, 0, 0));
                continue;
            }
            let index = if is_past { 0 } else { block.index_bytes() };
            add(purpose(rank), 1, file.bytes - index, cas_layout::data_size(&table.header.schema, block));
            if index > 0 {
                add(Purpose::Index, 0, index, 0);
            }
        }
    }
    for matrix in matrices {
        let table = tables.get(&kept_for(matrix.table).unwrap_or(matrix.table));
        let (caslib, name) =
            table.map(|table| (table.header.caslib.clone(), table.header.name.clone())).unwrap_or_default();
        let new =
            Row { caslib, name, global: table.is_some_and(|table| table.is_global()), ..Row::default() };
        rows.entry((matrix.worker, Holder::Table(matrix.table), Purpose::Matrix)).or_insert(new).bytes +=
            matrix.file.bytes;
    }
    for held in reservations {
        let pid = owners.get(&Scope::Session(held.session)).copied().unwrap_or(0);
        rows.insert(
            (held.worker, Holder::Session(held.session), Purpose::Temp),
            Row { pid, bytes: held.bytes, ..Row::default() },
        );
    }
    rows
}
