//! Writes a table's numbers as one file that NumPy can map.

use std::fs::File;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;

use casita_compute::matrix::Matrix;
use casita_core::error::{Result, WithContext};
use casita_core::table::CacheFile;
use casita_store::Point;
use serde::{Deserialize, Serialize};

use super::{Reader, Scan, Task, Worker};

#[derive(Serialize, Deserialize)]
pub struct WriteMatrix {
    pub scan: Scan,
    /// The matrix's row at which each piece starts.
    pub starts: Vec<u64>,
    pub matrix: Matrix,
}

impl Task for WriteMatrix {
    const NAME: &str = "WriteMatrix";
    type Output = CacheFile;

    fn run(self, worker: &Worker) -> Result<CacheFile> {
        let bytes = self.matrix.bytes();
        let (folder, _) = worker.store.folder_with_room(bytes)?;
        let made = CacheFile { folder, name: worker.new_file_name("matrix"), bytes, checksum: 0 };
        worker.job.meter.charge(worker.id, bytes)?;
        worker.job.meter.wrote(worker.id, &made);
        let path = worker.store.path(&made);
        let cannot_write = || format!("Cannot write {}", path.display());
        worker.store.faults().at(Point::Write)?;
        let file =
            File::options().write(true).create_new(true).mode(0o600).open(&path).context(cannot_write)?;
        let reader = Reader::new(worker, self.scan)?;
        worker.job.map(reader.scan.pieces.iter().zip(self.starts), |(piece, start)| {
            self.matrix.lay_out(&reader.read(piece)?, start, &mut |at, part| {
                file.write_all_at(part, at).context(cannot_write)
            })
        })?;
        // The process would otherwise hold the blocks' pages beside the matrix's.
        reader.scan.pieces.iter().for_each(|piece| worker.unmap(&piece.block));
        Ok(made)
    }
}

/// Where a cache file lies on its worker's machine.
#[derive(Serialize, Deserialize)]
pub struct Locate(pub CacheFile);

impl Task for Locate {
    const NAME: &str = "Locate";
    type Output = PathBuf;

    fn run(self, worker: &Worker) -> Result<PathBuf> {
        Ok(worker.store.path(&self.0))
    }
}
