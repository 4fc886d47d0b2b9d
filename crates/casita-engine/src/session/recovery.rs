//! What a root's first session does after the system starts, in case its last stop was a power cut.

use std::sync::Arc;

use casita_catalog::Patience;
use casita_core::error::Result;
use casita_core::ids::TableId;
use casita_core::root::RootSettings;
use casita_core::table::{Block, Home};
use casita_store::{durable, listing};
use casita_worker::files::{CheckFiles, SyncFiles};

use crate::{Context, NoHost, Precondition, Session};

impl Session {
    /// Sessions that open together each do all of it, and so none reads a table before it is whole.
    pub(super) fn recover(self: &Arc<Self>) -> Result<()> {
        for table in self.catalog.read(|tx| tx.unsynced_before_boot())? {
            self.run(None, &NoHost, |cx| keep_what_is_whole(cx, table)).result?;
        }
        // Neither was synced.
        self.catalog.write(|tx| tx.retire_matrices().map(|_| listing::withdraw(&self.root)))?;
        self.collect_garbage(None, Patience::Full)?;
        // The catalog may have lost all word of the sessions that wrote these.
        self.remove(self.strays(|_, job| job.is_some())?)?;
        durable::sync_ancestors(&self.root)?;
        let boot = self.catalog.boot.clone();
        self.catalog.write(|tx| tx.set_root_settings(&RootSettings { boot, ..tx.root()?.settings }))?;
        // A new root that a power cut undid would come back with another id, and strand the first one's files.
        self.catalog.sync()
    }
}

fn keep_what_is_whole(cx: &Context, id: TableId) -> Result<()> {
    let is_due = |tx: &casita_catalog::Tx| tx.unsynced_before_boot().map(|due| due.contains(&id));
    let leased = cx.attempt.write(|tx| is_due(tx)?.then(|| cx.tables.lease_by_id(tx, id)).transpose())?;
    let Some(table) = leased else { return Ok(()) };
    let blocks = cx.attempt.read(|tx| tx.unsynced_blocks(&table))?;
    let sound = cx.workers.map(&blocks, |block| sound_homes(cx, block))?;
    let lost = blocks.iter().zip(&sound).filter(|(block, sound)| sound.is_empty() && !block.homes.is_empty());
    let lost: Vec<&Block> = lost.map(|(block, _)| *block).collect();
    cx.attempt.write_durably(|tx| {
        Precondition::AtVersion(id, table.version).check(tx)?;
        for (block, sound) in
            blocks.iter().zip(&sound).filter(|(block, sound)| !sound.is_empty() && block.homes != **sound)
        {
            tx.rehome(block, sound)?;
        }
        tx.go_back_before(&table, &lost)?;
        tx.mark_synced(id)
    })?;
    if !lost.is_empty() {
        tracing::warn!(table = table.header.title(), "unsynced changes were lost, and have been undone");
    }
    Ok(())
}

fn sound_homes(cx: &Context, block: &Block) -> Result<Vec<Home>> {
    let mut sound = Vec::new();
    for home in &block.homes {
        // A file that is mapped from a caslib was synced by whoever saved it.
        if let Some(file) = home.backing.cache_file() {
            match cx.attempt.job.ask(home.worker, CheckFiles(vec![home.backing.clone()]))?.remove(0) {
                Err(fault) if fault.proves_damage() => continue,
                checked => {
                    checked.and_then(|()| cx.attempt.job.ask(home.worker, SyncFiles(vec![file.clone()])))?
                }
            }
        }
        sound.push(home.clone());
    }
    Ok(sound)
}
