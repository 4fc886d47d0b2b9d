//! What exists, and who is using it: a SQLite database that every process on a root shares.
//!
//! [`Catalog`] runs transactions. Each file here gives [`Tx`] the statements for one subject, and the
//! engine combines them.

mod absences;
pub mod caslibs;
mod confinement;
mod database;
mod drains;
pub mod fork;
mod leases;
pub mod ledger;
pub mod root;
pub mod sessions;
pub mod tables;

pub use caslibs::{Caslib, DataSource};
pub use confinement::Confinement;
pub use database::{Catalog, FORMAT_VERSION, Tx};
pub use root::{Node, NodeState, Root, RootSettings};
pub use sessions::{GLOBAL, JobId, SessionId, SessionLock};
pub use tables::{Change, Entry};
