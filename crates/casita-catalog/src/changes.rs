//! Who changed which global table, and when.

use casita_core::error::Result;
use casita_core::ids::TableId;
use casita_core::process::now;
use rusqlite::params;

use super::Tx;

const MOST_CHANGES: i64 = 10_000;

#[derive(Debug, Clone, Default)]
pub struct Actor {
    pub user: String,
    pub pid: u32,
    /// The session's name.
    pub session: String,
    pub action: String,
}

pub struct LoggedChange {
    pub time: f64,
    pub actor: Actor,
    pub caslib: String,
    pub name: String,
    pub number: i64,
    /// `None` if the table was dropped.
    pub rows: Option<u64>,
}

impl Tx<'_> {
    /// Records a table as the change has left it, if it is global.
    pub fn log_change(&self, table: TableId, Actor { user, pid, session, action }: &Actor) -> Result<()> {
        let Some(table) = self.table_by_id(table)?.filter(|table| table.is_global()) else { return Ok(()) };
        let (header, rows) = (&table.header, (!table.dropped).then_some(table.rows));
        let id = self.insert(
            "INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                now(),
                user,
                pid,
                session,
                action,
                header.caslib,
                header.name,
                table.history.number,
                rows
            ],
        )?;
        self.run("DELETE FROM changes WHERE id <= ?", [id - MOST_CHANGES]).map(drop)
    }

    /// As far as the log reaches. The names are as a header has them.
    pub fn was_dropped_since(&self, caslib: &str, table: &str, time: f64) -> Result<bool> {
        let sql = "SELECT 1 FROM changes WHERE caslib = ? AND name = ? AND rows IS NULL AND time > ?";
        Ok(self.first(sql, params![caslib, table, time], |_| Ok(()))?.is_some())
    }

    /// Oldest first.
    pub fn changes(&self) -> Result<Vec<LoggedChange>> {
        let sql =
            "SELECT time, user, pid, session, action, caslib, name, number, rows FROM changes ORDER BY id";
        self.all(sql, [], |row| {
            Ok(LoggedChange {
                time: row.get(0)?,
                actor: Actor {
                    user: row.get(1)?,
                    pid: row.get(2)?,
                    session: row.get(3)?,
                    action: row.get(4)?,
                },
                caslib: row.get(5)?,
                name: row.get(6)?,
                number: row.get(7)?,
                rows: row.get(8)?,
            })
        })
    }
}
