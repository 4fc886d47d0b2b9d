use std::collections::BTreeMap;

use casita_core::table::{Block, Home, Layout, Manifest};
use casita_engine::prelude::*;
use casita_sizing::cas_layout;

/// Shows how a table is stored.
///
/// DataSize and VardataSize are what CAS would print. The other sizes are casita's real bytes.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("tuning" = ["showMem"]))]
pub(crate) struct TableDetails {
    /// The table.
    #[schemars(extend("aliases" = ["table"]))]
    name: String,
    /// The caslib. By default, the active one.
    #[schemars(extend("aliases" = ["lib"]))]
    caslib: Option<String>,
    /// A row for the whole table, each worker, each block and copy, or each partition.
    #[serde(default)]
    level: Level,
    /// The most rows to return at the block level.
    block_limit: Option<usize>,
    /// The most rows to return for each worker at the block level.
    per_node: Option<usize>,
    /// A kept version. By default, the current one.
    version: Option<i64>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Level {
    #[default]
    Sum,
    Node,
    Block,
    Partition,
}

/// One home of one block.
#[derive(Clone, Copy)]
struct Stored<'a> {
    number: usize,
    block: &'a Block,
    home: &'a Home,
    /// Whether it serves queries.
    active: bool,
    /// Whether its rows count towards this row of the result.
    counted: bool,
}

impl Action for TableDetails {
    fn run(&self, cx: &Context) -> Result<Results> {
        let table = cx.tables.peek(&self.caslib, &self.name, self.version)?;
        if let Err(lost) = cx.tables.check_whole(&table) {
            cx.report.warn(lost.message);
        }
        let repeated = table.header.layout == Layout::Repeated;
        let mut stored = Vec::new();
        for (number, block) in table.blocks.iter().enumerate() {
            stored.extend(block.homes.iter().enumerate().map(|(rank, home)| {
                let active = rank == 0 || repeated;
                Stored {
                    number,
                    block,
                    home,
                    active,
                    counted: if let Level::Sum = self.level { rank == 0 } else { active },
                }
            }));
        }
        let details =
            ResultTable::new("TableDetails").titled(format!("Details for table {}", table.header.title()));
        let name = |worker| cx.workers.root().name_of(worker);
        let details = match self.level {
            Level::Sum => sizes(details.text("Node", ["ALL"]), &table, &[stored])
                .double("Skew", [table.skew(&cx.workers.root().live())]),
            Level::Node => {
                let on =
                    |worker| stored.iter().copied().filter(|stored| stored.home.worker == worker).collect();
                let rows: Vec<Vec<Stored>> =
                    cx.workers.root().present().map(|worker| on(worker.id)).collect();
                sizes(
                    details.text("Node", cx.workers.root().present().map(|worker| &worker.name)),
                    &table,
                    &rows,
                )
            }
            Level::Block => {
                let mut seen = BTreeMap::new();
                let mut place = |worker| *seen.entry(worker).and_modify(|count| *count += 1).or_insert(0);
                stored.retain(|stored| place(stored.home.worker) < self.per_node.unwrap_or(usize::MAX));
                stored.truncate(self.block_limit.unwrap_or(usize::MAX));
                let (each, schema) = (|| stored.iter(), &table.header.schema);
                details
                    .text("Node", each().map(|stored| name(stored.home.worker)))
                    .int("Block", each().map(|stored| stored.number + 1))
                    .int("Active", each().map(|stored| stored.active))
                    .int("Rows", each().map(|stored| stored.block.rows))
                    .text(
                        "Backing",
                        each().map(|stored| stored.home.backing.cache_file().map_or("source", |_| "cache")),
                    )
                    .int("IndexSize", each().map(|stored| stored.block.index_bytes()))
                    .int("DataSize", each().map(|stored| cas_layout::data_size(schema, stored.block)))
                    .int("VardataSize", each().map(|stored| cas_layout::vardata_size(schema, stored.block)))
                    .int("Bytes", each().map(|stored| stored.home.backing.bytes()))
                    .int("Bucket", each().map(|stored| stored.block.bucket))
            }
            Level::Partition => super::partitions::list(
                cx,
                details,
                &TableSpec { version: self.version, ..TableSpec::named(self.caslib.as_deref(), &self.name) },
            )?,
        };
        Ok(details.into())
    }
}

/// CAS's columns, with a row for each group of homes.
fn sizes(details: ResultTable, table: &Manifest, groups: &[Vec<Stored>]) -> ResultTable {
    let schema = &table.header.schema;
    let sum = |wanted: fn(&Stored) -> bool, of: &dyn Fn(&Stored) -> u64| -> Vec<u64> {
        groups.iter().map(|group| group.iter().filter(|stored| wanted(stored)).map(of).sum()).collect()
    };
    let (one, bytes) = (|_: &Stored| 1, |stored: &Stored| stored.home.backing.bytes());
    let data_size = sum(|stored| stored.counted, &|stored| cas_layout::data_size(schema, stored.block));
    let packed = |stored: &Stored| stored.counted && stored.block.is_packed();
    let compressed = sum(packed, &|stored| bytes(stored) - stored.block.index_bytes());
    let unpacked = sum(packed, &|stored| stored.block.bytes);
    let ratio =
        |(&unpacked, &packed): (&u64, &u64)| if packed == 0 { 0.0 } else { unpacked as f64 / packed as f64 };
    let zeros = || groups.iter().map(|_| 0);
    details
        .int("Blocks", sum(|_| true, &one))
        .int("Active", sum(|stored| stored.active, &one))
        .int("Rows", sum(|stored| stored.counted, &|stored| stored.block.rows))
        .int("IndexSize", sum(|stored| stored.counted, &|stored| stored.block.index_bytes()))
        .int("DataSize", data_size)
        .int(
            "VardataSize",
            sum(|stored| stored.counted, &|stored| cas_layout::vardata_size(schema, stored.block)),
        )
        .int("CompressedSize", compressed.iter().copied())
        .double("CompressionRatio", unpacked.iter().zip(&compressed).map(ratio))
        .int("Mapped", sum(|stored| stored.active, &one))
        .int("MappedMemory", sum(|stored| stored.active, &bytes))
        .int("Unmapped", sum(|stored| !stored.active, &one))
        .int("UnmappedMemory", sum(|stored| !stored.active, &bytes))
        .int("Allocated", zeros())
        .int("AllocatedMemory", zeros())
        .int("DeletedRows", zeros())
        .text("TableLocation", groups.iter().map(|_| "CAS"))
        .int("CacheBytes", sum(|stored| stored.home.backing.cache_file().is_some(), &bytes))
        .int("SourceBytes", sum(|stored| stored.active && stored.home.backing.cache_file().is_none(), &bytes))
        .text("MemoryFormat", groups.iter().map(|_| if table.header.format.dvr { "DVR" } else { "STANDARD" }))
}
