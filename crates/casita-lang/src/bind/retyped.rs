//! The forms of `TYPED` with several arguments, for a table handle's `astype`, `dt.floor` and `map`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DataType, Int64Type, TimeUnit};
use arrow::error::ArrowError;
use casita_core::error::{Error, Result};
use casita_format::{Temporal, numbers_to_temporal};
use casita_syntax::{Expr, ExprKind, Span};

use hashbrown::HashMap;

use super::typed::stored;
use super::{Binder, Bound, Type};
use crate::eval::exact::Ticks;
use crate::eval::node::Node;
use crate::eval::value::Value;

impl Binder<'_> {
    /// `TYPED(x, otherwise, key, value, key, value, ...)`, where all but `x` are constants.
    pub(super) fn looked_up(&mut self, operands: Vec<Bound>, span: Span) -> Result<Bound> {
        let is_text = |bound: &Bound| bound.value_type.arrow() == DataType::Utf8;
        let [x, otherwise, ..] = &operands[..] else {
            return Err(self.error(span, "TYPED lacks an argument."));
        };
        let (by_text, gives_text, temporal) =
            (is_text(x), is_text(otherwise), operands.last().and_then(|last| last.temporal));
        let node = |(at, bound): (usize, Bound)| match if at % 2 == 0 { by_text } else { gives_text } {
            true => Ok(self.text(bound)?.node),
            false => self.number(bound),
        };
        let nodes = operands.into_iter().enumerate().map(node).collect::<Result<_>>()?;
        let look_up = move |values: &[Value], len| {
            let key = |at: usize, row| match by_text {
                true => (0, values[at].text(row).trim_end_matches(' ')),
                false => (
                    Some(values[at].number(row) + 0.0)
                        .filter(|number| !number.is_nan())
                        .map_or(u64::MAX, f64::to_bits),
                    "",
                ),
            };
            let places: HashMap<_, _> = (3..values.len()).step_by(2).map(|at| (key(at - 1, 0), at)).collect();
            let found = (0..len).map(|row| &values[places.get(&key(0, row)).copied().unwrap_or(1)]);
            Ok(match gives_text {
                true => {
                    Value::Texts(Arc::new(StringArray::from_iter_values(found.map(|value| value.text(0)))))
                }
                false => Value::Numbers(found.map(|value| value.number(0)).collect()),
            })
        };
        let node = Node::columns_call(nodes, look_up);
        Ok(if gives_text {
            Bound::new(node, Type::Varchar(None), span)
        } else {
            Bound { temporal, ..Bound::number(node, span) }
        })
    }

    pub(super) fn retyped(&mut self, value: &Expr, wanted: &Expr, span: Span) -> Result<Bound> {
        let bound = self.typed(value)?;
        // A number that is known for a date is converted as one.
        let counts = bound.temporal.filter(|_| bound.value_type == Type::Number);
        let name = self.source.excerpt(value.span);
        let (data_type, step) = match &wanted.kind {
            ExprKind::Text(text) if let Ok(data_type) = text.parse::<DataType>() => (data_type, None),
            ExprKind::Number(nanoseconds) if counts == Some(Temporal::Datetime) => {
                (DataType::Timestamp(TimeUnit::Microsecond, None), Some(nanoseconds.value))
            }
            ExprKind::Number(nanoseconds) if let own @ DataType::Timestamp(..) = bound.value_type.arrow() => {
                (own, Some(nanoseconds.value))
            }
            _ => {
                return Err(
                    self.error(span, "TYPED takes the name of an Arrow type, or a datetime and a step.")
                );
            }
        };
        let own = data_type.clone();
        let convert = move |values: &[Value], len| {
            let failed = |cause: String| Error::data(format!("{name} cannot be made {own}: {cause}"));
            let mut column = values[0].to_column(len)?;
            if let Some(kind) = counts.filter(|_| !own.is_numeric()) {
                column = numbers_to_temporal(column.as_primitive(), kind)
                    .ok_or_else(|| failed("it is out of range.".into()))?;
            }
            let converted = converted(&column, &own).map_err(|error| failed(error.to_string()))?;
            Value::of_column(&step.map_or(Ok(converted.clone()), |step| floored(&converted, step))?)
        };
        let node = Node::columns_call(vec![bound.node], convert);
        Ok(match data_type {
            DataType::Float64 => Bound::number(node, span),
            DataType::Utf8 => Bound::new(node, Type::Varchar(None), span),
            other => stored(node, other, span),
        })
    }
}

fn converted(column: &ArrayRef, wanted: &DataType) -> Result<ArrayRef, ArrowError> {
    let column = match column.as_string_opt::<i32>().filter(|_| *wanted != DataType::Utf8) {
        Some(texts) => Arc::new(StringArray::from_iter(
            texts.iter().map(|text| text.map(str::trim).filter(|text| !text.is_empty())),
        )),
        None => column.clone(),
    };
    cast_with_options(&column, wanted, &CastOptions { safe: false, ..CastOptions::default() })
}

fn floored(moments: &ArrayRef, nanoseconds: f64) -> Result<ArrayRef> {
    let scale = Ticks::of(moments.data_type()).map_or(0, |ticks| ticks.scale);
    let step = ((nanoseconds / 10f64.powi(9 - scale)) as i64).max(1);
    let ticks = cast(moments, &DataType::Int64)?;
    let floored =
        ticks.as_primitive::<Int64Type>().unary::<_, Int64Type>(|at| at.saturating_sub(at.rem_euclid(step)));
    Ok(cast(&floored, moments.data_type())?)
}
