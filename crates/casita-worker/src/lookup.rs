//! The keys of one table, in which the rows of another are looked up. Keys are equal as in a BY statement.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, UInt32Array};
use arrow::compute::kernels::cmp::not_distinct;
use arrow::compute::{and, cast, filter, interleave};
use arrow::datatypes::SchemaRef;
use arrow::util::display::array_value_to_string;
use casita_compute::group::{Equality, Grouper};
use casita_core::error::{Error, Result};
use casita_core::memory::{Claim, Purpose};
use casita_core::table::{Column, wire};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Reader, Scan, Task, Worker, retype};

const KEYS: Purpose = Purpose {
    what: "the keys that are looked up",
    remedy: "Use SQL's MERGE or IN, which can spill, or fewer rows at a time",
};

#[derive(Clone, Serialize, Deserialize)]
pub struct Lookup {
    /// The table that has the keys, and their positions among the scan's columns.
    scan: Scan,
    own_keys: Vec<usize>,
    /// Their positions and fields in the rows that are looked up.
    pub keys: Vec<usize>,
    #[serde(with = "wire::schema")]
    fields: SchemaRef,
    /// Whether each key stands for one row, which can then be had.
    is_unique: bool,
    /// The tasks of one process share it.
    #[serde(skip)]
    index: Arc<Mutex<Option<Arc<Index>>>>,
}

pub(crate) struct Index {
    grouper: Grouper,
    /// If the keys are unique: the rows, and the number of each batch's first.
    batches: Vec<RecordBatch>,
    starts: Vec<u32>,
    claim: Claim,
}

impl Lookup {
    pub fn new(
        scan: Scan,
        own_keys: Vec<usize>,
        keys: Vec<usize>,
        fields: SchemaRef,
        is_unique: bool,
    ) -> Self {
        Self { scan, own_keys, keys, fields, is_unique, index: Arc::default() }
    }

    pub(crate) fn index(&self, worker: &Worker) -> Result<Arc<Index>> {
        let mut index = self.index.lock();
        match &*index {
            Some(built) => Ok(built.clone()),
            // Threads of the pool wait for it, so it must not use the pool.
            None => Ok(index.insert(Arc::new(self.build(worker)?)).clone()),
        }
    }

    /// For each row of a batch, the number of its key, or null.
    pub(crate) fn find(&self, worker: &Worker, batch: &RecordBatch) -> Result<UInt32Array> {
        self.index(worker)?.grouper.find(batch.project(&self.keys)?.columns())
    }

    fn build(&self, worker: &Worker) -> Result<Index> {
        let grouper =
            Grouper::new(self.fields.fields().iter().map(|field| field.data_type()), Equality::Sas)?;
        let mut index = Index { grouper, batches: Vec::new(), starts: Vec::new(), claim: Claim::default() };
        let (reader, mut fetched) = (Reader::new(worker, self.scan.clone())?, 0);
        for piece in &self.scan.pieces {
            let (batch, start) = (reader.read(piece)?, index.grouper.len() as u32);
            let keys = self.comparable(&batch.project(&self.own_keys)?)?;
            let ids = index.grouper.assign(&keys)?;
            if self.is_unique {
                if let Some(row) = ids.into_iter().zip(start..).position(|(id, row)| id != row) {
                    return Err(self.repeated(&keys, row));
                }
                let is_mapped =
                    piece.block.holders().into_iter().any(|holder| worker.job.local(holder).is_some());
                fetched += if is_mapped { 0 } else { piece.bytes() };
                index.batches.push(batch);
                index.starts.push(start);
            }
            index.claim.resize(index.grouper.bytes() as u64 + fetched, &KEYS)?;
        }
        Ok(index)
    }

    /// The keys in the types of the other side, without those that such types cannot hold.
    fn comparable(&self, keys: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let mut pairs = keys.schema_ref().fields().iter().zip(self.fields.fields());
        let whole = retype::converted(keys, &self.fields);
        if whole.is_ok() || pairs.any(|(own, other)| retype::are_sas_and_arrow_dates(own, other)) {
            return Ok(whole?.columns().to_vec());
        }
        let (mut columns, mut fits) = (Vec::new(), BooleanArray::from(vec![true; keys.num_rows()]));
        for (own, field) in keys.columns().iter().zip(self.fields.fields()) {
            let converted = cast(own, field.data_type())?;
            if own.data_type() != field.data_type() {
                fits = and(&fits, &not_distinct(own, &cast(&converted, own.data_type())?)?)?;
            }
            columns.push(converted);
        }
        columns.iter().map(|column| Ok(filter(column, &fits)?)).collect()
    }

    fn repeated(&self, keys: &[ArrayRef], row: usize) -> Error {
        let shown = self.fields.fields().iter().zip(keys).map(|(field, key)| {
            let value: String =
                array_value_to_string(key, row).unwrap_or_default().chars().take(80).collect();
            let value = match key.is_null(row) {
                true => "missing".to_owned(),
                false if field.is_text() => format!("'{value}'"),
                false => value.strip_suffix(".0").unwrap_or(&value).to_owned(),
            };
            format!("{} = {value}", field.name())
        });
        Error::data(format!(
            "The source repeats the key {}, so it is not clear which row should stay. Keep one, with \
             deduplication.deduplicate, or add a column to `on`.",
            shown.collect::<Vec<_>>().join(", ")
        ))
    }
}

impl Index {
    /// A column's values in the rows of these keys.
    pub(crate) fn values(&self, column: usize, rows: &[u32]) -> Result<ArrayRef> {
        let place = |&row: &u32| {
            let batch = self.starts.partition_point(|&start| start <= row) - 1;
            (batch, (row - self.starts[batch]) as usize)
        };
        let columns: Vec<_> = self.batches.iter().map(|batch| batch.column(column).as_ref()).collect();
        Ok(interleave(&columns, &rows.iter().map(place).collect::<Vec<_>>())?)
    }
}

impl fmt::Debug for Lookup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the keys of {}", self.scan.table)
    }
}

/// Fails if a key that must be unique is not.
#[derive(Serialize, Deserialize)]
pub struct CheckKeys(pub Lookup);

impl Task for CheckKeys {
    const NAME: &str = "CheckKeys";
    type Output = ();

    fn run(self, worker: &Worker) -> Result<()> {
        self.0.index(worker).map(drop)
    }
}
