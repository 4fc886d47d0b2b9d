//! The table that `badRows` names, of the rows that a load could not read.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use casita_core::error::{Error, Result};
use casita_core::table::{Header, Layout, name};
use casita_io::Reject;

use super::{Columns, Draft, copy_rows};
use crate::write::deal::Dealer;
use crate::{CasOut, Change, Context, Input, Output, TableSpec};

fn schema() -> SchemaRef {
    let column = |(name, data_type)| Field::new(name, data_type, true);
    let columns = [
        ("file", DataType::Utf8),
        ("line", DataType::Int64),
        ("reason", DataType::Utf8),
        ("text", DataType::Utf8),
    ];
    Arc::new(Schema::new(columns.map(column).to_vec()))
}

/// Gathers them in a temporary table, which is begun with the first.
#[derive(Default)]
pub(super) struct Rejects<'a>(Option<(Output, Dealer<'a>)>);

impl<'a> Rejects<'a> {
    pub(super) fn push(&mut self, cx: &'a Context, rows: Vec<Reject>) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        if self.0.is_none() {
            let output = cx.writer.temporary(&schema(), Layout::Spread)?;
            let dealer = Dealer::new(cx, output.target())?;
            self.0 = Some((output, dealer));
        }
        let texts = |text: fn(&Reject) -> &String| {
            Arc::new(StringArray::from_iter_values(rows.iter().map(text))) as ArrayRef
        };
        let lines = Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.line as i64)));
        let columns = vec![texts(|row| &row.file), lines, texts(|row| &row.reason), texts(|row| &row.text)];
        let batch = RecordBatch::try_new(schema(), columns)?;
        self.0.as_mut().map_or(Ok(()), |(_, dealer)| dealer.push(vec![batch]))
    }

    pub(super) fn discard(self) -> Result<()> {
        self.0.map_or(Ok(()), |(_, dealer)| dealer.discard())
    }

    pub(super) fn finish(self, cx: &Context) -> Result<Option<Input>> {
        self.0.map(|(output, dealer)| cx.writer.hold(&output, dealer.finish()?)).transpose()
    }
}

/// What stores `rows` as the table `name`, beside the table `good` that has the others. It gets `like`'s scope. A table
/// that has the name already keeps its rows, unless `like` replaces it.
pub fn storing_rejects(
    cx: &Context,
    rows: Option<&Input>,
    name: &str,
    good: &Header,
    like: &CasOut,
) -> Result<Option<Change>> {
    if name::same(name, &good.name) || ["", "TRUE", "FALSE"].contains(&&*name::key(name.trim())) {
        return Err(Error::parameter(
            "`badRows` takes the name of another table, for the rows that cannot be read.",
        ));
    }
    if let Some(rows) = rows {
        let (count, name) = (rows.table.rows(), name::key(name));
        cx.report.warn(format!("{count} row(s) could not be read, and are in the table {name}."));
    }
    let caslib = Some(good.caslib.clone());
    let is_kept = |old: &crate::Entry| old.is_global() || !like.replace && !like.promote;
    if cx.tables.find(&caslib, name)?.filter(is_kept).is_some() {
        let table = cx.tables.to_change(&TableSpec::named(caslib.as_deref(), name))?;
        if !table
            .header
            .schema
            .fields()
            .iter()
            .map(|field| field.name())
            .eq(schema().fields().iter().map(|field| field.name()))
        {
            return Err(Error::conflict(format!(
                "The table {} is not one of bad rows. Give `badRows` another name.",
                table.header.name
            )));
        }
        let mut draft = Draft::of(table);
        rows.map(|rows| draft.append(cx, rows, Columns::Same)).transpose()?;
        return Ok(draft.change(None));
    }
    let cas_out = CasOut {
        name: Some(name.to_owned()),
        caslib,
        replace: like.replace,
        promote: like.promote,
        ..CasOut::default()
    };
    let output = cx.writer.output(&cas_out, &schema())?;
    let blocks = rows.map(|rows| copy_rows(cx.workers, rows, &rows.vars, &output.target())).transpose()?;
    Ok(Some(Change::Create(output, blocks.unwrap_or_default())))
}
