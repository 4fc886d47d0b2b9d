//! Changes a table in place. New blocks are written first, then one transaction swaps them in.

use casita_catalog::Delta;
use casita_core::error::{ErrorKind, Result, Subject};
use casita_core::ids::WorkerId;
use casita_core::process::now;
use casita_core::table::{Header, column};
use casita_lang::Assignments;
use casita_worker::Piece;
use casita_worker::edit::{Edit, EditRows};

use super::count;
use crate::{Change, Commit, Context, Input, TableSpec};

/// Updates or deletes the rows that `spec` picks. Returns the table's name and their number.
pub fn edit(cx: &Context, spec: &TableSpec, edit: &Edit) -> Result<(String, u64)> {
    let table = cx.tables.to_change(spec)?;
    let input = Input::new(table.manifest.clone(), Vec::new(), spec)?;
    let mut header = Header { modified: now(), ..table.header.clone() };
    if let Edit::Set(pairs) = edit {
        Assignments::compile(pairs, &input.schema)?;
        let set = column::positions(&header.schema, &pairs.iter().map(|(name, _)| name).collect::<Vec<_>>())?;
        header.layout = header.layout.after_setting(&set);
    }

    let mut pieces = input.pieces();
    if table.blocks.iter().any(|block| block.is_mapped_from_source()) {
        if count(cx.workers, &input)? == 0 {
            return Ok((header.name, 0));
        }
        // The whole table leaves its source file, so no block is skipped.
        pieces = Input::whole(table.manifest.clone()).pieces();
    }
    let (delta, rows) = rewrite_blocks(cx, &input, pieces, edit, header)?;
    if rows > 0 {
        cx.writer.commit(Commit::of([Change::Rewrite(table.clone(), delta)]))?;
    }
    Ok((table.header.name.clone(), rows))
}

/// What swaps the pieces' blocks for edited ones, and the number of rows that were picked.
pub fn rewrite_blocks(
    cx: &Context,
    input: &Input,
    pieces: Vec<(WorkerId, Piece)>,
    edit: &Edit,
    header: Header,
) -> Result<(Delta, u64)> {
    let target = cx.writer.output_with(header.clone())?.target_in_place();
    let columns: Vec<usize> = (0..input.schema.fields().len()).collect();
    let task = |scan| EditRows { scan, edit: edit.clone(), target: target.clone() };
    let edited = cx.workers.for_each_piece(input, &columns, pieces.clone(), task)?;
    let (mut delta, mut rows) = (Delta::new(header), 0);
    for ((_, Piece { block, .. }), edited) in pieces.into_iter().zip(edited) {
        if let Some((picked, blocks)) = edited {
            rows += picked;
            delta.removed.push(block);
            delta.added.extend(blocks);
        }
    }
    Ok((delta, rows))
}

/// Drops the session's table of that name, else the global one. With `quiet`, there need be neither.
pub fn drop_table(cx: &Context, caslib: &Option<String>, name: &str, quiet: bool) -> Result<()> {
    let table = match cx.tables.entry(caslib, name) {
        Err(error) if quiet && error.kind == ErrorKind::NotFound(Subject::Table) => return Ok(()),
        found => found?,
    };
    let (scope, Header { name, caslib, .. }) =
        (if table.is_global() { "global" } else { "session" }, &table.header);
    cx.report.note(format!("The {scope} table {name} was dropped from caslib {caslib}."));
    cx.writer.commit(Commit::of([Change::Drop(table)])).map(drop)
}
