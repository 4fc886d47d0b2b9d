use std::path::{Path, PathBuf};

use casita_engine::connector::SaveRequest;
use casita_engine::prelude::*;
use casita_io::ExportOptions;

/// Writes a table to a path on the caller's machine, whole or not at all. It needs no caslib.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Export {
    /// The table. Its `groupBy` and `orderBy` sort what is written.
    table: TableSpec,
    /// The file, whose name chooses its format as in `save`, or the folder for `partitionBy`.
    path: String,
    /// Replaces what has that name.
    #[serde(default)]
    replace: bool,
    /// How to write the file.
    #[serde(default)]
    #[schemars(extend("aliases" = ["export"]))]
    export_options: ExportOptions,
}

impl Action for Export {
    fn run(&self, cx: &Context) -> Result<Results> {
        // A client of the server keeps to the caslibs that it was given.
        if cx.session.confinement().is_some() {
            return Err(Error::parameter("A client of a server cannot name a path. Use table.save."));
        }
        let input = cx.tables.input(&self.table)?;
        let request = SaveRequest {
            name: &self.path,
            replace: self.replace,
            compress: input.table.header.format.compress,
            password: None,
            options: &self.export_options,
            permission: None,
        };
        let path = without_links(&self.path)?;
        ops::save_to(cx, &ops::in_saving_order(cx, input)?, &request, &path)?;
        Ok(Results::none().with("path", path.to_string_lossy()))
    }
}

fn without_links(typed: &str) -> Result<PathBuf> {
    let path = std::path::absolute(typed).map_err(|_| Error::parameter("`path` must name a file."))?;
    let followed = |existing: &Path| {
        Some(
            existing
                .canonicalize()
                .ok()?
                .components()
                .chain(path.strip_prefix(existing).ok()?.components())
                .collect(),
        )
    };
    Ok(path.ancestors().find_map(followed).unwrap_or(path.clone()))
}
