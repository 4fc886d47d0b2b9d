//! The one way in which tables change: a list of changes, made in one catalog transaction or not at all.

use casita_catalog::{Actor, Delta, Entry, History, Replica, TableVersion, Tx};
use casita_core::error::{Error, Result};
use casita_core::ids::{Scope, SessionId, TableId};
use casita_core::table::block::SourceRange;
use casita_core::table::{Block, Column, Home};
use casita_store::source_file;
use casita_worker::files::SyncFiles;

use super::output::{Output, Replaces};
use super::writer::{Writer, files_by_worker};
use crate::read::tables::Tables;
use crate::session::report::Report;
use crate::session::workers::Workers;

/// It also requires that the workers are those that the attempt began with.
#[derive(Default)]
pub struct Commit {
    pub preconditions: Vec<Precondition>,
    pub changes: Vec<Change>,
}

/// If one does not hold, the action runs again.
pub enum Precondition {
    AtVersion(TableId, i64),
    /// The global table of this caslib and name has this number, and is no other than it was at this time. It is a conflict if not.
    GlobalAt {
        caslib: String,
        name: String,
        wanted: i64,
        since: f64,
    },
    /// A save or a delete may have taken a mapped file away since it was described.
    FileUnchanged(SourceRange),
}

pub enum Change {
    /// Makes a table of the blocks that its sinks wrote.
    Create(Output, Vec<Block>),
    /// Makes the next version of a table whose turn the action has.
    Rewrite(TableVersion, Delta),
    /// Gives a block of a table in that scope exactly these homes.
    Rehome(Scope, Block, Vec<Home>),
    /// Gives a table the output's name and scope.
    Rename(TableVersion, Output),
    Drop(Entry),
    /// Makes a global table, and its earlier versions, as another root has them.
    Recreate(Box<Replica>, Vec<Replica>),
}

/// The tables that a commit created.
pub struct Committed(pub Vec<Created>);

/// A table that an action committed.
#[derive(Debug, Clone)]
pub struct Created {
    pub caslib: String,
    /// In upper case, as CAS reports it.
    pub name: String,
    pub typed_name: String,
    pub label: String,
    pub rows: u64,
    pub columns: usize,
}

impl Committed {
    /// For a commit that creates one table.
    pub fn table(mut self) -> Created {
        self.0.remove(0)
    }
}

impl Commit {
    pub fn of(changes: impl IntoIterator<Item = Change>) -> Self {
        Self { changes: changes.into_iter().collect(), ..Self::default() }
    }

    pub fn create(output: Output, blocks: Vec<Block>) -> Self {
        Self::of([Change::Create(output, blocks)])
    }
}

impl Precondition {
    pub(crate) fn check(&self, tx: &Tx) -> Result<()> {
        match self {
            Self::AtVersion(table, version) if tx.version_of(*table)? == Some(*version) => Ok(()),
            Self::AtVersion(..) => Err(Error::stale("The table keeps changing.")),
            Self::GlobalAt { caslib, name, wanted, since } => match tx.number_of_global(caslib, name)? {
                0 if *wanted == 0 => Ok(()),
                _ if *wanted == 0 => Err(Error::conflict(format!(
                    "{caslib}.{name} exists, and `ifVersion` is 0. Give its version."
                ))),
                // A table that is made anew counts from 1 again.
                1.. if tx.was_dropped_since(caslib, name, *since)? => Err(Error::conflict(format!(
                    "{caslib}.{name} has been dropped and made anew. Stage it again from what it holds now."
                ))),
                number if number == *wanted => Ok(()),
                number => Err(Error::conflict(format!(
                    "{caslib}.{name} has changed since version {wanted}: it {}. Stage it again from what it holds now.",
                    if number == 0 { "does not exist".to_owned() } else { format!("is at version {number}") }
                ))),
            },
            Self::FileUnchanged(range) => Self::check_file(range),
        }
    }

    pub(crate) fn check_file(range: &SourceRange) -> Result<()> {
        let changing = || Error::stale("The file keeps changing. Load it when it is complete.");
        source_file::is_unchanged(range)?.then_some(()).ok_or_else(changing)
    }
}

impl Change {
    fn is_global(&self) -> bool {
        let scope = match self {
            Self::Create(output, _) | Self::Rename(_, output) => output.scope,
            Self::Rewrite(table, _) => table.scope,
            Self::Rehome(scope, ..) => *scope,
            Self::Drop(table) => table.scope,
            Self::Recreate(..) => Scope::Global,
        };
        scope == Scope::Global
    }

    /// Whether it only adds a table or rows, so that taking its blocks away would leave an earlier version.
    fn can_be_undone(&self) -> bool {
        match self {
            Self::Rename(table, _) | Self::Rewrite(table, _) if table.history.keep > 0 => false,
            Self::Create(output, _) | Self::Rename(_, output) => output.replaces != Replaces::GlobalTable,
            Self::Rewrite(_, delta) => {
                let only_adds =
                    delta.removed.is_empty() && delta.relabelled.is_empty() && !delta.added.is_empty();
                only_adds && delta.batch.is_none() && delta.shared_with.is_none()
            }
            Self::Rehome(..) | Self::Drop(_) | Self::Recreate(..) => false,
        }
    }

