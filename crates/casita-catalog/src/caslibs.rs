//! Caslibs: a name for a data source, and for the tables that are loaded under it.

use std::path::PathBuf;

use casita_core::error::{Error, Result, Subject};
use casita_core::ids::{Scope, SessionId, TableId};
use casita_core::table::name;
use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};

use super::Tx;
use super::failure::Fallible;
use crate::columns;

pub const PERSONAL: &str = "CASUSER";
pub const SAMPLES: &str = "Samples";

/// Where a caslib's data lives, and how to reach it. Only its connector knows what the options mean.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct DataSource {
    /// The connector's name.
    pub src_type: String,
    #[serde(flatten)]
    pub options: serde_json::Map<String, serde_json::Value>,
}

impl Default for DataSource {
    fn default() -> Self {
        Self { src_type: "path".into(), options: serde_json::Map::new() }
    }
}

impl DataSource {
    pub fn options<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&self.options)
            .map_err(|_| Error::data("The caslib's options cannot be read. Add it again."))
    }
}

/// Stored as JSON, under these names. Has no `Debug`, since a data source may hold a password.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Caslib {
    pub name: String,
    /// A built-in caslib's path is relative to the root.
    pub path: PathBuf,
    pub source: DataSource,
    pub description: String,
    pub subdirectories: bool,
    pub hidden: bool,
    pub built_in: bool,
    /// Whether a confined session added it.
    pub added_by_client: bool,
    #[serde(skip)]
    pub scope: Scope,
}

impl Caslib {
    pub fn key(&self) -> String {
        name::key(&self.name)
    }

    pub fn is_global(&self) -> bool {
        self.scope == Scope::Global
    }

    pub fn built_in() -> [Self; 3] {
        let caslibs =
            [(PERSONAL, "Personal files"), ("Public", "Shared files"), (SAMPLES, "Small generated tables")];
        caslibs.map(|(name, description)| Self {
            name: name.into(),
            path: PathBuf::from("caslibs").join(name.to_lowercase()),
            description: description.into(),
            subdirectories: true,
            built_in: true,
            ..Self::default()
        })
    }
}

fn read(row: &Row) -> Fallible<Caslib> {
    let caslib = serde_json::from_str(&row.get::<_, String>(1)?).map_err(Error::internal)?;
    Ok(Caslib { scope: columns::scope(row, 0)?, ..caslib })
}

impl Tx<'_> {
    pub fn add_caslib(&self, caslib: &Caslib) -> Result<()> {
        // A confined session cannot see every name that is taken.
        let global = "SELECT 1 FROM caslibs WHERE key = ? AND session = 0";
        if self.confinement().is_some() && self.first(global, [caslib.key()], |_| Ok(()))?.is_some() {
            return Err(Error::conflict(format!("The name {} is taken. Choose another.", caslib.name)));
        }
        let caslib = &Caslib { added_by_client: self.confinement().is_some(), ..caslib.clone() };
        let json = serde_json::to_string(caslib).map_err(|error| Error::parameter(error.to_string()))?;
        self.run(
            "INSERT INTO caslibs VALUES (?, ?, ?)",
            params![caslib.key(), columns::of_scope(caslib.scope), json],
        )
        .map(drop)
    }

    /// The session's own caslib of that name, else the global one.
    pub fn find_caslib(&self, session: SessionId, wanted: &str) -> Result<Option<Caslib>> {
        let key = name::key(wanted);
        // CAS reports the personal caslib as CASUSER(user), and programs pass that back.
        let personal =
            key.strip_prefix(PERSONAL).is_some_and(|user| user.starts_with('(') && user.ends_with(')'));
        let sql = "SELECT session, definition FROM caslibs WHERE key = ? AND session IN (?, 0) ORDER BY session DESC";
        let found = self.first(sql, params![if personal { PERSONAL } else { &key }, session.0], read)?;
        Ok(found.filter(|caslib| self.sees(caslib)))
    }

    pub fn caslib(&self, session: SessionId, wanted: &str) -> Result<Caslib> {
        if let Some(caslib) = self.find_caslib(session, wanted)? {
            return Ok(caslib);
        }
        let hint = name::suggestion(wanted, self.caslibs(session)?.iter().map(|caslib| caslib.name.as_str()));
        Err(Error::not_found(
            Subject::Caslib,
            format!("The caslib '{wanted}' does not exist in this session.{hint}"),
        ))
    }

    pub fn caslibs(&self, session: SessionId) -> Result<Vec<Caslib>> {
        let sql = "SELECT session, definition FROM caslibs WHERE session IN (?, 0) ORDER BY key";
        Ok(self.all(sql, [session.0], read)?.into_iter().filter(|caslib| self.sees(caslib)).collect())
    }

    /// Whatever this session may see.
    pub fn global_caslib_names(&self) -> Result<Vec<String>> {
        self.all("SELECT session, definition FROM caslibs WHERE session = 0 ORDER BY key", [], |row| {
            Ok(read(row)?.name)
        })
    }

    fn sees(&self, caslib: &Caslib) -> bool {
        self.confinement().is_none_or(|confinement| confinement.admits(caslib))
    }

    /// Makes these the global caslibs. The tables of any other must be dropped in the same transaction.
    pub fn set_global_caslibs(&self, caslibs: &[Caslib]) -> Result<()> {
        self.run("DELETE FROM caslibs WHERE session = 0", [])?;
        caslibs.iter().try_for_each(|caslib| self.add_caslib(caslib))
    }

    /// Drops its tables too, in every session that sees it.
    pub fn drop_caslib(&self, caslib: &Caslib, actor: &crate::Actor) -> Result<()> {
        if self.confinement().is_some() && !caslib.added_by_client {
            return Err(Error::parameter(format!(
                "The caslib {} belongs to the server's operator. Drop its tables instead.",
                caslib.name
            )));
        }
        let sql = "SELECT id FROM tables t WHERE caslib = ?1 AND key NOT NULL AND ?2 = \
                   coalesce((SELECT session FROM caslibs WHERE key = ?1 AND session = t.session), 0)";
        for table in self.all(sql, params![caslib.key(), columns::of_scope(caslib.scope)], |row| {
            Ok(TableId(row.get(0)?))
        })? {
            self.drop_table(table).and_then(|()| self.log_change(table, actor))?;
        }
        self.run(
            "DELETE FROM caslibs WHERE key = ? AND session = ?",
            params![caslib.key(), columns::of_scope(caslib.scope)],
        )
        .map(drop)
    }
}
