//! Gives each value of one column an id, in the table that suits it.

use std::hash::BuildHasher;
use std::ops::Range;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::NullBuffer;
use arrow::row::{RowConverter, Rows, SortField};
use casita_core::error::Result;
use casita_core::table::{missing, stats};
use foldhash::fast::RandomState;
use hashbrown::{HashMap, HashTable};

use super::short_words::ShortWords;
use super::{Equality, UNSEEN};
use crate::key::{Key, Text, Word};

/// Text is looked up so many rows at a time, before the misses among them are.
const STRIDE: usize = 1024;
const MOST_SMALL: u64 = 1 << 32;

#[derive(Default)]
pub(super) struct Numbering {
    equality: Equality,
    pub(super) len: u32,
    /// In place of `numbers`, for as long as SQL's integer keys are dense, as its many ids often are.
    slots: Slots,
    /// A cache of `numbers` for small whole numbers, which most numeric keys are, indexed by value.
    small: Vec<u32>,
    numbers: HashMap<u64, u32, RandomState>,
    null: Option<u32>,
    short: ShortWords,
    /// Ranges of `long_bytes`.
    long: HashTable<(Range<usize>, u32)>,
    long_bytes: Vec<u8>,
    hasher: RandomState,
}

/// The id of each whole number from `first` on.
#[derive(Default)]
struct Slots {
    first: i64,
    ids: Vec<u32>,
}

impl Slots {
    fn find(&self, keys: &[i64]) -> Vec<u32> {
        keys.iter()
            .map(|key| self.ids.get(key.wrapping_sub(self.first) as usize).copied().unwrap_or(UNSEEN))
            .collect()
    }

    /// Grows to cover `keys`, unless they are too sparse.
    fn cover(&mut self, keys: &[i64], groups: usize) -> Option<()> {
        let (least, most) = stats::extremes(keys, *keys.first()?, keys[0]);
        if self.ids.is_empty() {
            self.first = least;
        }
        // Growing downwards copies every slot, so it leaves room for more.
        let start = if least < self.first { least.checked_sub(self.ids.len() as i64)? } else { self.first };
        let below = usize::try_from(self.first.checked_sub(start)?).ok()?;
        let span =
            (usize::try_from(most.checked_sub(start)?).ok()? + 1).max(below.saturating_add(self.ids.len()));
        (span <= ((1 << 20) + 16 * (groups + keys.len())).min(1 << 30)).then(|| {
            self.ids.splice(..0, std::iter::repeat_n(UNSEEN, below));
            self.ids.resize(span, UNSEEN);
            self.first = start;
        })
    }
}

fn as_rows(array: ArrayRef) -> Result<Rows> {
    Ok(RowConverter::new(vec![SortField::new(array.data_type().clone())])?.convert_columns(&[array])?)
}

fn next(len: &mut u32) -> u32 {
    *len += 1;
    *len - 1
}

impl Numbering {
    pub(super) fn new(equality: Equality) -> Self {
        Self { equality, ..Self::default() }
    }

    #[inline(always)]
    pub(super) fn find_number(&self, word: u64) -> u32 {
        match self.small.get(word as usize) {
            Some(&id) if id != UNSEEN => id,
            _ => self.numbers.get(&word).copied().unwrap_or(UNSEEN),
        }
    }

