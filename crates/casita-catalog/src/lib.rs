//! What exists, and who is using it: a SQLite database that every process on a root shares.
//!
//! [`Catalog`] runs transactions. Each file here gives [`Tx`] the statements for one subject, and the
//! engine combines them.

mod absences;
mod access_times;
mod announcements;
mod batches;
pub mod caslibs;
mod changes;
mod columns;
mod confinement;
mod database;
mod failure;
pub mod fork;
mod holds;
mod leases;
pub mod ledger;
mod matrices;
mod migrations;
mod root;
mod sessions;
mod tables;
mod unsynced;
mod versions;

pub use announcements::Announced;
pub use caslibs::{Caslib, DataSource};
pub use changes::{Actor, LoggedChange};
pub use columns::Queue;
pub use confinement::Confinement;
pub use database::{Catalog, Patience, Tx};
pub use holds::{Hold, Holds};
pub use matrices::StoredMatrix;
pub use sessions::{RunningAction, SessionLabel, SessionLock};
pub use tables::{Delta, Entry, TableVersion};
pub use versions::{History, Replica};
