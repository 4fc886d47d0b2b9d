//! Workers fail, leave and join.

mod roll_call;

use casita_catalog::{Patience, Tx};
use casita_core::error::{Error, ErrorKind, Result, Subject, WithContext};
use casita_core::ids::WorkerId;
use casita_core::placement::rebalance;
use casita_core::root::{Root, WorkerEntry, WorkerState};
use casita_core::table::{Block, Layout, name};
use casita_worker::files::{Disks, ListFiles};

use super::{Context, NoHost, Session};
use crate::ops;
use crate::session::settings::MAX_WORKERS;

impl Session {
    /// Makes a worker live, once nothing is left in its folder from an earlier life.
    fn admit(&self, worker_name: &str) -> Result<()> {
        let is_present = |tx: &Tx| {
            Ok(tx.root()?.named(worker_name).is_some_and(|worker| worker.state != WorkerState::Gone))
        };
        self.catalog.write(|tx| {
            if is_present(tx)? { Ok(()) } else { tx.set_worker(worker_name, WorkerState::Gone) }
        })?;
        self.collect_garbage(None, Patience::Full)?;
        let chore = self.chore()?;
        if let Some(worker) = chore.ticket.root.named(worker_name) {
            chore.ask(worker.id, Disks)?;
            let files = chore.ask(worker.id, ListFiles(chore.ticket.root.file_prefix()))?;
            // Another session may have admitted it meanwhile, and these files may be new.
            if !self.catalog.read(is_present)? {
                self.remove(files.into_iter().map(|file| (worker.id, file)).collect())?;
            }
        }
        self.catalog
            .commit(true, Patience::Full, &|| Ok(()), |tx| tx.set_worker(worker_name, WorkerState::Live))
    }
}

/// Loses workers at once, with their files.
pub fn fail_workers(cx: &Context, names: &[String]) -> Result<Vec<String>> {
    let leavers = cx.attempt.write_durably(|tx| {
        let leavers = leaving(&tx.root()?, names)?;
        lose(tx, &leavers.iter().map(|worker| worker.id).collect::<Vec<_>>()).map(|()| leavers)
    })?;
    auto_balance(cx);
    Ok(leavers.into_iter().map(|worker| worker.name).collect())
}

/// Moves everything off workers, and then lets them go. If that fails, they stay.
pub fn remove_workers(cx: &Context, names: &[String]) -> Result<Vec<String>> {
    let leavers = cx.attempt.write_durably(|tx| {
        let leavers = leaving(&tx.root()?, names)?;
        leavers.iter().try_for_each(|worker| tx.start_draining(cx.attempt.id, worker)).map(|()| leavers)
    })?;
    let let_go = |tx: &Tx| {
        let root = tx.root()?;
        for worker in root.present().filter(|worker| leavers.iter().any(|ours| ours.id == worker.id)) {
            if !tx.is_draining_for(cx.attempt.id, worker)? {
                return Err(Error::stale(format!("{} was added again.", worker.name)));
            }
        }
        // A clone, a restore or a kept version may have taken over blocks that had not moved yet.
        for table in tx.every_table()? {
            let table = tx.manifest(&table)?;
            let blocks: Vec<&Block> = table.blocks.iter().map(|block| &**block).collect();
            if !rebalance::drain(&table.header.layout, &blocks, &root.live()).is_empty() {
                return Ok(false);
            }
        }
        lose(tx, &leavers.iter().map(|worker| worker.id).collect::<Vec<_>>()).map(|()| true)
    };
    loop {
        for table in cx.tables.every()? {
            while cx.sub_job(|cx| ops::evacuate_some(cx, table.id))? {}
        }
        if cx.attempt.write_durably(let_go)? {
            break;
        }
    }
    auto_balance(cx);
    Ok(leavers.into_iter().map(|worker| worker.name).collect())
}

/// Adds empty workers, and gives them the repeated tables. With no names, adds one.
pub fn add_workers(cx: &Context, names: &[String]) -> Result<Vec<String>> {
    cx.session.check_writable()?;
    let root = cx.workers.root();
    let unused = (1..).map(|number| format!("worker{number}")).find(|name| root.named(name).is_none());
    let mut names = match names {
        _ if cx.workers.resources().come_and_go => roll_call::idle_members(cx, names)?,
        [] => Vec::from_iter(unused),
        _ => names.to_vec(),
    };
    for name in &mut names {
        check_new_worker(root, name)?;
        *name = root.named(name).map_or(name.clone(), |known| known.name.clone());
    }
    if root.live().len() + names.len() > MAX_WORKERS {
        return Err(Error::parameter(format!("A root may have {MAX_WORKERS} workers.")));
    }
    let joined = names.iter().try_for_each(|name| cx.session.admit(name));
    if let Err(error) = joined.and_then(|()| share_repeated_tables(cx)) {
        // Other sessions may already have put blocks on them, so they leave in good order.
        cx.session
            .run(None, &NoHost, |cx| remove_workers(cx, &names))
            .result
            .or_log("taking back new workers");
        return Err(error);
    }
    auto_balance(cx);
    Ok(names)
}

