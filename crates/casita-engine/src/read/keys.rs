//! Finds one table's keys in another, for `whereTable` and upserts.

use arrow::datatypes::{DataType, Field};
use casita_core::error::{Error, Result};
use casita_core::table::stats::ColumnStats;
use casita_core::table::{Block, CasType, Column, column};
use casita_worker::lookup::Lookup;

use super::spec::WhereTable;
use super::tables::Tables;
use crate::Input;

#[derive(Clone)]
pub(crate) struct Keys {
    pub lookup: Lookup,
    /// For the stored columns among them: the position, whether it is text, and the statistics of the keys.
    bounds: Vec<(usize, bool, ColumnStats)>,
}

impl Keys {
    /// `pairs` are positions in `table` and in `source`. If `is_unique`, all of the source's columns can be had by key.
    pub(crate) fn new(table: &Input, source: &Input, pairs: &[(usize, usize)], is_unique: bool) -> Self {
        let (keys, own): (Vec<usize>, Vec<usize>) = pairs.iter().copied().unzip();
        let bound = |&(key, own): &(usize, usize)| {
            let stats =
                source.table.blocks.iter().map(|block| block.stats[own].clone()).reduce(ColumnStats::and)?;
            let field = table.schema.field(key);
            (field.data_type() == source.schema.field(own).data_type()).then(|| (key, field.is_text(), stats))
        };
        let has_bounds = table.is_as_stored() && source.is_as_stored();
        let bounds = pairs.iter().filter(|_| has_bounds).filter_map(bound).collect();
        let (scan, own) = match is_unique {
            true => (source.whole_scan(&source.vars), own),
            false => (source.whole_scan(&own), (0..own.len()).collect()),
        };
        let fields = table.schema_of(&keys);
        Self { lookup: Lookup::new(scan, own, keys, fields, is_unique), bounds }
    }

    pub(crate) fn may_be_in(&self, block: &Block) -> bool {
        self.bounds.iter().all(|(column, is_text, keys)| block.stats[*column].may_meet(keys, *is_text))
    }
}

impl Tables<'_> {
    /// The input's rows whose keys `filter` has.
    pub(crate) fn within(self, mut input: Input, filter: Option<&WhereTable>) -> Result<Input> {
        let Some(filter) = filter else { return Ok(input) };
        let (source, finder) = (self.input(&filter.spec())?, column::Finder::new(&input.schema));
        let mut pairs = Vec::new();
        for &own in &source.vars {
            let field = source.schema.field(own);
            let key = if filter.vars.is_empty() {
                finder.find(field.name())
            } else {
                Some(finder.position(field.name())?)
            };
            if let Some(wanted) =
                key.map(|key| input.schema.field(key)).filter(|wanted| !converts(field, wanted))
            {
                return Err(Error::parameter(format!(
                    "The key '{}' is {} in the table, and {} in its whereTable. Convert one of them first.",
                    wanted.name(),
                    wanted.type_name(),
                    field.type_name()
                )));
            }
            pairs.extend(key.map(|key| (key, own)));
        }
        if pairs.is_empty() {
            return Err(Error::parameter(
                "The table and its whereTable have no column in common. Rename the keys to match.",
            ));
        }
        input.within = Some(Keys::new(&input, &source, &pairs, false).into());
        Ok(input)
    }
}

/// Whether values can be converted. One that would change is still refused, when it is written.
pub(crate) fn converts(from: &Field, to: &Field) -> bool {
    let plain = |field: &Field| {
        field.is_number() && !matches!(field.cas_type(), CasType::Date | CasType::Time | CasType::Datetime)
    };
    let zoned = |field: &Field| matches!(field.data_type(), DataType::Timestamp(_, Some(_)));
    let alike = from.is_number() && from.cas_type() == to.cas_type() && zoned(from) == zoned(to);
    from.data_type() == to.data_type()
        || *from.data_type() == DataType::Null
        || plain(from) && plain(to)
        || alike
        || casita_worker::retype::are_sas_and_arrow_dates(from, to)
}
