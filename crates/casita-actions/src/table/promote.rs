use casita_core::ids::Scope;
use casita_core::table::Header;
use casita_engine::prelude::*;
use casita_engine::{Change, Precondition, table_name};

/// Gives a session table global scope, where every session on the root sees it and it outlives the process.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("wholeTable" = true))]
pub(crate) struct Promote {
    /// The session table.
    #[schemars(extend("aliases" = ["table"]))]
    name: String,
    /// Its caslib. By default, the active one.
    #[schemars(extend("aliases" = ["lib"]))]
    caslib: Option<String>,
    /// The global table's name. By default, the same.
    target: Option<String>,
    /// The global table's caslib. By default, the same.
    #[schemars(extend("aliases" = ["targetCaslib"]))]
    target_lib: Option<String>,
    /// Swaps out a global table of that name in the same step, so that readers never find it absent.
    #[serde(default)]
    replace: bool,
    /// With False, the session keeps its table and a copy is promoted.
    drop: Option<bool>,
    /// Does nothing, instead of failing, if there is no such session table.
    #[serde(default)]
    #[schemars(extend("aliases" = ["silent"]))]
    quiet: bool,
    /// Fails unless the global table is still at this version, which is 0 if there is none.
    if_version: Option<i64>,
}

impl Action for Promote {
    fn run(&self, cx: &Context) -> Result<Results> {
        let source = cx.caslibs.get(&self.caslib)?;
        let Some(entry) = cx.tables.in_scope(Scope::Session(cx.session.id), &source, &self.name)? else {
            let remedy = match cx.tables.in_scope(Scope::Global, &source, &self.name)? {
                _ if self.quiet => return Ok(Results::none()),
                Some(_) => {
                    "The table of that name is already global; stage a new version under another name."
                }
                None => "Load or make it in this session first.",
            };
            let cause = format!("There is no session-scope table {} in caslib {}.", self.name, source.name);
            return Err(Error::not_found(Subject::Table, format!("{cause} {remedy}")));
        };
        let target = if self.target_lib.is_some() { cx.caslibs.get(&self.target_lib)? } else { source };
        let name = table_name(self.target.as_ref().unwrap_or(&self.name))?;
        cx.report.set_subject(&name);
        let header = Header { caslib: target.name, name, ..entry.header.clone() };
        let note = format!("The table {} is now global, as {}.", entry.header.name, header.title());
        let mut preconditions = vec![Precondition::AtVersion(entry.id, entry.version)];
        preconditions.extend(self.if_version.map(|wanted| Precondition::GlobalAt {
            caslib: header.caslib.clone(),
            name: header.name.clone(),
            wanted,
            since: header.created,
        }));
        let table = cx.tables.lease(entry.id)?;
        let output = cx.writer.global_output(header, self.replace)?.following(&table);
        let change = match self.drop {
            Some(false) => Change::Create(output, ops::duplicate_blocks(cx, &table)?),
            _ => Change::Rename(table, output),
        };
        cx.writer.commit(Commit { preconditions, changes: vec![change] })?;
        cx.report.note(note);
        Ok(Results::none())
    }
}