fn share_repeated_tables(cx: &Context) -> Result<()> {
    let tables = cx.tables.every()?;
    let repeated = tables.iter().filter(|table| table.header.layout == Layout::Repeated);
    repeated.map(|table| ops::rebalance(cx, table.id, None)).try_for_each(|shared| match shared {
        Err(lost) if lost.kind == ErrorKind::DataLoss => Ok(()),
        shared => shared,
    })
}

/// The change of workers has happened, so a table that cannot be rebalanced is only a warning.
fn auto_balance(cx: &Context) {
    if cx.workers.root().settings.auto_balance {
        let tables = cx.tables.every().unwrap_or_default();
        for table in tables.into_iter().filter(|table| table.history.kept_for.is_none()) {
            if let Err(error) = ops::rebalance(cx, table.id, None) {
                cx.report.warn(format!("{} was not rebalanced: {error}", table.header.title()));
                if matches!(error.kind, ErrorKind::Callback | ErrorKind::Interrupted) {
                    return;
                }
            }
        }
    }
}

/// The named workers, if they can go and leave one behind.
fn leaving(root: &Root, names: &[String]) -> Result<Vec<WorkerEntry>> {
    let find = |wanted: &String| {
        root.present().find(|worker| name::same(&worker.name, wanted)).cloned().ok_or_else(|| {
            let known: Vec<&str> = root.present().take(20).map(|worker| worker.name.as_str()).collect();
            Error::not_found(
                Subject::Worker,
                format!("There is no live worker '{wanted}'. Choose from: {}.", known.join(", ")),
            )
        })
    };
    let leavers = names.iter().map(find).collect::<Result<Vec<WorkerEntry>>>()?;
    if root.live().iter().all(|live| leavers.iter().any(|worker| worker.id == *live)) {
        return Err(Error::parameter(
            "That would leave no worker. Add another first, with builtins.addNode.",
        ));
    }
    Ok(leavers)
}

fn check_new_worker(root: &Root, worker_name: &str) -> Result<()> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    if worker_name.len() > 64
        || !worker_name.starts_with(|c: char| c.is_ascii_alphanumeric())
        || !worker_name.chars().all(allowed)
    {
        let rule = "up to 64 letters, digits, dots, dashes and underscores, starting with a letter or digit";
        return Err(Error::parameter(format!(
            "A worker's name also names its folder, so it may have {rule}."
        )));
    }
    match root.named(worker_name).is_some_and(|worker| worker.state == WorkerState::Live)
        || name::same(worker_name, "controller")
    {
        true => Err(Error::conflict(format!("The node {worker_name} already exists. Choose another name."))),
        false => Ok(()),
    }
}

/// Surviving copies become active.
fn lose(tx: &Tx, leavers: &[WorkerId]) -> Result<()> {
    retire(tx, leavers)?;
    leavers.iter().try_for_each(|&worker| tx.lose_homes_on(worker))
}

/// Marks workers as gone, and has others map the shared files that these did.
fn retire(tx: &Tx, leavers: &[WorkerId]) -> Result<()> {
    for worker in tx.root()?.present().filter(|worker| leavers.contains(&worker.id)) {
        tracing::warn!(
            worker = worker.name,
            "failover: the worker is gone, and its blocks' copies take over"
        );
        tx.set_worker(&worker.name, WorkerState::Gone)?;
    }
    let live = tx.root()?.live();
    for id in tx.tables_mapping(None)?.into_iter().filter(|_| !live.is_empty()) {
        let (Some(table), kept) = (tx.table_by_id(id)?, tx.kept_blocks(Some(id))?) else { continue };
        let shared: Vec<&Block> =
            kept.iter().map(|kept| &kept.block).filter(|block| block.is_shared()).collect();
        for planned in rebalance::evacuate(&table.header.layout, &shared, &live) {
            let block = shared[planned.block];
            tx.rehome(
                block,
                &planned.chunks[0]
                    .1
                    .iter()
                    .filter_map(|&worker| block.free_home_on(worker))
                    .collect::<Vec<_>>(),
            )?;
        }
    }
    Ok(())
}
