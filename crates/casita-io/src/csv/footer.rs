//! Finds where the rows end, from the last lines of the text.

use super::outline::Line;
use super::split::Dialect;

/// What a footnote may start with. The last may start a column's name too.
const OPENINGS: [&[u8]; 8] =
    [b"source:", b"sources:", b"note:", b"notes:", b"* ", "©".as_bytes(), b"copyright ", b"# "];

#[derive(Clone, Copy)]
pub(super) enum Footer {
    Lines(usize),
    /// Footnotes below rows of this many fields.
    Notes(Dialect, usize),
}

/// Each line that is not blank, with its offset, and that of any empty ones before it.
pub(super) fn lines(text: &[u8], delimiter: u8) -> Vec<(usize, &[u8], Option<usize>)> {
    let (mut found, mut start, mut gap) = (Vec::new(), 0, None);
    for line in text.split(|byte| matches!(byte, b'\n' | b'\r')) {
        let is_between_pair = line.is_empty() && start > 0 && text[start - 1..].starts_with(b"\r\n");
        let is_all_quotes =
            line.len() > 2 && line.split(|&byte| byte == delimiter).all(|field| field == b"\"\"");
        if !is_all_quotes && line.iter().any(|&byte| byte != b' ' && byte != delimiter) {
            found.push((start, line, gap.take()));
        } else if !is_between_pair {
            gap = gap.or(Some(start));
        }
        start += line.len() + 1;
    }
    found
}

impl Footer {
    /// Where it starts in `tail`, which starts with a row or within one. `None` if it takes more than there is.
    pub(super) fn start(self, tail: &[u8]) -> Option<usize> {
        let (dialect, width) = match self {
            Self::Notes(dialect, width) => (dialect, width),
            Self::Lines(0) => return Some(tail.len()),
            Self::Lines(count) => {
                let text = tail.trim_ascii_end();
                let ends =
                    memchr::memchr2_iter(b'\n', b'\r', text).filter(|&at| !text[at..].starts_with(b"\r\n"));
                return [0].into_iter().chain(ends.map(|end| end + 1)).nth_back(count - 1);
            }
        };
        // Most files end in a plain row, which the last few lines show.
        let end = &tail[tail.len().saturating_sub(4096)..];
        if let [_, .., (_, last, _)] = lines(end, dialect.delimiter)[..]
            && kind(last, dialect, width).is_none()
        {
            return Some(tail.len());
        }
        let lines = lines(tail, dialect.delimiter);
        let kinds: Vec<Kind> =
            lines.iter().rev().map_while(|(_, line, _)| kind(line, dialect, width)).collect();
        let first = (lines.len() - kinds.len()..).zip(kinds.iter().rev()).find(|&(at, kind)| {
            // In a double-spaced file an empty row sets nothing off.
            let is_set_off = lines[at].2.is_some() && (at == 0 || lines[at - 1].2.is_none());
            *kind == Kind::Comment || is_set_off && *kind == Kind::Note
        });
        Some(first.filter(|_| width > 1).map_or(tail.len(), |(at, _)| lines[at].2.unwrap_or(lines[at].0)))
    }
}

/// How many of a short file's last records seem to be footnotes, while its delimiter is not yet known.
pub(super) fn count_notes(records: &[Line], dialect: Dialect) -> usize {
    let Some(first) = records.iter().rposition(|line| line.follows_gap).filter(|&first| first > 0) else {
        return 0;
    };
    // Below nothing but a title, or a lone line, it takes a footnote's own opening.
    let is_below_title =
        records[first].filled().count() > 1 && records[..first].iter().all(|line| line.filled().count() <= 1);
    if (first == 1 || is_below_title) && !opens_a_note(&records[first]) {
        return 0;
    }
    let kind = |line: &Line| {
        kind(
            line.fields.join(&char::from(dialect.delimiter).to_string()).as_bytes(),
            dialect,
            records[first - 1].fields.len(),
        )
    };
    let kinds: Option<Vec<Kind>> = records[first..].iter().map(kind).collect();
    kinds.filter(|kinds| kinds[0] != Kind::Bare).map_or(0, |kinds| kinds.len())
}

pub(super) fn opens_a_note(line: &Line) -> bool {
    let text = line.fields[0].to_ascii_lowercase();
    OPENINGS[..OPENINGS.len() - 1].iter().any(|opening| text.as_bytes().starts_with(opening))
}

#[derive(PartialEq)]
enum Kind {
    /// No row, wherever it stands.
    Comment,
    /// No row, if an empty one comes before it.
    Note,
    /// No row, if it follows one of those.
    Bare,
}

/// `None` for what must be a row.
fn kind(line: &[u8], Dialect { delimiter, quote, .. }: Dialect, width: usize) -> Option<Kind> {
    let mut is_quoted = false;
    let ends_field = |&byte: &u8| {
        is_quoted ^= byte == quote;
        byte == delimiter && !is_quoted
    };
    let fields: Vec<&[u8]> = line.split(ends_field).map(<[u8]>::trim_ascii).collect();
    let text = fields[0].strip_prefix(&[quote]).unwrap_or(fields[0]).to_ascii_lowercase();
    let (words, is_alone) = (
        text.split(|&byte| byte == b' ').count(),
        fields[1..].iter().all(|field| field.is_empty() || *field == [quote; 2]),
    );
    let (is_marked, is_ragged) =
        (OPENINGS.iter().any(|opening| text.starts_with(opening)), fields.len() != width);
    match () {
        // It may be the end of a quoted field.
        _ if is_quoted => None,
        _ if is_ragged && (is_marked || text.starts_with(b"#") && is_alone) => Some(Kind::Comment),
        _ if is_marked || words > 3 && (is_alone || is_ragged) || words > 1 && fields.len() == 1 => {
            Some(Kind::Note)
        }
        _ => is_alone.then_some(Kind::Bare),
    }
}
