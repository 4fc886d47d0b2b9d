use casita_engine::prelude::*;

/// Makes a table as it was in a kept version, without copying. That is a new version, so it can be undone too.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("wholeTable" = true))]
pub(crate) struct Restore {
    /// The version, from `table.versions`.
    version: i64,
    /// The table.
    #[schemars(extend("aliases" = ["table"]))]
    name: String,
    /// Its caslib. By default, the active one.
    #[schemars(extend("aliases" = ["lib"]))]
    caslib: Option<String>,
}

impl Action for Restore {
    fn run(&self, cx: &Context) -> Result<Results> {
        Ok(Results::none().with("version", ops::restore(cx, &self.caslib, &self.name, self.version)?))
    }
}
