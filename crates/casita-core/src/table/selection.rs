//! Which rows and columns of a table are wanted, as the user wrote it.

use serde::{Deserialize, Serialize};

/// Columns are computed, then rows are filtered, then columns are kept.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    /// DATA step statements.
    pub program: Option<String>,
    /// The variables of `program` that become columns; if empty, all of them.
    pub computed: Vec<String>,
    /// A WHERE expression.
    pub filter: Option<String>,
    /// If empty, all columns.
    pub keep: Vec<String>,
    /// If not empty, a new name for each of `keep`. A view has none.
    pub renamed: Vec<String>,
}
