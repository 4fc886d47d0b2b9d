//! The ways of writing dates and times that are recognised without an informat.

use casita_core::process::Lazy;
use casita_core::table::FormatSpec;
use casita_format::{Informat, Temporal, calendar};
use chrono::{NaiveDate, NaiveTime, Timelike};
use regex::Regex;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Spelling {
    /// The year comes first, or the month has a name.
    Date,
    Datetime,
    DayFirstDate,
    MonthFirstDate,
    DayFirstDatetime,
    MonthFirstDatetime,
    Time,
}

impl Spelling {
    pub(crate) const ALL: [Self; 7] = [
        Self::Date,
        Self::Datetime,
        Self::DayFirstDate,
        Self::MonthFirstDate,
        Self::DayFirstDatetime,
        Self::MonthFirstDatetime,
        Self::Time,
    ];

    pub(crate) fn temporal(self) -> Temporal {
        match self {
            Self::Date | Self::DayFirstDate | Self::MonthFirstDate => Temporal::Date,
            Self::Time => Temporal::Time,
            _ => Temporal::Datetime,
        }
    }

    /// The SAS number. Informats accept much that is no date, such as `010203`, so the shape is checked first.
    pub(crate) fn read(self, text: &str) -> Option<f64> {
        static READERS: Lazy<[Option<(Regex, Informat)>; 7]> =
            Lazy::new(|| Spelling::ALL.map(Spelling::reader));
        if let Some(number) = self.iso(text.as_bytes()) {
            return Some(number);
        }
        let (shape, informat) = READERS[self as usize].as_ref()?;
        informat.read_number(text).filter(|_| shape.is_match(text))
    }

    /// A short cut for `2024-01-31` and `2024-01-31T12:00:00`. `None` says only that the informat must decide.
    fn iso(self, text: &[u8]) -> Option<f64> {
        let digit = |sum: u32, byte: &u8| byte.is_ascii_digit().then(|| 10 * sum + u32::from(byte - b'0'));
        let part = |start: usize, length: usize| text[start..][..length].iter().try_fold(0, digit);
        let seconds = match (self, text) {
            (Self::Date | Self::Datetime, [_, _, _, _, b'-', _, _, b'-', _, _]) => 0,
            (
                Self::Datetime,
                [_, _, _, _, b'-', _, _, b'-', _, _, b'T' | b' ', _, _, b':', _, _, b':', _, _],
            ) => {
                NaiveTime::from_hms_opt(part(11, 2)?, part(14, 2)?, part(17, 2)?)?.num_seconds_from_midnight()
            }
            _ => return None,
        };
        let year = part(0, 4).filter(|year| (1600..4000).contains(year))?;
        let days = calendar::days_of(NaiveDate::from_ymd_opt(year as i32, part(5, 2)?, part(8, 2)?)?);
        Some(if self == Self::Date { days } else { days * calendar::SECONDS_A_DAY + f64::from(seconds) })
    }

    fn reader(self) -> Option<(Regex, Informat)> {
        const PLAIN: &str = r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[- ]?[A-Za-z]{3,9}[- ]?\d{4})";
        const YEAR_LAST: &str = r"\d\d?[-/.]\d\d?[-/.]\d{4}";
        const CLOCK: &str = r"([01]?\d|2[0-3]):\d\d(:\d\d(\.\d{1,6}0*)?)?( ?[AaPp][Mm])?";
        let with_clock = |date: &str| format!(r"{date}([ T:]{CLOCK}(Z| ?[-+]\d\d(:?\d\d)?)?)?");
        let (shape, informat) = match self {
            Self::Date => (PLAIN.to_owned(), "ANYDTDTE"),
            Self::Datetime => (with_clock(PLAIN), "ANYDTDTM"),
            Self::DayFirstDate => (YEAR_LAST.to_owned(), "DDMMYY"),
            Self::MonthFirstDate => (YEAR_LAST.to_owned(), "MMDDYY"),
            Self::DayFirstDatetime => (with_clock(YEAR_LAST), "DATETIME"),
            Self::MonthFirstDatetime => (with_clock(YEAR_LAST), "MDYAMPM"),
            Self::Time => (CLOCK.to_owned(), "TIME"),
        };
        Some((
            Regex::new(&format!("(?-u)^{shape}$")).ok()?,
            Informat::new(&FormatSpec::new(informat, 0, 0)?).ok()?,
        ))
    }
}
