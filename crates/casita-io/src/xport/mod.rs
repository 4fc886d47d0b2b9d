//! SAS transport files, versions 5 and 8. The `sas_xport` crate reads the headers. The rows are read here, as
//! sas7bdat's are: in parallel, in any SAS encoding, and with a check that none is missing.

mod write;

use std::io::{BufReader, Read, Seek};
use std::ops::Range;

use casita_core::error::{Error, Result, Subject, WithContext, without_panic};
use casita_core::table::column::MAX_CHAR_WIDTH;
use casita_core::table::{FormatSpec, name};
use sas_xport::sas::SasVariableType;
use sas_xport::sas::xport::{XportReader, XportSchema, XportVariable};

use crate::file::fill;
use crate::formats::FileFormat;
use crate::options::Kind;
use crate::sas_rows::codepage::encoding_named;
use crate::sas_rows::{
    CHUNK_BYTES, Cell, Codepage, RowColumn, RowFile, RowSource, Rows, Storage, cannot_read,
};
use crate::{Opening, SharedFile, Source, Tick};

pub(crate) const FORMAT: FileFormat = FileFormat {
    types: &["xpt", "xport"],
    extensions: &["xpt", "xport"],
    kind: Kind::Transport,
    recognises: |head| head.starts_with(b"HEADER RECORD*******LIB"),
    open: |file, opening| open(&file, opening).context(|| cannot_read(file.name())),
    create: Some(write::create),
};

/// A file is a run of these, and the last of a data set is filled with blanks.
const CARD: u64 = 80;
const LIBRARY_HEADER: u64 = 3 * CARD;

struct Member {
    schema: XportSchema,
    /// Its rows, and the blanks after them.
    data: Range<u64>,
}

fn open(file: &SharedFile, opening: Opening) -> Result<Box<dyn Source>> {
    let options = opening.options;
    let codepage = Codepage::choose(options.encoding.as_deref(), "utf-8")?;
    if !file.size().is_multiple_of(CARD) {
        return Err(damaged("its length is no multiple of 80 bytes"));
    }
    let starts = member_starts(file, opening.tick)?;
    let ends = starts.iter().skip(1).copied().chain([file.size()]);
    let members =
        starts.iter().zip(ends).map(|(&start, end)| member(file, start..end, options.encoding.as_deref()));
    let Member { schema, data } = choose(members.collect::<Result<_>>()?, options.member.as_deref())?;
    let mut offset = 0;
    let columns = schema.variables().iter().map(|variable| {
        let column = column(variable, offset)?;
        offset += column.cell.length;
        Ok(column)
    });
    let columns: Vec<_> = columns.collect::<Result<_>>()?;
    let rows = count_rows(file, &data, offset.max(1) as u64, schema.record_count())?;
    let label = Some(schema.dataset_label().to_owned()).filter(|label| !label.is_empty());
    let transport = Transport { file: file.clone(), start: data.start, row_length: offset, rows };
    Ok(Box::new(RowSource::new(transport, file.name(), label, columns, codepage)?))
}

/// Nothing says how long a data set is, but that the next one's header follows.
fn member_starts(file: &SharedFile, tick: Tick) -> Result<Vec<u64>> {
    let is_header = |card: &[u8]| {
        ["MEMBER  ", "MEMBV8  "].iter().any(|word| card[20..].starts_with(word.as_bytes()))
            && card.starts_with(b"HEADER RECORD*******")
            && card[28..].starts_with(b"HEADER RECORD!!!!!!!")
    };
    let (mut starts, mut cards) = (Vec::new(), vec![0; (CARD as usize) << 14]);
    for offset in (0..file.size()).step_by(cards.len()) {
        tick()?;
        let length = fill(file.reader(offset), &mut cards)?;
        let each = (offset..).step_by(CARD as usize).zip(cards[..length].chunks_exact(CARD as usize));
        starts.extend(each.filter(|(_, card)| is_header(card)).map(|(start, _)| start));
    }
    Ok(starts)
}

