use casita_engine::prelude::*;

/// Lists a table's versions, oldest first. Bytes are those of the files that no other version or table has.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Versions {
    /// The table.
    #[schemars(extend("aliases" = ["table"]))]
    name: String,
    /// Its caslib. By default, the active one.
    #[schemars(extend("aliases" = ["lib"]))]
    caslib: Option<String>,
}

impl Action for Versions {
    fn run(&self, cx: &Context) -> Result<Results> {
        let versions = cx.tables.versions(&self.caslib, &self.name)?;
        let each = || versions.iter().map(|(version, _)| version);
        let table = ResultTable::new("Versions")
            .int("Version", each().map(|version| version.history.number))
            .times("Time", each().map(|version| version.history.made.unwrap_or(version.header.modified)))
            .text("Action", each().map(|version| &version.history.made_by))
            .int("Rows", each().map(|version| version.rows))
            .int("Bytes", versions.iter().map(|&(_, bytes)| bytes));
        Ok(table.into())
    }
}
