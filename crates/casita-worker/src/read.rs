//! Opens a block wherever it is, and falls to its copies when a file is bad.

use std::sync::Arc;

use casita_core::error::{Error, ErrorKind, Result, Retry};
use casita_core::table::{Backing, Block, Home};
use casita_store::{ArrowFile, source_file};

use super::Worker;
use super::files::ReadFile;
use crate::Reach;

impl Worker {
    /// Tries the block's homes, this worker's first.
    pub(super) fn first_readable<T>(
        &self,
        table: &str,
        block: &Block,
        read: impl Fn(&Home) -> Result<T>,
    ) -> Result<T> {
        let (own, others): (Vec<&Home>, Vec<&Home>) =
            block.homes.iter().partition(|home| home.worker == self.id);
        let (mut faults, mut unproven) = (Vec::new(), None);
        for home in own.into_iter().chain(others) {
            match read(home) {
                Ok(value) => {
                    if !faults.is_empty() {
                        tracing::warn!(
                            table,
                            worker = self.job.ticket.root.name_of(home.worker),
                            "failover to a copy"
                        );
                    }
                    let mut usage = self.job.meter.usage();
                    usage.moved_bytes += if home.worker == self.id { 0 } else { home.backing.bytes() };
                    usage.warnings.extend(faults.iter().map(|fault| {
                        format!("A block of {table} was read from its copy ({fault}). Run cache.verify(repair=True).")
                    }));
                    return Ok(value);
                }
                Err(error)
                    if matches!(error.kind, ErrorKind::Retry(Retry::WorkerDown) | ErrorKind::Interrupted) =>
                {
                    return Err(error);
                }
                Err(error) => {
                    unproven = unproven.or((!error.proves_damage()).then_some(error.kind));
                    faults.push(format!("on {}: {error}", self.job.ticket.root.name_of(home.worker)));
                }
            }
        }
        let faults = faults.join("; ");
        Err(match unproven.or(block.is_mapped_from_source().then_some(ErrorKind::Data)) {
            Some(kind) => Error::new(kind, format!("The table {table} cannot be read ({faults})")),
            None => Error::new(
                ErrorKind::DataLoss,
                format!(
                    "The table {table} has lost a block of {} rows, with no copy left ({faults}). Load it again.",
                    block.rows
                ),
            ),
        })
    }

    /// Stops keeping a block's files mapped. Views of them stay valid.
    pub(super) fn unmap(&self, block: &Block) {
        for home in &block.homes {
            match (self.job.cluster.reach(self.job.ticket.root.name_of(home.worker)), &home.backing) {
                (Reach::InProcess(store), Backing::Cache(file)) => {
                    casita_store::open_files::forget(&store.path(file))
                }
                (Reach::InProcess(_), Backing::Source(range)) => {
                    casita_store::open_files::forget(&range.path)
                }
                (Reach::Remote(_), _) => {}
            }
        }
    }

    /// The file that holds a home's block, and the block's place among the file's batches.
    pub(super) fn open_home(&self, block: &Block, home: &Home) -> Result<(Arc<ArrowFile>, usize)> {
        match (self.job.cluster.reach(self.job.ticket.root.name_of(home.worker)), &home.backing) {
            (Reach::InProcess(store), Backing::Cache(file)) => Ok((store.open(file)?, 0)),
            (Reach::InProcess(_), Backing::Source(range)) => Ok((source_file::open(range)?, range.batch)),
            (Reach::Remote(_), backing) => {
                let task = ReadFile { backing: backing.clone(), compressed: block.compressed, verify: false };
                Ok((Arc::new(ArrowFile::untrusted(self.job.ask(home.worker, task)?.into_bytes()?.0)?), 0))
            }
        }
    }
}
