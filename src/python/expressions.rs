//! Writes the trees of `casita.table.expression` as code, and answers questions about code.

use casita_core::error::Error;
use casita_syntax::write::Node;
use casita_syntax::{MAX_DEPTH, MAX_TEXT_BYTES, inspect};
use pyo3::prelude::*;

use super::errors::raise;

#[pyfunction]
pub(crate) fn write_code(tree: &Bound<'_, PyAny>) -> PyResult<String> {
    Ok(to_node(tree, 0, &mut 0)?.to_string())
}

/// Python's trees share branches, so a small one can stand for more code than memory holds.
fn to_node(tree: &Bound<'_, PyAny>, depth: usize, bytes: &mut usize) -> PyResult<Node> {
    let (form, text, operands): (String, String, Vec<Bound<PyAny>>) = tree.extract()?;
    *bytes += 1 + text.len();
    // Statements put up to three levels above an expression, which the parser does not count.
    if depth > MAX_DEPTH + 3 || *bytes > MAX_TEXT_BYTES {
        return Err(raise(Error::parameter(format!(
            "This expression is nested more than {MAX_DEPTH} deep, or is longer than the limit, {} MiB. \
             Store a part of it in a table first.",
            MAX_TEXT_BYTES >> 20
        ))));
    }
    let form = serde_json::from_value(form.into()).map_err(|unknown| raise(Error::internal(unknown)))?;
    let operands =
        operands.iter().map(|operand| to_node(operand, depth + 1, bytes)).collect::<PyResult<_>>()?;
    Ok(Node { form, text, operands })
}

#[pyfunction]
pub(crate) fn mentions(code: &str, column: &str) -> bool {
    inspect::mentions(code, column)
}

#[pyfunction]
pub(crate) fn narrows(py: Python<'_>, filter: &str, wider: &str) -> PyResult<bool> {
    super::enter::enter(py, || inspect::narrows(filter, wider))
}

#[pyfunction]
pub(crate) fn has_statements(program: &str, part: &str) -> bool {
    inspect::has_statements(program, part)
}

/// The metadata in a schema's IPC message, in order and with its repeated keys. pyarrow writes an expression so, but
/// gives metadata only as a dict.
#[pyfunction]
pub(crate) fn schema_entries(message: &[u8]) -> Option<Vec<(&str, &str)>> {
    let entries = arrow::ipc::root_as_message(message).ok()?.header_as_schema()?.custom_metadata()?;
    entries.iter().map(|entry| entry.key().zip(entry.value())).collect()
}
