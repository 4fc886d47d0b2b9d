use casita_core::ids::Scope;
use casita_core::table::Layout;
use casita_engine::ops::{Columns, Subset};
use casita_engine::prelude::*;
use casita_io::ImportOptions;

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
    /// How to read a file.
    #[schemars(extend("aliases" = ["import"]))]
    import_options: Option<ImportOptions>,
    /// A table for the rows of a file that cannot be read, as in `importOptions`.
    bad_rows: Option<String>,
    /// Adds only the rows that meet this WHERE expression.
    #[serde(rename = "where")]
    filter: Option<String>,
    /// Adds only these columns of a frame or a `Path`.
    #[serde(default)]
    #[schemars(extend("aliases" = ["var"]))]
    vars: Vec<ColumnSpec>,
}

impl Action for Append {
    fn run(&self, cx: &Context) -> Result<Results> {
        let table = cx.tables.to_change(&self.target)?;
        let given = self.import_options.as_ref().or(self.source.import_options.as_ref());
        let options = given.cloned().unwrap_or_default().or_bad_rows(&self.bad_rows);
        let options = ImportOptions { target: Some(table.header.schema.clone()), ..options };
        let source = self.rows(cx, &options)?;
        let (change, rows) = ops::appending(cx, &table, &source, self.schema)?;
        let like = CasOut { promote: table.scope == Scope::Global, ..CasOut::default() };
        let rejects = options
            .bad_rows
            .as_ref()
            .map(|name| ops::storing_rejects(cx, source.rejects.as_deref(), name, &table.header, &like));
        let changes: Vec<_> = change.into_iter().chain(rejects.transpose()?.flatten()).collect();
        if !changes.is_empty() {
            cx.writer.commit(Commit::of(changes))?;
        }
        cx.report.set_subject(&table.header.name);
        cx.report.note(format!("{rows} rows were appended to {}.", table.header.name));
        Ok(Results::none().with("rowsAppended", rows))
    }
}

impl Append {
    fn rows(&self, cx: &Context, options: &ImportOptions) -> Result<Input> {
        let subset = Subset::new(&self.filter, &self.vars);
        // A source with no name stands for the data that came with the call.
        if self.source.name.is_empty() {
            let (mut source, name) = ops::read_uploaded(cx, options, subset.filter.as_deref())?;
            let loaded =
                ops::load(cx, &mut *source, &subset, |schema| cx.writer.temporary(schema, Layout::Spread))?;
            return loaded.hold(cx, if name.is_empty() { "The data" } else { &name });
        }
        if !self.vars.is_empty() {
            return Err(Error::parameter("Give `vars` within `source`, which is a table."));
        }
        let input =
            cx.tables.input(&TableSpec { import_options: Some(options.clone()), ..self.source.clone() })?;
        ops::in_order(cx, input.filtered(subset.filter)?)
    }
}
