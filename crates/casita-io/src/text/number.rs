//! Text to numbers, correctly rounded and whatever the locale.

use casita_core::table::missing;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Number {
    Whole(i64),
    /// Written with a decimal mark or an exponent.
    Real(f64),
    /// Digits that no number would give back: they have leading zeros, or are beyond 64 bits.
    Code(f64),
    /// `NA`, `NaN`, `.A` or an infinity: a number among numbers, and otherwise text.
    Word(f64),
    /// Empty, or `.`.
    Missing,
}

impl Number {
    /// `mark` is the decimal mark.
    pub(crate) fn parse(text: &[u8], mark: u8) -> Option<Self> {
        let text = text.trim_ascii();
        let unsigned = text.strip_prefix(b"-").or(text.strip_prefix(b"+")).unwrap_or(text);
        match text {
            b"" | b"." => return Some(Self::Missing),
            b"NA" | b"NaN" | b"nan" => return Some(Self::Word(f64::NAN)),
            [b'.', code @ (b'_' | b'A'..=b'Z')] => return Some(Self::Word(missing::special(*code))),
            _ if matches!(unsigned, b"inf" | b"Inf" | b"INF" | b"Infinity" | b"infinity") => {
                return Some(Self::Word(if text[0] == b'-' { f64::NEG_INFINITY } else { f64::INFINITY }));
            }
            _ => {}
        }
        let is_padded = matches!(unsigned, [b'0', b'0'..=b'9', ..]);
        let is_whole = unsigned.iter().all(u8::is_ascii_digit);
        if is_whole
            && !is_padded
            && let Some(whole) = whole(text)
        {
            return Some(Self::Whole(whole));
        }
        let value = real(text, mark)?;
        Some(if is_whole || is_padded { Self::Code(value) } else { Self::Real(value) })
    }

    /// A number with marks between its thousands, such as `1,250.50`.
    pub(crate) fn grouped(text: &[u8], mark: u8) -> Option<Self> {
        let (text, separator) = (text.trim_ascii(), if mark == b'.' { b',' } else { b'.' });
        let unsigned = text.strip_prefix(b"-").or(text.strip_prefix(b"+")).unwrap_or(text);
        let (whole, fraction) = unsigned.split_at(memchr::memchr(mark, unsigned).unwrap_or(unsigned.len()));
        let groups: Vec<&[u8]> = whole.split(|&byte| byte == separator).collect();
        let is_address = separator == b'.'
            && groups.len() == 4
            && fraction.is_empty()
            && groups[1..].iter().all(|&group| group <= &b"255"[..]);
        let is_grouped = matches!(groups[0], [b'1'..=b'9'] | [b'1'..=b'9', _] | [b'1'..=b'9', _, _])
            && groups[1..].iter().all(|group| group.len() == 3)
            && groups.iter().copied().flatten().chain(fraction.iter().skip(1)).all(u8::is_ascii_digit);
        let bare: Vec<u8> = text.iter().copied().filter(|&byte| byte != separator).collect();
        Self::parse(&bare, mark).filter(|_| is_grouped && !is_address)
    }

    /// As a double, if that loses nothing.
    pub(crate) fn exact(self) -> Option<f64> {
        match self {
            Self::Whole(whole) => (whole as f64 as i128 == i128::from(whole)).then_some(whole as f64),
            Self::Code(_) => None,
            other => Some(other.nearest()),
        }
    }

    pub(crate) fn nearest(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Real(value) | Self::Code(value) | Self::Word(value) => value,
            Self::Missing => f64::NAN,
        }
    }

    pub(crate) fn is_missing(self) -> bool {
        self.nearest().is_nan()
    }
}

pub(crate) fn whole(text: &[u8]) -> Option<i64> {
    str::from_utf8(text).ok()?.parse().ok()
}

/// A short cut for an integer as programs write it. `None` says only that [`Number::parse`] must decide.
#[inline]
pub(crate) fn short_whole(text: &[u8]) -> Option<i64> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let add = |sum: i64, digit: &u8| digit.is_ascii_digit().then(|| 10 * sum + i64::from(digit - b'0'));
    let is_plain = matches!(digits, [_] | [b'1'..=b'9', ..]) && digits.len() <= 18;
    let size = if is_plain { digits.iter().try_fold(0, add)? } else { None? };
    Some(if digits.len() < text.len() { -size } else { size })
}

pub(crate) fn truth(text: &[u8]) -> Option<bool> {
    let is = |word: &[u8]| text.trim_ascii().eq_ignore_ascii_case(word);
    (is(b"true") || is(b"false")).then(|| is(b"true"))
}

/// `None` too for a number that is too large or too small for a double.
fn real(text: &[u8], mark: u8) -> Option<f64> {
    let value: f64 = if mark == b'.' {
        fast_float2::parse(text).ok()?
    } else {
        let swap = |&byte: &u8| {
            if byte == mark {
                b'.'
            } else if byte == b'.' {
                mark
            } else {
                byte
            }
        };
        fast_float2::parse(text.iter().map(swap).collect::<Vec<u8>>()).ok()?
    };
    let mut digits = text.iter().take_while(|byte| !matches!(byte, b'e' | b'E'));
    (value.is_finite() && (value != 0.0 || !digits.any(|byte| matches!(byte, b'1'..=b'9')))).then_some(value)
}

/// A short cut for decimals of many digits. `None` says only that [`Number::parse`] must decide.
#[inline]
pub(crate) fn ordinary(text: &[u8]) -> Option<f64> {
    let value: f64 = fast_float2::parse(text).ok()?;
    let is_padded = matches!(text[usize::from(text[0] <= b'-')..], [b'0', b'0'..=b'9', ..]);
    (!is_padded && (f64::MIN_POSITIVE..1e15).contains(&value.abs())).then_some(value)
}

/// The decimal mark of a locale such as `de_DE`.
pub(crate) fn mark_of_locale(locale: &str) -> u8 {
    const COMMA_LANGUAGES: &str = "af az be bg bs ca cs da de el es et eu fi fr gl hr hu hy id is it ka kk lt lv mk nb \
        nl nn no pl pt ro ru sk sl sq sr sv tr uk uz vi";
    const POINT_COUNTRIES: &str = "ch do gt hn li mx ni pa pe pr sv us";
    let locale = locale.to_lowercase();
    let mut parts = locale.split(['_', '-', '.']);
    let mut is_next_among =
        |codes: &str| parts.next().is_some_and(|part| codes.split(' ').any(|code| code == part));
    if is_next_among(COMMA_LANGUAGES) && !is_next_among(POINT_COUNTRIES) { b',' } else { b'.' }
}
