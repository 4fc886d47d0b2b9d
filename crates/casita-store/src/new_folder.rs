//! A folder of files that appears whole or not at all.

use std::fs;
use std::path::{Path, PathBuf};

use casita_core::error::Result;
use rustix::fs::{CWD, RenameFlags};

use super::durable;
use super::new_file::{hidden_name, taken};

/// It has a hidden name until it is published. Whatever has that name is removed with this.
pub struct NewFolder {
    path: PathBuf,
}

impl NewFolder {
    pub fn in_folder(parent: &Path) -> Result<Self> {
        let path = hidden_name(parent);
        fs::create_dir_all(&path)?;
        Ok(Self { path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Syncs it and gives it its name. With `replace`, it changes places with a folder that has that name.
    pub fn publish(self, path: &Path, replace: bool) -> Result<()> {
        durable::sync_all(&everything_in(&self.path)?)?;
        match fs::rename(&self.path, path) {
            Err(_) if path.exists() && !replace => return Err(taken(&path.display().to_string())),
            Err(_) if path.exists() => {
                rustix::fs::renameat_with(CWD, &self.path, CWD, path, RenameFlags::EXCHANGE)
                    .map_err(std::io::Error::from)?
            }
            renamed => renamed?,
        }
        path.parent().map_or(Ok(()), durable::sync_ancestors)
    }
}

/// The folder, and all files and folders below it. Links are not followed.
pub fn everything_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let (mut found, mut next) = (vec![folder.to_owned()], 0);
    while let Some(path) = found.get(next) {
        if path.symlink_metadata()?.is_dir() {
            for entry in path.read_dir()? {
                found.push(entry?.path());
            }
        }
        next += 1;
    }
    Ok(found)
}

impl Drop for NewFolder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.path);
    }
}
