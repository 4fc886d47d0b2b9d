//! Caslibs, and the loading, laying out and changing of tables.

mod add_caslib;
mod add_table;
mod alter_table;
mod append;
mod caslib_info;
mod change_log;
mod clone;
mod column_info;
mod copy_table;
mod delete_rows;
mod delete_source;
mod drop_caslib;
mod drop_table;
mod export;
mod fetch;
mod file_info;
mod incoming;
mod index;
mod load_table;
mod partition;
mod partitions;
mod promote;
mod query_caslib;
mod rebalance;
mod record_count;
mod restore;
mod save;
mod shuffle;
mod source_tuning;
mod table_details;
mod table_exists;
mod table_info;
mod times;
mod update;
mod upload;
mod upsert;
mod versions;
mod view;

use casita_engine::registry::{ActionSet, action, served};
use casita_worker::task;

pub(crate) static SET: ActionSet = ActionSet {
    name: "table",
    description: "Caslibs, and the loading, laying out and changing of tables.",
    actions: &[
        served::<add_caslib::AddCaslib>("addCaslib"),
        served::<add_table::AddTable>("addTable"),
        served::<alter_table::AlterTable>("alterTable"),
        served::<append::Append>("append"),
        served::<caslib_info::CaslibInfo>("caslibInfo"),
        served::<change_log::ChangeLog>("changeLog"),
        served::<clone::CloneTable>("clone"),
        served::<column_info::ColumnInfo>("columnInfo"),
        served::<copy_table::CopyTable>("copyTable"),
        served::<delete_rows::DeleteRows>("deleteRows"),
        served::<delete_source::DeleteSource>("deleteSource"),
        served::<drop_caslib::DropCaslib>("dropCaslib"),
        served::<drop_table::DropTable>("dropTable"),
        action::<export::Export>("export"),
        served::<fetch::Fetch>("fetch"),
        served::<file_info::FileInfo>("fileInfo"),
        served::<index::Index>("index"),
        served::<load_table::LoadTable>("loadTable"),
        served::<partition::Partition>("partition"),
        served::<promote::Promote>("promote"),
        served::<query_caslib::QueryCaslib>("queryCaslib"),
        served::<rebalance::Rebalance>("rebalance"),
        served::<record_count::RecordCount>("recordCount"),
        served::<restore::Restore>("restore"),
        served::<save::Save>("save"),
        served::<shuffle::Shuffle>("shuffle"),
        served::<table_details::TableDetails>("tableDetails"),
        served::<table_exists::TableExists>("tableExists"),
        served::<table_info::TableInfo>("tableInfo"),
        served::<update::Update>("update"),
        served::<upload::Upload>("upload"),
        served::<upsert::Upsert>("upsert"),
        served::<versions::Versions>("versions"),
        served::<view::View>("view"),
    ],
    tasks: &[task::<partitions::CountKeys>()],
};
