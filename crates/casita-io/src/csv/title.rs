//! Tells the lines above a header from the header and the rows. Where that is in doubt, it says so.

use super::footer::opens_a_note;
use super::outline::Line;
use crate::text::number::Number;

pub(super) enum Header {
    First,
    /// Below so many lines of a title.
    After(usize),
    /// Either the first line, or the one at this place.
    InDoubt(usize),
}

pub(super) fn is_number(field: &str) -> bool {
    !field.trim().is_empty()
        && [b'.', b','].iter().any(|&mark| Number::parse(field.as_bytes(), mark).is_some())
}

fn year(field: &str) -> Option<u16> {
    field.trim().parse().ok().filter(|year| (1800..2200).contains(year))
}

/// Whether it could name columns: with words, and perhaps with years in order over values that are none.
fn is_names(line: &Line, next: Option<&Line>) -> bool {
    let numbers: Vec<usize> = (0..line.fields.len()).filter(|&at| is_number(&line.fields[at])).collect();
    let Some(years) = numbers.iter().map(|&at| year(&line.fields[at])).collect::<Option<Vec<_>>>() else {
        return false;
    };
    let in_order = years.is_sorted_by(|a, b| a < b) || years.is_sorted_by(|a, b| a > b);
    let is_year_below = |&at: &usize| next.and_then(|next| year(next.fields.get(at)?)).is_some();
    let are_names = (years.len() > 1 || line.follows_gap) && in_order && !numbers.iter().all(is_year_below);
    years.is_empty() || years.len() < line.filled().count() && are_names
}

/// Whether some of the lines are rows: a title has no number first, nor one below another.
fn holds_table(lines: &[Line]) -> bool {
    let numbers = |line: &Line| line.fields.iter().map(|field| is_number(field)).collect::<Vec<_>>();
    let is_row = |pair: &[Line]| {
        let [above, own] = [&pair[0], &pair[1]].map(numbers);
        let is_below_number = above.iter().zip(&own).any(|(above, own)| *above && *own);
        pair.iter().all(|line| line.filled().count() > 1) && (own[0] || is_below_number)
    };
    lines.windows(2).any(is_row)
}

/// A title takes more than a short first line: the header must be all names, and either stand over numbers or be
/// set off by an empty row. And a title's lines have one text each, unless an empty row ends them.
pub(super) fn find_header(lines: &[Line]) -> Header {
    if let [above @ .., last] = lines
        && above.len() > 1
        && last.follows_gap
        && last.filled().count() > 1
        && above.iter().all(|line| line.fields.len() == 1)
    {
        return Header::InDoubt(above.len());
    }
    let widths = || lines.iter().map(|line| line.fields.len());
    let width = match lines {
        [.., before, last] if before.fields.len() == last.fields.len() && last.fields.len() > 1 => {
            last.fields.len()
        }
        _ => widths().max_by_key(|&width| widths().filter(|&other| other == width).count()).unwrap_or(0),
    };
    // pandas leaves its index unnamed, so `,x` is a header.
    let is_sparse = |line: &Line| {
        line.fields.len() != width || (line.filled().count() * 2 <= width && (width, line.used()) != (2, 2))
    };
    let judge = |at: usize| {
        let (above, [header, below @ ..]) = lines.split_at(at) else { return None };
        let is_set_off = header.follows_gap && below.first().is_none_or(|next| !next.follows_gap);
        let is_over_numbers = below.first().is_some_and(|next| next.filled().any(is_number));
        let is_lesser = |line: &Line| is_set_off && is_over_numbers && line.used() < header.used();
        if is_sparse(header)
            || !is_names(header, below.first())
            || !above.iter().all(|line| is_sparse(line) || is_lesser(line))
        {
            return None;
        }
        let is_title = |line: &Line| match (line.filled().count(), is_set_off) {
            (_, true)
                if line.fields.len() != width
                    && line.fields[1..].iter().all(|field| field.starts_with(' ')) =>
            {
                true
            }
            (filled, true) => {
                filled <= 2 || filled * 2 <= width && (is_over_numbers || line.fields.len() != width)
            }
            (filled, false) => filled <= 1 && (line.fields.len() != width || !line.filled().any(is_number)),
        };
        match (above.iter().all(is_title) && !holds_table(above), is_set_off || is_over_numbers) {
            (true, true) => Some(Header::After(at)),
            (false, true) => Some(Header::InDoubt(at)),
            // With nothing but text below, only a first line that is a lone phrase raises a doubt.
            (_, false) => (width > 2 && above[0].used() == 1 && above[0].fields[0].trim().contains(' '))
                .then_some(Header::InDoubt(at)),
        }
    };
    (1..lines.len()).find_map(judge).filter(|_| width > 1).unwrap_or(Header::First)
}

/// Of the lines that start with `#` at the top of a file, how many are comments. `rest` is what follows them.
/// A header, and rows, may start so too, but then they have as many fields as the other rows.
pub(super) fn count_comments(marked: &[&[u8]], delimiter: u8, rest: &[Line]) -> usize {
    let Some(next) = rest.first().filter(|next| !(next.follows_gap && opens_a_note(next))) else { return 0 };
    let fields = |line: &[u8]| 1 + line.iter().filter(|&&byte| byte == delimiter).count();
    let width = rest.iter().map(|line| line.fields.len()).max().unwrap_or(0);
    // Rows may end in a delimiter that their header lacks.
    let is_one_less = width > 2 && marked.last().is_some_and(|last| fields(last) + 1 == width);
    let width = width - usize::from(is_one_less && rest.iter().all(|line| line.used() < width));
    let is_prose = |line: &[u8]| line.starts_with(b"# ") || line.starts_with(b"##");
    let may_be_row = |line: &[u8]| match width {
        1 => !is_prose(line) || is_number(&next.fields[0]),
        _ => fields(line) >= width,
    };
    let is_over_numbers = rest.get(1).is_some_and(|row| row.filled().any(is_number));
    // Prose has a blank after its commas, and a header names every column.
    let is_tight = |line: &[u8]| {
        let mut fields = line.split(|&byte| byte == delimiter);
        width > 1 && fields.clone().count() == width && fields.all(|field| !field.starts_with(b" "))
    };
    let names_all =
        |line: &[u8]| is_tight(line) && line.split(|&byte| byte == delimiter).all(|field| !field.is_empty());
    let like_rows = marked.iter().rposition(|line| fields(line) < width).map_or(0, |last| last + 1);
    if let Some(header) = (like_rows..marked.len()).find(|&at| names_all(marked[at]) && !next.follows_gap) {
        return header;
    }
    if marked.last().is_some_and(|last| is_tight(last)) && next.filled().count() < width {
        return marked.iter().rposition(|line| !is_tight(line)).map_or(0, |last| last + 1);
    }
    let is_followed_by_header = is_names(next, rest.get(1)) && (is_over_numbers || next.follows_gap);
    if is_followed_by_header && marked.iter().all(|line| is_prose(line) || !may_be_row(line)) {
        return marked.len();
    }
    let is_row = |line: &&[u8]| {
        may_be_row(line)
            && (!is_prose(line) || is_tight(line) || !is_names(next, rest.get(1)) || marked.len() == 1)
    };
    marked.iter().rposition(|line| !is_row(line)).map_or(0, |last| last + 1)
}
