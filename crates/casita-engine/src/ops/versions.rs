//! Gives a table blocks that another has, without copying them.

use casita_catalog::{Delta, Entry, TableVersion};
use casita_core::error::{Error, Result};
use casita_core::process::now;
use casita_core::table::{Block, Header};

use crate::{CasOut, Change, Commit, Context, Created, Precondition};

/// Makes a kept version the next one of its table, and gives that one's number.
pub fn restore(cx: &Context, caslib: &Option<String>, name: &str, number: i64) -> Result<i64> {
    let table = cx.tables.take_turn(cx.tables.entry(caslib, name)?.id)?;
    let wanted = cx.tables.version(caslib, name, Some(number))?;
    if wanted.id == table.id {
        cx.report.note(format!("Version {number} of {} is the current one already.", table.header.name));
        return Ok(number);
    }
    if wanted.history.kept_for != Some(table.id) {
        return Err(Error::stale("The table keeps being replaced."));
    }
    let (kept, blocks, unchanged) = shared(cx, &wanted)?;
    let Header { caslib, name, lifetime, .. } = table.header.clone();
    let next = table.history.number + 1;
    cx.report.note(format!("{name} is as it was in version {number}, and that is now version {next}."));
    let header = Header { caslib, name, lifetime, modified: now(), ..kept.header.clone() };
    let delta = Delta {
        removed: table.blocks.clone(),
        added: blocks,
        shared_with: Some(kept.id),
        ..Delta::new(header)
    };
    cx.writer
        .commit(Commit { preconditions: vec![unchanged], changes: vec![Change::Rewrite(table, delta)] })?;
    Ok(next)
}

/// Of `cas_out`, only the name, the scope and `keepVersions` count.
pub fn clone_table(cx: &Context, source: &Entry, cas_out: &CasOut) -> Result<Created> {
    if source.header.view.is_some() {
        return Err(Error::parameter("A view has no blocks to share. Copy its rows with table.copyTable."));
    }
    let (table, blocks, unchanged) = shared(cx, source)?;
    let mut output = cx.writer.output(cas_out, &table.header.schema)?.arranged();
    let Header { caslib, name, created, modified, .. } = output.header;
    output.header = Header { caslib, name, created, modified, lifetime: None, ..table.header.clone() };
    output.shared_with = Some(table.id);
    Ok(cx
        .writer
        .commit(Commit { preconditions: vec![unchanged], changes: vec![Change::Create(output, blocks)] })?
        .table())
}

/// The precondition says that none of the blocks' homes has been retired.
fn shared(cx: &Context, source: &Entry) -> Result<(TableVersion, Vec<Block>, Precondition)> {
    let table = cx.tables.lease(source.id)?;
    cx.tables.check_whole(&table)?;
    let blocks = table.blocks.iter().map(|block| Block { id: None, ..Block::clone(block) }).collect();
    Ok((table, blocks, Precondition::AtVersion(source.id, source.version)))
}
