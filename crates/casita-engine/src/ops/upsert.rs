//! Replaces the rows whose keys a source has, and adds the source's others.

use casita_core::error::{Error, Result};
use casita_core::table::column;
use casita_worker::edit::{CopyOthers, Edit};
use casita_worker::lookup::CheckKeys;

use super::append::matching_columns;
use super::copy::temporary_copy;
use super::{Columns, Draft};
use crate::read::keys::Keys;
use crate::{Context, Input};

impl Draft {
    pub fn upsert(&mut self, cx: &Context, source: &Input, on: &[String], rule: Columns) -> Result<()> {
        let (given, new_fields) = matching_columns(&self.header, source, rule)?;
        self.widen(cx, &new_fields)?;
        let names: Vec<&String> = given.iter().map(|&at| source.schema.field(at).name()).collect();
        let (keys, set) =
            (column::positions(&self.header.schema, on)?, column::positions(&self.header.schema, &names)?);
        if keys.is_empty() || keys.iter().any(|key| !set.contains(key)) {
            return Err(Error::parameter(
                "`on` must name one or more columns that both the source and the table have.",
            ));
        }
        let (source, table) = (temporary_copy(cx, source, &given, &self.header.schema)?, self.input());
        let found = Keys::new(&table, &source, &Vec::from_iter(keys.iter().map(|&key| (key, key))), true);
        cx.workers.run_weighing(
            source.table.bytes(),
            vec![(cx.workers.live()?[0], CheckKeys(found.lookup.clone()))],
        )?;

        let mut pieces = table.pieces();
        pieces.retain(|(_, piece)| source.table.rows() > 0 && found.may_be_in(&piece.block));
        self.unsort_if_set(&Vec::from_iter(set.iter().copied().filter(|column| !keys.contains(column))));
        let mut matched = self.edit(cx, &table, pieces, &Edit::Replace(Box::new(found.lookup), set))?;
        matched.sort_unstable();
        matched.dedup();
        if (matched.len() as u64) < source.table.rows() {
            let target = self.waiting_room(cx)?;
            let others = |scan| CopyOthers { scan, left_out: matched.clone(), target: target.clone() };
            let blocks = cx.workers.run_scans(source.scans(&source.vars), others)?.concat();
            self.wait_as_new(blocks);
        }
        cx.writer.discard(&source)?;
        self.add_waiting(cx)
    }
}
