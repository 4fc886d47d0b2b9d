//! Arrow IPC files and streams. They are untrusted, so every batch is validated.

use std::io::BufReader;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::buffer::Buffer;
use arrow::datatypes::SchemaRef;
use arrow::ipc::convert::try_fb_to_schema;
use arrow::ipc::reader::{FileDecoder, StreamReader, read_footer_length};
use arrow::ipc::{Block, root_as_footer};
use casita_core::error::{Error, Result};
use casita_core::process::map_in_pool;

use super::batches::Batches;
use super::file::{FileReader, SharedFile};
use super::{Source, Wave, batches};
use crate::formats::FileFormat;
use crate::options::Kind;

pub(crate) const FILE: FileFormat = FileFormat {
    types: &["arrow"],
    extensions: &["arrow", "feather", "ipc"],
    recognises: |head| head.starts_with(b"ARROW1\0\0"),
    kind: Kind::Typed,
    open: |file, _| open_file(file),
    create: None,
};

pub(crate) const STREAM: FileFormat = FileFormat {
    types: &["arrow"],
    extensions: &["arrows"],
    recognises: |head| head.starts_with(b"\xff\xff\xff\xff"),
    kind: Kind::Typed,
    open: |file, _| open_stream(file),
    create: None,
};

const FORMAT: &str = "Arrow";

pub(crate) fn open_file(file: SharedFile) -> Result<Box<dyn Source>> {
    file.decoding(FORMAT, || IpcFile::open(file.clone())).map(batches::file_source)
}

pub(crate) fn open_stream(file: SharedFile) -> Result<Box<dyn Source>> {
    let reader = file.decoding(FORMAT, || Ok(StreamReader::try_new_buffered(file.reader(0), None)?))?;
    Ok(batches::file_source(IpcStream { file, reader }))
}

struct IpcFile {
    file: SharedFile,
    schema: SchemaRef,
    decoder: FileDecoder,
    blocks: Vec<Block>,
    next: usize,
}

impl IpcFile {
    fn open(file: SharedFile) -> Result<Self> {
        let no_footer = || Error::data("it has no footer");
        let trailer_at = file.size().checked_sub(10).ok_or_else(no_footer)?;
        let length = read_footer_length(file.bytes(trailer_at, 10)?.try_into().map_err(|_| no_footer())?)?;
        let footer = file.bytes(trailer_at.checked_sub(length as u64).ok_or_else(no_footer)?, length)?;
        let footer = root_as_footer(&footer).map_err(|_| no_footer())?;
        let schema = footer.schema().ok_or_else(no_footer)?;
        if !schema.endianness().equals_to_target_endianness() {
            return Err(Error::data("its byte order is not this machine's"));
        }
        let schema = Arc::new(try_fb_to_schema(schema)?);
        let mut decoder = FileDecoder::new(schema.clone(), footer.version());
        for block in footer.dictionaries().iter().flatten() {
            decoder.read_dictionary(block, &read_block(&file, block)?)?;
        }
        let blocks = footer.recordBatches().ok_or_else(no_footer)?.iter().copied().collect();
        Ok(Self { file, schema, decoder, blocks, next: 0 })
    }
}

fn read_block(file: &SharedFile, block: &Block) -> Result<Buffer> {
    let length = (block.bodyLength() as usize).saturating_add(block.metaDataLength() as usize);
    Ok(Buffer::from_vec(file.bytes(block.offset() as u64, length)?))
}

impl Batches for IpcFile {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn next_batches(&mut self, wave: &Wave) -> Result<Option<Vec<RecordBatch>>> {
        let first = self.next;
        let mut room = wave.batch_bytes.saturating_mul(wave.batches).max(1);
        // The size of a compressed batch says little, so there is a limit on the count too.
        while room > 0 && self.next < self.blocks.len().min(first + 4 * wave.batches.max(1)) {
            room = room.saturating_sub(self.blocks[self.next].bodyLength() as usize);
            self.next += 1;
        }
        if first == self.next {
            return Ok(None);
        }
        let decode = |block: &Block| {
            let batch = self.decoder.read_record_batch(block, &read_block(&self.file, block)?)?;
            Ok(batch.ok_or_else(|| Error::data("a batch is missing"))?.project(&wave.columns)?)
        };
        let blocks = &self.blocks[first..self.next];
        self.file.decoding(FORMAT, || map_in_pool(blocks, decode).map(Some))
    }

    fn progress(&self) -> Option<f64> {
        Some(self.next as f64 / self.blocks.len().max(1) as f64)
    }
}

struct IpcStream {
    file: SharedFile,
    reader: StreamReader<BufReader<FileReader>>,
}

impl Batches for IpcStream {
    fn schema(&self) -> SchemaRef {
        self.reader.schema()
    }

    fn next_batches(&mut self, wave: &Wave) -> Result<Option<Vec<RecordBatch>>> {
        self.file.decoding(FORMAT, || {
            self.reader.next().map(|batch| Ok(vec![batch?.project(&wave.columns)?])).transpose()
        })
    }

    fn progress(&self) -> Option<f64> {
        Some(self.file.share_read())
    }
}
