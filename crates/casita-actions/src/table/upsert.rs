use casita_engine::ops::Columns;
use casita_engine::prelude::*;

use super::incoming::Incoming;

/// Replaces the rows whose keys the source has, and adds the source's others, in one commit.
///
/// Only blocks that hold a match are rewritten. Keys are equal as in a BY statement, so missing matches missing.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Upsert {
    /// The rows: a table, or a caslib's file, folder or pattern. From Python, a frame or a `Path` too.
    #[schemars(extend("aliases" = ["data"]))]
    source: TableSpec,
    /// The key columns. The source may have each key once.
    on: Vec<String>,
    /// The table to change.
    #[schemars(extend("aliases" = ["table", "base"]))]
    target: TableSpec,
    /// With `merge`, the table gains the source's new columns. Those that the source lacks keep their values.
    #[serde(default)]
    schema: Columns,
    #[serde(flatten)]
    incoming: Incoming,
}

impl Action for Upsert {
    fn run(&self, cx: &Context) -> Result<Results> {
        let whole = &self.target;
        if whole.selection().filter.is_some() || whole.where_table.is_some() || !whole.vars.is_empty() {
            return Err(Error::parameter(
                "An upsert matches keys in the whole target, which here has a `where` or `vars`. Choose among the source's \
                 rows and columns instead.",
            ));
        }
        let taken = self
            .incoming
            .commit(cx, &self.source, whole, |draft, rows| draft.upsert(cx, rows, &self.on, self.schema))?;
        if let Some((name, counts)) = &taken {
            cx.report.note(format!(
                "{} rows of {name} were updated, and {} inserted.",
                counts.updated, counts.inserted
            ));
        }
        let counts = taken.unwrap_or_default().1;
        Ok(Results::none().with("rowsUpdated", counts.updated).with("rowsInserted", counts.inserted))
    }
}
