//! Columns of numbers as one matrix. Each function gives its bytes, as an array, with its type, rows and columns.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt8Array};
use casita_compute::matrix::Matrix;
use casita_core::error::{Error, Result};
use casita_core::process::map_in_pool;
use casita_engine::ops;
use numpy::{PyArray1, PyArrayMethods};
use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3_arrow::PyTable;

use super::enter::enter;
use super::errors::raise;
use super::session::Session;
use super::views::Block;

type Made<T> = (T, String, u64, u64);

/// A private copy. With `nullable`, its type is one that would hold missing values too.
#[pyfunction]
pub(crate) fn matrix<'py>(
    py: Python<'py>,
    table: PyTable,
    dtype: Option<&str>,
    by_column: bool,
    nullable: bool,
) -> PyResult<Made<Bound<'py, PyArray1<u8>>>> {
    let (batches, schema) = table.into_inner();
    let has_nulls = |at: usize| nullable || batches.iter().any(|batch| has_nulls(batch.column(at)));
    let mut matrix = Matrix::plan(&schema, has_nulls, dtype, by_column).map_err(raise)?;
    let mut starts = Vec::new();
    for batch in &batches {
        starts.push(matrix.rows);
        matrix.rows += batch.num_rows() as u64;
    }
    // NumPy aligns it, and raises MemoryError if it cannot be had.
    let array: Bound<PyArray1<u8>> =
        py.import("numpy")?.call_method1("empty", (matrix.bytes(), "uint8"))?.cast_into()?;
    let mut lent = array.readwrite();
    let bytes = lent.as_slice_mut()?;
    let by_rows = |bytes: &mut [u8]| -> Result<()> {
        let (row_bytes, mut rest) = (bytes.len() / matrix.rows.max(1) as usize, bytes);
        let parts = batches
            .iter()
            .filter_map(|batch| Some((batch, rest.split_off_mut(..batch.num_rows() * row_bytes)?)));
        map_in_pool(parts, |(batch, own)| matrix.lay_out(batch, 0, &mut |at, part| put(own, at, part)))
            .map(drop)
    };
    let by_columns = |bytes: &mut [u8]| -> Result<()> {
        let bytes = Mutex::new(bytes);
        let fill = |(batch, &start): (&RecordBatch, _)| {
            matrix.lay_out(batch, start, &mut |at, part| put(&mut bytes.lock(), at, part))
        };
        map_in_pool(batches.iter().zip(&starts), fill).map(drop)
    };
    enter(py, || if matrix.by_column { by_columns(bytes) } else { by_rows(bytes) })?;
    drop(lent);
    Ok((array, matrix.dtype, matrix.rows, matrix.width))
}

fn put(bytes: &mut [u8], at: u64, part: &[u8]) -> Result<()> {
    let place = bytes.get_mut(at as usize..at as usize + part.len());
    place
        .map(|place| place.copy_from_slice(part))
        .ok_or_else(|| Error::internal("a part lies outside the matrix"))
}

fn has_nulls(column: &ArrayRef) -> bool {
    column.logical_null_count() > 0
        || column.as_fixed_size_list_opt().is_some_and(|lists| has_nulls(lists.values()))
}

/// The one file in the cache, as a block of one column of bytes.
#[pyfunction]
pub(crate) fn shared_matrix(
    py: Python<'_>,
    session: &Session,
    table: &Bound<'_, PyAny>,
    dtype: Option<&str>,
    by_column: bool,
) -> PyResult<Made<Block>> {
    let (matrix, bytes) = session
        .with_table(py, "to_numpy", table, |cx, spec| ops::shared_matrix(cx, spec, dtype, by_column))?;
    let batch = RecordBatch::try_from_iter([("", Arc::new(UInt8Array::new(bytes.into(), None)) as ArrayRef)]);
    let block = Block { node: String::new(), batch: batch.map_err(|error| raise(error.into()))? };
    Ok((block, matrix.dtype, matrix.rows, matrix.width))
}
