//! Global tables for other OS users. The owner's sessions list them, and a member's session keeps a throw-away root in which
//! each is a table that maps the owner's files. So a member writes nothing of the owner's, and holds nothing.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use casita_catalog::{Caslib, History, Patience, Replica, Tx};
use casita_core::error::{Error, ErrorKind, Result, WithContext};
use casita_core::ids::{TableId, WorkerId};
use casita_core::root::{Root, RootSettings};
use casita_core::table::block::SourceRange;
use casita_core::table::{Backing, Block, CacheFile, Header, Home};
use casita_store::listing::{Index, Listed};
use casita_store::open_files::Identity;
use casita_store::{Faults, Store, listing};

use super::Session;
use super::settings::cache_directories;

/// A member's view of the owner's root.
pub(super) struct Mirror {
    root: PathBuf,
    index: Index,
    /// By the name of its description.
    tables: HashMap<String, (TableId, Vec<Block>)>,
}

impl Mirror {
    pub(super) fn of(root: PathBuf) -> Self {
        Self { root, index: Index::default(), tables: HashMap::new() }
    }
}

impl Session {
    pub fn check_writable(&self) -> Result<()> {
        let remedy = "Make a session table, or have the root's owner do this.";
        (!self.is_read_only).then_some(()).ok_or_else(|| {
            Error::parameter(format!(
                "The session is read-only, so it changes no global table, caslib, file or worker. {remedy}"
            ))
        })
    }

    /// With `None`, the root is private again.
    pub(super) fn open_to(&self, group: Option<u32>) -> Result<()> {
        let settings = self.catalog.read(|tx| tx.root())?.settings;
        if settings.group == group {
            return Ok(());
        }
        let device = |folder: &PathBuf| folder.metadata().map(|found| found.dev()).ok();
        let is_apart = |cache: &PathBuf| device(cache) != device(&self.root);
        if settings.remote || cache_directories(&self.root, &settings).iter().any(is_apart) {
            return Err(Error::parameter(format!(
                "A group can read only a root whose cache is on the root's own file system, and not on Dask. That of {} is \
                 elsewhere, so make a root beside the cache.",
                self.root.display()
            )));
        }
        self.catalog.commit(true, Patience::Full, &|| Ok(()), |tx| {
            listing::open_to(&self.root, group)?;
            tx.set_root_settings(&RootSettings { group, ..tx.root()?.settings })?;
            self.write_listing(tx)
        })
    }

    /// Brings any listing up to date, before these files go.
    pub(super) fn publish(&self, going: &[(WorkerId, CacheFile)], patience: Patience) -> Result<()> {
        let is_behind = |tx: &Tx| {
            let root = tx.root()?;
            let listed = || listing::read_index(&self.root).ok().flatten();
            root.settings.group.map(|_| Ok(listed() != Some(self.index(tx, &root)?.0))).transpose()
        };
        let Some(is_behind) = self.catalog.read(is_behind)? else { return Ok(()) };
        // A full disk must not keep files from going, and the group must not read what is out of date.
        let write = |tx: &Tx| {
            Ok(self
                .write_listing(tx)
                .inspect_err(|_| listing::withdraw(&self.root))
                .or_log("listing tables for the group"))
        };
        is_behind.then(|| self.catalog.commit(false, patience, &|| Ok(()), write)).transpose()?;
        going.iter().for_each(|(_, file)| listing::remove(&self.root, &file.name));
        Ok(())
    }

    /// With each description's table.
    fn index(&self, tx: &Tx, root: &Root) -> Result<(Index, Vec<TableId>)> {
        let describe =
            |(id, version): (TableId, i64)| (format!("{}-{version}-{}.table", id.0, root.epoch), id);
        let mut tables: Vec<_> = tx.global_versions()?.into_iter().map(describe).collect();
        tables.sort();
        let (tables, ids) = tables.into_iter().unzip();
        Ok((Index { caslibs: tx.global_caslib_names()?, tables }, ids))
    }

