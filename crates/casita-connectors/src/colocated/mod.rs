//! A table saved as parts, with replicas, on the workers' own disks.
//!
//! The file that has the table's name is a small list of its parts. It is written last, so a save is whole
//! or absent.

mod list;
mod parts;

use std::fs;
use std::fs::DirEntry;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::datatypes::Schema;
use casita_core::error::{Error, ErrorKind, Result, Subject, WithContext};
use casita_core::ids::WorkerId;
use casita_core::placement;
use casita_core::placement::DEFAULT_COPIES;
use casita_core::placement::backing::MappedBy;
use casita_core::table::widths::Widths;
use casita_engine::connector::{
    Capabilities, Connector, Listed, LoadRequest, NewCaslib, Opened, SaveRequest, SavedFile, Splits, Stream,
};
use casita_engine::{Announced, Caslib, Context, Input, ops};
use casita_io::ImportOptions;
use casita_store::folders::create_private_folder;
use casita_store::saved::FORMAT_VERSION;
use casita_worker::{Target, TaskEntry, task};
use list::PartList;
use parts::{DescribePart, LoadPart, WritePart};

use crate::directory::paths::{directory, file_in};
use crate::directory::{listing, paths};

pub(crate) struct Colocated;

impl Connector for Colocated {
    fn name(&self) -> &'static str {
        "colocated"
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            mapped_by: MappedBy::Workers,
            holds_files: true,
            in_directory: true,
            plain_files: false,
        }
    }

    fn tasks(&self) -> &'static [TaskEntry] {
        const { &[task::<DescribePart>(), task::<LoadPart>(), task::<WritePart>()] }
    }

    fn locate(&self, new: &NewCaslib) -> Result<PathBuf> {
        if new.path.is_some() {
            return paths::locate(new);
        }
        let escaped = |byte: u8| {
            if byte.is_ascii_alphanumeric() { char::from(byte).to_string() } else { format!("%{byte:02X}") }
        };
        let path = Path::new("colocated").join(new.caslib.key().bytes().map(escaped).collect::<String>());
        create_private_folder(&new.root.join(&path)).map(|()| path)
    }

    fn is_folder(&self, cx: &Context, caslib: &Caslib, path: &str) -> Result<bool> {
        Ok(paths::path_in(cx, caslib, path)?.is_dir())
    }

    fn list(&self, cx: &Context, caslib: &Caslib, folder: &str) -> Result<Vec<Listed>> {
        listing::list(cx, caslib, folder, |entry| {
            let is_workers_folder = cx.workers.root().named(&entry.file_name().to_string_lossy()).is_some();
            if is_workers_folder { None } else { describe_parts(entry) }
        })
    }

    fn read(&self, _: &Context, _: &Caslib, path: &str, _: &ImportOptions) -> Result<Stream<'static>> {
        Err(Error::parameter(format!("'{path}' is in a colocated caslib, and must be loaded first.")))
    }

    fn open<'a>(&self, cx: &'a Context, request: &'a LoadRequest) -> Result<Opened<'a>> {
        let (path, options) = (file_in(cx, request.caslib, request.path)?, request.options);
        let list = PartList::read(&path).context(|| format!("Cannot read {}", request.path))?;
        let (parts, modified) = (find_replicas(cx, request, &list)?, paths::modified(&path.metadata()?));
        let saved = parts[0][0].description.clone();
        if !list.encrypted && request.maps(cx, saved.compressed)? {
            return Ok(Opened::Mapped { parts, modified });
        }
        let widths = Widths::new(options.nchar_multiplier, options.varchar_conversion)?;
        let kept = request.subset.schema(&saved.schema)?;
        let schema =
            Arc::new(Schema::new(kept.fields().iter().map(|field| widths.apply(field)).collect::<Vec<_>>()));
        let read = move |target: &Target| {
            let task = |SavedFile { holder, path, .. }: &SavedFile| {
                let (password, selection) = (options.password.clone(), request.subset.selection());
                Some((
                    (*holder)?,
                    LoadPart { path: path.clone(), password, selection, target: target.clone() },
                ))
            };
            Ok(cx.workers.run(parts.iter().filter_map(|replicas| task(&replicas[0])).collect())?.concat())
        };
        Ok(Opened::Splits(Splits {
            schema,
            saved: Some(saved),
            modified,
            balance: false,
            read: Box::new(read),
        }))
    }

    fn save(&self, cx: &Context, caslib: &Caslib, input: &Input, request: &SaveRequest) -> Result<()> {
        if !request.saving(cx)?.is_saved_table() {
            return Err(Error::parameter(
                "A colocated caslib holds only saved tables. Save CSV and Parquet to a path caslib.",
            ));
        }
        let (path, directory, workers) =
            (paths::path_in(cx, caslib, request.name)?, directory(cx, caslib)?, cx.workers.live()?);
        ops::check_file_name(request, &path)?;
        let mut scans = input.scans(&input.vars);
        if scans.is_empty() {
            scans.push((workers[0], input.scan(&input.vars, Vec::new())));
        }
        let replicas = input.table.header.copies.max(DEFAULT_COPIES);
        let holders: Vec<Vec<WorkerId>> =
            scans.iter().map(|(worker, _)| placement::homes(*worker, &workers, replicas, 0)).collect();
        let mut list = PartList {
            casita_version: FORMAT_VERSION,
            id: uuid::Uuid::new_v4().simple().to_string(),
            encrypted: request.password.is_some(),
            bytes: 0,
            parts: holders
                .iter()
                .map(|holders| {
                    holders.iter().map(|&worker| cx.workers.root().name_of(worker).to_owned()).collect()
                })
                .collect(),
        };
        let task = |(&worker, (part, _, path)): (&WorkerId, (usize, &str, PathBuf))| {
            let password = request.password.map(str::to_owned);
            (
                worker,
                WritePart {
                    path,
                    scan: scans[part].1.clone(),
                    description: request.description(input),
                    password,
                },
            )
        };
        let tasks = holders.iter().flatten().zip(list.files(&directory)).map(task).collect();
        let old = PartList::read_if_sound(&path)?;
        announce(cx, &path, &directory, &list)?;
        let old_parts = old.map(|old| announce(cx, &path, &directory, &old)).transpose()?.unwrap_or_default();
        list.bytes = cx.workers.run(tasks)?.iter().sum();
        let mut file = ops::new_file_for(&path)?;
        serde_json::to_writer_pretty(&mut file, &list).map_err(std::io::Error::from)?;
        file.sync()?;
        ops::unmap_then(cx, &old_parts, || file.publish(&path, request.replace))?;
        file.sync_name()
    }

    fn delete(&self, cx: &Context, caslib: &Caslib, name: &str) -> Result<()> {
        let (path, directory) = (file_in(cx, caslib, name)?, directory(cx, caslib)?);
        let parts = PartList::read_if_sound(&path)?.map(|list| announce(cx, &path, &directory, &list));
        ops::unmap_then(cx, &parts.transpose()?.unwrap_or_default(), || Ok(fs::remove_file(&path)?))
    }
}

