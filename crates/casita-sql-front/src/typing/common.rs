//! Gives one type to values that are compared, or among which one is chosen.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::error::Result;
use datafusion::logical_expr::Expr;

use super::{Typing, numbers, take, times};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    /// Any type that keeps their order will do.
    Compared,
    /// The type is that of a result.
    Chosen,
}

/// One of the values, with the columns that it can name.
pub(super) struct Operand<'a> {
    pub typing: Typing<'a>,
    pub expr: &'a mut Expr,
    pub data_type: DataType,
}

impl Operand<'_> {
    pub(super) fn change(&mut self, change: impl FnOnce(Typing, Expr) -> Result<Expr>) -> Result<()> {
        *self.expr = change(self.typing, take(self.expr))?;
        self.data_type = self.typing.type_of(self.expr)?;
        Ok(())
    }

    pub(super) fn cast(&mut self, to: &DataType) -> Result<()> {
        self.change(|typing, expr| typing.cast(expr, to))
    }
}

impl Typing<'_> {
    pub(super) fn unify<'e>(
        self,
        purpose: Use,
        values: impl IntoIterator<Item = &'e mut Expr>,
    ) -> Result<()> {
        self.unify_across(purpose, values.into_iter().map(|value| (self.schema, value)).collect())
    }

    /// Makes the numbers text, if any text is to be kept. DataFusion would read '007' as 7.
    pub(super) fn keep_text(self, values: Vec<&mut Expr>, is_kept: fn(&Expr) -> bool) -> Result<()> {
        let types = values.iter().map(|value| self.type_of(value)).collect::<Result<Vec<_>>>()?;
        let text = values.iter().zip(&types).find(|(value, own)| own.is_string() && is_kept(value));
        let Some(text) = text.map(|(_, own)| own.clone()) else { return Ok(()) };
        let mut numbers = values.into_iter().zip(&types).filter(|(_, own)| own.is_numeric());
        numbers.try_for_each(|(number, _)| self.cast(take(number), &text).map(|text| *number = text))
    }

    pub(super) fn unify_across(self, purpose: Use, values: Vec<(&DFSchema, &mut Expr)>) -> Result<()> {
        let mut operands = Vec::new();
        for (schema, expr) in values {
            let typing = Typing { schema, ..self };
            let data_type = typing.type_of(expr)?;
            operands.extend((!data_type.is_null()).then_some(Operand { typing, expr, data_type }));
        }
        if operands.iter().all(|operand| operand.data_type.is_numeric()) {
            numbers::unify(purpose, &mut operands)
        } else {
            times::unify(purpose, &mut operands)
        }
    }
}

pub(super) fn are_alike(operands: &[Operand]) -> bool {
    operands.iter().all(|operand| operand.data_type == operands[0].data_type)
}
