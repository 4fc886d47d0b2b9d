use std::sync::Arc;

use arrow::datatypes::{Field, FieldRef, Schema};

use casita_core::table::column::MAX_CHAR_WIDTH;
use casita_core::table::{CasType, Column, Header, Manifest, column};
use casita_engine::ops::Draft;
use casita_engine::prelude::*;
use casita_engine::{Change, Delta, table_name};
use casita_worker::edit::Edit;

/// Renames a table, or adds, renames, relabels, retypes, drops or reorders its columns. Only a new type rewrites the
/// blocks, so a dropped column's bytes stay until its block is rewritten.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct AlterTable {
    /// The table.
    #[schemars(extend("aliases" = ["table"]))]
    name: String,
    /// The caslib. By default, the active one.
    #[schemars(extend("aliases" = ["lib"]))]
    caslib: Option<String>,
    /// The table's new name.
    rename: Option<String>,
    /// Its new label.
    label: Option<String>,
    /// The seconds of idleness after which it is dropped; 0 for never.
    lifetime: Option<f64>,
    /// Changes to single columns. These come first, so the lists below use any new names.
    #[serde(default)]
    columns: Vec<Alteration>,
    /// The only columns to keep.
    #[serde(default)]
    keep: Vec<String>,
    /// Columns to drop.
    #[serde(default)]
    drop: Vec<String>,
    /// Columns to put first, in this order.
    #[serde(default)]
    #[schemars(extend("aliases" = ["order"]))]
    column_order: Vec<String>,
    /// New columns, which are missing in every row. They come last, unless `columnOrder` names them.
    #[serde(default)]
    add: Vec<Addition>,
    /// How many earlier versions to keep from now on. Any beyond that are dropped.
    #[schemars(range(max = 1000))]
    keep_versions: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("shorthand" = "name"))]
