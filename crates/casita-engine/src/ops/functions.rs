//! Runs a user's Python function where a table's rows are, in one of four modes.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use casita_compute::order;
use casita_core::error::{Error, Result};
use casita_core::ids::WorkerId;
use casita_core::table::{Block, Layout, column};
use casita_worker::copy::CopyRows;
use casita_worker::functions::{CallFunction, Called, Chunk};
use casita_worker::{Piece, Scan};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_bytes::ByteBuf;

use super::{Distributed, Need, copy_table, distribute};
use crate::{CasOut, Context, Created, Input, TableSpec};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    table: TableSpec,
    mode: Option<Mode>,
    cas_out: Option<CasOut>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
enum Mode {
    Local,
    Single,
    ByGroup,
    Concurrent,
}

pub enum Ran {
    Values(Vec<ByteBuf>),
    Table(Created),
}

impl Run {
    /// `function` and `options` mean something only to `casita.functions`.
    pub fn run(&self, cx: &Context, function: &[u8], options: Option<&[Vec<u8>]>) -> Result<Ran> {
        let input = cx.tables.input(&self.table)?;
        cx.report.set_subject(input.name());
        let mode = self.mode(&input, options.is_some())?;
        let columns = input.vars_and_keys();
        let among = |wanted: &[usize]| -> Vec<usize> {
            wanted.iter().filter_map(|key| columns.iter().position(|column| column == key)).collect()
        };
        let (keys, order, schema) =
            (among(&input.group_by), among(&input.order_by), input.schema_of(&columns));
        if let Some(cas_out) = self.cas_out.clone() {
            // A name that is taken is refused before the work. The columns are not known until after it.
            let (partition, order_by, index_vars) = Default::default();
            cx.writer.output(&CasOut { partition, order_by, index_vars, ..cas_out }, &schema)?;
        }
        let format = cx.writer.temporary(&schema, Layout::Spread)?.header.format;
        let task = |scan, options: Vec<ByteBuf>, even_if_empty| CallFunction {
            function: function.to_vec().into(),
            scan,
            keys: keys.clone(),
            order: order.clone(),
            options,
            even_if_empty,
            format: format.clone(),
        };
        let once = |(worker, scan), even_if_empty| (worker, task(scan, vec![ByteBuf::new()], even_if_empty));
        let run = |tasks: Vec<(WorkerId, CallFunction)>| -> Result<Vec<Called>> {
            Ok(cx.workers.run_blocking(tasks)?.into_iter().flatten().collect())
        };
        let workers = cx.workers.live()?;
        let whole = |need| {
            distribute(cx, &input, &columns, need)
                .map(|Distributed { input, .. }| input.whole_scan(&input.vars))
        };
        let called = match mode {
            Mode::Local => {
                let called = run(input.scans(&columns).into_iter().map(|scan| once(scan, false)).collect())?;
                match called.iter().any(|called| called.calls > 0) {
                    true => called,
                    false => run(vec![once((workers[0], input.scan(&columns, Vec::new())), true)])?,
                }
            }
            Mode::Single => {
                let rows = input.table.rows_by_worker(&workers);
                let fullest =
                    workers.iter().rev().copied().max_by_key(|worker| rows.get(worker)).unwrap_or(workers[0]);
                run(vec![once((fullest, whole(Need::Single(fullest))?), true)])?
            }
            Mode::ByGroup => {
                let scans = distribute(cx, &input, &columns, Need::ByKey(keys.clone()))?.scans();
                run(scans.into_iter().map(|scan| once(scan, false)).collect())?
            }
            Mode::Concurrent => {
                let (options, scan) = (options.unwrap_or_default(), whole(Need::Everywhere)?);
                let share = |(turn, &worker): (usize, &WorkerId)| {
                    let own = options.iter().skip(turn).step_by(workers.len());
                    (worker, task(scan.clone(), own.map(|option| option.clone().into()).collect(), true))
                };
                let shares = cx
                    .workers
                    .run_blocking(workers.iter().enumerate().take(options.len()).map(share).collect())?;
                let mut shares: Vec<_> = shares.into_iter().map(Vec::into_iter).collect();
                (0..options.len()).filter_map(|option| shares[option % workers.len()].next()).collect()
            }
        };
        match &self.cas_out {
            Some(cas_out) => {
                store(cx, called.into_iter().flat_map(|called| called.chunks).collect(), cas_out)
                    .map(Ran::Table)
            }
            None => values_in_order(called, keys.len()).map(Ran::Values),
        }
    }

