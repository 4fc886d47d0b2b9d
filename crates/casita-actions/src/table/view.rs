use casita_core::table::manifest;
use casita_core::table::selection::Selection;
use casita_engine::prelude::*;

/// Names some rows and columns of a table. A view stores no rows, and always shows the table as it is.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct View {
    /// The view's name.
    name: String,
    /// Its caslib. By default, the active one.
    #[schemars(extend("aliases" = ["lib"]))]
    caslib: Option<String>,
    /// One table, with any `where`, `vars` and computed columns.
    tables: Vec<TableSpec>,
    /// Replaces a session table or view of that name.
    #[serde(default)]
    replace: bool,
    /// Gives the view global scope.
    #[serde(default)]
    promote: bool,
}

impl Action for View {
    fn run(&self, cx: &Context) -> Result<Results> {
        let [table @ TableSpec { where_table: None, .. }] = &self.tables[..] else {
            return Err(Error::parameter(
                "A view shows exactly one table. Join several with SQL's CREATE VIEW.",
            ));
        };
        if table.snapshot.or(table.version).is_some() || !table.steps.is_empty() {
            return Err(Error::parameter(
                "A view cannot show a snapshot, a version or renamed columns. Copy it with table.copyTable.",
            ));
        }
        if !table.sort_by.is_empty() || !table.order_by.is_empty() {
            return Err(Error::parameter(
                "A view has no order of its own. Sort a handle on it, or copy the rows with table.copyTable.",
            ));
        }
        let (input, shown) = (cx.tables.describe(table)?, cx.tables.entry(&table.caslib, &table.name)?);
        let schema = input.schema_of(&input.vars);
        let (name, caslib) = (Some(self.name.clone()), self.caslib.clone());
        let cas_out = CasOut {
            name,
            caslib,
            replace: self.replace,
            promote: self.promote,
            copies: Some(0),
            ..CasOut::default()
        };
        let mut output = cx.writer.output(&cas_out, &schema)?;
        if output.header.title() == shown.header.title() {
            return Err(Error::parameter("A view cannot take the name of the table that it shows."));
        }
        if self.promote && !shown.is_global() {
            return Err(Error::parameter(format!(
                "A global view needs a global table. Promote {} first.",
                shown.header.name
            )));
        }
        let selection = Selection {
            keep: schema.fields().iter().map(|field| field.name().clone()).collect(),
            ..table.selection()
        };
        output.header.view = Some(manifest::View {
            caslib: shown.header.caslib,
            name: shown.header.name,
            selection,
            query: None,
        });
        let view = cx.writer.commit(Commit::create(output, Vec::new()))?.table();
        Ok(Results::none().with("caslib", view.caslib).with("viewName", view.name))
    }
}
