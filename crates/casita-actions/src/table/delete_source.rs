use casita_engine::prelude::*;

/// Deletes a file from a caslib's data source. A table that maps it is moved to the cache first.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("tuning" = ["removeAccessControls"]))]
pub(crate) struct DeleteSource {
    /// The file.
    #[schemars(extend("aliases" = ["name", "path"]))]
    source: String,
    /// The caslib. By default, the active one.
    #[schemars(extend("aliases" = ["lib"]))]
    caslib: Option<String>,
    /// Does nothing, instead of failing, if the file does not exist.
    #[serde(default)]
    #[schemars(extend("aliases" = ["silent"]))]
    quiet: bool,
}

impl Action for DeleteSource {
    fn run(&self, cx: &Context) -> Result<Results> {
        let caslib = cx.caslibs.get(&self.caslib)?;
        cx.caslibs.check_writable(&caslib)?;
        match cx.caslibs.connector(&caslib)?.delete(cx, &caslib, &self.source) {
            Ok(()) => {
                cx.report.note(format!("The file {} was deleted from caslib {}.", self.source, caslib.name))
            }
            Err(error) if self.quiet && error.kind == ErrorKind::NotFound(Subject::File) => {}
            Err(error) => return Err(error),
        }
        Ok(Results::none())
    }
}