/// However the action ends, the list's parts then go unless the file at `path` is that list. Gives their paths.
fn announce(cx: &Context, path: &Path, directory: &Path, list: &PartList) -> Result<Vec<PathBuf>> {
    let parts = list.files(directory);
    let announced = parts.iter().filter_map(|(_, worker, part)| {
        let worker = cx.workers.root().named(worker)?.id;
        Some(Announced { worker, path: part.clone(), list: path.to_owned(), token: list.id.clone() })
    });
    cx.writer.announce(&announced.collect::<Vec<_>>())?;
    Ok(parts.into_iter().map(|(.., part)| part).collect())
}

/// For each part, its replicas that can be read. There is at least one of each.
fn find_replicas(cx: &Context, request: &LoadRequest, list: &PartList) -> Result<Vec<Vec<SavedFile>>> {
    let (live, directory) = (cx.workers.live()?, directory(cx, request.caslib)?);
    let on_live = |(part, worker_name, path)| {
        Some((
            part,
            cx.workers.root().named(worker_name).filter(|worker| live.contains(&worker.id))?.id,
            path,
        ))
    };
    let files: Vec<(usize, WorkerId, PathBuf)> =
        list.files(&directory).into_iter().filter_map(on_live).collect();
    let task = |(_, worker, path): &(usize, WorkerId, PathBuf)| {
        (*worker, DescribePart { path: path.clone(), password: request.options.password.clone() })
    };
    let described = cx.workers.run(files.iter().map(task).collect())?;
    let mut parts: Vec<(Vec<SavedFile>, Option<Error>)> =
        list.parts.iter().map(|_| (Vec::new(), None)).collect();
    for ((part, worker, path), found) in files.into_iter().zip(described) {
        match found {
            Ok((identity, description)) => {
                parts[part].0.push(SavedFile { holder: Some(worker), path, identity, description })
            }
            Err(error) => parts[part].1 = Some(error),
        }
    }
    let check = |(part, (replicas, fault)): (usize, (Vec<SavedFile>, Option<Error>))| match fault {
        Some(fault) if replicas.is_empty() && fault.kind != ErrorKind::NotFound(Subject::File) => Err(fault),
        _ if replicas.is_empty() => Err(Error::new(
            ErrorKind::DataLoss,
            format!(
                "No live worker has part {} of '{}'. It was saved on {}; bring one back.",
                part + 1,
                request.path,
                list.parts[part].join(", ")
            ),
        )),
        fault => {
            fault.into_iter().for_each(|fault| cx.report.warn(format!("A replica was passed over. {fault}")));
            Ok(replicas)
        }
    };
    parts.into_iter().enumerate().map(check).collect()
}

/// A colocated table's size is that of all its parts and replicas.
fn describe_parts(entry: &DirEntry) -> Option<Listed> {
    let file = listing::describe(entry)?;
    Some(match entry.path().is_file().then(|| PartList::read(&entry.path())) {
        Some(Ok(list)) => {
            Listed { size: list.bytes, encryption: listing::encryption_name(list.encrypted), ..file }
        }
        _ => file,
    })
}
