//! Numbers the distinct keys of a stream of batches.

mod numbering;
mod short_words;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, UInt32Array, new_empty_array};
use arrow::buffer::NullBuffer;
use arrow::compute::{concat, take};
use arrow::datatypes::DataType;
use casita_core::error::{Error, Result};
use casita_core::table::bits::bits_where;
use casita_core::table::coded::{self, Coded};

use self::numbering::Numbering;
use super::key;

const UNSEEN: u32 = u32::MAX;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Equality {
    /// Trailing blanks do not count, null text is blank, and each kind of missing number is a value.
    #[default]
    Sas,
    /// Null, empty and blank-padded text all differ, and all nulls are one.
    Sql,
}

/// Gives each distinct key an id: 0, 1, 2, ... in order of first appearance, across calls.
///
/// Each column numbers its own values. The ids of the columns so far, paired with those of the next
/// column, are then numbered in turn.
pub struct Grouper {
    columns: Vec<KeyColumn>,
    /// One for each column after the first.
    pairs: Vec<Numbering>,
    len: usize,
}

struct KeyColumn {
    data_type: DataType,
    numbering: Numbering,
    /// The value of each group, in an array for each batch that brought new ones.
    firsts: Vec<ArrayRef>,
    /// The last dictionary, and the id of each of its codes that has been met, and then of null.
    known_codes: Option<(ArrayRef, Vec<u32>)>,
}

impl KeyColumn {
    fn ids(&mut self, key: &ArrayRef) -> Result<Vec<u32>> {
        let Some(coded) = coded::of(key) else { return self.numbering.column(key) };
        let (values, codes) = (coded.values(), coded.keys());
        self.known_codes.take_if(|(known, _)| !Arc::ptr_eq(known, values));
        let (_, known) =
            self.known_codes.get_or_insert_with(|| (values.clone(), vec![UNSEEN; values.len() + 1]));
        let slot = |row: usize| if codes.is_null(row) { values.len() } else { codes.value(row) as usize };
        let look_up = |known: &[u32]| match codes.null_count() {
            0 => codes.values().iter().map(|&code| known[code as usize]).collect(),
            _ => Vec::from_iter((0..codes.len()).map(|row| known[slot(row)])),
        };
        let ids = look_up(known);
        if !ids.contains(&UNSEEN) {
            return Ok(ids);
        }
        let is_first = |&row: &u32| {
            let id = &mut known[slot(row as usize)];
            *id == UNSEEN && std::mem::take(id) == UNSEEN
        };
        let firsts = UInt32Array::from_iter_values((0..codes.len() as u32).filter(is_first));
        let new = self.numbering.column(&coded::plain(&take(key, &firsts, None)?)?)?;
        firsts.values().iter().zip(new).for_each(|(&row, id)| known[slot(row as usize)] = id);
        Ok(look_up(known))
    }
}

