//! A column is an Arrow field. Its CHAR width, label and format live in the field's metadata.

use std::cell::{Cell, OnceCell};
use std::collections::HashMap;
use std::fmt;
use std::fmt::Display;

use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::name;
use crate::error::{Error, Result, Subject};

pub const MAX_COLUMNS: usize = 32_767;
pub const MAX_CHAR_WIDTH: usize = 32_767;

const CHAR_WIDTH: &str = "char_width";
const LABEL: &str = "label";
const FORMAT: &str = "format";

/// The type that CAS would give a column.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CasType {
    Double,
    Int32,
    Int64,
    Char,
    Varchar,
    Binary,
    Varbinary,
    Date,
    Time,
    Datetime,
    Decquad,
    Decsext,
}

impl CasType {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// `length` is the width of a BINARY.
    pub fn data_type(self, length: usize, decimals: usize) -> DataType {
        match self {
            Self::Double => DataType::Float64,
            Self::Int32 => DataType::Int32,
            Self::Int64 => DataType::Int64,
            Self::Char | Self::Varchar => DataType::Utf8,
            Self::Binary => DataType::FixedSizeBinary(length as i32),
            Self::Varbinary => DataType::Binary,
            Self::Date => DataType::Date32,
            Self::Time => DataType::Time64(TimeUnit::Microsecond),
            Self::Datetime => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::Decquad => DataType::Decimal128(38, decimals.min(38) as i8),
            Self::Decsext => DataType::Decimal256(76, decimals.min(76) as i8),
        }
    }

    pub fn is_variable(self) -> bool {
        matches!(self, Self::Varchar | Self::Varbinary)
    }

    /// Bytes in a CAS row, before padding. `length` is the declared width of a CHAR or BINARY.
    pub fn row_bytes(self, length: usize) -> usize {
        match self {
            Self::Int32 | Self::Date => 4,
            Self::Double | Self::Int64 | Self::Time | Self::Datetime => 8,
            Self::Varchar | Self::Varbinary | Self::Decquad => 16,
            Self::Decsext => 24,
            Self::Char | Self::Binary => length,
        }
    }
}

/// CAS's view of an Arrow field.
pub trait Column: Sized {
    fn cas_type(&self) -> CasType;
    /// For a message: CAS's name where that says it all, and otherwise Arrow's.
    fn type_name(&self) -> String;
    /// Bytes in a CAS row, before padding.
    fn row_bytes(&self) -> usize;
    /// The `n` of CHAR(n); text without one is VARCHAR.
    fn char_width(&self) -> Option<usize>;
    fn label(&self) -> Option<&str>;
    fn format(&self) -> Option<FormatSpec>;
    fn is_text(&self) -> bool;
    /// Whether SAS would see a number: dates, times and booleans count.
    fn is_number(&self) -> bool;
    fn with_char_width(self, width: Option<usize>) -> Self;
    /// An empty label removes it.
    fn with_label(self, label: &str) -> Self;
    fn with_format(self, format: Option<&FormatSpec>) -> Self;
}

impl Column for Field {
    fn cas_type(&self) -> CasType {
        use DataType::*;
        match self.data_type() {
            Float16 | Float32 | Float64 | Null => CasType::Double,
            Boolean | Int8 | Int16 | Int32 | UInt8 | UInt16 => CasType::Int32,
            Int64 | UInt32 | UInt64 => CasType::Int64,
            Utf8 if self.char_width().is_some() => CasType::Char,
            Utf8 | LargeUtf8 | Utf8View => CasType::Varchar,
            FixedSizeBinary(_) => CasType::Binary,
            Date32 | Date64 => CasType::Date,
            Time32(_) | Time64(_) | Duration(_) => CasType::Time,
            Timestamp(..) => CasType::Datetime,
            Decimal32(..) | Decimal64(..) | Decimal128(..) => CasType::Decquad,
            Decimal256(..) => CasType::Decsext,
            _ => CasType::Varbinary,
        }
    }

    fn type_name(&self) -> String {
        let (cas_type, own) = (self.cas_type(), self.data_type());
        if cas_type.data_type(self.row_bytes(), 0) == *own { cas_type.name() } else { own.to_string() }
    }

    fn row_bytes(&self) -> usize {
        self.cas_type().row_bytes(match self.data_type() {
            DataType::FixedSizeBinary(length) => *length as usize,
            _ => self.char_width().unwrap_or(0),
        })
    }

    fn char_width(&self) -> Option<usize> {
        self.metadata().get(CHAR_WIDTH).filter(|_| self.is_text())?.parse().ok()
    }

    fn label(&self) -> Option<&str> {
        self.metadata().get(LABEL).map(String::as_str).filter(|label| !label.is_empty())
    }

    fn format(&self) -> Option<FormatSpec> {
        FormatSpec::parse(self.metadata().get(FORMAT)?).ok().flatten()
    }

    fn is_text(&self) -> bool {
        matches!(self.data_type(), DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View)
    }