fn member(file: &SharedFile, place: Range<u64>, encoding: Option<&str>) -> Result<Member> {
    let mut rest = file.reader(place.start);
    let schema = without_panic(|| {
        let bytes =
            BufReader::with_capacity(CARD as usize, file.reader(0).take(LIBRARY_HEADER).chain(&mut rest));
        let mut reader = XportReader::options();
        reader.encoding(encoding.and_then(encoding_named).unwrap_or(encoding_rs::UTF_8));
        let found = reader.from_reader(bytes).and_then(XportReader::next_dataset);
        Ok(found.map(|found| found.map(|dataset| dataset.schema().clone())).map_err(damaged))
    });
    let schema = schema.unwrap_or_else(|_| Err(damaged("its headers contradict each other")))?;
    // The buffer holds less than a card beyond what was read.
    let start = rest.stream_position()? / CARD * CARD;
    let schema = schema.filter(|_| start <= place.end).ok_or_else(|| damaged("a data set has no header"))?;
    Ok(Member { schema, data: start..place.end })
}

fn choose(mut members: Vec<Member>, asked: Option<&str>) -> Result<Member> {
    let names = members.iter().map(|member| member.schema.dataset_name()).collect::<Vec<_>>();
    let at = match (asked, names.len()) {
        (_, 0) => return Err(damaged("it holds no data set")),
        (None, 1) => Some(0),
        (None, _) => {
            return Err(Error::data(format!(
                "it holds the data sets {}. Name one with importOptions.member.",
                names.join(", ")
            )));
        }
        (Some(asked), _) => names.iter().position(|own| name::same(own, asked)),
    };
    let lacks = || format!("it has no data set {}, only {}.", asked.unwrap_or_default(), names.join(", "));
    let at = at.ok_or_else(|| Error::not_found(Subject::File, lacks()))?;
    Ok(members.swap_remove(at))
}

fn column(variable: &XportVariable, offset: usize) -> Result<RowColumn> {
    let (storage, lengths) = match variable.value_type() {
        SasVariableType::Numeric => (Storage::IbmDouble, 2..=8),
        SasVariableType::Character => (Storage::Char, 1..=MAX_CHAR_WIDTH),
    };
    let (name, length) = (variable.full_name().to_owned(), variable.value_length().into());
    if !lengths.contains(&length) {
        return Err(damaged(format!("the column '{name}' has {length} bytes")));
    }
    // Version 8 may spell a format in full.
    let spelled = Some(variable.full_format())
        .filter(|format| format.contains('.'))
        .and_then(|it| FormatSpec::parse(it).ok());
    let format = spelled.unwrap_or_else(|| {
        FormatSpec::new(variable.full_format(), variable.format_length(), variable.format_precision())
    });
    Ok(RowColumn {
        name,
        label: variable.full_label().to_owned(),
        format,
        cell: Cell { storage, offset, length },
    })
}

/// Unless the file states their number, blank rows within the last card count as its filling.
fn count_rows(file: &SharedFile, data: &Range<u64>, row_length: u64, stated: Option<u64>) -> Result<u64> {
    let size = data.end - data.start;
    let last = file.bytes(data.end - size.min(CARD - 1), size.min(CARD - 1) as usize)?;
    let filled = size - last.iter().rev().take_while(|&&byte| byte == b' ').count() as u64;
    let least = filled.div_ceil(row_length);
    let rows = stated.filter(|&rows| rows > 0).unwrap_or(least);
    if rows < least || rows > size / row_length {
        return Err(damaged("it does not end with a whole row, or with as many as it states"));
    }
    Ok(rows)
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::data(format!(
        "it is damaged or cut short, or its names are not in UTF-8 ({cause}). Copy it again, or give importOptions.encoding."
    ))
}

struct Transport {
    file: SharedFile,
    start: u64,
    row_length: usize,
    rows: u64,
}

impl RowFile for Transport {
    fn stated_rows(&self) -> Option<u64> {
        Some(self.rows)
    }

    fn scan(&self, range: Range<u64>, _: &[Cell], take: &mut dyn FnMut(&Rows)) -> Result<()> {
        let (row_length, step) = (self.row_length, CHUNK_BYTES.div_ceil(self.row_length));
        for first in range.clone().step_by(step) {
            let count = step.min((range.end - first) as usize);
            let bytes = self.file.bytes(self.start + first * row_length as u64, count * row_length)?;
            take(&Rows { bytes: &bytes, row_length, variable: &[], variable_start: 0 });
        }
        Ok(())
    }
}
