//! Decides how each column is read, from what the user declared and what the values show.

use arrow::array::timezone::Tz;
use arrow::datatypes::{DataType, Field, TimeUnit};
use casita_core::error::{Error, Result};
use casita_core::table::column::MAX_CHAR_WIDTH;
use casita_core::table::{CasType, Column, FormatSpec};
use casita_format::{Informat, Temporal};
use serde::{Deserialize, Serialize};

use super::dates::Spelling;
use super::guess;
use super::guess::{BOOLEAN, EMPTY, Evidence, INT64, Kinds, NUMBERS, WORDS};
use crate::options::CsvVar;

/// What holds for all of a file's columns.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Habits {
    /// That of text whose type is not declared.
    pub text_type: CasType,
    /// The decimal mark, once the user or the numbers have settled it.
    pub mark: Option<u8>,
    pub locale_mark: Option<u8>,
    pub prefers_integers: bool,
    /// Whether numbers may have marks between their thousands.
    pub reads_groups: bool,
    pub reads_dates: bool,
}

impl Habits {
    pub(super) fn sure_mark(&self) -> Option<u8> {
        self.mark.or(self.locale_mark)
    }

    /// The decimal mark of a column whose other marks lie between thousands beyond doubt.
    fn grouping(&self, kinds: Kinds) -> Option<u8> {
        let fits = |&mark: &u8| self.reads_groups && kinds & guess::grouped(mark) != 0;
        match self.sure_mark() {
            None if kinds & NUMBERS == 0 => [b'.', b','].into_iter().find(fits),
            sure => sure.filter(fits),
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) enum Reading {
    /// Text, for as long as every value is of all these kinds.
    Text(Kinds),
    Double,
    Integer,
    Boolean,
    Decimal,
    Date(Spelling),
    /// A time of ISO 8601, more exactly than a SAS number could hold it.
    Instant(TimeUnit, Tz),
    Informat(Informat),
}

#[derive(Debug, Clone)]
pub(crate) struct Plan {
    /// Of the field in a row.
    pub position: usize,
    pub field: Field,
    pub reading: Reading,
    /// The decimal mark.
    pub mark: u8,
    pub is_grouped: bool,
    /// Whether a value that does not fit is the guess's fault rather than the file's.
    pub is_guessed: bool,
    /// Whether its type is that of a table which exists, and so may round no whole number.
    pub is_appended: bool,
    pub is_left_out: bool,
    pub note: Option<String>,
}

impl Plan {
    pub(crate) fn has_no_values(&self) -> bool {
        matches!(self.reading, Reading::Text(EMPTY))
    }

    /// Reads values for the column `wanted` of a table, if text can spell them.
    pub(super) fn fit(&mut self, wanted: &Field, evidence: &Evidence, habits: &Habits) -> Result<()> {
        let (format, own) = (wanted.format(), wanted.data_type());
        let dates = |temporal| Reading::Date(spelling_for(temporal, evidence.kinds, format.as_ref()));
        let usual = |temporal| (dates(temporal), temporal_type(temporal).data_type(0, 0));
        let is_iso = evidence.kinds & guess::dates(Spelling::DayFirstDatetime) == 0
            && evidence.kinds & guess::dates(Spelling::MonthFirstDatetime) == 0
            || evidence.kinds & WORDS != 0;
        let (reading, data_type) = match own {
            DataType::Utf8 => (Reading::Text(0), own.clone()),
            DataType::Boolean => (Reading::Boolean, own.clone()),
            DataType::Date32 | DataType::Date64 => usual(Temporal::Date),
            DataType::Time32(_) | DataType::Time64(_) => usual(Temporal::Time),
            DataType::Timestamp(unit, zone) if zone.is_some() || is_iso && *unit != TimeUnit::Microsecond => {
                (Reading::Instant(*unit, zone.as_deref().unwrap_or("+00:00").parse()?), own.clone())
            }
            DataType::Timestamp(..) => usual(Temporal::Datetime),
            _ if own.is_integer() && *own != DataType::UInt64 => (Reading::Integer, own.clone()),
            _ if own.is_floating() => match format.as_ref().and_then(casita_format::temporal) {
                // casita and CAS save such a column as its numbers.
                Some(temporal) if evidence.kinds & NUMBERS == 0 && evidence.others > evidence.numbers => {
                    (dates(temporal), own.clone())
                }
                _ => (Reading::Double, own.clone()),
            },
            _ if own.is_numeric() => (Reading::Decimal, own.clone()),
            _ => return Ok(()),
        };
        self.field = self.field.clone().with_data_type(data_type).with_char_width(None);
        self.is_grouped |= habits.reads_groups && habits.sure_mark().is_some();
        (self.reading, self.is_guessed, self.is_appended, self.note) = (reading, false, true, None);
        Ok(())
    }

    /// Notes that a point was read as the decimal mark, though no number showed that it is.
    pub(crate) fn doubt_point(&mut self, evidence: &Evidence) {
        if let (Reading::Double, Some(value)) = (&self.reading, &evidence.first_fraction) {
            self.note = Some(format!(
                "Column '{}' was read with a decimal point. If the point in {value} marks thousands, give the \
                 column the informat COMMAX in importOptions.vars.",
                self.field.name()
            ));
        }
    }
}

/// The values say whether the day or the month comes first, and if they cannot, the column's format does.
fn spelling_for(temporal: Temporal, kinds: Kinds, format: Option<&FormatSpec>) -> Spelling {
    let [plain, day_first, month_first] = match temporal {
        Temporal::Date => [Spelling::Date, Spelling::DayFirstDate, Spelling::MonthFirstDate],
        Temporal::Datetime => [Spelling::Datetime, Spelling::DayFirstDatetime, Spelling::MonthFirstDatetime],
        Temporal::Time => return Spelling::Time,
    };
    let is_shown_as = |start| format.is_some_and(|format| format.name.starts_with(start));
    match [plain, day_first, month_first].map(|spelling| kinds & guess::dates(spelling) != 0) {
        [false, true, false] => day_first,
        [false, false, true] => month_first,
        [false, true, true] if is_shown_as("DDMMYY") => day_first,
        [false, true, true] if is_shown_as("MMDDYY") => month_first,
        _ => plain,
    }
}

/// Whether the column's width or scale depends on all of its values.
pub(crate) fn needs_all_values(var: &CsvVar) -> bool {
    match var.r#type {
        Some(CasType::Char | CasType::Binary) => var.length.is_none(),
        Some(CasType::Decquad | CasType::Decsext) => true,
        _ => false,
    }
}

pub(super) fn plan(
    position: usize,
    name: &str,
    var: &CsvVar,
    evidence: &Evidence,
    habits: &Habits,
) -> Result<Plan> {
    let (name, text_type) = (var.name_or(name), habits.text_type);
    let mark = habits.sure_mark().unwrap_or(b'.');
    let grouping = habits.grouping(evidence.kinds);
    let spec = |text: &Option<String>| text.as_deref().map_or(Ok(None), FormatSpec::parse);
    let informat = spec(&var.informat)?.map(|spec| Informat::new(&spec)).transpose()?;
    let implied = informat.as_ref().map(|informat| match informat.temporal() {
        _ if informat.is_text() => text_type,
        temporal => temporal.map_or(CasType::Double, temporal_type),
    });
    let informat = informat.filter(|informat| !informat.is_text());
    let mut format = spec(&var.format)?;
    let (cas_type, reading) = match (var.r#type.or(implied), informat) {
        (None, _) => guessed(evidence.kinds, habits, mark, grouping.is_some()),
        (Some(cas_type), None) => (cas_type, usual_reading(cas_type)),
        (Some(cas_type), Some(informat)) if Some(cas_type) == implied => {
            (cas_type, Reading::Informat(informat))
        }
        (Some(CasType::Double), Some(informat)) => {
            let shown = |temporal| match temporal {
                Temporal::Date => FormatSpec::new("DATE", 9, 0),
                Temporal::Time => FormatSpec::new("TIME", 8, 0),
                Temporal::Datetime => FormatSpec::new("DATETIME", 20, 0),
            };
            format = format.or(informat.temporal().and_then(shown));
            (CasType::Double, Reading::Informat(informat))
        }
        (Some(cas_type), Some(_)) => {
            let cas_type = cas_type.name();
            return Err(Error::parameter(format!(
                "The informat of column '{name}' does not give a {cas_type}. Leave out the type."
            )));
        }
    };
    let length = var.length.unwrap_or(evidence.longest.max(1));
    let is_fixed = matches!(cas_type, CasType::Char | CasType::Binary);
    if is_fixed && !(1..=MAX_CHAR_WIDTH).contains(&length) {
        return Err(Error::parameter(format!(
            "Column '{name}' would be {length} bytes wide, but a {} holds 1 to {MAX_CHAR_WIDTH}. Make it a varchar.",
            cas_type.name()
        )));
    }
    let (format_name, width, decimals) =
        format.map_or((String::new(), 0, 0), |f| (f.name, f.width, f.decimals));
    let width =
        var.nfl.or((width > 0).then_some(width)).or(var.formatted_length.filter(|_| !format_name.is_empty()));
    let data_type = match reading {
        Reading::Boolean => DataType::Boolean,
        _ => cas_type.data_type(length, evidence.most_decimals),
    };
    let field = Field::new(name, data_type, true)
        .with_char_width((cas_type == CasType::Char).then_some(length))
        .with_label(var.label.as_deref().unwrap_or_default())
        .with_format(FormatSpec::new(&format_name, width.unwrap_or(0), var.nfd.unwrap_or(decimals)).as_ref());
    let is_guessed = var.r#type.or(implied).is_none();
    let is_expected = habits.prefers_integers && matches!(reading, Reading::Integer);
    let note = (is_guessed && !is_expected).then(|| note(name, &reading, evidence)).flatten();
    let (mark, is_grouped) = (grouping.unwrap_or(mark), grouping.is_some());
    Ok(Plan {
        position,
        field,
        reading,
        mark,
        is_grouped,
        is_guessed,
        is_appended: false,
        is_left_out: false,
        note,
    })
}

fn temporal_type(temporal: Temporal) -> CasType {
    match temporal {
        Temporal::Date => CasType::Date,
        Temporal::Time => CasType::Time,
        Temporal::Datetime => CasType::Datetime,
    }
}

fn usual_reading(cas_type: CasType) -> Reading {
    match cas_type {
        CasType::Double => Reading::Double,
        CasType::Int32 | CasType::Int64 => Reading::Integer,
        CasType::Decquad | CasType::Decsext => Reading::Decimal,
        CasType::Date => Reading::Date(Spelling::Date),
        CasType::Time => Reading::Date(Spelling::Time),
        CasType::Datetime => Reading::Date(Spelling::Datetime),
        CasType::Char | CasType::Varchar | CasType::Binary | CasType::Varbinary => Reading::Text(0),
    }
}

/// The first kind, in order of preference, that holds all the values.
fn guessed(kinds: Kinds, habits: &Habits, mark: u8, is_grouped: bool) -> (CasType, Reading) {
    let (has, text_type) = (|kind: &Kinds| kinds & kind == *kind, habits.text_type);
    let either_way = [
        guess::dates(Spelling::DayFirstDate) | guess::dates(Spelling::MonthFirstDate),
        guess::dates(Spelling::DayFirstDatetime) | guess::dates(Spelling::MonthFirstDatetime),
    ];
    if let Some(kind) = [EMPTY, WORDS].into_iter().find(has) {
        (text_type, Reading::Text(kind))
    } else if has(&INT64) && (habits.prefers_integers || !has(&guess::doubles(mark))) {
        (CasType::Int64, Reading::Integer)
    } else if has(&guess::doubles(mark)) || is_grouped {
        (CasType::Double, Reading::Double)
    } else if has(&BOOLEAN) {
        (CasType::Int32, Reading::Boolean)
    } else if !habits.reads_dates {
        (text_type, Reading::Text(0))
    } else if let Some(kind) = either_way.into_iter().find(has) {
        (text_type, Reading::Text(kind))
    } else if let Some(spelling) = Spelling::ALL.into_iter().find(|&spelling| has(&guess::dates(spelling))) {
        (temporal_type(spelling.temporal()), Reading::Date(spelling))
    } else {
        (text_type, Reading::Text(0))
    }
}

/// Says why a column is not what the user may have expected.
fn note(name: &str, reading: &Reading, evidence: &Evidence) -> Option<String> {
    let Evidence { kinds, numbers, others, .. } = *evidence;
    let why = match (reading, &evidence.first_text, &evidence.first_fraction) {
        (Reading::Integer, ..) => "is int64, since a double cannot hold all its values.".to_owned(),
        (Reading::Text(EMPTY | WORDS), ..) => return None,
        (Reading::Text(1..), Some(value), _) => format!(
            "is text, since in dates such as {value} either the day or the month may come first. Give it the \
             informat DDMMYY or MMDDYY in importOptions.vars."
        ),
        (Reading::Text(0), None, Some(value)) if kinds != 0 => format!(
            "is text, since the mark in {value} may not be a decimal mark. If it is, set importOptions.decimal; \
             if it marks thousands, give the column the informat COMMA or COMMAX in importOptions.vars."
        ),
        (Reading::Text(0), Some(value), _) if is_decorated_number(value) => format!(
            "is text, because of values such as {value}. To read them as numbers, give it an informat such as \
             COMMA, COMMAX or PERCENT in importOptions.vars."
        ),
        (Reading::Text(0), Some(value), _) if numbers >= others => format!(
            "is text, because of the value {value}. To make it numeric, mend such values, list them in \
             importOptions.missingValues, or give its type in importOptions.vars."
        ),
        _ => return None,
    };
    Some(format!("Column '{name}' {why}"))
}

/// Such as `'$1,200'`, `'1.234,5'`, `'(7)'` or `'12%'`, but not a date like `'31.01.2024'`.
fn is_decorated_number(excerpt: &str) -> bool {
    let is_decoration = |c: char| ",$€£%()\u{a0}\u{202f}−".contains(c);
    excerpt.contains(is_decoration)
        && excerpt.contains(|c: char| c.is_ascii_digit())
        && excerpt.chars().all(|c| c.is_ascii_digit() || is_decoration(c) || "'.- ".contains(c))
}
