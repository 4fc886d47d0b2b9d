//! Version 1: MessagePack arrays of these fields, in this order. It is released, so no shape here may change.

use std::ops::Range;
use std::path::PathBuf;

use arrow::datatypes::SchemaRef;
use casita_core::table;
use casita_core::table::{block, manifest, selection, stats, wire};
use serde::{Deserialize, Serialize};

use super::Stored;
use super::v2::BlockFormat;
use super::v3::View;
use crate::saved;

/// Declares each record, and its conversions. Each field is converted from and to its namesake, and must come out
/// with the type given here. Fields after `unstored` are written as they were released, and never read.
macro_rules! records {
    ($($record:ident for $working:path { $($field:ident: $stored:ty),* }
       $(+ unstored { $first:ident: $first_type:ty, $last:ident: $last_type:ty })?)*) => {$(
        #[derive(Serialize, Deserialize)]
        pub struct $record { $($first: $first_type,)? $($field: $stored,)* $($last: $last_type)? }

        impl Stored for $working {
            type Record = $record;

            fn to_record(&self) -> $record {
                $record { $($field: self.$field.to_record(),)* $($first: 0, $last: Vec::new())? }
            }

            fn from_record(record: $record) -> Self {
                Self { $($field: Stored::from_record(record.$field),)* $($first: None, $last: Vec::new())? }
            }
        }
    )*};
}

records! {
    Header for table::Header {
        caslib: String, name: String, schema: Schema, layout: Layout, copies: usize, format: BlockFormat,
        label: String, created: f64, modified: f64, lifetime: Option<f64>, origin: Option<Origin>,
        view: Option<View>
    }
    Partitioning for table::Partitioning {
        keys: Vec<usize>, order: Vec<usize>, buckets: u32, hash_version: u32, sorted: bool
    }
    Origin for manifest::Origin { caslib: String, name: String, modified: Option<f64> }
    Block for table::Block {
        bucket: u32, start: u64, rows: u64, bytes: u64, compressed: bool, stats: Vec<ColumnStats>,
        projection: Option<Vec<usize>>, indexes: Vec<IndexRange>
    } + unstored { id: i64, homes: Vec<()> }
    ColumnStats for stats::ColumnStats {
        range: Option<(u128, u128)>, nulls: u64, special_missing: bool, content_bytes: u64, longest: u32
    }
    IndexRange for block::IndexRange { column: usize, range: Range<usize> }
    CacheFile for table::CacheFile { folder: usize, name: String, bytes: u64, checksum: u64 }
    SourceRange for block::SourceRange { path: PathBuf, identity: String, shared: bool, batch: usize, bytes: u64 }
    Description for saved::Description {
        schema: Schema, label: String, partitioning: Option<Partitioning>, compressed: bool,
        blocks: Vec<SavedBlock>
    }
    SavedBlock for saved::SavedBlock { block: Block, stored_bytes: u64, checksum: u64 }
}

/// As `records`, for enums. A variant is stored by its name.
macro_rules! choices {
    ($($record:ident for $working:path { $($variant:ident $(($inner:ident: $stored:ty))?),* })*) => {$(
        #[derive(Serialize, Deserialize)]
        pub enum $record { $($variant $(($stored))?),* }

        impl Stored for $working {
            type Record = $record;

            fn to_record(&self) -> $record {
                match self { $(Self::$variant $(($inner))? => $record::$variant $(($inner.to_record()))?),* }
            }

            fn from_record(record: $record) -> Self {
                match record { $($record::$variant $(($inner))? => Self::$variant $((Stored::from_record($inner)))?),* }
            }
        }
    )*};
}

choices! {
    Layout for table::Layout { Spread, Repeated, Partitioned(partitioning: Partitioning) }
    Backing for table::Backing { Cache(file: CacheFile), Source(range: SourceRange) }
}

#[derive(Serialize, Deserialize)]
pub struct Selection {
    program: Option<String>,
    computed: Vec<String>,
    filter: Option<String>,
    keep: Vec<String>,
}

impl Stored for selection::Selection {
    type Record = Selection;

    fn to_record(&self) -> Selection {
        let Self { program, computed, filter, keep, .. } = self.clone();
        Selection { program, computed, filter, keep }
    }

    fn from_record(Selection { program, computed, filter, keep }: Selection) -> Self {
        Self { program, computed, filter, keep, renamed: Vec::new() }
    }
}

/// An Arrow IPC message.
#[derive(Serialize, Deserialize)]
pub struct Schema(#[serde(with = "wire::schema")] SchemaRef);

macro_rules! stored_as {
    ($($(for $item:ident in)? ($working:ty) => $record:ty, |$value:ident| $to:expr, $from:expr;)*) => {$(
        impl$(<$item: Stored>)? Stored for $working {
            type Record = $record;

            fn to_record(&self) -> $record {
                let $value = self;
                $to
            }

            fn from_record($value: $record) -> Self {
                $from
            }
        }
    )*};
    (plain $($plain:ty),*) => { stored_as! { $(($plain) => Self, |value| value.to_owned(), value;)* } };
}

stored_as!(plain bool, u32, u64, usize, f64, String, PathBuf, Range<usize>, (u128, u128));
stored_as! {
    (SchemaRef) => Schema, |schema| Schema(schema.clone()), schema.0;
    for T in (Option<T>) => Option<T::Record>, |item| item.as_ref().map(T::to_record), item.map(T::from_record);
    for T in (Vec<T>) => Vec<T::Record>,
        |items| items.iter().map(T::to_record).collect(), items.into_iter().map(T::from_record).collect();
}