struct Addition {
    /// The column.
    name: String,
    /// Its type. By default, double.
    r#type: Option<CasType>,
    /// The bytes of a CHAR or BINARY column. By default, 8.
    length: Option<usize>,
    /// The decimals of a DECQUAD or DECSEXT column.
    #[serde(default)]
    scale: usize,
    /// Its label.
    label: Option<String>,
    /// Its format.
    format: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Alteration {
    /// The column.
    name: String,
    /// Its new name.
    rename: Option<String>,
    /// Its new label.
    label: Option<String>,
    /// Its new format.
    format: Option<String>,
    /// Drops it.
    #[serde(default)]
    drop: bool,
    /// Its new type, which must hold every value exactly. Numbers become dates and times as SAS counts them.
    #[schemars(extend("aliases" = ["type"]))]
    new_type: Option<CasType>,
    /// The new width of a CHAR column, which must hold its longest value.
    length: Option<usize>,
    /// The decimals of a new DECQUAD or DECSEXT type.
    #[serde(default)]
    scale: usize,
}

impl Action for AlterTable {
    fn run(&self, cx: &Context) -> Result<Results> {
        let table = cx.tables.take_turn(cx.tables.entry(&self.caslib, &self.name)?.id)?;
        let mut draft = Draft::of(table.clone());
        let header = &mut draft.header;
        header.label = self.label.clone().unwrap_or(header.label.clone());
        header.lifetime =
            self.lifetime.map_or(header.lifetime, |seconds| Some(seconds).filter(|&seconds| seconds > 0.0));
        header.name = table_name(self.rename.as_ref().unwrap_or(&header.name))?;
        let added =
            self.add.iter().map(|addition| addition.field().map(Arc::new)).collect::<Result<Vec<_>>>()?;
        let stored = Schema::new([&table.header.schema.fields()[..], &added].concat());
        let (schema, kept) = self.new_columns(&table, &added)?;
        header.schema = Arc::new(schema.project(&kept)?);
        column::check(&header.schema)?;
        if header.view.is_some() && header.schema != table.header.schema {
            return Err(Error::parameter("A view's columns cannot be altered. Make the view again."));
        }
        let has_moved = !kept.iter().copied().eq(0..table.header.schema.fields().len());
        if has_moved {
            header.layout = header.layout.project(&kept);
            header.format.indexed =
                (0..kept.len()).filter(|&at| table.header.format.indexed.contains(&kept[at])).collect();
            draft.relabel(|block| Ok(block.with_absent(&added)?.project(&kept)))?;
        }
        let is_retyped =
            |&at: &usize| stored.field(kept[at]).data_type() != draft.header.schema.field(at).data_type();
        let retyped: Vec<usize> = (0..kept.len()).filter(is_retyped).collect();
        if !retyped.is_empty() {
            cx.tables.check_whole(&table)?;
            let old = Header { schema: Arc::new(stored.project(&kept)?), ..draft.header.clone() };
            let input =
                Input::whole(Arc::new(Manifest { header: old, blocks: draft.input().table.blocks.clone() }));
            draft.header.layout = draft.header.layout.after_setting(&retyped);
            draft.edit(cx, &input, input.pieces(), &Edit::Retype)?;
        }
        let mut delta = Delta { keep: self.keep_versions, ..draft.delta() };
        if !retyped.is_empty() && self.columns.iter().all(|alteration| alteration.length.is_none()) {
            delta.header.fit_text(&delta.added);
        }
        delta.is_same_version =
            !has_moved && Header { modified: table.header.modified, ..delta.header.clone() } == table.header;
        cx.writer.commit(Commit::of([Change::Rewrite(table, delta)]))?;
        Ok(Results::none())
    }
}

impl AlterTable {
    /// Every column as altered, and the positions of those that are kept, in their new order.
    fn new_columns(&self, table: &Manifest, added: &[FieldRef]) -> Result<(Schema, Vec<usize>)> {
        let mut fields = [&table.header.schema.fields()[..], added].concat();
        let (mut dropped, finder) = (Vec::new(), column::Finder::new(&table.header.schema));
        for alteration in &self.columns {
            let at = finder.position(&alteration.name)?;
            let stats = || table.blocks.iter().map(|block| &block.stats[at]);
            let longest = stats().map(|stats| stats.longest as usize).max().unwrap_or(0);
            let altered = alteration.apply(&fields[at], longest)?;
            if altered.data_type() != fields[at].data_type() && stats().any(|stats| stats.special_missing) {
                return Err(Error::data(format!(
                    "The column '{}' has special missing values, such as .A, which only a double holds.",
                    alteration.name
                )));
            }
            fields[at] = Arc::new(altered);
            dropped.extend(alteration.drop.then_some(at));
        }
        let schema = Schema::new(fields);
        dropped.extend(column::positions(&schema, &self.drop)?);
        let (keep, first) =
            (column::positions(&schema, &self.keep)?, column::positions(&schema, &self.column_order)?);
        let mut kept: Vec<usize> = (0..schema.fields().len()).collect();
        kept.retain(|at| {
            !dropped.contains(at)
                && (keep.is_empty() || keep.contains(at) || *at >= table.header.schema.fields().len())
        });
        kept.sort_by_key(|at| first.iter().position(|first| first == at).unwrap_or(usize::MAX));
        if kept.is_empty() {
            return Err(Error::parameter(
                "That would leave no columns. Use table.dropTable to drop the table.",
            ));
        }
        Ok((schema, kept))
    }
}

impl Addition {
    fn field(&self) -> Result<Field> {
        let (cas_type, length) =
            (self.r#type.unwrap_or(CasType::Double), checked_width(&self.name, self.length.unwrap_or(8))?);
        let field = Field::new(&self.name, cas_type.data_type(length, self.scale), true);
        let spec =
            ColumnSpec { label: self.label.clone(), format: self.format.clone(), ..ColumnSpec::default() };
        spec.apply(&field.with_char_width((cas_type == CasType::Char).then_some(length)))
    }
}

fn checked_width(column: &str, width: usize) -> Result<usize> {
    let message =
        || format!("The column '{column}' can be CHAR of 1 to {MAX_CHAR_WIDTH} bytes, or else VARCHAR.");
    Some(width)
        .filter(|width| (1..=MAX_CHAR_WIDTH).contains(width))
        .ok_or_else(|| Error::parameter(message()))
}

impl Alteration {
    fn apply(&self, field: &Field, longest: usize) -> Result<Field> {
        let cas_type = match self.new_type {
            None if field.is_text() && self.length.is_some() => CasType::Char,
            asked => asked.unwrap_or(field.cas_type()),
        };
        // CAS has one name for several of Arrow's widths.
        let widens = self.new_type.is_some()
            && matches!(cas_type, CasType::Int32 | CasType::Int64 | CasType::Double)
            && cas_type.data_type(0, 0) != *field.data_type();
        let is_same = cas_type == field.cas_type() && !widens && self.length.is_none() && self.scale == 0;
        let field = if is_same { field.clone() } else { self.retyped(field, cas_type, longest)? };
        let spec =
            ColumnSpec { label: self.label.clone(), format: self.format.clone(), ..ColumnSpec::default() };
        Ok(spec.apply(&field)?.with_name(self.rename.as_ref().unwrap_or(field.name())))
    }

    fn retyped(&self, old: &Field, cas_type: CasType, longest: usize) -> Result<Field> {
        let refuse = |cause: String| Err(Error::parameter(format!("The column '{}' {cause}", self.name)));
        if self.length.is_some() && !matches!(cas_type, CasType::Char | CasType::Varchar | CasType::Binary) {
            return refuse(format!("has no length as {}. Leave that out.", cas_type.name()));
        }
        let width = match cas_type {
            CasType::Char | CasType::Binary => {
                checked_width(&self.name, self.length.unwrap_or(longest.max(1)))?
            }
            _ => longest,
        };
        if width < longest {
            return refuse(format!("has a value of {longest} bytes, which CHAR({width}) cannot hold."));
        }
        let new = old.clone().with_data_type(cas_type.data_type(width, self.scale));
        let new = new.with_char_width((cas_type == CasType::Char).then_some(width));
        // A format stays where it means the same, and a date that becomes a number gets one.
        let is_dated = |field: &Field| field.data_type().is_temporal();
        let format = match (is_dated(old), is_dated(&new)) {
            _ if old.is_text() != new.is_text() => None,
            (true, false) => {
                casita_format::to_sas_numbers(old, &arrow::array::new_empty_array(old.data_type()))?
                    .0
                    .format()
            }
            (_, true) => None,
            (false, false) => old.format(),
        };
        Ok(new.with_format(format.as_ref()))
    }
}
