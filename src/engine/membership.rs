//! Workers fail, leave and join.

use super::settings::MAX_WORKERS;
use super::{ActionContext, NoHost, Session};
use crate::catalog::{Node, NodeState, Root, Tx};
use crate::error::{Error, ErrorKind, Result, Subject};
use crate::placement::rebalance;
use crate::table::{Block, Layout, NodeId, name};
use crate::worker::files::{Disks, ListFiles};

impl Session {
    /// Makes a worker live, once nothing is left in its folder from an earlier life.
    fn admit(&self, worker: &str) -> Result<()> {
        let is_present =
            |tx: &Tx| Ok(tx.root()?.named(worker).is_some_and(|node| node.state != NodeState::Gone));
        self.catalog
            .write(|tx| if is_present(tx)? { Ok(()) } else { tx.set_node(worker, NodeState::Gone) })?;
        self.collect_garbage(None)?;
        let chore = self.chore()?;
        if let Some(node) = chore.ticket.root.named(worker) {
            chore.ask(node.id, Disks)?;
            let files = chore.ask(node.id, ListFiles(format!("{}-", chore.ticket.root.id)))?;
            // Another session may have admitted it meanwhile, and these files may be new.
            if !self.catalog.read(is_present)? {
                self.remove(files.into_iter().map(|file| (node.id, file)).collect())?;
            }
        }
        self.catalog.write(|tx| tx.set_node(worker, NodeState::Live))
    }
}

impl ActionContext<'_> {
    /// Loses workers at once, with their files.
    pub fn fail_workers(&self, names: &[String]) -> Result<Vec<String>> {
        let nodes = self.write(|tx| {
            let nodes = leaving(&tx.root()?, names)?;
            lose(tx, &nodes.iter().map(|node| node.id).collect::<Vec<_>>()).map(|()| nodes)
        })?;
        self.auto_balance();
        Ok(nodes.into_iter().map(|node| node.name).collect())
    }

    /// Moves everything off workers, and then lets them go. If that fails, they stay.
    pub fn remove_workers(&self, names: &[String]) -> Result<Vec<String>> {
        let nodes = self.write(|tx| {
            let nodes = leaving(&tx.root()?, names)?;
            nodes.iter().try_for_each(|node| tx.start_draining(self.id, node)).map(|()| nodes)
        })?;
        for table in self.read(|tx| tx.every_table())? {
            while self.step(|cx| cx.evacuate_some(table.id))? {}
        }
        self.write(|tx| {
            let root = tx.root()?;
            for node in root.present().filter(|node| nodes.iter().any(|ours| ours.id == node.id)) {
                if !tx.is_draining_for(self.id, node)? {
                    return Err(Error::new(ErrorKind::Stale, format!("{} was added again.", node.name)));
                }
            }
            lose(tx, &nodes.iter().map(|node| node.id).collect::<Vec<_>>())
        })?;
        self.auto_balance();
        Ok(nodes.into_iter().map(|node| node.name).collect())
    }

    /// Adds empty workers, and gives them the repeated tables. With no names, adds one.
    pub fn add_workers(&self, names: &[String]) -> Result<Vec<String>> {
        let root = self.root();
        let unused = (1..).map(|number| format!("worker{number}")).find(|name| root.named(name).is_none());
        let mut names = match names {
            _ if root.settings.remote => self.idle_members(names)?,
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
        let joined = names.iter().try_for_each(|name| self.session.admit(name));
        if let Err(error) = joined.and_then(|()| self.share_repeated_tables()) {
            // Other sessions may already have put blocks on them, so they leave in good order.
            let _ = self.session.run(None, &NoHost, |cx| cx.remove_workers(&names));
            return Err(error);
        }
        self.auto_balance();
        Ok(names)
    }

    pub(super) fn share_repeated_tables(&self) -> Result<()> {
        let tables = self.read(|tx| tx.every_table())?;
        let repeated = tables.iter().filter(|table| table.header.layout == Layout::Repeated);
        repeated.map(|table| self.rebalance(table.id, None)).try_for_each(|shared| match shared {
            Err(lost) if lost.kind == ErrorKind::DataLoss => Ok(()),
            shared => shared,
        })
    }

    /// The change of workers has happened, so a table that cannot be rebalanced is only a warning.
    pub(super) fn auto_balance(&self) {
        if self.root().settings.auto_balance {
            let tables = self.read(|tx| tx.every_table()).unwrap_or_default();
            for table in tables {
                if let Err(error) = self.rebalance(table.id, None) {
                    self.warn(format!("{} was not rebalanced: {error}", table.header.title()));
                    if error.kind == ErrorKind::Callback {
                        return;
                    }
                }
            }
        }
    }
}

/// The named workers, if they can go and leave one behind.
fn leaving(root: &Root, names: &[String]) -> Result<Vec<Node>> {
    let find = |wanted: &String| {
        root.present().find(|node| name::same(&node.name, wanted)).cloned().ok_or_else(|| {
            let known: Vec<&str> = root.present().take(20).map(|node| node.name.as_str()).collect();
            Error::not_found(
                Subject::Worker,
                format!("There is no live worker '{wanted}'. Choose from: {}.", known.join(", ")),
            )
        })
    };
    let nodes = names.iter().map(find).collect::<Result<Vec<Node>>>()?;
    if root.live().iter().all(|live| nodes.iter().any(|node| node.id == *live)) {
        return Err(Error::parameter(
            "That would leave no worker. Add another first, with builtins.addNode.",
        ));
    }
    Ok(nodes)
}

fn check_new_worker(root: &Root, worker: &str) -> Result<()> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    if worker.len() > 64
        || !worker.starts_with(|c: char| c.is_ascii_alphanumeric())
        || !worker.chars().all(allowed)
    {
        let rule = "up to 64 letters, digits, dots, dashes and underscores, starting with a letter or digit";
        return Err(Error::parameter(format!(
            "A worker's name also names its folder, so it may have {rule}."
        )));
    }
    match root.named(worker).is_some_and(|node| node.state == NodeState::Live)
        || name::same(worker, "controller")
    {
        true => Err(Error::conflict(format!("The node {worker} already exists. Choose another name."))),
        false => Ok(()),
    }
}

/// Surviving copies become active.
fn lose(tx: &Tx, nodes: &[NodeId]) -> Result<()> {
    retire(tx, nodes)?;
    nodes.iter().try_for_each(|&node| tx.lose_homes_on(node))
}

/// Marks workers as gone, and has others map the shared files that these did.
pub(super) fn retire(tx: &Tx, nodes: &[NodeId]) -> Result<()> {
    for node in tx.root()?.present().filter(|node| nodes.contains(&node.id)) {
        tx.set_node(&node.name, NodeState::Gone)?;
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
                &planned.parts[0].1.iter().filter_map(|&node| block.free_home_on(node)).collect::<Vec<_>>(),
            )?;
        }
    }
    Ok(())
}
