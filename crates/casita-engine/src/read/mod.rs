//! From an action's `table` parameter to a leased version and its scans.

mod health;
pub(crate) mod input;
pub(crate) mod keys;
pub(crate) mod snapshot;
pub(crate) mod spec;
pub(crate) mod tables;
mod versions;
