//! A file that appears whole or not at all.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::{fs, io};

use casita_core::error::{Error, Result};
use rustix::fs::{AtFlags, CWD, Mode, OFlags};

use super::folders::Disk;
use super::{Faults, Point, durable, mapping};

/// After each this many bytes, the disk's free space is checked, and it starts on what the sync will wait for.
const CHECK_EVERY: usize = 8 << 20;

pub struct NewFile {
    writer: BufWriter<File>,
    folder: PathBuf,
    /// Where the file system allows it the file has no name, so that a killed process leaves nothing.
    temporary_name: Option<PathBuf>,
    unchecked: usize,
}

impl NewFile {
    pub fn in_folder(folder: &Path, faults: &Faults) -> Result<Self> {
        faults.at(Point::Write)?;
        let nameless = rustix::fs::open(
            folder,
            OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC,
            Mode::from_raw_mode(0o666),
        );
        let temporary_name = nameless.is_err().then(|| hidden_name(folder));
        let file = match &temporary_name {
            Some(name) => File::create_new(name)?,
            None => nameless.map_err(io::Error::from)?.into(),
        };
        Ok(Self {
            writer: BufWriter::with_capacity(64 << 10, file),
            folder: folder.to_owned(),
            temporary_name,
            unchecked: 0,
        })
    }

    /// A path by which this process can read what has been flushed.
    pub fn path(&self) -> PathBuf {
        self.temporary_name
            .clone()
            .unwrap_or_else(|| format!("/proc/self/fd/{}", self.writer.get_ref().as_raw_fd()).into())
    }

    pub fn sync(&mut self) -> Result<()> {
        self.writer.flush()?;
        Ok(self.writer.get_ref().sync_all()?)
    }

    /// Names a synced file. Unless `replace`, a name that is taken is an error.
    pub fn publish(&mut self, path: &Path, replace: bool) -> Result<()> {
        if self.temporary_name.is_none() {
            let name = hidden_name(&self.folder);
            rustix::fs::linkat(CWD, self.path(), CWD, &name, AtFlags::SYMLINK_FOLLOW)
                .map_err(io::Error::from)?;
            self.temporary_name = Some(name);
        }
        // Saves on one root take turns in the catalog, so none comes between this check and the rename.
        if !replace && path.exists() {
            return Err(taken(&path.display().to_string()));
        }
        fs::rename(self.path(), path)?;
        self.temporary_name = None;
        Ok(())
    }

    /// The folder may be new too.
    pub fn sync_name(&self) -> Result<()> {
        durable::sync_ancestors(&self.folder)
    }
}

pub fn taken(name: &str) -> Error {
    Error::conflict(format!("The file '{name}' already exists. Set replace=True, or choose another name."))
}

pub(crate) fn hidden_name(folder: &Path) -> PathBuf {
    folder.join(format!(".casita-{}.tmp", uuid::Uuid::new_v4().simple()))
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.unchecked += bytes.len();
        if self.unchecked >= CHECK_EVERY {
            if !Disk::of(&self.folder)?.has_room_for(std::mem::take(&mut self.unchecked) as u64) {
                return Err(io::ErrorKind::StorageFull.into());
            }
            mapping::start_write_back(self.writer.get_ref());
        }
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

impl Drop for NewFile {
    fn drop(&mut self) {
        self.temporary_name.iter().for_each(|name| drop(fs::remove_file(name)));
    }
}