    /// The ids of the keys that have one. By SQL's equality, what it gives for a null has no meaning.
    pub(super) fn find(&self, array: &ArrayRef) -> Result<Vec<u32>> {
        let number = |word: u64| self.find_number(word);
        Ok(match Key::new(array)? {
            Key::Integers(values, Some(nulls)) if self.equality == Equality::Sas => {
                let id =
                    |(&value, valid)| if valid { number(value as u64) } else { self.null.unwrap_or(UNSEEN) };
                values.iter().zip(&nulls).map(id).collect()
            }
            Key::Integers(values, _) if self.numbers.is_empty() => self.slots.find(&values),
            Key::Integers(values, _) => values.iter().map(|&value| number(value as u64)).collect(),
            Key::Doubles(values) => values.iter().map(|&value| number(double_word(value))).collect(),
            Key::Text(text) => {
                let mut ids = vec![UNSEEN; array.len()];
                for (ids, start) in ids.chunks_mut(STRIDE).zip((0..).step_by(STRIDE)) {
                    self.short.guess(&text, start, ids);
                    for (id, row) in ids.iter_mut().zip(start..).filter(|(id, _)| **id == UNSEEN) {
                        *id = match self.word(&text, row) {
                            Word::Short(word) => self.short.find(word),
                            Word::Long(bytes) => {
                                self.find_long(bytes, self.hasher.hash_one(bytes)).unwrap_or(UNSEEN)
                            }
                        };
                    }
                }
                ids
            }
            Key::Other(array) => {
                let id = |bytes| self.find_long(bytes, self.hasher.hash_one(bytes)).unwrap_or(UNSEEN);
                as_rows(array)?.iter().map(|row| id(row.data())).collect()
            }
        })
    }

    pub(super) fn column(&mut self, array: &ArrayRef) -> Result<Vec<u32>> {
        let key = Key::new(array)?;
        if self.equality == Equality::Sql
            && let Some(ids) = self.as_sql(array, &key)
        {
            return Ok(ids);
        }
        Ok(match key {
            Key::Doubles(values) => values.iter().map(|&value| self.number(double_word(value))).collect(),
            Key::Integers(values, None) => values.iter().map(|&value| self.number(value as u64)).collect(),
            Key::Integers(values, Some(nulls)) => {
                let id = |(&value, valid)| match valid {
                    true => self.number(value as u64),
                    false => self.null(),
                };
                values.iter().zip(&nulls).map(id).collect()
            }
            Key::Text(text) => {
                self.texts(&text, array.nulls().filter(|_| self.equality == Equality::Sql), array.len())
            }
            Key::Other(array) => as_rows(array)?.iter().map(|row| self.bytes(row.data())).collect(),
        })
    }

    /// `None` where SAS's way gives the same ids.
    fn as_sql(&mut self, array: &ArrayRef, key: &Key) -> Option<Vec<u32>> {
        match key {
            Key::Integers(values, nulls) => {
                let is_dense = nulls.is_none() && self.numbers.is_empty() && self.null.is_none();
                // While few keys are new, a look is quicker than finding their range.
                if is_dense
                    && (self.len as usize) < values.len()
                    && let ids = self.slots.find(values)
                    && ids.iter().fold(true, |all, &id| all & (id != UNSEEN))
                {
                    return Some(ids);
                }
                if is_dense && self.slots.cover(values, self.len as usize).is_some() {
                    let (first, slots, len) = (self.slots.first, &mut self.slots.ids[..], &mut self.len);
                    let id = |&value: &i64| {
                        let slot = &mut slots[(value - first) as usize];
                        if *slot == UNSEEN {
                            *slot = next(len);
                        }
                        *slot
                    };
                    return Some(values.iter().map(id).collect());
                }
                let Slots { first, ids } = std::mem::take(&mut self.slots);
                let seen = ids.into_iter().zip(0..).filter(|&(id, _)| id != UNSEEN);
                self.numbers.extend(seen.map(|(id, slot): (u32, i64)| ((first + slot) as u64, id)));
                None
            }
            Key::Doubles(values) if array.null_count() > 0 => {
                let id = |(row, &value)| {
                    if array.is_null(row) { self.null() } else { self.number(double_word(value)) }
                };
                Some(values.iter().enumerate().map(id).collect())
            }
            _ => None,
        }
    }

    pub(super) fn held(&self) -> usize {
        let tables = self.numbers.allocation_size() + self.short.bytes() + self.long.allocation_size();
        tables + 4 * (self.small.len() + self.slots.ids.len()) + self.long_bytes.len()
    }

