//! Runs INSERT, UPDATE, DELETE and MERGE. All their queries read the table as it was, and one commit follows.

use std::collections::HashSet;

use casita_compute::hash;
use casita_core::table::{Layout, Partitioning, column};
use casita_engine::ops::Draft;
use casita_engine::prelude::*;

use super::stages::Stages;
use crate::statement::writes::{ADDRESS, Effect, SOURCE, TARGET, Write};
use crate::{Bound, TableName};

/// A block's rewriter reads the changes to about this many blocks, to find its own.
const BLOCKS_A_BUCKET: usize = 4;
const MOST_BUCKETS: usize = 512;

/// A statement whose names and types are checked, and that has its table's turn.
pub(super) struct Prepared {
    draft: Draft,
    /// Each with the positions of its columns.
    clauses: Vec<(Effect, Vec<usize>, Bound)>,
}

/// If `is_dry`, no row is read, and the statement cannot be run.
pub(super) fn prepare(cx: &Context, backend: &mut Stages, write: &Write, is_dry: bool) -> Result<Prepared> {
    let draft =
        Draft::of(cx.tables.to_change(&TableSpec::named(write.table.caslib.as_deref(), &write.table.name))?);
    let own = |name: &str| TableName { caslib: None, name: name.to_owned() };
    backend.named.push((own(TARGET), Input::with_addresses(&draft.table, ADDRESS)));
    if let Some(select) = write.source()? {
        let query = crate::bind(select, backend)?;
        let rows = match is_dry {
            true => cx
                .writer
                .hold(&cx.writer.temporary(&query.validate(backend)?, Layout::Spread)?, Vec::new())?,
            false => backend.hold(&query, Layout::Spread)?,
        };
        backend.named.push((own(SOURCE), rows));
    }
    let (schema, mut clauses) = (&draft.header.schema, Vec::new());
    for clause in &write.clauses {
        let columns = match clause.effect {
            Effect::Insert if clause.columns.is_empty() => (0..schema.fields().len()).collect(),
            _ => column::positions(schema, &clause.columns)?,
        };
        let mut seen = HashSet::new();
        if let Some(&twice) = columns.iter().find(|&&column| !seen.insert(column)) {
            return Err(Error::parameter(format!(
                "The column '{}' is given two values. Keep one.",
                schema.field(twice).name()
            )));
        }
        let fields: Vec<_> = columns.iter().map(|&column| schema.field(column)).collect();
        let query = crate::bind(clause.select(&fields)?, backend).map_err(without_addresses)?;
        let address = if clause.effect == Effect::Insert { 0 } else { ADDRESS.len() };
        clause.check_count(query.validate(backend)?.fields().len().saturating_sub(address), columns.len())?;
        clauses.push((clause.effect, columns, query));
    }
    Ok(Prepared { draft, clauses })
}

/// DataFusion would complain that the addresses are not grouped.
fn without_addresses(error: Error) -> Error {
    match error.to_string().contains(ADDRESS[0]) && error.to_string().contains("GROUP BY") {
        true => Error::parameter(
            "A row's new value cannot be an aggregate. Put it in a subquery: (SELECT sum(x) FROM t).",
        ),
        false => error,
    }
}

impl Prepared {
    pub(super) fn explain(&self) -> String {
        let table = &self.draft.header.name;
        let step = |(effect, _, query): &(Effect, _, Bound)| {
            let verb = match effect {
                Effect::Insert => "Insert into",
                Effect::Update => "Update",
                Effect::Delete => "Delete from",
            };
            let plan = query.explain().replace(TARGET, table).replace('\u{1}', "").replace('\n', "\n  ");
            format!("{verb} {table}\n  {plan}\n")
        };
        self.clauses.iter().map(step).collect()
    }

    pub(super) fn run(self, cx: &Context, backend: &mut Stages) -> Result<Results> {
        let Self { mut draft, clauses } = self;
        let buckets = (draft.table.blocks.len() / BLOCKS_A_BUCKET).clamp(1, MOST_BUCKETS) as u32;
        let by_block = Partitioning {
            keys: vec![0],
            order: Vec::new(),
            buckets,
            hash_version: hash::VERSION,
            sorted: false,
        };
        let mut patches = Vec::new();
        for (effect, columns, query) in clauses {
            if effect == Effect::Insert {
                let rows = backend.hold(&query, Layout::Spread)?;
                draft.insert(cx, &rows, &columns)?;
                cx.writer.discard(&rows)?;
            } else {
                patches.push((backend.hold(&query, Layout::Partitioned(by_block.clone()))?, columns));
            }
        }
        draft.patch(cx, &patches)?;
        patches.iter().try_for_each(|(rows, _)| cx.writer.discard(rows))?;
        draft.add_waiting(cx)?;
        let table = draft.header.name.clone();
        let ops::Counts { inserted, updated, deleted } = draft.commit(cx)?;
        cx.report.set_subject(&table);
        cx.report.note(format!(
            "In {table}, {inserted} rows were inserted, {updated} updated and {deleted} deleted."
        ));
        Ok(Results::none()
            .with("rowsInserted", inserted)
            .with("rowsUpdated", updated)
            .with("rowsDeleted", deleted))
    }
}
