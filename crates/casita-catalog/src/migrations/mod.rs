//! Brings a catalog from any earlier format version to this one. The version is SQLite's `user_version`.

#[cfg(test)]
mod tests;

use std::fs;
use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use casita_core::error::{Error, Result, WithContext};
use casita_store::Faults;

use crate::{Catalog, SessionLock, Tx};

type Migration = fn(&Tx) -> Result<()>;

/// The first makes version 1 of nothing, and each later one the next version. Add to the end, and edit none.
const MIGRATIONS: &[Migration] = &[
    |tx| tx.run_script(include_str!("v1.sql")),
    |tx| tx.run_script(include_str!("v2.sql")),
    |tx| tx.run_script(include_str!("v3.sql")),
];

pub(crate) const FORMAT_VERSION: usize = MIGRATIONS.len();

impl Tx<'_> {
    /// Returns whether the catalog was empty until now.
    pub fn migrate(&self, root: &Path) -> Result<bool> {
        self.apply(root, MIGRATIONS)
    }

    pub fn needs_migration(&self) -> Result<bool> {
        Ok(self.format_version()? < FORMAT_VERSION)
    }

    fn format_version(&self) -> Result<usize> {
        Ok(self.first("PRAGMA user_version", [], |row| Ok(row.get(0)?))?.unwrap_or(0))
    }

    fn apply(&self, root: &Path, migrations: &[Migration]) -> Result<bool> {
        let version = self.format_version()?;
        let pending = migrations.get(version..).unwrap_or_default();
        if pending.is_empty() {
            return Ok(false);
        }
        if version > 0 {
            if !SessionLock::live(root)?.is_empty() {
                return Err(Error::conflict(format!(
                    "The root {} has format version {version}, and an older casita is using it. Close those \
                     sessions, and it is upgraded when it is next opened.",
                    root.display()
                )));
            }
            back_up(root, version).context(|| "Cannot back up the catalog before its upgrade")?;
        }
        pending.iter().try_for_each(|migration| migration(self))?;
        self.run_script(&format!("PRAGMA user_version = {}", migrations.len()))?;
        Ok(version == 0)
    }
}

/// Through a second connection, which sees the catalog as it was before this transaction.
fn back_up(root: &Path, version: usize) -> Result<()> {
    let path = root.join(format!("catalog.v{version}.db"));
    let _ = fs::remove_file(&path);
    // It may hold passwords.
    let file = File::options().write(true).create_new(true).mode(0o600).open(&path)?;
    Catalog::new(root, Faults::default())?.copy_to(&path)?;
    Ok(file.sync_all()?)
}