    fn is_number(&self) -> bool {
        !matches!(self.cas_type(), CasType::Char | CasType::Varchar | CasType::Binary | CasType::Varbinary)
    }

    fn with_char_width(self, width: Option<usize>) -> Self {
        with_entry(self, CHAR_WIDTH, width.map(|width| width.to_string()))
    }

    fn with_label(self, label: &str) -> Self {
        with_entry(self, LABEL, (!label.is_empty()).then(|| label.to_owned()))
    }

    fn with_format(self, format: Option<&FormatSpec>) -> Self {
        with_entry(self, FORMAT, format.map(FormatSpec::to_string))
    }
}

fn with_entry(mut field: Field, key: &str, value: Option<String>) -> Field {
    match value {
        Some(value) => field.metadata_mut().insert(key, value),
        None => field.metadata_mut().remove(key),
    };
    field
}

/// The name of a SAS format or informat, such as `DOLLAR8.2`. A width or decimals of 0 is unset.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FormatSpec {
    /// Upper case; empty for plain `w.d`.
    pub name: String,
    pub width: u16,
    pub decimals: u16,
}

impl FormatSpec {
    /// `None` when nothing is set.
    pub fn new(name: &str, width: u16, decimals: u16) -> Option<Self> {
        let name = name.trim().to_uppercase();
        (!name.is_empty() || width > 0 || decimals > 0).then_some(Self { name, width, decimals })
    }

    /// Reads `DATE9.`, `date9`, `8.2` or `$`. Blank text is no format.
    pub fn parse(text: &str) -> Result<Option<Self>> {
        let invalid = || {
            Error::parameter(format!(
                "'{text}' is not a SAS format. Write one like DATE9., COMMA12.2 or $20."
            ))
        };
        let number =
            |digits: &str| if digits.is_empty() { Ok(0) } else { digits.parse().map_err(|_| invalid()) };
        let (head, decimals) = text.trim().split_once('.').unwrap_or((text.trim(), ""));
        let name = head.trim_end_matches(|c: char| c.is_ascii_digit());
        if !name.strip_prefix('$').unwrap_or(name).chars().all(|c| c.is_alphanumeric() || c == '_') {
            return Err(invalid());
        }
        Ok(Self::new(name, number(&head[name.len()..])?, number(decimals)?))
    }
}

impl Display for FormatSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unless_zero = |n: u16| if n == 0 { String::new() } else { n.to_string() };
        write!(f, "{}{}.{}", self.name, unless_zero(self.width), unless_zero(self.decimals))
    }
}

/// The position of a column, whatever the case of its name.
pub fn find(schema: &Schema, column: &str) -> Option<usize> {
    schema.fields().iter().position(|field| name::same(field.name(), column))
}

/// As [`find`], with an error that offers the nearest name.
pub fn position(schema: &Schema, column: &str) -> Result<usize> {
    Finder::new(schema).position(column)
}

pub fn positions<S: AsRef<str>>(schema: &Schema, columns: &[S]) -> Result<Vec<usize>> {
    let finder = Finder::new(schema);
    columns.iter().map(|column| finder.position(column.as_ref())).collect()
}

/// Finds many of a schema's columns. It makes an index once that pays.
pub struct Finder<'a> {
    schema: &'a Schema,
    searches: Cell<usize>,
    index: OnceCell<HashMap<String, usize>>,
}

impl<'a> Finder<'a> {
    pub fn new(schema: &'a Schema) -> Self {
        Self { schema, searches: Cell::new(0), index: OnceCell::new() }
    }

    pub fn find(&self, column: &str) -> Option<usize> {
        const MOST_SEARCHES: usize = 16;
        if self.searches.replace(self.searches.get() + 1) < MOST_SEARCHES {
            return find(self.schema, column);
        }
        let keys = || self.schema.fields().iter().map(|field| name::key(field.name()));
        let index = self.index.get_or_init(|| keys().enumerate().rev().map(|(at, key)| (key, at)).collect());
        index.get(&name::key(column)).copied()
    }

    pub fn position(&self, column: &str) -> Result<usize> {
        self.find(column).ok_or_else(|| {
            let hint =
                name::suggestion(column, self.schema.fields().iter().map(|field| field.name().as_str()));
            Error::not_found(Subject::Column, format!("The column '{column}' does not exist.{hint}"))
        })
    }
}

/// Refuses a schema that no table may have.
pub fn check(schema: &Schema) -> Result<()> {
    let count = schema.fields().len();
    if count == 0 {
        return Err(Error::data("There are no columns, and a table needs at least one."));
    }
    if count > MAX_COLUMNS {
        return Err(Error::data(format!("There are {count} columns; a table may have {MAX_COLUMNS}.")));
    }
    let mut seen = HashMap::new();
    for field in schema.fields() {
        if let Some(earlier) = seen.insert(name::key(field.name()), field.name()) {
            return Err(Error::parameter(format!(
                "The columns '{earlier}' and '{}' are duplicates, since names ignore case. Rename one.",
                field.name()
            )));
        }
    }
    Ok(())
}