    fn null(&mut self) -> u32 {
        *self.null.get_or_insert_with(|| next(&mut self.len))
    }

    /// Null is a value of its own if `nulls` are given.
    fn texts(&mut self, text: &Text, nulls: Option<&NullBuffer>, rows: usize) -> Vec<u32> {
        let mut ids = vec![UNSEEN; rows];
        for (ids, start) in ids.chunks_mut(STRIDE).zip((0..).step_by(STRIDE)) {
            self.short.guess(text, start, ids);
            if let Some(nulls) = nulls {
                (!&nulls.inner().slice(start, ids.len()))
                    .set_indices()
                    .for_each(|at| ids[at] = self.null.unwrap_or(UNSEEN));
            }
            for (id, row) in ids.iter_mut().zip(start..).filter(|(id, _)| **id == UNSEEN) {
                *id = match self.word(text, row) {
                    _ if nulls.is_some_and(|nulls| nulls.is_null(row)) => self.null(),
                    Word::Short(word) => self.short.find_or_add(word, || next(&mut self.len)),
                    Word::Long(bytes) => self.bytes(bytes),
                };
            }
        }
        ids
    }

    #[inline(always)]
    fn word<'t>(&self, text: &'t Text, row: usize) -> Word<'t> {
        match text.bytes(row) {
            padded @ [.., b' '] if self.equality == Equality::Sql => Word::Long(padded),
            _ => text.word(row),
        }
    }

    #[inline(always)]
    pub(super) fn number(&mut self, word: u64) -> u32 {
        match self.small.get(word as usize) {
            Some(&id) if id != UNSEEN => id,
            None if word >= MOST_SMALL
                && let Some(&id) = self.numbers.get(&word) =>
            {
                id
            }
            _ => self.uncached_number(word),
        }
    }

    fn uncached_number(&mut self, word: u64) -> u32 {
        let id = *self.numbers.entry(word).or_insert_with(|| next(&mut self.len));
        // The cache may take 64 bytes for each key, beyond a start that fits the processor's own.
        if word < (1 << 17) + 16 * u64::from(self.len) {
            let slot = word as usize;
            if slot >= self.small.len() {
                self.small.resize(slot + 1, UNSEEN);
            }
            self.small[slot] = id;
        }
        id
    }

    #[inline(always)]
    fn find_long(&self, bytes: &[u8], hash: u64) -> Option<u32> {
        self.long.find(hash, |(range, _)| &self.long_bytes[range.clone()] == bytes).map(|(_, id)| *id)
    }

    fn bytes(&mut self, bytes: &[u8]) -> u32 {
        let hash = self.hasher.hash_one(bytes);
        if let Some(id) = self.find_long(bytes, hash) {
            return id;
        }
        let Self { long, long_bytes, hasher, len, .. } = self;
        let (range, id) = (long_bytes.len()..long_bytes.len() + bytes.len(), next(len));
        long_bytes.extend_from_slice(bytes);
        long.insert_unique(hash, (range, id), |(range, _)| hasher.hash_one(&long_bytes[range.clone()]));
        id
    }
}

/// A different word for each value that SAS tells apart. Small whole numbers stand for themselves, in
/// the place of NaNs, which no other number's word can take.
#[inline(always)]
fn double_word(value: f64) -> u64 {
    // Adding 2^52 leaves a whole number in the low bits.
    const TWO_TO_52: f64 = (1u64 << 52) as f64;
    const NAN_BITS: u64 = 0x7FF8 << 48;
    let whole = (value + TWO_TO_52).to_bits() as u32;
    if f64::from(whole) == value {
        u64::from(whole)
    } else if value.is_nan() {
        1 << 32 | u64::from(missing::rank(value))
    } else {
        value.to_bits() ^ NAN_BITS
    }
}
