//! Hands a table to the caller as Arrow batches that point into the mapped files.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow::datatypes::SchemaRef;
use casita_compute::dictionary;
use casita_core::error::{Error, Result};
use casita_core::ids::WorkerId;
use casita_core::table::coded;
use casita_store::open_files::MOST_EXPORTED;
use casita_worker::{Piece, Reader};

use super::rows::{BYTES_AT_ONCE, pieces_at_once};
use super::{fetch, read_pieces};
use crate::{Context, Input, NoHost, TableSpec};

/// A table's active blocks, in order. They outlive the lease, the files and the session.
pub struct Export {
    pub schema: SchemaRef,
    /// Each with its worker's name.
    pub blocks: Vec<(String, RecordBatch)>,
}

impl Export {
    pub fn into_stream(self) -> Box<dyn RecordBatchReader + Send> {
        Box::new(RecordBatchIterator::new(self.blocks.into_iter().map(|(_, batch)| Ok(batch)), self.schema))
    }
}

/// Maps every block at once. Sorted rows are a copy, in one batch.
pub fn export(cx: &Context, input: &Input) -> Result<Export> {
    if !input.reading_order().is_empty() {
        let rows = fetch(cx.workers, input, &input.vars, 0..input.table.rows(), &input.reading_order())?;
        return Ok(Export { schema: rows.schema(), blocks: vec![(String::new(), rows)] });
    }
    let pieces = input.pieces();
    if pieces.len() > MOST_EXPORTED {
        return Err(Error::parameter(format!(
            "{} has {} blocks, and a process can hold {MOST_EXPORTED} mapped at once (the system's \
                 vm.max_map_count allows about twice that). Stream it with pyarrow.RecordBatchReader.from_stream, \
                 or copy it with a larger maxTableMem.",
            input.name(),
            pieces.len()
        )));
    }
    let holders: Vec<String> =
        pieces.iter().map(|(worker, _)| cx.workers.root().name_of(*worker).to_owned()).collect();
    let schema = input.schema_of(&input.vars);
    let batches = match maps_freely(cx, input) {
        // Opening a mapped block takes microseconds, which is less than handing it to a thread.
        true if !input.table.blocks.iter().any(|block| block.is_mapped_from_source()) => {
            coded_alike(read_here(cx, input, pieces)?, &schema)?
        }
        _ => read_pieces(cx.workers, input, &input.vars, pieces)?,
    };
    let schema = batches.first().map_or(schema, RecordBatch::schema);
    let blocks = holders.into_iter().zip(batches).filter(|(_, batch)| batch.num_rows() > 0).collect();
    Ok(Export { schema, blocks })
}

fn read_here(cx: &Context, input: &Input, pieces: Vec<(WorkerId, Piece)>) -> Result<Vec<RecordBatch>> {
    let mut batches = Vec::new();
    for (worker, scan) in input.scans_of(&input.vars, pieces) {
        let worker = cx
            .attempt
            .job
            .local(worker)
            .ok_or_else(|| Error::internal("the worker is in another process"))?;
        let reader = Reader::new(&worker, scan)?;
        for piece in &reader.scan.pieces {
            batches.push((piece.position, reader.read_coded(piece)?));
        }
    }
    batches.sort_by_key(|(position, _)| *position);
    Ok(batches.into_iter().map(|(_, batch)| batch).collect())
}

/// A column that some blocks have coded is so in all, unless they have too many values for that.
fn coded_alike(batches: Vec<RecordBatch>, schema: &SchemaRef) -> Result<Vec<RecordBatch>> {
    let is_coded = |column: &ArrayRef| coded::of(column).is_some();
    if !batches.iter().flat_map(RecordBatch::columns).any(is_coded) {
        return Ok(batches);
    }
    let alike = |column: usize| {
        let parts = || batches.iter().map(|batch| batch.column(column));
        let code = |part: &ArrayRef| match is_coded(part) {
            true => Ok(Some(part.clone())),
            false => Ok(dictionary::encode(part)?.map(|coded| Arc::new(coded) as ArrayRef)),
        };
        let coded: Option<Vec<ArrayRef>> =
            if parts().any(is_coded) { parts().map(code).collect::<Result<_>>()? } else { None };
        match coded {
            Some(coded) if dictionary::can_merge(&coded)? => Ok(coded),
            _ => parts().map(coded::plain).collect(),
        }
    };
    let columns: Vec<Vec<ArrayRef>> = (0..schema.fields().len()).map(alike).collect::<Result<_>>()?;
    let block = |at: usize| columns.iter().map(|parts| parts[at].clone()).collect();
    batches.iter().enumerate().map(|(at, batch)| coded::batch(schema, block(at), batch.num_rows())).collect()
}

/// The table as a stream. Where mapping it all would cost memory, blocks are read as they are asked
/// for, from a snapshot, and the session must stay open.
pub fn export_stream(cx: &Context, spec: &TableSpec) -> Result<Box<dyn RecordBatchReader + Send>> {
    let input = cx.tables.input(spec)?;
    let small = input.is_temporary || input.table.bytes() <= BYTES_AT_ONCE;
    // A snapshot would not fix the keys of a `whereTable`.
    let is_whole = !input.reading_order().is_empty() || spec.where_table.is_some();
    if is_whole || (small || maps_freely(cx, &input)) && input.table.blocks.len() <= MOST_EXPORTED {
        return Ok(export(cx, &input)?.into_stream());
    }
    let snapshot = cx.tables.snapshot(spec)?;
    let spec = TableSpec { snapshot: Some(snapshot.id()), ..spec.clone() };
    let (session, input) = (Arc::clone(cx.session), cx.tables.input(&spec)?);
    let step = pieces_at_once(&input);
    let read = move |first: usize| {
        let _leased = &snapshot;
        let outcome = session.run(None, &NoHost, |cx| {
            let input = cx.tables.input(&spec)?;
            read_pieces(
                cx.workers,
                &input,
                &input.vars,
                input.pieces().into_iter().skip(first).take(step).collect(),
            )
        });
        outcome
            .result
            .map_or_else(|error| vec![Err(error.into())], |batches| batches.into_iter().map(Ok).collect())
    };
    let batches = (0..input.pieces().len()).step_by(step).flat_map(read);
    Ok(Box::new(RecordBatchIterator::new(batches, input.schema_of(&input.vars))))
}

/// Whether reading the input is no more than mapping it.
fn maps_freely(cx: &Context, input: &Input) -> bool {
    let plain = !input.is_filtered()
        && !input.is_computed()
        && input.table.blocks.iter().all(|block| !block.compressed);
    plain
        && cx.workers.root().present().next().is_some_and(|worker| cx.attempt.job.local(worker.id).is_some())
}
