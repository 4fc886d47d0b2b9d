//! How typed values lie in the catalog's columns. Version 1 gives some numbers a special meaning, which is
//! known only here and in the statements that select on it.

use casita_core::error::Error;
use casita_core::ids::{Scope, SessionId, TableId, WorkerId};
use casita_core::table::Home;
use casita_store::record;
use casita_store::record::Stored;
use rusqlite::Row;

use crate::failure::Fallible;

pub(crate) fn blob<T: Stored>(row: &Row, column: usize) -> Fallible<T> {
    Ok(record::decode(row.get_ref(column)?.as_blob().map_err(Error::internal)?)?)
}

/// A worker's number, and a backing in the next column.
pub(crate) fn home(row: &Row, column: usize) -> Fallible<Home> {
    Ok(Home { worker: WorkerId(row.get(column)?), backing: blob(row, column + 1)? })
}

pub(crate) fn scope(row: &Row, column: usize) -> Fallible<Scope> {
    Ok(Some(row.get(column)?).filter(|&id| id != 0).map_or(Scope::Global, |id| Scope::Session(SessionId(id))))
}

pub(crate) fn of_scope(scope: Scope) -> i64 {
    if let Scope::Session(id) = scope { id.0 } else { 0 }
}

/// When a home's file may go.
#[derive(Clone, Copy)]
pub(crate) enum Retired {
    /// Once nobody reads a version before this one.
    From(i64),
    AtOnce,
}

impl Retired {
    pub(crate) fn column(self) -> i64 {
        if let Self::From(version) = self { version } else { 0 }
    }
}

/// Jobs that take turns.
#[derive(Clone, Copy)]
pub enum Queue {
    Writers(TableId),
    /// So that the first to ask for a matrix writes it, and the others find it.
    Matrices(TableId),
}

/// What a job holds until it ends.
#[derive(Clone, Copy)]
pub(crate) enum Lease {
    Turn(Queue),
    /// The removal of a worker, which is live again when the lease ends.
    Drain(WorkerId),
}

impl Lease {
    /// `table_id`, `version` and `writes`.
    pub(crate) fn columns(self) -> [i64; 3] {
        match self {
            Self::Turn(Queue::Writers(table)) => [table.0, 0, 1],
            Self::Turn(Queue::Matrices(table)) => [table.0, 1, 1],
            Self::Drain(worker) => [-i64::from(worker.0), 0, 0],
        }
    }
}
