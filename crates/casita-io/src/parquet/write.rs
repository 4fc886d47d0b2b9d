//! Writes Parquet.

use std::cell::Cell;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Fields, IntervalUnit, Schema, SchemaRef, TimeUnit};
use casita_core::error::{Error, Result};
use casita_core::process::{map_in_pool, pool};
use casita_core::table::values;
use casita_store::saved::Description;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves,
};
use parquet::basic::Compression as Codec;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

use crate::options::Compression;
use crate::saving::{Output, Saving, TableWriter};

/// A row group is gathered in memory.
const MOST_ROW_GROUP_BYTES: usize = 128 << 20;
const MOST_ROW_GROUP_ROWS: usize = 1 << 20;

/// Encodes the columns side by side.
struct Writer<'a> {
    file: SerializedFileWriter<Output<'a>>,
    factory: ArrowRowGroupWriterFactory,
    schema: SchemaRef,
    /// One for each leaf of the row group that is being gathered.
    columns: Vec<ArrowColumnWriter>,
    rows: usize,
    /// The last row group, which is written while the next one begins.
    closed: Vec<ArrowColumnChunk>,
}

pub(crate) fn create<'a>(
    file: Output<'a>,
    table: Description,
    saving: &Saving,
) -> Result<Box<dyn TableWriter + 'a>> {
    let usual = if table.compressed { Compression::Zstd } else { Compression::Snappy };
    let codec = match saving.options.compression.unwrap_or(usual) {
        Compression::None => Codec::UNCOMPRESSED,
        Compression::Snappy => Codec::SNAPPY,
        Compression::Gzip => Codec::GZIP(Default::default()),
        Compression::Zstd => Codec::ZSTD(Default::default()),
        Compression::Lz4 => Codec::LZ4_RAW,
        Compression::Brotli => Codec::BROTLI(Default::default()),
    };
    let properties = WriterProperties::builder().set_compression(codec).build();
    let fields = table.schema.fields().iter().map(|field| match is_writable(field.data_type()) {
        true => Ok(field.as_ref().clone().with_data_type(written_type(field.data_type()))),
        false => Err(Error::data(format!(
            "The column '{}' has a union, an empty struct or an interval of months and nanoseconds, which Parquet \
             cannot hold. Leave it out with `vars`, or save to .arrow.",
            field.name()
        ))),
    });
    let schema = Arc::new(Schema::new(fields.collect::<Result<Fields>>()?));
    let started = ArrowWriter::try_new(file, schema.clone(), Some(properties))
        .and_then(ArrowWriter::into_serialized_writer);
    let (file, factory) = started.map_err(from_parquet)?;
    Ok(Box::new(Writer { file, factory, schema, columns: Vec::new(), rows: 0, closed: Vec::new() }))
}

/// Parquet has no seconds, and the library would write these as bare integers.
fn written_type(own: &DataType) -> DataType {
    match own {
        DataType::Timestamp(TimeUnit::Second, zone) => {
            DataType::Timestamp(TimeUnit::Millisecond, zone.clone())
        }
        DataType::Time32(TimeUnit::Second) => DataType::Time32(TimeUnit::Millisecond),
        DataType::Date64 => DataType::Date32,
        DataType::Decimal128(digits, scale @ ..0) => {
            DataType::Decimal128(digits.saturating_add(scale.unsigned_abs()).min(38), 0)
        }
        other => values::map_children(other, written_type),
    }
}

fn is_writable(own: &DataType) -> bool {
    let all_are = Cell::new(true);
    values::map_children(own, |child| {
        all_are.set(all_are.get() && is_writable(child));
        child.clone()
    });
    let is_empty = matches!(own, DataType::Struct(fields) if fields.is_empty());
    all_are.get()
        && !is_empty
        && !matches!(own, DataType::Union(..) | DataType::Interval(IntervalUnit::MonthDayNano))
}

impl Writer<'_> {
    fn add(&mut self, rows: &RecordBatch) -> Result<()> {
        if self.columns.is_empty() {
            self.columns = self
                .factory
                .create_column_writers(
                    self.file.flushed_row_groups().len() + usize::from(!self.closed.is_empty()),
                )
                .map_err(from_parquet)?;
        }
        let encode = || {
            let columns = self.schema.fields().iter().zip(rows.columns());
            let leaves =
                map_in_pool(columns, |(field, column)| compute_leaves(field, column).map_err(from_parquet))?;
            map_in_pool(self.columns.iter_mut().zip(leaves.into_iter().flatten()), |(column, leaf)| {
                column.write(&leaf).map_err(from_parquet)
            })
        };
        let (written, encoded) = pool().join(|| write_group(&mut self.file, &mut self.closed), encode);
        written.and(encoded)?;
        self.rows += rows.num_rows();
        let bytes: usize = self.columns.iter().map(ArrowColumnWriter::memory_size).sum();
        if self.rows == MOST_ROW_GROUP_ROWS || bytes > MOST_ROW_GROUP_BYTES {
            self.end_group()
        } else {
            Ok(())
        }
    }

    fn end_group(&mut self) -> Result<()> {
        if std::mem::take(&mut self.rows) > 0 {
            self.closed = map_in_pool(self.columns.drain(..), |column| column.close().map_err(from_parquet))?;
        }
        Ok(())
    }
}

fn write_group(file: &mut SerializedFileWriter<Output>, chunks: &mut Vec<ArrowColumnChunk>) -> Result<()> {
    if chunks.is_empty() {
        return Ok(());
    }
    let mut group = file.next_row_group().map_err(from_parquet)?;
    let appended = chunks.drain(..).try_for_each(|chunk| chunk.append_to_row_group(&mut group));
    appended.and_then(|()| group.close()).map(drop).map_err(from_parquet)
}

impl TableWriter for Writer<'_> {
    fn write(&mut self, batch: &RecordBatch, _: u32, _: u64) -> Result<()> {
        let mut rest = values::convert_exactly(batch, &self.schema)?;
        while rest.num_rows() > 0 {
            let count = rest.num_rows().min(MOST_ROW_GROUP_ROWS - self.rows);
            self.add(&rest.slice(0, count))?;
            rest = rest.slice(count, rest.num_rows() - count);
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<Option<String>> {
        self.end_group()?;
        write_group(&mut self.file, &mut self.closed)?;
        self.file.close().map(|_| None).map_err(from_parquet)
    }
}

fn from_parquet(error: parquet::errors::ParquetError) -> Error {
    match error {
        parquet::errors::ParquetError::External(cause) => match cause.downcast::<std::io::Error>() {
            Ok(io) => (*io).into(),
            Err(other) => Error::data(other.to_string()),
        },
        other => Error::data(other.to_string()),
    }
}
