//! From a version's number to the table that keeps it.

use casita_catalog::{Entry, Tx};
use casita_core::error::{Error, Result, Subject};
use casita_core::ids::TableId;

use super::tables::Tables;

impl Tables<'_> {
    /// That version of the table that a name finds, or else the current one.
    pub fn version(self, caslib: &Option<String>, name: &str, number: Option<i64>) -> Result<Entry> {
        self.0.read(|tx| self.version_in(tx, caslib, name, number))
    }

    pub(super) fn version_in(
        self,
        tx: &Tx,
        caslib: &Option<String>,
        name: &str,
        number: Option<i64>,
    ) -> Result<Entry> {
        let current = self.entry_in(tx, caslib, name)?;
        let Some(number) = number.filter(|&number| number != current.history.number) else {
            return Ok(current);
        };
        let (kept, last) = (tx.kept_versions(current.id)?, current.history.number);
        let has = match kept.first() {
            Some(first) => format!("It has versions {} to {last}", first.history.number),
            None => format!(
                "It has only version {last}. To keep earlier ones, set keepVersions with table.alterTable"
            ),
        };
        let absent = || {
            Error::not_found(
                Subject::Version,
                format!("{} has no version {number}. {has}.", current.header.title()),
            )
        };
        kept.into_iter().find(|version| version.history.number == number).ok_or_else(absent)
    }

    /// Oldest first.
    pub fn kept(self, table: TableId) -> Result<Vec<Entry>> {
        self.0.read(|tx| tx.kept_versions(table))
    }

    /// Every version of a table, oldest first, with the bytes that only it holds.
    pub fn versions(self, caslib: &Option<String>, name: &str) -> Result<Vec<(Entry, u64)>> {
        self.0.read(|tx| {
            let current = self.entry_in(tx, caslib, name)?;
            let all = tx.kept_versions(current.id)?.into_iter().chain([current]);
            all.map(|version| tx.own_bytes(version.id).map(|bytes| (version, bytes))).collect()
        })
    }

    pub fn has_batch(self, table: TableId, batch: &str) -> Result<bool> {
        self.0.read(|tx| tx.has_batch(table, batch))
    }
}
