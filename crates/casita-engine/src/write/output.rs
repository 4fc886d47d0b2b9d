//! A table that an action is to make.

use casita_catalog::{TableVersion, Tx};
use casita_core::error::{Error, Result};
use casita_core::ids::{Scope, SessionId, TableId, WorkerId};
use casita_core::table::manifest::BlockFormat;
use casita_core::table::{Header, Layout, Manifest, Partitioning, name};
use casita_worker::{Route, Target};

const LONGEST_NAME: usize = 256;

#[derive(Debug, Clone)]
pub struct Output {
    pub header: Header,
    pub(super) scope: Scope,
    pub(super) replaces: Replaces,
    pub(super) typed_name: String,
    pub(super) bucket_homes: Vec<Vec<WorkerId>>,
    pub(super) is_arranged: bool,
    /// How many versions it keeps, if that was said.
    pub(super) keep: Option<u32>,
    /// The table whose blocks it is to have, and whose batches come with them.
    pub(crate) shared_with: Option<TableId>,
}

/// Which table of the same name gives way. Any other is a conflict.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Replaces {
    Nothing,
    SessionTable,
    GlobalTable,
    /// It may replace a global table, and there was none. Should one appear, the action runs again, and syncs.
    NoneYet,
}

impl Output {
    pub(crate) fn new(header: Header, scope: Scope) -> Self {
        let (typed_name, replaces) = (header.name.clone(), Replaces::Nothing);
        Self {
            header,
            scope,
            replaces,
            typed_name,
            bucket_homes: Vec::new(),
            is_arranged: false,
            keep: None,
            shared_with: None,
        }
    }

    /// For blocks that are already in their final order and places, and so need no sorting.
    pub(crate) fn arranged(self) -> Self {
        Self { is_arranged: true, ..self }
    }

    /// For blocks that a table of this scope is to gain.
    pub(crate) fn in_scope(self, scope: Scope) -> Self {
        Self { scope, ..self }
    }

    /// For a table that takes over another's rows, and so its batches and its number of kept versions.
    pub fn following(self, table: &TableVersion) -> Self {
        Self { keep: Some(table.history.keep).filter(|&keep| keep > 0), shared_with: Some(table.id), ..self }
    }

    /// The table that this one replaces, if any. An error if its name cannot be had.
    pub(super) fn displaced(&self, tx: &Tx, session: SessionId) -> Result<Option<TableId>> {
        let (caslib, name) = (tx.caslib(session, &self.header.caslib)?, &self.header.name);
        if self.scope == Scope::Global {
            if !caslib.is_global() {
                return Err(Error::parameter(format!(
                    "A global table needs a global caslib, and {} belongs to this session. Use CASUSER or Public, \
                     or add the caslib with session=False.",
                    caslib.name
                )));
            }
            match tx.table_of(Scope::Global, &caslib, name)? {
                Some(old) if self.replaces == Replaces::GlobalTable => return Ok(Some(old.id)),
                Some(_) if self.replaces == Replaces::NoneYet => {
                    return Err(Error::stale("The table keeps changing."));
                }
                Some(old) => {
                    return Err(Error::conflict(format!(
                        "The global table {} already exists in caslib {}. Drop it first, or make a session table \
                         and swap it in with table.promote(replace=True).",
                        old.header.name, caslib.name
                    )));
                }
                None => {}
            }
        }
        match tx.table_of(Scope::Session(session), &caslib, name)? {
            Some(old) if self.replaces == Replaces::SessionTable => Ok(Some(old.id)),
            Some(_) if self.scope != Scope::Global => Err(Error::conflict(format!(
                "The table {name} already exists in caslib {}. Set replace=True, or choose another name.",
                caslib.name
            ))),
            _ => Ok(None),
        }
    }

    /// What the workers' sinks write to.
    pub fn target(&self) -> Target {
        let Header { format, copies, layout, .. } = &self.header;
        let target = |route| Target { route, ..self.target_in_place() };
        match layout {
            Layout::Spread => target(Route::Here { copies: *copies }),
            Layout::Repeated => target(Route::Everywhere),
            Layout::Partitioned(Partitioning { keys, sorted: false, .. }) => {
                target(Route::ByKey { keys: keys.clone(), homes: self.bucket_homes.clone() })
            }
            Layout::Partitioned(Partitioning { keys, .. }) => {
                let homes = self.bucket_homes.iter().map(|homes| vec![homes[0]]).collect();
                let format = BlockFormat::plain(format.block_bytes);
                Target {
                    format,
                    fragments: true,
                    is_global: false,
                    ..target(Route::ByKey { keys: keys.clone(), homes })
                }
            }
        }
    }

    /// For blocks that keep their bucket and their order. The caller gives each its route.
    pub(crate) fn target_in_place(&self) -> Target {
        let Header { schema, format, .. } = &self.header;
        let is_global = self.scope == Scope::Global;
        Target {
            schema: schema.clone(),
            route: Route::Everywhere,
            format: format.clone(),
            fragments: false,
            is_global,
        }
    }

    /// Puts each bucket where `table` has it, so that the two join without moving rows. They must have the
    /// same number of buckets.
    pub(crate) fn place_like(&mut self, table: &Manifest, live: &[WorkerId]) {
        for (bucket, mut homes) in table.bucket_homes() {
            homes.retain(|worker| live.contains(worker));
            if let Some(planned) = self.bucket_homes.get_mut(bucket as usize).filter(|_| !homes.is_empty()) {
                homes.truncate(planned.len());
                *planned = homes;
            }
        }
    }
}

/// A table's name as it is stored and reported.
pub fn table_name(typed: &str) -> Result<String> {
    if typed.trim().is_empty() || typed.chars().count() > LONGEST_NAME || typed.contains(char::is_control) {
        let rule = format!("from 1 to {LONGEST_NAME} characters, and no control characters");
        return Err(Error::parameter(format!("A table's name must have {rule}.")));
    }
    Ok(name::key(typed))
}