    /// The homes that it hands to the ledger.
    fn new_homes(&self) -> Vec<&Home> {
        match self {
            Self::Create(_, blocks) | Self::Rewrite(_, Delta { added: blocks, .. }) => {
                blocks.iter().flat_map(|block| &block.homes).collect()
            }
            Self::Rehome(_, block, homes) => {
                homes.iter().filter(|home| !block.homes.contains(home)).collect()
            }
            Self::Recreate(current, earlier) => earlier
                .iter()
                .chain([&**current])
                .flat_map(|version| &version.blocks)
                .flat_map(|block| &block.homes)
                .collect(),
            Self::Rename(..) | Self::Drop(_) => Vec::new(),
        }
    }

    fn apply(&self, tx: &Tx, session: SessionId, actor: &Actor, synced: bool) -> Result<()> {
        let table = match self {
            Self::Create(output, blocks) => {
                let create = || {
                    let table = tx.create_table(output.scope, &output.header, blocks)?;
                    output.shared_with.map(|source| tx.copy_batches(source, table)).transpose().map(|_| table)
                };
                let first = History { keep: output.keep.unwrap_or(0), ..History::default() };
                take_name(tx, session, output, actor, Some(first), &create)?
            }
            Self::Rename(table, output) => {
                let rename = || tx.move_table(table.id, output.scope, &output.header).map(|()| table.id);
                take_name(tx, session, output, actor, None, &rename)?
            }
            Self::Rewrite(table, delta) if delta.is_same_version => {
                tx.change_table(table, delta)?;
                delta.keep.map(|keep| tx.set_keep(table.id, keep)).transpose()?;
                table.id
            }
            Self::Rewrite(table, delta) => {
                let before = tx.keep_current(table.id, delta.keep)?;
                tx.change_table(table, delta)?;
                tx.begin_version(table.id, &before, &actor.action).map(|()| table.id)?
            }
            Self::Recreate(current, earlier) => tx.recreate(current, earlier)?,
            Self::Rehome(_, block, homes) => return tx.rehome(block, homes),
            Self::Drop(table) => {
                let name = |table: &Entry| (table.scope, table.header.title(), table.dropped);
                return match tx.table_by_id(table.id)? {
                    Some(now) if name(&now) == name(table) => {
                        tx.drop_table(table.id).and_then(|()| tx.log_change(table.id, actor))
                    }
                    _ => Err(Error::stale("The table keeps being replaced.")),
                };
            }
        };
        if !self.is_global() {
            return Ok(());
        }
        if !matches!(self, Self::Rewrite(_, Delta { is_same_version: true, keep: None, .. })) {
            tx.log_change(table, actor)?;
        }
        match synced {
            true => tx.mark_synced(table),
            false => tx.leave_unsynced(table, !matches!(self, Self::Rewrite(..))),
        }
    }

    fn describe(&self) -> Option<String> {
        match self {
            Self::Create(output, _) => Some(format!("create {}", output.header.title())),
            Self::Rewrite(table, _) => Some(format!("rewrite {}", table.header.title())),
            Self::Rehome(..) => None,
            Self::Recreate(current, _) => Some(format!("create {}", current.header.title())),
            Self::Rename(table, output) => {
                Some(format!("rename {} to {}", table.header.title(), output.header.title()))
            }
            Self::Drop(table) => Some(format!("drop {}", table.header.title())),
        }
    }
}

