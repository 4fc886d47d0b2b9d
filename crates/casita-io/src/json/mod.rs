//! JSON Lines, and an array of records. A record's keys are its columns, and a nested value stays JSON text.

mod records;
mod write;

use casita_core::error::Result;
use records::Json;

use crate::formats::FileFormat;
use crate::options::Kind;
use crate::text::input::Input;
use crate::text::{self, Flavour};
use crate::{Opening, SharedFile, Source};

pub(crate) const FORMAT: FileFormat = FileFormat {
    types: &["json"],
    extensions: &["json", "jsonl", "ndjson"],
    kind: Kind::Json,
    recognises: |_| false,
    open,
    create: Some(write::create),
};

/// No signature is sure of JSON, so this is asked only where `fileType` is not given.
pub(crate) fn starts_like_json(head: &[u8]) -> bool {
    let head = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head);
    let start: Vec<u8> = head.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).take(3).collect();
    matches!(start[..], [b'{', b'"', ..] | [b'[', b'{', b'"' | b'}'] | [b'[', b']'])
}

fn open(file: SharedFile, opening: Opening) -> Result<Box<dyn Source>> {
    let input = Input::open(file, opening.options.encoding.as_deref())?;
    let wanted =
        opening.options.target.iter().flat_map(|schema| schema.fields()).map(|field| field.name().clone());
    text::open(Box::new(Json::new(input, wanted.collect())?), Flavour::Json, opening)
}
