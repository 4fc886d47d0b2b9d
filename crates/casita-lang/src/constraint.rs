//! What a condition implies about single columns, so that a scan can pass over blocks.

use arrow::datatypes::Schema;
use casita_core::table::stats::{self, ColumnStats};
use casita_syntax::Comparison;

use super::eval::exact::Ticks;
use super::eval::node::Node;
use super::eval::ranges::{HIGHEST, LOWEST, Ranges, double};
use super::eval::text::{compare, trimmed};
use super::eval::value::Value;

/// What a WHERE expression implies about one column. A row that passes the filter satisfies all of them.
#[derive(Debug, Clone, PartialEq)]
pub struct Constraint {
    pub column: usize,
    pub allowed: Allowed,
    /// Whether a missing value (for text: null, empty or blank) may pass too.
    pub or_missing: bool,
}

/// Ranges that include both ends. They may allow too much, never too little.
#[derive(Debug, Clone, PartialEq)]
pub enum Allowed {
    /// As `values::sas_numbers` gives them; an open end is an infinity.
    Numbers(Vec<(f64, f64)>),
    /// In SAS's order (bytes, padded with blanks); an open end is `None`.
    Text(Vec<(Option<String>, Option<String>)>),
}

impl Constraint {
    /// Whether rows with these statistics may meet it.
    pub fn allows(&self, stats: &ColumnStats) -> bool {
        let Some((least, most)) = stats.range else { return true };
        let overlaps = |low: u128, high: u128| low <= most && least <= high;
        let missing = self.or_missing && stats.nulls > 0;
        match &self.allowed {
            Allowed::Numbers(ranges) => {
                missing
                    || ranges
                        .iter()
                        .any(|&(low, high)| overlaps(stats::number_key(low), stats::number_key(high)))
            }
            Allowed::Text(ranges) => {
                let key = |end: &Option<String>, open: u128| {
                    end.as_ref().map_or(open, |end| stats::text_key(end.as_bytes()))
                };
                let blank = self.or_missing && overlaps(stats::text_key(b""), stats::text_key(b""));
                missing
                    || blank
                    || ranges.iter().any(|(low, high)| overlaps(key(low, 0), key(high, u128::MAX)))
            }
        }
    }
}

pub(super) fn implied(condition: &Node, schema: &Schema) -> Vec<Constraint> {
    match condition {
        Node::All(conditions) => conditions.iter().flat_map(|condition| implied(condition, schema)).collect(),
        Node::Any(conditions) => {
            conditions.iter().map(|condition| implied(condition, schema)).reduce(either).unwrap_or_default()
        }
        test => of_test(test, schema).into_iter().collect(),
    }
}

/// Keeps the columns that both sides constrain.
fn either(left: Vec<Constraint>, right: Vec<Constraint>) -> Vec<Constraint> {
    let mut right: hashbrown::HashMap<_, _> = right.into_iter().map(|other| (other.column, other)).collect();
    let widen = |mut constraint: Constraint| {
        let other = right.remove(&constraint.column)?;
        constraint.or_missing |= other.or_missing;
        match (&mut constraint.allowed, other.allowed) {
            (Allowed::Numbers(ranges), Allowed::Numbers(more)) => ranges.extend(more),
            (Allowed::Text(ranges), Allowed::Text(more)) => ranges.extend(more),
            _ => return None,
        }
        Some(constraint)
    };
    left.into_iter().filter_map(widen).collect()
}

fn of_test(test: &Node, schema: &Schema) -> Option<Constraint> {
    let column = match *test.operands().first()? {
        Node::Variable(column) => *column,
        Node::ToNumber(operand, _) => match **operand {
            Node::Variable(column) if schema.field(column).data_type().is_floating() => column,
            _ => return None,
        },
        _ => return None,
    };
    let (allowed, or_missing) = match test {
        Node::Within(_, ranges) => {
            (numbers(ranges, Ticks::of(schema.field(column).data_type())), ranges.has_missing())
        }
        Node::TextIn(_, set) => {
            let point = |text: &String| (Some(text.clone()), Some(text.clone()));
            (Allowed::Text(set.0.iter().map(point).collect()), set.contains(""))
        }
        Node::Compare(_, comparison, right) => {
            let Node::Constant(Value::Text(text)) = &**right else { return None };
            let end = Some(trimmed(text).to_owned());
            let range = match comparison {
                Comparison::Lt | Comparison::Le => (None, end),
                Comparison::Gt | Comparison::Ge => (end, None),
                Comparison::Eq | Comparison::Ne => return None,
            };
            (Allowed::Text(vec![range]), comparison.holds(compare(b"", text.as_bytes())))
        }
        _ => return None,
    };
    Some(Constraint { column, allowed, or_missing })
}

fn numbers(ranges: &Ranges, ticks: Option<Ticks>) -> Allowed {
    let end = |place, outward: f64| match ticks {
        _ if place == if outward < 0.0 { LOWEST } else { HIGHEST } => outward * f64::INFINITY,
        None => double(place),
        Some(ticks) if ticks.scale == 0 && place.unsigned_abs() < 1 << 52 => ticks.approximate(place),
        Some(ticks) => {
            let magnitude = ticks.approximate(place).abs() + ticks.approximate(0);
            ticks.approximate(place) + outward * magnitude * 8.0 * f64::EPSILON
        }
    };
    Allowed::Numbers(
        ranges
            .clipped(LOWEST, HIGHEST)
            .into_iter()
            .map(|(low, high)| (end(low, -1.0), end(high, 1.0)))
            .collect(),
    )
}
