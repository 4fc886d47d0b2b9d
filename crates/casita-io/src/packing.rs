//! Compression of a whole file, and the limit on what a file may unpack to.

use std::io::{self, Read, Write};
use std::path::Path;

use casita_core::error::{Error, Result};
use casita_store::Faults;
use casita_store::new_file::NewFile;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;

use crate::Tick;
use crate::file::SharedFile;

/// Any file may unpack to this much, ...
const FREE_BYTES: u64 = 1 << 30;
/// ... and beyond it, to so many times its size.
const MOST_RATIO: u64 = 200;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Packing {
    Plain,
    Gzip,
    Zstd,
}

impl Packing {
    pub(crate) fn of_content(head: &[u8]) -> Self {
        match head {
            [0x1F, 0x8B, ..] => Self::Gzip,
            // The second is a frame of notes, which a parallel compressor puts first.
            [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => Self::Zstd,
            _ => Self::Plain,
        }
    }

    /// With the name of what is packed.
    pub(crate) fn of_name(name: &str) -> (Self, &str) {
        match name.rsplit_once('.').map(|(rest, suffix)| (rest, suffix.to_lowercase())) {
            Some((rest, suffix)) if suffix == "gz" => (Self::Gzip, rest),
            Some((rest, suffix)) if suffix == "zst" || suffix == "zstd" => (Self::Zstd, rest),
            _ => (Self::Plain, name),
        }
    }

    /// Its errors hold ours.
    pub(crate) fn reader(self, file: &SharedFile) -> Result<Box<dyn Read + Send>> {
        let (bytes, name) = (file.reader(0), file.name());
        Ok(match self {
            Self::Plain => Box::new(bytes),
            // The format itself cannot pass a thousand times.
            Self::Gzip => Box::new(Unpacker::new(MultiGzDecoder::new(bytes), "gzip", name, u64::MAX)),
            Self::Zstd => {
                let stated = zstd::zstd_safe::get_frame_content_size(&file.head(18)?);
                check_unpacked(file, stated.ok().flatten().unwrap_or(0))?;
                Box::new(Unpacker::new(zstd::Decoder::new(bytes)?, "zstd", name, most_unpacked(file)))
            }
        })
    }

    /// Pieces that are packed apart can be written one after another.
    pub(crate) fn pack(self, text: Vec<u8>) -> Result<Vec<u8>> {
        Ok(match self {
            Self::Plain => text,
            Self::Gzip => {
                let mut packed = GzEncoder::new(Vec::new(), flate2::Compression::default());
                packed.write_all(&text)?;
                packed.finish()?
            }
            Self::Zstd => {
                let mut packer = zstd::bulk::Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL)?;
                packer.include_checksum(true)?;
                packer.compress(&text)?
            }
        })
    }
}

fn most_unpacked(file: &SharedFile) -> u64 {
    FREE_BYTES.max(file.size().saturating_mul(MOST_RATIO))
}

/// Refuses a file that says that it unpacks to more than it may.
pub(crate) fn check_unpacked(file: &SharedFile, stated: u64) -> Result<()> {
    if stated > most_unpacked(file) { Err(too_large(file.name())) } else { Ok(()) }
}

fn too_large(name: &str) -> Error {
    Error::data(format!(
        "'{name}' unpacks to more than {} GiB and {MOST_RATIO} times its size, which is the limit. If you trust \
         it, unpack it first, or save it as CSV.",
        FREE_BYTES >> 30
    ))
}

/// A decoder that stops at a limit, and whose errors name its file.
pub(crate) struct Unpacker<R> {
    decoder: R,
    format: &'static str,
    name: String,
    room: u64,
}

impl<R> Unpacker<R> {
    pub(crate) fn new(decoder: R, format: &'static str, name: &str, room: u64) -> Self {
        Self { decoder, format, name: name.to_owned(), room }
    }
}

impl<R: Read> Read for Unpacker<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self { format, name, .. } = self;
        let count = self.decoder.read(buffer).map_err(|error| match error.raw_os_error() {
            Some(_) => error,
            None => io::Error::other(Error::data(format!(
                "The {format} file '{name}' is damaged or cut short ({error}). Copy it again."
            ))),
        })?;
        self.room = self.room.checked_sub(count as u64).ok_or_else(|| io::Error::other(too_large(name)))?;
        Ok(count)
    }
}

/// A copy with no name, for a format that is not read from start to end.
pub(crate) fn unpacked(mut bytes: impl Read, name: &str, scratch: &Path, tick: Tick) -> Result<SharedFile> {
    const STEP_BYTES: u64 = 8 << 20;
    let mut copy = NewFile::in_folder(scratch, &Faults::default())?;
    while io::copy(&mut (&mut bytes).take(STEP_BYTES), &mut copy)? > 0 {
        tick()?;
    }
    SharedFile::of_copy(copy, name)
}
