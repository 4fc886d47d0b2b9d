//! Splits tidy records 64 bytes at a time, with bit masks instead of a branch for each field. It stops
//! before anything else, such as a stray quote, which the general splitter then takes on.

use casita_core::table::column::MAX_COLUMNS;
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

use super::split::{Dialect, is_blank, undouble};
use crate::text::records::{Record, Span, Window};

/// Buffers that are kept from one window to the next.
#[derive(Default)]
pub(crate) struct TidySplitter {
    /// Where each field ends.
    field_ends: Vec<u32>,
    /// For each record, how many fields end before its last.
    last_fields: Vec<u32>,
    /// Where a quote is doubled.
    pairs: Vec<u32>,
}

impl TidySplitter {
    /// Fills an emptied window with the tidy records that lie in its first `length` bytes, and returns
    /// the bytes that they take.
    pub(crate) fn split(
        &mut self,
        level: Level,
        window: &mut Window,
        dialect: Dialect,
        length: usize,
    ) -> usize {
        // A CR is a whole line end only if the next byte is known.
        let length = length.saturating_sub(1);
        if self.field_ends.len() < length + 128 {
            self.field_ends = vec![0; length + 128];
            self.last_fields = vec![0; length + 128];
        }
        self.pairs.clear();
        dispatch!(level, simd => {
            let (records, has_quotes) = self.find_ends(simd, &window.text, length, dialect);
            self.fill(window, records, has_quotes, dialect)
        })
    }

    /// Returns the number of records, and whether there are quotes.
    #[inline(always)]
    fn find_ends<S: Simd>(&mut self, simd: S, text: &[u8], length: usize, dialect: Dialect) -> (usize, bool) {
        let (field_ends, last_fields) = (&mut self.field_ends[..], &mut self.last_fields[..]);
        let (mut fields, mut records, mut all_quotes) = (0, 0, 0);
        // The previous block's masks, of which the top bits matter. A record starts as if after a separator.
        let (mut inside, mut separators, mut closing, mut returns) = (0, u64::MAX, 0, 0);
        for (start, block) in (0..length).step_by(64).zip(text.as_chunks::<64>().0) {
            let bytes = u8x64::from_slice(simd, block);
            let valid = u64::MAX >> 64usize.saturating_sub(length - start);
            let mut masks = [0; 4];
            for (mask, byte) in masks.iter_mut().zip([dialect.delimiter, dialect.quote, b'\n', b'\r']) {
                *mask = bytes.simd_eq(u8x64::splat(simd, byte)).to_bitmask() & valid;
            }
            let [delimiters, quotes, line_feeds, all_returns] = masks;
            inside = running_parity(quotes) ^ ((inside as i64) >> 63) as u64;
            let after_separator = after(&mut separators, (delimiters | line_feeds | all_returns) & !inside);
            let after_closing = after(&mut closing, quotes & !inside);
            let after_return = after(&mut returns, all_returns & !inside);
            let opening = quotes & inside;
            if opening & !(after_separator | after_closing) != 0
                || after_closing & !(separators | opening) != 0
            {
                break;
            }
            all_quotes |= quotes;
            let mut pairs = opening & after_closing;
            while pairs != 0 {
                self.pairs.push(start as u32 + pairs.trailing_zeros());
                pairs &= pairs - 1;
            }
            let ends = separators & !(line_feeds & after_return);
            records += for_bits::<2>(ends & !delimiters, &mut last_fields[records..], |bits| {
                fields as u32 + (ends & !bits & bits.wrapping_sub(1)).count_ones()
            });
            fields +=
                for_bits::<12>(ends, &mut field_ends[fields..], |bits| start as u32 + bits.trailing_zeros());
        }
        (records, all_quotes != 0)
    }

    #[inline(always)]
    fn fill(&self, window: &mut Window, count: usize, has_quotes: bool, dialect: Dialect) -> usize {
        let Window { text, records, spans, .. } = window;
        let (text, last_fields) = (&mut text[..], &self.last_fields[..count]);
        let Some(&last) = last_fields.last() else { return 0 };
        let ends = &self.field_ends[..=last as usize];
        spans.push(Span { start: 0, end: ends[0] });
        spans.extend(ends.iter().zip(&ends[1..]).map(|(before, &end)| Span { start: before + 1, end }));

        let (mut first, mut start) = (0, 0);
        for &last in last_fields {
            let fields = &mut spans[first..=last as usize];
            if fields.len() > MAX_COLUMNS {
                break;
            }
            fields[0].start = start as u32;
            let is_empty = (text[start] <= b' ' || text[start] == dialect.delimiter)
                && fields.iter().all(|span| is_blank(&text[span.range()]));
            let end = ends[last as usize] as usize;
            let next = end + 1 + usize::from(text[end..end + 2] == *b"\r\n");
            records.push(Record { span: Span::new(start, next), fields: fields.len() as u32, is_empty });
            (first, start) = (last as usize + 1, next);
        }
        spans.truncate(first);

        if has_quotes {
            for span in spans.iter_mut() {
                let quote = u32::from(text[span.start as usize] == dialect.quote);
                *span = Span { start: span.start + quote, end: span.end - quote };
            }
        }
        let mut next = 0;
        for &pair in self.pairs.iter().take_while(|&&pair| (pair as usize) < start) {
            if next == 0 || pair > ends[next - 1] {
                next += ends[next..].partition_point(|&end| end < pair) + 1;
                let span = &mut spans[next - 1];
                span.end = span.start + undouble(&mut text[span.range()], dialect.quote) as u32;
            }
        }
        start
    }
}

/// Each bit says whether an odd number of bits are set up to and including it.
#[inline(always)]
fn running_parity(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].into_iter().fold(bits, |bits, shift| bits ^ bits << shift)
}

/// Replaces the previous block's `mask`, and returns the bytes that directly follow one of its bits.
#[inline(always)]
fn after(mask: &mut u64, next: u64) -> u64 {
    next << 1 | std::mem::replace(mask, next) >> 63
}

/// Writes a value for each set bit, given the bits from that one up, and returns their count. It writes
/// `N` at a time, the surplus being rubbish, since a loop of varying length is mispredicted.
#[inline(always)]
fn for_bits<const N: usize>(mut bits: u64, output: &mut [u32], value: impl Fn(u64) -> u32) -> usize {
    let count = bits.count_ones() as usize;
    for slots in output.as_chunks_mut::<N>().0 {
        for slot in slots {
            *slot = value(bits);
            bits &= bits.wrapping_sub(1);
        }
        if bits == 0 {
            break;
        }
    }
    count
}