impl Grouper {
    pub fn new<'t>(types: impl IntoIterator<Item = &'t DataType>, equality: Equality) -> Result<Self> {
        let column = |data_type: &DataType| KeyColumn {
            data_type: data_type.clone(),
            numbering: Numbering::new(equality),
            firsts: Vec::new(),
            known_codes: None,
        };
        let columns: Vec<KeyColumn> = types.into_iter().map(column).collect();
        let later = columns.get(1..).ok_or_else(|| Error::internal("a grouping needs a key"))?;
        Ok(Self { pairs: later.iter().map(|_| Numbering::default()).collect(), columns, len: 0 })
    }

    /// The id of each row. Text may be coded.
    pub fn assign(&mut self, keys: &[ArrayRef]) -> Result<Vec<u32>> {
        let types = keys.iter().map(|key| coded::of(key).map_or(key, Coded::values).data_type());
        if !types.eq(self.columns.iter().map(|column| &column.data_type)) {
            return Err(Error::internal("the keys do not have the grouping's types"));
        }
        if self.len + key::row_count(keys)? >= UNSEEN as usize {
            return Err(Error::parameter("There are over 4 billion distinct keys. Group by coarser ones."));
        }
        let mut ids = self.columns[0].ids(&keys[0])?;
        for ((column, key), pairs) in self.columns[1..].iter_mut().zip(&keys[1..]).zip(&mut self.pairs) {
            let next = column.ids(key)?;
            ids.iter_mut().zip(next).for_each(|(id, next)| *id = pairs.number(pair(*id, next)));
        }
        self.keep_new_keys(keys, &ids)?;
        Ok(ids)
    }

    /// The id of each row, or null where its key has none. It is for SAS's equality.
    pub fn find(&self, keys: &[ArrayRef]) -> Result<UInt32Array> {
        let find = |at: usize| self.columns[at].numbering.find(&coded::plain(&keys[at])?);
        let mut ids = find(0)?;
        for (at, pairs) in (1..).zip(&self.pairs) {
            for (id, next) in ids.iter_mut().zip(find(at)?) {
                *id =
                    if *id == UNSEEN || next == UNSEEN { UNSEEN } else { pairs.find_number(pair(*id, next)) };
            }
        }
        let found = bits_where(&ids, |id| id != UNSEEN);
        Ok(UInt32Array::new(ids.into(), Some(found.into())))
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Roughly, the memory that it holds.
    pub fn bytes(&self) -> usize {
        let numberings = self.columns.iter().map(|column| &column.numbering).chain(&self.pairs);
        let firsts = self.columns.iter().flat_map(|column| &column.firsts);
        numberings.map(Numbering::held).chain(firsts.map(|first| first.get_buffer_memory_size())).sum()
    }

    /// The key columns, with a row for each group, as it first appeared.
    pub fn keys(&self) -> Result<Vec<ArrayRef>> {
        let whole = |column: &KeyColumn| match column.firsts.is_empty() {
            true => Ok(new_empty_array(&column.data_type)),
            false => Ok(concat(&column.firsts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?),
        };
        self.columns.iter().map(whole).collect()
    }

    fn keep_new_keys(&mut self, keys: &[ArrayRef], ids: &[u32]) -> Result<()> {
        let len = self.pairs.last().unwrap_or(&self.columns[0].numbering).len;
        if len as usize == self.len {
            return Ok(());
        }
        let mut rows = (0..).zip(ids);
        let first_row = |new: u32| rows.find(|(_, id)| **id == new).map(|(row, _)| row);
        let firsts = UInt32Array::from_iter_values((self.len as u32..len).filter_map(first_row));
        for (column, key) in self.columns.iter_mut().zip(keys) {
            column.firsts.push(coded::plain(&take(key, &firsts, None)?)?);
        }
        self.len = len as usize;
        Ok(())
    }
}

/// Small ids make a small number, which is looked up without hashing.
#[inline(always)]
fn pair(a: u32, b: u32) -> u64 {
    if a < 512 && b < 256 { u64::from(a << 8 | b) } else { (u64::from(a) + 1) << 32 | u64::from(b) }
}

/// The keys of a table in which rows are looked up, by SQL's equality.
pub struct KeyIndex(Numbering);

impl KeyIndex {
    /// `None` if a key is there twice, unless `may_repeat`.
    pub fn new(keys: &ArrayRef, may_repeat: bool) -> Result<Option<Self>> {
        const TRIAL_ROWS: usize = 4096;
        let index = |keys: &ArrayRef| {
            let mut numbering = Numbering::new(Equality::Sql);
            numbering.column(keys)?;
            Ok::<_, Error>((may_repeat || numbering.len as usize == keys.len()).then_some(Self(numbering)))
        };
        let has_twins =
            !may_repeat && keys.len() > 4 * TRIAL_ROWS && index(&keys.slice(0, TRIAL_ROWS))?.is_none();
        if has_twins || keys.len() >= UNSEEN as usize { Ok(None) } else { index(keys) }
    }

    pub fn takes(data_type: &DataType) -> bool {
        data_type.is_integer() || matches!(data_type, DataType::Float64 | DataType::Date32 | DataType::Utf8)
    }

    /// For each key the row that has it, or null. If keys may repeat, only the nulls have a meaning.
    pub fn rows(&self, keys: &ArrayRef) -> Result<UInt32Array> {
        let mut rows = self.0.find(keys)?;
        let found = NullBuffer::union(keys.nulls(), Some(&bits_where(&rows, |row| row != UNSEEN).into()));
        rows.iter_mut().for_each(|row| *row = if *row == UNSEEN { 0 } else { *row });
        Ok(UInt32Array::new(rows.into(), found.filter(|found| found.null_count() > 0)))
    }

    pub fn bytes(&self) -> usize {
        self.0.held()
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::{AsArray, Decimal128Array, Float64Array, Int32Array, Int64Array, StringArray};
    use arrow::datatypes::Float64Type;
    use casita_core::table::missing;
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn doubles_have_sas_equality() {
        let a = missing::special(b'A');
        let values = vec![0.0, -0.0, f64::NAN, a, 5e-324, 1.0, 1.5, -1.0, 4294967296.0, a, 7.0];
        let valid = (0..11).map(|row| !values[row].is_nan() && row != 10).collect();
        let mut grouper = Grouper::new(&[DataType::Float64], Equality::Sas).unwrap();
        let ids = grouper.assign(&[Arc::new(Float64Array::new(values.into(), Some(valid)))]).unwrap();
        assert_eq!(ids, [0, 0, 1, 2, 3, 4, 5, 6, 7, 2, 1]);
        let keys = grouper.keys().unwrap();
        assert_eq!(missing::code(keys[0].as_primitive::<Float64Type>().value(2)), Some(b'A'));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::with_cases(64) })]

        #[test]
        fn sql_tells_apart_all_that_differs(rows in prop::collection::vec(
            (
                prop::option::weighted(0.9, "(x{14})?[a ]{0,2}"),
                prop::option::weighted(0.98, prop_oneof![90 => -40..40i64, 1 => Just(i64::MIN), 1 => Just(i64::MAX)]),
            ),
            0..200,
        )) {
            let mut grouper = Grouper::new(&[DataType::Utf8, DataType::Int64], Equality::Sql).unwrap();
            let mut seen = Vec::new();
            for rows in rows.chunks(7) {
                let (texts, numbers): (Vec<_>, Vec<_>) = rows.iter().cloned().unzip();
                let ids = grouper.assign(&[Arc::new(StringArray::from(texts)), Arc::new(Int64Array::from(numbers))]);
                for (row, id) in rows.iter().zip(ids.unwrap()) {
                    seen.extend((!seen.contains(&row)).then_some(row));
                    prop_assert_eq!(seen.get(id as usize), Some(&row));
                }
            }
        }

        #[test]
        fn ids_follow_first_appearance(rows in prop::collection::vec(
            (prop::option::of("(x{14})?[a \\x00]{0,2}"), prop::option::of(-1..2), prop::option::of(0..2i128)),
            0..200,
        )) {
            let columns = |rows: &[(Option<String>, Option<i32>, Option<i128>)]| -> [ArrayRef; 3] {[
                Arc::new(rows.iter().map(|row| row.0.clone()).collect::<StringArray>()),
                Arc::new(rows.iter().map(|row| row.1).collect::<Int32Array>()),
                Arc::new(rows.iter().map(|row| row.2).collect::<Decimal128Array>()),
            ]};
            let mut grouper = Grouper::new(&columns(&[]).map(|column| column.data_type().clone()), Equality::Sas).unwrap();
            let ids: Vec<u32> = rows.chunks(37).flat_map(|rows| grouper.assign(&columns(rows)).unwrap()).collect();

            let (mut seen, mut firsts) = (Vec::new(), Vec::new());
            for (row, id) in rows.iter().zip(ids) {
                let key = (row.0.as_deref().unwrap_or("").trim_end_matches(' '), row.1, row.2);
                if !seen.contains(&key) {
                    seen.push(key);
                    firsts.push(row.clone());
                }
                prop_assert_eq!(seen.get(id as usize), Some(&key));
            }
            prop_assert_eq!(grouper.keys().unwrap(), columns(&firsts));
        }
    }
}
