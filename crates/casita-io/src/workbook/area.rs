//! `importOptions.range`: the cells of a sheet that hold the table.

use std::ops::RangeInclusive;

use casita_core::error::{Error, Result};
use casita_core::process::Lazy;
use casita_core::table::name;
use regex::Regex;

/// Rows and columns count from 0.
pub(super) struct Area {
    pub sheet: Option<String>,
    pub rows: RangeInclusive<u32>,
    pub columns: RangeInclusive<u32>,
    pub has_first_row: bool,
    pub has_last_row: bool,
    pub has_first_column: bool,
}

impl Area {
    /// `defined` has the workbook's names for ranges, each with what it stands for.
    pub(super) fn parse(range: Option<&str>, defined: &[(String, String)]) -> Result<Self> {
        static SHAPE: Lazy<Option<Regex>> = Lazy::new(|| {
            const CELL: &str = r"\$?([A-Za-z]{1,3})?\$?([1-9][0-9]{0,6})?";
            Regex::new(&format!(r"^(?:(.+?)[!$])??{CELL}(?::{CELL})?$")).ok()
        });
        let typed = range.unwrap_or_default().trim();
        let text =
            defined.iter().find(|(own, _)| name::same(own, typed)).map_or(typed, |(_, meaning)| meaning);
        let invalid = || {
            Error::parameter(format!(
                "importOptions.range must be cells such as A5:F20, B3: or Sheet1!A:D, or a name that the workbook \
                 defines, not '{typed}'."
            ))
        };
        let parts = SHAPE.as_ref().and_then(|shape| shape.captures(text)).ok_or_else(invalid)?;
        let part = |at| parts.get(at).map(|part| part.as_str());
        let letters = |text: &str| text.bytes().fold(0, |sum, letter| 26 * sum + u32::from(letter & 31)) - 1;
        let [left, right] = [2, 4].map(|at| part(at).map(letters));
        let [top, bottom] =
            [3, 5].map(|at| part(at).and_then(|digits| digits.parse::<u32>().ok()).map(|row| row - 1));
        let unquoted = |sheet: &str| match sheet.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
            Some(inner) => inner.replace("''", "'"),
            None => sheet.to_owned(),
        };
        let area = Self {
            sheet: part(1).map(unquoted),
            rows: top.unwrap_or(0)..=bottom.unwrap_or(u32::MAX),
            columns: left.unwrap_or(0)..=right.unwrap_or(u32::MAX),
            has_first_row: top.is_some(),
            has_last_row: bottom.is_some(),
            has_first_column: left.is_some(),
        };
        let is_bare_word = left.is_some() && top.is_none() && !text.contains(':');
        if area.rows.is_empty() || area.columns.is_empty() || is_bare_word {
            Err(invalid())
        } else {
            Ok(area)
        }
    }
}
