//! The folder through which an OS group reads a root's global tables. It has an index, a description of each table, and a
//! second name for each of their block files. The catalog and the cache stay private.

use std::collections::HashSet;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};

use casita_core::error::{Error, Result, WithContext};
use casita_core::table::{Backing, Block, Header};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::record::Stored;

const VERSION: u32 = 1;
const INDEX: &str = "index";

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Index {
    pub caslibs: Vec<String>,
    /// The names of the descriptions, each its table's id, a dash and more. A table that changes gets a new one.
    pub tables: Vec<String>,
}

/// A block with no backing is lost.
pub struct Listed {
    pub header: Header,
    pub number: i64,
    pub blocks: Vec<(Block, Option<Backing>)>,
}

type Record<T> = <T as Stored>::Record;
type ListedRecord = (Record<Header>, i64, Vec<(Record<Block>, Record<Option<Backing>>)>);

pub fn folder(root: &Path) -> PathBuf {
    root.join("shared")
}

/// Lets the group pass through the root to the folder, and to nothing else. With no group, the root is private again.
pub fn open_to(root: &Path, group: Option<u32>) -> Result<()> {
    fs::set_permissions(root, Permissions::from_mode(0o700))?;
    folder(root).exists().then(|| fs::remove_dir_all(folder(root))).transpose()?;
    let Some(group) = group else { return Ok(()) };
    for entry in root.read_dir()? {
        let (path, own) = entry.and_then(|entry| Ok((entry.path(), entry.metadata()?)))?;
        let private = Permissions::from_mode(own.permissions().mode() & 0o700);
        (!own.is_symlink()).then(|| fs::set_permissions(path, private)).transpose()?;
    }
    fs::create_dir(folder(root))?;
    give(&folder(root), group, 0o750).and_then(|()| give(root, group, 0o710)).context(|| {
        format!("Cannot give {} to the group {group}, of which its owner must be a member", root.display())
    })
}

fn give(path: &Path, group: u32, mode: u32) -> io::Result<()> {
    chown(path, None, Some(group)).and_then(|()| fs::set_permissions(path, Permissions::from_mode(mode)))
}

/// A file that is missing is left out: its table is then damaged for the group too.
pub fn link(root: &Path, group: u32, file: &Path, name: &str) -> Result<()> {
    match fs::hard_link(file, folder(root).join(name)).and_then(|()| give(file, group, 0o640)) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(give(file, group, 0o640)?),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        linked => linked.context(|| format!("Cannot share {}", file.display())),
    }
}

pub fn remove(root: &Path, name: &str) {
    let _ = fs::remove_file(folder(root).join(name));
}

/// Until the next index is written, the group reads nothing.
pub fn withdraw(root: &Path) {
    remove(root, INDEX);
}

/// Removes the descriptions that it lacks, and the files that only those name.
pub fn write_index(root: &Path, group: u32, index: &Index) -> Result<()> {
    write(root, group, INDEX, index)?;
    let mut gone = Vec::new();
    for entry in folder(root).read_dir()? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        gone.extend((name.ends_with(".table") && index.tables.binary_search(&name).is_err()).then_some(name));
    }
    let files = |name: &String| {
        let blocks = read_table(root, name).ok().flatten().into_iter().flat_map(|table| table.blocks);
        blocks.filter_map(|(_, backing)| Some(backing?.cache_file()?.name.clone()))
    };
    let mut unnamed: HashSet<String> = gone.iter().flat_map(files).collect();
    // After an append, the table's own next description names them all.
    let is_successor =
        |name: &&String| gone.iter().any(|old| old.split('-').next() == name.split('-').next());
    let (successors, others): (Vec<_>, Vec<_>) = index.tables.iter().partition(is_successor);
    for name in successors.into_iter().chain(others) {
        if !unnamed.is_empty() {
            files(name).for_each(|file| _ = unnamed.remove(&file));
        }
    }
    unnamed.iter().chain(&gone).for_each(|name| remove(root, name));
    Ok(())
}

pub fn read_index(root: &Path) -> Result<Option<Index>> {
    read(root, INDEX)
}

pub fn write_table(
    root: &Path,
    group: u32,
    name: &str,
    Listed { header, number, blocks }: &Listed,
) -> Result<()> {
    let blocks = blocks.iter().map(|(block, backing)| (block.to_record(), backing.to_record())).collect();
    write::<ListedRecord>(root, group, name, &(header.to_record(), *number, blocks))
}

/// `None` if the table has changed since the index was read.
pub fn read_table(root: &Path, name: &str) -> Result<Option<Listed>> {
    Ok(read::<ListedRecord>(root, name)?.map(|(header, number, blocks)| {
        let blocks = blocks
            .into_iter()
            .map(|(block, backing)| (Stored::from_record(block), Stored::from_record(backing)));
        Listed { header: Stored::from_record(header), number, blocks: blocks.collect() }
    }))
}

/// Its writers take turns.
fn write<T: Serialize>(root: &Path, group: u32, name: &str, content: &T) -> Result<()> {
    let draft = folder(root).join("draft");
    let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    file.write_all(
        &[&VERSION.to_le_bytes(), &rmp_serde::to_vec(content).map_err(Error::internal)?[..]].concat(),
    )?;
    Ok(give(&draft, group, 0o640).and_then(|()| fs::rename(draft, folder(root).join(name)))?)
}

fn read<T: DeserializeOwned>(root: &Path, name: &str) -> Result<Option<T>> {
    let path = folder(root).join(name);
    let bytes = match fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        bytes => bytes.context(|| format!("Cannot read {}", path.display()))?,
    };
    let content =
        bytes.strip_prefix(&VERSION.to_le_bytes()).and_then(|content| rmp_serde::from_slice(content).ok());
    content.map(Some).ok_or_else(|| {
        Error::data(format!(
            "{} is damaged, or of a newer casita. Upgrade, or have its owner open the root.",
            path.display()
        ))
    })
}
