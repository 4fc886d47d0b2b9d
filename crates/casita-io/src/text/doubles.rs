//! Reads plain decimals of up to 16 bytes, several at once. A value's bytes are taken as one or two words and
//! worked on with arithmetic alone, so the compiler puts a value in each lane of a vector.

use multiversion::multiversion;

use super::records::Cells;

/// A 1 in each byte.
const EACH: u64 = 0x0101_0101_0101_0101;
const ZEROS: u64 = EACH * b'0' as u64;

/// Appends a double for each cell, correctly rounded: NaN for any that is not such a decimal, whether it is
/// empty, text, or a number that `Number::parse` must read. `mark` is the decimal mark.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
pub fn append(cells: Cells, mark: u8, values: &mut Vec<f64>) {
    const GROUP: usize = 256;
    let text = &cells.window.text[..];
    let (mut heads, mut tails, mut lengths) = ([0; GROUP], [0; GROUP], [0; GROUP]);
    let mut spans = cells.spans();
    while spans.len() > 0 {
        let (count, mut longest) = (spans.len().min(GROUP), 0);
        for (at, span) in (0..count).zip(&mut spans) {
            let bytes = text[span.start as usize..][..16].as_chunks().0;
            (heads[at], tails[at]) = (u64::from_le_bytes(bytes[0]), u64::from_le_bytes(bytes[1]));
            lengths[at] = u64::from(span.end - span.start);
            longest = longest.max(lengths[at]);
        }
        let start = values.len();
        values.resize(start + count, 0.0);
        let cells = values[start..].iter_mut().zip(&heads).zip(&tails).zip(&lengths);
        if longest <= 8 {
            for (((value, &head), _), &length) in cells {
                *value = decimal::<false>(head, 0, length, mark);
            }
        } else {
            for (((value, &head), &tail), &length) in cells {
                *value = decimal::<true>(head, tail, length, mark);
            }
        }
    }
}

/// Unless `LONG`, the value must lie within `head`.
#[inline(always)]
fn decimal<const LONG: bool>(head: u64, tail: u64, length: u64, mark: u8) -> f64 {
    const EXACT: f64 = (1u64 << 53) as f64;
    let left = |word: u64, bits: u64| if bits < 64 { word << bits } else { 0 };
    let right = |word: u64, bits: u64| if bits < 64 { word >> bits } else { 0 };
    let minus = u64::from(head & 0xFF == u64::from(b'-'));
    // Digits become the bytes 0 to 9, and a minus becomes a leading zero.
    let head = (head ^ ZEROS) & !(minus * 0xFF);
    let unsigned = head >> (8 * minus);
    let is_padded = (length > 1 + minus) & (unsigned & 0xFF == 0) & (unsigned & 0xFF00 < 0x0A00);

    // The words are shifted so that the value ends with the last byte, and has zeros in front.
    let (whole, divisor, marks, is_plain) = if LONG {
        let shift = 128u64.wrapping_sub(8 * length);
        let spill = right(head, 64u64.wrapping_sub(shift)) | left(head, shift.wrapping_sub(64));
        let (high, low) =
            (Digits::of(left(head, shift), mark), Digits::of(left(tail ^ ZEROS, shift) | spill, mark));
        let whole = high.whole * if low.marks == 0 { 1e8 } else { 1e7 } + low.whole;
        let divisor = if high.marks == 0 { low.divisor } else { high.divisor * 1e8 };
        let marks = high.marks + low.marks;
        (whole, divisor, marks, high.is_plain & low.is_plain & (marks < 2) & (length <= 16) & (whole < EXACT))
    } else {
        let digits = Digits::of(left(head, 64u64.wrapping_sub(8 * length)), mark);
        (digits.whole, digits.divisor, digits.marks, digits.is_plain)
    };
    // Both numbers are exact, so their quotient is correctly rounded.
    let value = f64::from_bits((whole / divisor).to_bits() | minus << 63);
    if is_plain & !is_padded & (length > minus + marks) { value } else { f64::NAN }
}

/// What eight bytes hold.
struct Digits {
    /// Their number, ignoring any decimal mark.
    whole: f64,
    divisor: f64,
    marks: u64,
    /// Whether all are digits, but for one mark at most.
    is_plain: bool,
}

impl Digits {
    #[inline(always)]
    fn of(word: u64, mark: u8) -> Self {
        const TWO_TO_52: f64 = (1u64 << 52) as f64;
        let others = ((word.wrapping_add(EACH * 0x76) | word) >> 7) & EACH;
        let other_bytes = (others << 8).wrapping_sub(others);
        let marks = u64::from(others != 0);
        let before = others - marks;
        let is_plain = (others & before == 0) & ((word ^ (EACH * u64::from(mark ^ b'0'))) & other_bytes == 0);
        let digits = (word & !(before | other_bytes)) | (word & before) << 8;
        let pairs = digits.wrapping_mul(10).wrapping_add(digits >> 8) & 0x00FF_00FF_00FF_00FF;
        let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_FFFF_0000_FFFF;
        let whole = (fours & 0xFFFF) * 10_000 + (fours >> 32);
        let factor = |bytes: u64, factor: f64| if others & bytes == 0 { 1.0 } else { factor };
        Self {
            whole: f64::from_bits(TWO_TO_52.to_bits() | whole) - TWO_TO_52,
            divisor: factor(0x00FF_00FF_00FF_00FF, 10.0)
                * factor(0xFFFF_0000_FFFF, 100.0)
                * factor(0xFFFF_FFFF, 1e4),
            marks,
            is_plain,
        }
    }
}
