use casita_core::table::name;
use casita_engine::prelude::*;

/// Lists the latest 10,000 changes to global tables, oldest first. Rows is missing where the table was dropped.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ChangeLog {
    /// Only the changes to tables of this name.
    #[schemars(extend("aliases" = ["table"]))]
    name: Option<String>,
    /// Only those in this caslib.
    #[schemars(extend("aliases" = ["lib"]))]
    caslib: Option<String>,
}

impl Action for ChangeLog {
    fn run(&self, cx: &Context) -> Result<Results> {
        let matches =
            |wanted: &Option<String>, own: &str| wanted.as_ref().is_none_or(|wanted| name::same(wanted, own));
        let mut changes = cx.session.changes()?;
        changes.retain(|change| matches(&self.name, &change.name) && matches(&self.caslib, &change.caslib));
        let each = || changes.iter();
        let table = ResultTable::new("ChangeLog")
            .times("Time", each().map(|change| change.time))
            .text("User", each().map(|change| &change.actor.user))
            .int("PID", each().map(|change| change.actor.pid))
            .text("Session", each().map(|change| &change.actor.session))
            .text("Action", each().map(|change| &change.actor.action))
            .text("Caslib", each().map(|change| &change.caslib))
            .text("Name", each().map(|change| &change.name))
            .int("Version", each().map(|change| change.number))
            .double("Rows", each().map(|change| change.rows.map_or(f64::NAN, |rows| rows as f64)));
        Ok(table.into())
    }
}
