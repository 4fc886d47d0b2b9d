//! Version 3 of roots: the one record that differs from version 2's.

use casita_core::table::manifest;
use serde::{Deserialize, Serialize};

use super::Stored;
use super::v1::Selection;

/// Earlier versions have the first three fields. The last is written only where there is one.
#[derive(Serialize, Deserialize)]
pub struct View {
    caslib: String,
    name: String,
    selection: Selection,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    query: Option<String>,
}

impl Stored for manifest::View {
    type Record = View;

    fn to_record(&self) -> View {
        let Self { caslib, name, selection, query } = self.clone();
        View { caslib, name, selection: selection.to_record(), query }
    }

    fn from_record(View { caslib, name, selection, query }: View) -> Self {
        Self { caslib, name, selection: Stored::from_record(selection), query }
    }
}
