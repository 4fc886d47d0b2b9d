use casita_engine::ops::Columns;
use casita_engine::prelude::*;

use super::incoming::Incoming;

/// Adds rows to a table. Columns are matched by name, and a file's text is read by the table's types.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Append {
    /// The rows to add: a table, or a caslib's file, folder or pattern. From Python, a frame or a `Path` too.
    #[schemars(extend("aliases" = ["data"]))]
    source: TableSpec,
    /// The table to add them to.
    #[schemars(extend("aliases" = ["base"]))]
    target: TableSpec,
    /// With `merge`, the table gains the source's new columns, and those that the source lacks are missing in its rows.
    #[serde(default)]
    schema: Columns,
    #[serde(flatten)]
    incoming: Incoming,
}

impl Action for Append {
    fn run(&self, cx: &Context) -> Result<Results> {
        let taken = self
            .incoming
            .commit(cx, &self.source, &self.target, |draft, rows| draft.append(cx, rows, self.schema))?;
        taken.iter().for_each(|(name, counts)| {
            cx.report.note(format!("{} rows were appended to {name}.", counts.inserted))
        });
        Ok(Results::none().with("rowsAppended", taken.map_or(0, |(_, counts)| counts.inserted)))
    }
}
