//! The program that called the action.

use std::path::PathBuf;

use arrow::array::RecordBatchReader;
use casita_core::error::{Error, Result};

use super::activity::Activity;

/// What a caller uploads.
pub enum Data {
    /// A file, a folder or a pattern. `name` is what the caller calls it; `path` may be a temporary copy.
    File {
        path: PathBuf,
        name: String,
    },
    /// Several of those.
    Files(Vec<(PathBuf, String)>),
    Stream(Box<dyn RecordBatchReader + Send>),
}

pub trait Host: Sync {
    /// Called on the action's own thread, several times a second, with the share that is done if that is
    /// known. An error stops the action.
    fn poll(&self, _progress: Option<f64>) -> Result<()> {
        Ok(())
    }

    /// The data to upload, from its start. It is asked for again if the action has to be retried.
    fn data(&self) -> Result<Data> {
        Err(Error::parameter(
            "There is nothing to upload. Pass `data`: a file's path, a DataFrame or an Arrow table.",
        ))
    }

    /// The action as other processes see it, if they do.
    fn activity(&self) -> Option<&Activity<'_>> {
        None
    }
}

/// A caller that never interrupts, and uploads nothing.
pub struct NoHost;

impl Host for NoHost {}