    /// Under the catalog's write lock.
    fn write_listing(&self, tx: &Tx) -> Result<()> {
        let root = tx.root()?;
        let Some(group) = root.settings.group else { return Ok(()) };
        let (old, (index, ids)) =
            (listing::read_index(&self.root).ok().flatten().unwrap_or_default(), self.index(tx, &root)?);
        let cache = cache_directories(&self.root, &root.settings);
        for (name, id) in
            index.tables.iter().zip(ids).filter(|(name, _)| old.tables.binary_search(name).is_err())
        {
            let Some(table) = tx.table_by_id(id)?.map(|entry| tx.manifest(&entry)).transpose()? else {
                continue;
            };
            let mut blocks = Vec::new();
            for block in &table.blocks {
                if let Some(Home { worker, backing: Backing::Cache(file) }) = block.homes.first() {
                    let store = Store::new(&cache, root.name_of(*worker), Faults::default());
                    listing::link(&self.root, group, &store.path(file), &file.name)?;
                }
                blocks.push((Block::clone(block), block.homes.first().map(|home| home.backing.clone())));
            }
            listing::write_table(
                &self.root,
                group,
                name,
                &Listed { header: table.header.clone(), number: table.history.number, blocks },
            )?;
        }
        listing::write_index(&self.root, group, &index)
    }

    /// Makes a member's tables the owner's, and says whether any changed. With `looks_again`, files that keep their names
    /// are looked at too, since the owner seals each anew after a restart.
    pub(super) fn follow_original(&self, looks_again: bool) -> Result<bool> {
        let Some(mirror) = &self.mirror else { return Ok(false) };
        let Mirror { root, index, tables } = &mut *mirror.lock();
        let worker = self.catalog.read(|tx| tx.root())?.live()[0];
        let (new, read) = loop {
            let new = listing::read_index(root)?.ok_or_else(|| {
                let cause = format!("The root {} lists no tables just now", root.display());
                Error::new(ErrorKind::Unavailable, format!("{cause}. Have its owner open it, with group=."))
            })?;
            if new == *index && !looks_again {
                return Ok(false);
            }
            let wanted = new.tables.iter().filter(|&name| looks_again || !tables.contains_key(name));
            let read = wanted.map(|name| {
                Ok(listing::read_table(root, name)?
                    .map(|listed| (name.clone(), mapped(root, worker, listed))))
            });
            match read.collect::<Result<Option<Vec<_>>>>()? {
                Some(read) => break (new, read),
                None if listing::read_index(root)?.is_some_and(|now| now == new) => {
                    return Err(Error::data(format!(
                        "The list of tables in {} is damaged. Have its owner open it.",
                        root.display()
                    )));
                }
                None => {}
            }
        };
        let mut next = tables.clone();
        let read: Vec<_> = read
            .into_iter()
            .filter(|(name, now)| tables.get(name).is_none_or(|(_, old)| *old != now.blocks))
            .collect();
        let is_gone = |name: &String| {
            new.tables.binary_search(name).is_err() || read.iter().any(|(own, _)| own == name)
        };
        let gone: Vec<_> = next.extract_if(|name, _| is_gone(name)).collect();
        self.catalog.write(|tx| {
            gone.iter().try_for_each(|(_, (id, _))| tx.drop_table(*id))?;
            let caslib = |name: &String| Caslib {
                name: name.clone(),
                path: "caslibs/public".into(),
                built_in: true,
                ..Caslib::default()
            };
            let mut caslibs = Vec::from(Caslib::built_in());
            let others: Vec<_> = new
                .caslibs
                .iter()
                .filter(|&name| caslibs.iter().all(|own| own.name != *name))
                .map(caslib)
                .collect();
            caslibs.extend(others);
            tx.set_global_caslibs(&caslibs)?;
            for (name, table) in &read {
                next.insert(name.clone(), (tx.recreate(table, &[])?, table.blocks.clone()));
            }
            Ok(())
        })?;
        (*index, *tables) = (new, next);
        self.collect_garbage(None, Patience::Full).map(|_| !gone.is_empty() || !read.is_empty())
    }
}

fn mapped(root: &Path, worker: WorkerId, Listed { header, number, blocks }: Listed) -> Replica {
    let as_source = |backing| match backing {
        Backing::Cache(CacheFile { name, bytes, .. }) => {
            let path = listing::folder(root).join(name);
            let identity = path.metadata().map(|file| Identity::of(&file).to_string()).unwrap_or_default();
            Backing::Source(SourceRange { path, identity, shared: true, batch: 0, bytes })
        }
        source => source,
    };
    let block = |(block, backing): (Block, Option<Backing>)| Block {
        homes: Vec::from_iter(backing.map(|backing| Home { worker, backing: as_source(backing) })),
        ..block
    };
    Replica {
        header: Header { copies: 0, lifetime: None, ..header },
        blocks: blocks.into_iter().map(block).collect(),
        history: History { number, ..History::default() },
        batches: Vec::new(),
    }
}