    fn mode(&self, input: &Input, has_options: bool) -> Result<Mode> {
        let grouped = !input.group_by.is_empty();
        let implied = match (grouped, has_options) {
            (true, _) => Mode::ByGroup,
            (_, true) => Mode::Concurrent,
            _ => Mode::Local,
        };
        let mode = self.mode.unwrap_or(implied);
        Err(Error::parameter(match (mode == Mode::ByGroup, mode == Mode::Concurrent) {
            (true, _) if !grouped => "mode=\"byGroup\" needs groups: give the table a `groupBy`.",
            (false, _) if grouped => {
                "The table has a `groupBy`, which only mode=\"byGroup\" uses. Remove one of them."
            }
            (_, true) if !has_options => {
                "mode=\"concurrent\" needs `options`: the function is called for each."
            }
            (_, false) if has_options => "Only mode=\"concurrent\" takes `options`.",
            _ => return Ok(mode),
        }))
    }
}

/// By-groups' values come in the order of their keys.
fn values_in_order(called: Vec<Called>, key_count: usize) -> Result<Vec<ByteBuf>> {
    let (mut values, mut keys, mut starts, mut groups) = (Vec::new(), Vec::new(), Vec::new(), 0);
    for called in called {
        values.extend(called.values);
        for batch in called.keys {
            starts.push(groups);
            groups += batch.0.num_rows();
            keys.push(batch.0.columns().to_vec());
        }
    }
    if keys.is_empty() {
        return Ok(values);
    }
    let sorted = order::sorted_rows(&keys, &vec![false; key_count], None)?;
    Ok(sorted.into_iter().map(|(batch, row)| std::mem::take(&mut values[starts[batch] + row])).collect())
}

/// Makes one table of those that the function returned.
fn store(cx: &Context, chunks: Vec<Chunk>, cas_out: &CasOut) -> Result<Created> {
    let schema = common_schema(&chunks)?;
    let output = cx.writer.temporary(&schema, Layout::Spread)?;
    let (mut blocks, mut casts) = (Vec::new(), Vec::new());
    for (position, chunk) in (0..).zip(chunks).filter(|(_, chunk)| !chunk.blocks.is_empty()) {
        let same =
            |(a, b): (&Arc<Field>, &Arc<Field>)| a.name() == b.name() && a.data_type() == b.data_type();
        if chunk.schema.fields().iter().zip(schema.fields()).all(same) {
            blocks.extend(chunk.blocks.into_iter().map(|block| Block { start: position, ..block }));
            continue;
        }
        let worker = chunk.blocks[0].active().ok_or_else(|| Error::internal("a new block has no home"))?;
        let columns = column::positions(&chunk.schema, &names(&schema))?;
        let scan = Scan {
            table: "the function's result".into(),
            schema: Arc::new(chunk.schema.project(&columns)?),
            stored: chunk.schema,
            selections: Vec::new(),
            within: None,
            columns,
            pieces: chunk
                .blocks
                .into_iter()
                .map(|block| Piece { block: block.into(), position, rows: None })
                .collect(),
        };
        casts.push((worker, CopyRows { scan, target: output.target() }));
    }
    blocks.extend(cx.workers.run(casts)?.concat());
    copy_table(cx, &cx.writer.hold(&output, blocks)?, cas_out)
}

fn names(schema: &Schema) -> Vec<&str> {
    schema.fields().iter().map(|field| field.name().as_str()).collect()
}

/// Tables of no rows have a say only when there are no others, since their types are often guesses.
fn common_schema(chunks: &[Chunk]) -> Result<SchemaRef> {
    let mut filled = chunks.iter().filter(|chunk| !chunk.blocks.is_empty());
    let first = filled.next().or(chunks.first()).ok_or_else(|| {
        Error::data(
            "The function returned no table, so `casOut` has no columns. Return one, even with no rows.",
        )
    })?;
    let mut fields: Vec<Field> = first.schema.fields().iter().map(|field| Field::clone(field)).collect();
    for Chunk { schema, .. } in filled {
        let differ = || {
            let (ours, theirs) = (names(&first.schema).join(", "), names(schema).join(", "));
            Error::data(format!(
                "The function returned tables with different columns: ({ours}) and ({theirs})."
            ))
        };
        if schema.fields().len() != fields.len() {
            return Err(differ());
        }
        let finder = column::Finder::new(schema);
        for field in &mut fields {
            let other = schema.field(finder.find(field.name()).ok_or_else(differ)?).data_type();
            let common = common_type(field.data_type(), other).ok_or_else(|| {
                let (name, own) = (field.name(), field.data_type());
                Error::data(format!(
                    "The function returned '{name}' as {own} and as {other}. Give it one type."
                ))
            })?;
            field.set_data_type(common);
        }
    }
    Ok(Arc::new(Schema::new(fields)))
}

fn common_type(a: &DataType, b: &DataType) -> Option<DataType> {
    let number = |data_type: &DataType| data_type.is_integer() || data_type.is_floating();
    match (a, b) {
        (DataType::Null, other) | (other, DataType::Null) => Some(other.clone()),
        _ if a == b => Some(a.clone()),
        _ if a.is_integer() && b.is_integer() => Some(DataType::Int64),
        _ => (number(a) && number(b)).then_some(DataType::Float64),
    }
}
