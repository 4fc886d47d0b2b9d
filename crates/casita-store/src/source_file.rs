//! Maps a saved table where it lies. The file is not ours, so nothing in it is trusted.

use std::fs;
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use casita_core::error::{Error, Result, WithContext};
use casita_core::table::block::SourceRange;

use super::open_files::Identity;
use super::saved::Description;
use super::{ArrowFile, mapping, open_files, saved};

/// The file's identity and description; `None` for another program's Arrow file.
pub fn describe(path: &Path) -> Result<Option<(String, Description)>> {
    let file = File::open(path)?;
    let identity = Identity::of(&file.metadata()?).to_string();
    Ok(saved::describe(&mut ArrowFile::untrusted(file)?)?.map(|description| (identity, description)))
}

/// A file that cannot be looked at just now is an error, and not a changed one.
pub fn is_unchanged(range: &SourceRange) -> Result<bool> {
    match fs::metadata(&range.path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(false),
        found => Ok(Identity::of(&found.context(|| range.path.display())?).to_string() == range.identity),
    }
}

/// `range` in the file at `path`, if that is its file, or a copy that kept the size and the time.
pub fn moved(range: &SourceRange, path: PathBuf) -> Option<SourceRange> {
    let identity = Identity::of(&fs::metadata(&path).ok()?).to_string();
    let is_same = identity.split_once('-')?.1 == range.identity.split_once('-')?.1;
    is_same.then(|| SourceRange { path, identity, ..range.clone() })
}

/// The file that holds `range`, if it is still the one that was loaded. It is mapped once, and each batch
/// validated once.
pub fn open(range: &SourceRange) -> Result<Arc<ArrowFile>> {
    let map = || {
        open_files::get(&range.path, || {
            let file = File::open(&range.path).context(|| range.path.display())?;
            let mut mapped = ArrowFile::untrusted(mapping::map(&file)?)?;
            saved::describe(&mut mapped)?;
            Ok((Identity::of(&file.metadata()?), mapped))
        })
    };
    // Checked again afterwards, since the file may be replaced at any moment.
    let (mapped, is_still) = (is_unchanged(range)?.then(map), is_unchanged(range)?);
    mapped.filter(|_| is_still).unwrap_or_else(|| {
        let path = range.path.display();
        Err(Error::data(format!(
            "It maps the file {path}, which another program has changed or removed. Load the table again."
        )))
    })
}