impl Writer<'_> {
    pub fn commit(self, commit: Commit) -> Result<Committed> {
        self.commit_after(commit, &|_| Ok(()))
    }

    /// `first` runs in the same transaction.
    pub(crate) fn commit_after(self, commit: Commit, first: &dyn Fn(&Tx) -> Result<()>) -> Result<Committed> {
        let Commit { preconditions, mut changes } = commit;
        let _span = tracing::debug_span!("commit").entered();
        changes.iter().any(Change::is_global).then(|| self.0.session.check_writable()).transpose()?;
        changes.iter_mut().try_for_each(|change| self.prepare(change))?;
        let (attempt, workers, report) = (self.0, Workers(self.0), Report(self.0));
        let mut files = files_by_worker(changes.iter().flat_map(Change::new_homes));
        // A clone or a restore brings files that the ledger has already.
        files
            .values_mut()
            .for_each(|files| files.retain(|file| file.name.starts_with(&attempt.job.ticket.prefix)));
        // A worker's machine can lose power by itself, which nothing here would notice.
        let is_lazy = attempt.session.is_lazy && workers.resources().share_machine;
        let durable = !attempt.root().settings.temporary
            && changes.iter().any(|change| change.is_global() && !(is_lazy && change.can_be_undone()));
        if durable {
            self.sync(&changes)?;
        }
        report.poll()?;
        let (held, actor) = (report.usage().held(), attempt.actor());
        attempt.transaction(durable, |tx| {
            tx.check_epoch(attempt.root().epoch)?;
            preconditions.iter().try_for_each(|precondition| precondition.check(tx))?;
            changes.iter().any(Change::is_global).then(|| attempt.end_backups(tx)).transpose()?;
            first(tx)?;
            changes.iter().try_for_each(|change| change.apply(tx, attempt.session.id, &actor, durable))?;
            held.into_iter().try_for_each(|(worker, held)| {
                let committed: u64 = files.get(&worker).into_iter().flatten().map(|file| file.bytes).sum();
                tx.reserve(attempt.id, worker, held.saturating_sub(committed))?;
                // Workers in other processes write without asking the ledger.
                let is_unchecked = committed > 0 && !workers.resources().share_process;
                if is_unchecked { tx.check_quota(attempt.root(), worker) } else { Ok(()) }
            })
        })?;
        for (&worker, files) in &files {
            files.iter().for_each(|file| report.usage().committed(worker, file));
        }
        tracing::info!(
            changes = changes.iter().filter_map(Change::describe).collect::<Vec<_>>().join(", "),
            blocks_moved = changes.iter().filter(|change| matches!(change, Change::Rehome(..))).count(),
            new_files = files.values().map(Vec::len).sum::<usize>(),
            durable,
            "commit"
        );
        let created = |change| {
            let Change::Create(Output { header, typed_name, .. }, blocks) = change else { return None };
            report.set_subject(&header.name);
            let (rows, columns) = (blocks.iter().map(|block| block.rows).sum(), header.schema.fields().len());
            Some(Created {
                caslib: header.caslib,
                name: header.name,
                typed_name,
                label: header.label,
                rows,
                columns,
            })
        };
        Ok(Committed(changes.into_iter().filter_map(created).collect()))
    }

    fn prepare(self, change: &mut Change) -> Result<()> {
        match change {
            Change::Create(output, blocks) => {
                *blocks = self.arrange(output, std::mem::take(blocks))?;
                output.header.fit_text(blocks);
            }
            Change::Rewrite(old, delta) => {
                check_widths(delta)?;
                if old.header.layout.partitioning().is_some() && delta.header.layout.partitioning().is_none()
                {
                    delta.leave_buckets(old);
                }
            }
            Change::Rename(table, output) if output.replaces == Replaces::GlobalTable => {
                Tables(self.0).check_whole(table)?
            }
            Change::Rehome(..) | Change::Rename(..) | Change::Drop(_) | Change::Recreate(..) => {}
        }
        Ok(())
    }

    /// Every block that the global tables are to have, unless an earlier commit synced it.
    fn sync(self, changes: &[Change]) -> Result<()> {
        let (mut homes, mut versions) = (Vec::new(), Vec::new());
        for change in changes.iter().filter(|change| change.is_global()) {
            let older = match change {
                Change::Rename(table, _) => {
                    let kept = Tables(self.0).kept(table.id)?;
                    versions.extend(
                        kept.iter()
                            .map(|version| Tables(self.0).lease(version.id))
                            .collect::<Result<Vec<_>>>()?,
                    );
                    table.blocks.iter().map(|block| &**block).collect()
                }
                Change::Rewrite(table, _) => self.0.read(|tx| tx.unsynced_blocks(table))?,
                _ => Vec::new(),
            };
            homes.extend(older.into_iter().flat_map(|block| &block.homes).chain(change.new_homes()));
        }
        homes.extend(versions.iter().flat_map(|version| &version.blocks).flat_map(|block| &block.homes));
        let tasks = files_by_worker(homes).into_iter().map(|(worker, files)| (worker, SyncFiles(files)));
        Workers(self.0).run_blocking(tasks.collect()).map(drop)
    }
}

/// Has `make` give a table the output's name. If it replaces one of the same scope, it is that one's next version.
/// Otherwise it follows `first`, or keeps its own history.
fn take_name(
    tx: &Tx,
    session: SessionId,
    output: &Output,
    actor: &Actor,
    first: Option<History>,
    make: &dyn Fn() -> Result<TableId>,
) -> Result<TableId> {
    let displaced = output.displaced(tx, session)?.map(|old| tx.table_by_id(old)).transpose()?.flatten();
    let replaced = match displaced {
        Some(old) if old.scope == output.scope => Some(tx.make_way(old.id, output.keep)?),
        other => other.map(|old| tx.drop_table(old.id)).transpose().map(|_| None)?,
    };
    let table = make()?;
    if let Some((_, kept)) = &replaced {
        tx.inherit(table, kept)?;
    }
    if let Some(before) = replaced.map(|(before, _)| before).or(first) {
        tx.begin_version(table, &before, &actor.action)?;
    }
    Ok(table)
}

fn check_widths(delta: &Delta) -> Result<()> {
    for (column, field) in delta.header.schema.fields().iter().enumerate() {
        let longest =
            || delta.added.iter().map(|block| block.stats[column].longest as usize).max().unwrap_or(0);
        if let Some(width) = field.char_width().filter(|&width| longest() > width) {
            let (name, longest) = (field.name(), longest());
            return Err(Error::data(format!(
                "The column '{name}' is CHAR({width}), and a new value has {longest} bytes. Widen it first, with \
                 table.alterTable(columns=[{{\"name\": \"{name}\", \"length\": {longest}}}])."
            )));
        }
    }
    Ok(())
}
