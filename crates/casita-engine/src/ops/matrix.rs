//! A table's numbers as one file in the cache, which every process that asks for them maps.

use std::fs::File;
use std::io::ErrorKind;

use arrow::buffer::Buffer;
use casita_catalog::{Queue, StoredMatrix, TableVersion, Tx};
use casita_compute::matrix::Matrix;
use casita_core::error::{Error, Result};
use casita_core::ids::WorkerId;
use casita_core::table::{CacheFile, column};
use casita_store::mapping;
use casita_worker::matrix::{Locate, WriteMatrix};
use serde_json::json;

use super::{count_pieces, in_order};
use crate::{Context, Input, TableSpec};

/// The bytes outlive the file, the table and the session.
pub fn shared_matrix(
    cx: &Context,
    spec: &TableSpec,
    dtype: Option<&str>,
    by_column: bool,
) -> Result<(Matrix, Buffer)> {
    if spec.where_table.is_some() {
        return Err(Error::parameter(
            "A shared matrix belongs to one table, and so takes no whereTable. Copy the rows first.",
        ));
    }
    let snapshot = cx.tables.snapshot(spec)?;
    let mut input = cx.tables.describe(&TableSpec { snapshot: Some(snapshot.id()), ..spec.clone() })?;
    let planned = plan(&input, dtype, by_column)?;
    input.sort_by = input.reading_order();
    let order: Vec<_> = input.sort_by.iter().map(|key| (key.column, key.descending)).collect();
    let key = json!([input.selections(), input.vars, order, planned]).to_string();
    let (table, find) = (snapshot.table(), |tx: &Tx| tx.matrix(snapshot.table(), &key));
    let found = match cx.attempt.read(find)? {
        None => cx.tables.in_turn(Queue::Matrices(table.id), find)?,
        found => found,
    };
    match found {
        Some(stored) => open(cx, &stored),
        None => write(cx, table, &key, input, planned),
    }
}

/// The type does not depend on which rows are chosen.
fn plan(input: &Input, dtype: Option<&str>, by_column: bool) -> Result<Matrix> {
    let (schema, stored) = (input.schema_of(&input.vars), column::Finder::new(&input.table.header.schema));
    let has_nulls = |at: usize| match stored.find(schema.field(at).name()).filter(|_| input.keeps_names()) {
        Some(column) => input.table.blocks.iter().any(|block| block.stats[column].nulls > 0),
        None => true,
    };
    Matrix::plan(&schema, has_nulls, dtype, by_column)
}

fn write(
    cx: &Context,
    table: &TableVersion,
    key: &str,
    input: Input,
    planned: Matrix,
) -> Result<(Matrix, Buffer)> {
    cx.tables.check_whole(&input.table)?;
    let input = in_order(cx, input)?;
    let (mut matrix, mut pieces, mut starts) = (planned, Vec::new(), Vec::new());
    for ((_, piece), rows) in count_pieces(cx.workers, &input)? {
        pieces.push(piece);
        starts.push(matrix.rows);
        matrix.rows += rows;
    }
    if matrix.bytes() == 0 {
        return Ok((matrix, Vec::<u64>::new().into()));
    }
    let live = cx.workers.live()?;
    let held = cx.attempt.read(|tx| {
        live.iter().map(|&worker| Ok((tx.bytes_on(worker)?, worker))).collect::<Result<Vec<_>>>()
    })?;
    let worker = held.into_iter().min().map_or(live[0], |(_, emptiest)| emptiest);
    let task = WriteMatrix { scan: input.scan(&input.vars, pieces), starts, matrix: matrix.clone() };
    let file = cx.workers.run(vec![(worker, task)])?.remove(0);
    let bytes = map(cx, worker, &file)?.ok_or_else(|| {
        Error::parameter(format!(
            "The cache of {} is on another machine, where this process cannot map it. Leave out shared=True.",
            cx.workers.root().name_of(worker)
        ))
    })?;
    let held =
        cx.report.usage().held().into_iter().find(|&(own, _)| own == worker).map_or(0, |(_, bytes)| bytes);
    cx.attempt.write(|tx| {
        tx.check_epoch(cx.workers.root().epoch)?;
        tx.add_matrix(table, key, &json!(matrix).to_string(), worker, &file)?;
        tx.reserve(cx.attempt.id, worker, held.saturating_sub(file.bytes))?;
        tx.check_quota(cx.workers.root(), worker)
    })?;
    cx.report.usage().committed(worker, &file);
    Ok((matrix, bytes))
}

fn open(cx: &Context, stored: &StoredMatrix) -> Result<(Matrix, Buffer)> {
    match map(cx, stored.worker, &stored.file)? {
        Some(bytes) => Ok((serde_json::from_str(&stored.shape).map_err(Error::internal)?, bytes)),
        None => {
            cx.attempt.write(|tx| tx.retire_matrix(stored.id))?;
            Err(Error::stale("The matrix keeps being removed."))
        }
    }
}

/// `None` unless the file is here, and whole.
fn map(cx: &Context, worker: WorkerId, file: &CacheFile) -> Result<Option<Buffer>> {
    match File::open(cx.attempt.job.ask(worker, Locate(file.clone()))?) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        opened => Ok(Some(mapping::map(&opened?)?).filter(|bytes| bytes.len() as u64 == file.bytes)),
    }
}
