use casita_engine::prelude::*;

/// Makes a table that shares another's blocks, and so takes no space until one of them changes.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("wholeTable" = true))]
pub(crate) struct CloneTable {
    /// The new table's name.
    target: String,
    /// The table.
    #[schemars(extend("aliases" = ["table"]))]
    name: String,
    /// Its caslib. By default, the active one.
    #[schemars(extend("aliases" = ["lib"]))]
    caslib: Option<String>,
    /// A kept version of the table. By default, the current one.
    version: Option<i64>,
    /// The new table's caslib. By default, the same.
    #[schemars(extend("aliases" = ["targetCaslib"]))]
    target_lib: Option<String>,
    /// Replaces a session table of that name.
    #[serde(default)]
    replace: bool,
    /// Gives the new table global scope.
    #[serde(default)]
    promote: bool,
    /// How many earlier versions the new table keeps.
    #[schemars(range(max = 1000))]
    keep_versions: Option<u32>,
}

impl Action for CloneTable {
    fn run(&self, cx: &Context) -> Result<Results> {
        let source = cx.tables.version(&self.caslib, &self.name, self.version)?;
        let cas_out = CasOut {
            name: Some(casita_engine::table_name(&self.target)?),
            caslib: self.target_lib.clone().or(self.caslib.clone()),
            replace: self.replace,
            promote: self.promote,
            keep_versions: self.keep_versions,
            ..CasOut::default()
        };
        Ok(Results::made(&ops::clone_table(cx, &source, &cas_out)?))
    }
}
