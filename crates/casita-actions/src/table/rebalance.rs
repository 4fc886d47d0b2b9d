use casita_engine::prelude::*;

/// Evens out a table's rows over the workers and restores its copies, in place.
///
/// It moves only the excess, a few blocks at a time, while others read and change the table. A partitioned
/// table keeps its partitioning. If it fails midway, the table is whole, and partly rebalanced.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Rebalance {
    /// The table. By default, every table.
    #[schemars(extend("aliases" = ["table"]))]
    name: Option<String>,
    /// The table's caslib. With no `name`, only this caslib's tables are rebalanced.
    #[schemars(extend("aliases" = ["lib"]))]
    caslib: Option<String>,
    /// A new number of extra copies.
    #[schemars(extend("aliases" = ["replication"]))]
    copies: Option<usize>,
}

impl Action for Rebalance {
    fn run(&self, cx: &Context) -> Result<Results> {
        let mut tables = match (&self.name, &self.caslib) {
            (Some(name), _) => vec![cx.tables.entry(&self.caslib, name)?],
            (None, Some(_)) => cx.tables.list(&self.caslib)?,
            (None, None) => cx.tables.every()?,
        };
        tables.retain(|table| {
            !table.dropped && table.history.kept_for.is_none() && table.header.view.is_none()
        });
        let copies = self.copies.map(|copies| cx.writer.copies(Some(copies))).transpose()?;
        let skew = |id| {
            cx.sub_job(|cx| {
                Ok(cx.tables.peek_by_id(id)?.map_or(f64::NAN, |table| table.skew(&cx.workers.root().live())))
            })
        };
        let mut rows = Vec::new();
        for table in &tables {
            let (before, moved) = (skew(table.id)?, cx.report.usage().moved_bytes);
            match ops::rebalance(cx, table.id, copies) {
                Err(lost) if lost.kind == ErrorKind::DataLoss && self.name.is_none() => {
                    cx.report.warn(lost.message)
                }
                rebalanced => rebalanced?,
            }
            let moved = cx.report.usage().moved_bytes - moved;
            rows.push((before, skew(table.id)?, moved));
        }
        let summary = ResultTable::new("Rebalance")
            .text("Caslib", tables.iter().map(|table| &table.header.caslib))
            .text("Name", tables.iter().map(|table| &table.header.name))
            .double("SkewBefore", rows.iter().map(|row| row.0))
            .double("SkewAfter", rows.iter().map(|row| row.1))
            .int("MovedBytes", rows.iter().map(|row| row.2));
        Ok(summary.into())
    }
}
