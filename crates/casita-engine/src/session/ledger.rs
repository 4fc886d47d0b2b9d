//! What a session can tell of its whole root: the other sessions, and what is in the cache.

use casita_catalog::ledger::{KeptBlock, Reservation};
use casita_catalog::{Caslib, Entry, LoggedChange, Patience, SessionLabel, SessionLock, StoredMatrix};
use casita_core::error::Result;
use casita_core::ids::{SessionId, TableId};

use casita_core::table::name;

use crate::Session;

/// The root at one moment.
pub struct Ledger {
    pub tables: Vec<Entry>,
    pub blocks: Vec<KeptBlock>,
    pub matrices: Vec<StoredMatrix>,
    pub reservations: Vec<Reservation>,
    pub sessions: Vec<(SessionId, SessionLabel)>,
    /// A process that reads the table, for each table that has one.
    pub readers: Vec<(TableId, u32)>,
}

impl Session {
    /// What dead sessions left is cleared first.
    pub fn ledger(&self) -> Result<Ledger> {
        self.clear_dead_sessions_if_free()?;
        self.finish_unfinished_jobs(Patience::Brief);
        let sessions = self.live_sessions()?;
        self.catalog.read(|tx| {
            let (tables, blocks, reservations) =
                (tx.every_table()?, tx.kept_blocks(None)?, tx.reservations()?);
            let holds = tx.holds()?;
            let readers = tables
                .iter()
                .filter_map(|table| {
                    Some((table.id, SessionLock::read_label(&self.root, holds.reader(table.id)?).pid))
                })
                .collect();
            Ok(Ledger { tables, blocks, matrices: tx.matrices()?, reservations, sessions, readers })
        })
    }

    /// The root's live sessions, in every process.
    pub fn live_sessions(&self) -> Result<Vec<(SessionId, SessionLabel)>> {
        let label = |id| if id == self.id { self.label() } else { SessionLock::read_label(&self.root, id) };
        Ok(SessionLock::live(&self.root)?.into_iter().map(|id| (id, label(id))).collect())
    }

    pub fn label(&self) -> SessionLabel {
        self.lock.label()
    }

    pub fn rename(&self, name: &str) {
        self.lock.change_label(|label| name.clone_into(&mut label.name));
    }

    /// The latest changes to the global tables that the session may see, oldest first.
    pub fn changes(&self) -> Result<Vec<LoggedChange>> {
        self.catalog.read(|tx| {
            let seen: Vec<String> = tx.caslibs(self.id)?.iter().map(Caslib::key).collect();
            let is_seen = |change: &LoggedChange| {
                self.confinement().is_none() || seen.contains(&name::key(&change.caslib))
            };
            Ok(tx.changes()?.into_iter().filter(is_seen).collect())
        })
    }
}
