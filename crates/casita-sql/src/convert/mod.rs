//! Restates DataFusion's logical plan over numbered columns.

mod groups;
mod top;

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, new_empty_array};
use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use casita_core::error::{Error, Result};
use casita_core::table::{Column as _, values};
use casita_sql_front::kernels::KEPT;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, DFSchemaRef, JoinType, NullEquality, ScalarValue};
use datafusion::logical_expr::{
    ExprSchemable, FetchType, LogicalPlan, SkipType, SortExpr, {self as logical},
};
use datafusion::prelude::{Expr, lit};

use crate::bind::{BoundTable, working_type};
use crate::errors::{ours, theirs};
use crate::estimate::ColumnInfo;
use crate::plan::{Batches, Col, Formula, Join, JoinKind, Op, QueryPlan, ScanColumn, SortKey};
use crate::query::Query;
use crate::run;

/// A plan, with the column that stands for each field of the logical plan.
#[derive(Clone)]
pub(crate) struct Relation {
    pub plan: QueryPlan,
    pub cols: Vec<Col>,
}

/// The fields that an expression can name, and their columns.
type Scope<'a> = (&'a DFSchema, &'a [Col]);

impl Query<'_> {
    pub(crate) fn convert(&mut self, logical: &LogicalPlan) -> Result<Relation> {
        let input = match logical {
            LogicalPlan::TableScan(scan) => return self.scan(scan),
            LogicalPlan::EmptyRelation(empty) => {
                let nulls =
                    empty.schema.fields().iter().map(|field| ScalarValue::try_new_null(field.data_type()));
                let row = nulls.map(|null| Ok(lit(null.map_err(ours)?))).collect::<Result<Vec<Expr>>>()?;
                return self.values(&empty.schema, &vec![row; usize::from(empty.produce_one_row)]);
            }
            LogicalPlan::Values(values) => return self.values(&values.schema, &values.values),
            LogicalPlan::Join(join) => return self.join(join),
            LogicalPlan::Union(union) => {
                let inputs = union.inputs.iter().map(|input| self.convert(input)).collect::<Result<_>>()?;
                return Ok(self.union(inputs, &union.schema));
            }
            other => *other.inputs().first().ok_or_else(|| unsupported(other))?,
        };
        let Relation { mut plan, cols } = self.convert(input)?;
        let scope = (input.schema().as_ref(), &cols[..]);
        let op = match logical {
            LogicalPlan::SubqueryAlias(_) => return Ok(Relation { plan, cols }),
            LogicalPlan::Projection(projection) => return self.compute(plan, &projection.expr, scope),
            LogicalPlan::Aggregate(aggregate) => return self.aggregate(plan, aggregate, scope),
            LogicalPlan::Window(window) => return self.window(plan, window, scope),
            LogicalPlan::Filter(filter) => {
                let predicate = self.formula(&filter.predicate, scope)?;
                top::note(&predicate, &mut plan);
                Op::Filter(predicate)
            }
            LogicalPlan::Sort(sort) => {
                let order;
                (plan, order) = self.sort_keys(plan, &sort.expr, scope)?;
                Op::Sort { order, fetch: sort.fetch }
            }
            LogicalPlan::Limit(limit) => {
                match (limit.get_skip_type().map_err(ours)?, limit.get_fetch_type().map_err(ours)?) {
                    (_, FetchType::Literal(Some(0))) => return Ok(self.no_rows(cols, input.schema())),
                    (SkipType::Literal(skip), FetchType::Literal(fetch)) => Op::Limit { skip, fetch },
                    _ => return Err(Error::parameter("LIMIT and OFFSET must be whole numbers.")),
                }
            }
            other => return Err(unsupported(other)),
        };
        Ok(Relation { plan: self.columns.step(op, vec![plan]), cols })
    }

    fn scan(&mut self, scan: &logical::TableScan) -> Result<Relation> {
        let source: &dyn Any = scan.source.as_ref();
        let bound = source.downcast_ref::<BoundTable>().ok_or_else(|| Error::internal("a foreign table"))?;
        let table = &bound.table;
        self.tables.entry(table.id).or_insert_with(|| table.clone());
        let rows = table.rows as f64;
        let (mut columns, mut cols) = (Vec::new(), Vec::new());
        let mut read = |position: usize| {
            let (stored, facts) = (&table.schema.fields()[position], &table.columns[position]);
            let mut add = |info: ColumnInfo, data_type: DataType, is_tag: bool| {
                let col = self.columns.add(info);
                let field = Field::new(col.name(), data_type, facts.may_be_null);
                columns.push(ScanColumn { col, position, field, is_tag });
                col
            };
            let tag = facts
                .may_be_special
                .then(|| add(ColumnInfo::new(&DataType::UInt8, rows), DataType::UInt8, true));
            let info = ColumnInfo::new(stored.data_type(), rows).within(facts.range);
            let info = ColumnInfo { field: Some(stored.clone()), table: Some(table.id), tag, ..info };
            add(info, working_type(stored.data_type()), false)
        };
        for field in scan.projection.clone().unwrap_or_else(|| (0..bound.shown.len()).collect()) {
            let col = read(bound.shown[field]);
            self.followers.insert(col, bound.followers(field).map(&mut read).collect());
            cols.push(col);
        }
        let plan =
            QueryPlan { op: Op::Scan { table: table.id, columns }, inputs: Vec::new(), rows: rows.max(1.0) };
        Ok(Relation { plan, cols })
    }

    /// The same columns, so that they keep their fields and followers, and nothing to run.
    fn no_rows(&mut self, cols: Vec<Col>, schema: &DFSchema) -> Relation {
        let mut types = BTreeMap::from_iter(
            cols.iter().copied().zip(schema.fields().iter().map(|field| field.data_type().clone())),
        );
        for &col in cols.iter().filter_map(|col| self.followers.get(col)).flatten() {
            types
                .extend(self.columns[col].field.as_ref().map(|field| (col, working_type(field.data_type()))));
        }
        let tags: Vec<Col> = types.keys().filter_map(|&col| self.columns[col].tag).collect();
        types.extend(tags.into_iter().map(|tag| (tag, DataType::UInt8)));
        let fields: Vec<Field> =
            types.into_iter().map(|(col, data_type)| Field::new(col.name(), data_type, true)).collect();
        let schema = Arc::new(Schema::new(fields));
        let rows = Batches::new(schema.clone(), vec![RecordBatch::new_empty(schema)]);
        Relation { plan: self.columns.step(Op::Rows(rows), vec![]), cols }
    }

    fn values(&mut self, schema: &DFSchema, rows: &[Vec<Expr>]) -> Result<Relation> {
        let (mut cols, mut fields, mut arrays) = (Vec::new(), Vec::new(), Vec::<ArrayRef>::new());
        for (position, field) in schema.fields().iter().enumerate() {
            let mut scalars = Vec::new();
            for row in rows {
                let formula = self.formula(&row[position], (&DFSchema::empty(), &[]))?;
                scalars.push(run::constant(&formula)?.cast_to(field.data_type()).map_err(ours)?);
            }
            let col = self.columns.add(ColumnInfo::new(field.data_type(), rows.len() as f64));
            cols.push(col);
            fields.push(Field::new(col.name(), field.data_type().clone(), true));
            arrays.push(match rows.is_empty() {
                true => new_empty_array(field.data_type()),
                false => ScalarValue::iter_to_array(scalars).map_err(ours)?,
            });
        }
        let schema = Arc::new(Schema::new(fields));
        let batch: RecordBatch = values::batch_of(&schema, arrays, rows.len())?;
        Ok(Relation { plan: self.columns.step(Op::Rows(Batches::new(schema, vec![batch])), vec![]), cols })
    }

    fn formula(&mut self, expr: &Expr, (schema, cols): Scope) -> Result<Formula> {
        let renamed = expr
            .clone()
            .transform_up(|expr| {
                Ok(Transformed::yes(match expr {
                    Expr::Column(column) => cols[schema.index_of_column(&column)?].expr(),
                    Expr::Alias(alias) => *alias.expr,
                    Expr::ScalarFunction(mut call) if call.name() == KEPT => call.args.remove(0),
                    Expr::ScalarSubquery(inner) if inner.outer_ref_columns.is_empty() => {
                        lit(self.scalar(&inner.subquery).map_err(theirs)?)
                    }
                    Expr::ScalarSubquery(_)
                    | Expr::Exists(_)
                    | Expr::InSubquery(_)
                    | Expr::SetComparison(_)
                    | Expr::OuterReferenceColumn(..) => {
                        let message = "A subquery of this form is not supported here. Write it as a join.";
                        return Err(theirs(Error::parameter(message)));
                    }
                    other => return Ok(Transformed::no(other)),
                }))
            })
            .map_err(ours)?;
        Ok(Formula(renamed.data))
    }

    /// Gives each expression a column, adding those that are not columns already.
    fn compute<'e>(
        &mut self,
        plan: QueryPlan,
        exprs: impl IntoIterator<Item = &'e Expr>,
        scope: Scope,
    ) -> Result<Relation> {
        let (mut added, mut cols) = (Vec::new(), Vec::new());
        for expr in exprs {
            let formula = self.formula(expr, scope)?;
            if let Some(col) = Col::of(&formula.0) {
                cols.push(col);
                continue;
            }
            let mut info = ColumnInfo::new(&expr.get_type(scope.0).map_err(ours)?, plan.rows);
            if !formula.0.is_volatile() {
                info.distinct = info.distinct.min(self.columns.combinations(&formula.columns()));
            }
            if let (Expr::Cast(cast), Expr::Cast(renamed)) = (expr, &formula.0)
                && let Some(narrow) = Col::of(&renamed.expr)
                && widens(&cast.expr.get_type(scope.0).map_err(ours)?, cast.field.data_type())
            {
                info = ColumnInfo {
                    field: None,
                    tag: None,
                    widens: Some(narrow),
                    ..self.columns[narrow].clone()
                };
            }
            let col = self.columns.add(info);
            cols.push(col);
            added.push((col, formula));
        }
        Ok(Relation { plan: self.add_columns(plan, added), cols })
    }

    /// A widened key goes below inner joins, where it does not stop them from being reordered.
    fn add_columns(&self, mut plan: QueryPlan, mut added: Vec<(Col, Formula)>) -> QueryPlan {
        if matches!(plan.op, Op::Join(Join { kind: JoinKind::Inner, .. })) {
            for input in std::mem::take(&mut plan.inputs) {
                let own = input.columns();
                let is_own = |(col, _): &mut (Col, Formula)| {
                    self.columns[*col].widens.is_some_and(|c| own.contains(&c))
                };
                plan.inputs.push(self.add_columns(input, added.extract_if(.., is_own).collect()));
            }
        }
        if added.is_empty() { plan } else { self.columns.step(Op::Compute(added), vec![plan]) }
    }

    fn sort_keys(
        &mut self,
        plan: QueryPlan,
        sorts: &[SortExpr],
        scope: Scope,
    ) -> Result<(QueryPlan, Vec<SortKey>)> {
        let Relation { plan, cols } = self.compute(plan, sorts.iter().map(|sort| &sort.expr), scope)?;
        let key = |(col, sort): (Col, &SortExpr)| SortKey {
            col,
            descending: !sort.asc,
            nulls_first: sort.nulls_first,
        };
        Ok((plan, cols.into_iter().zip(sorts).map(key).collect()))
    }

    fn join(&mut self, join: &logical::Join) -> Result<Relation> {
        let (left, right) = (self.convert(&join.left)?, self.convert(&join.right)?);
        let (left_schema, right_schema) = (join.left.schema(), join.right.schema());
        let left_keys = self.compute(left.plan, join.on.iter().map(|on| &on.0), (left_schema, &left.cols))?;
        let right_keys =
            self.compute(right.plan, join.on.iter().map(|on| &on.1), (right_schema, &right.cols))?;
        let both = [&left.cols[..], &right.cols[..]].concat();
        let filter = match &join.filter {
            Some(filter) => {
                Some(self.formula(filter, (&left_schema.join(right_schema).map_err(ours)?, &both))?)
            }
            None => None,
        };

        let swapped = matches!(
            join.join_type,
            JoinType::Right | JoinType::RightSemi | JoinType::RightAnti | JoinType::RightMark
        );
        let (first, second, mut kept) =
            if swapped { (right_keys, left_keys, right.cols) } else { (left_keys, right_keys, left.cols) };
        let (kind, cols) = match join.join_type {
            JoinType::Inner => (JoinKind::Inner, both),
            JoinType::Left | JoinType::Right => (JoinKind::Left, both),
            JoinType::Full => (JoinKind::Full, both),
            JoinType::LeftSemi | JoinType::RightSemi => (JoinKind::Semi, kept),
            JoinType::LeftAnti | JoinType::RightAnti => (JoinKind::Anti, kept),
            JoinType::LeftMark | JoinType::RightMark => {
                let mark = self.columns.add(ColumnInfo::new(&DataType::UInt8, 2.0));
                kept.push(mark);
                (JoinKind::Mark(mark), kept)
            }
        };
        let join = Join {
            kind,
            on: first.cols.into_iter().zip(second.cols).collect(),
            filter,
            nulls_equal: join.null_equality == NullEquality::NullEqualsNull,
            not_in: join.null_aware.then_some(join.null_aware_value_keys),
            // DataFusion can mark rows for NOT IN only on the side that it holds.
            build_left: join.null_aware && kind != JoinKind::Anti,
        };
        if join.not_in.is_some() && join.on.is_empty() {
            return Err(Error::parameter("NOT IN of this form is not supported. Write it with NOT EXISTS."));
        }
        Ok(Relation { plan: self.columns.step(Op::Join(join), vec![first.plan, second.plan]), cols })
    }

    fn union(&mut self, mut inputs: Vec<Relation>, schema: &DFSchemaRef) -> Relation {
        let rows = inputs.iter().map(|input| input.plan.rows).sum();
        let visible: Vec<_> = inputs.iter().map(|input| input.plan.columns()).collect();
        let (mut columns, mut cols) = (Vec::new(), Vec::new());
        for (position, field) in schema.fields().iter().enumerate() {
            let sources: Vec<Col> = inputs.iter().map(|input| input.cols[position]).collect();
            let mut info = ColumnInfo::new(field.data_type(), rows);
            info.distinct = info.distinct.min(sources.iter().map(|col| self.columns[*col].distinct).sum());
            info.field = common_field(sources.iter().map(|col| self.columns[*col].field.as_ref()));
            let tags = sources
                .iter()
                .zip(&visible)
                .map(|(col, own)| self.columns[*col].tag.filter(|t| own.contains(t)));
            let tags: Vec<Option<Col>> = tags.collect();
            if tags.iter().any(Option::is_some) {
                let tag = self.columns.add(ColumnInfo::new(&DataType::UInt8, rows));
                for (input, _) in inputs.iter_mut().zip(&tags).filter(|(_, own)| own.is_none()) {
                    let untagged = vec![(tag, Formula(lit(ScalarValue::UInt8(None))))];
                    input.plan = self.add_columns(input.plan.clone(), untagged);
                }
                columns.push((tag, tags.iter().map(|own| own.unwrap_or(tag)).collect()));
                info.tag = Some(tag);
            }
            let col = self.columns.add(info);
            cols.push(col);
            columns.push((col, sources));
        }
        let plans = inputs.into_iter().map(|input| input.plan).collect();
        Relation { plan: self.columns.step(Op::Union(columns), plans), cols }
    }
}

/// Whether a cast keeps every value, and so its hash.
fn widens(from: &DataType, to: &DataType) -> bool {
    let narrower = from.is_integer() && from.primitive_width() < to.primitive_width();
    narrower && (to.is_signed_integer() || *to == DataType::Float64)
}

/// The first of the columns that a union stacks, made wide enough for all.
fn common_field<'a>(fields: impl Iterator<Item = Option<&'a FieldRef>>) -> Option<FieldRef> {
    let fields: Vec<&FieldRef> = fields.collect::<Option<_>>()?;
    // Times of two units, for one, look alike within a query.
    if fields.iter().any(|field| field.data_type() != fields[0].data_type()) {
        return None;
    }
    let widths: Option<Vec<usize>> = fields.iter().map(|field| field.char_width()).collect();
    Some(Arc::new(
        fields.first()?.as_ref().clone().with_char_width(widths.and_then(|all| all.into_iter().max())),
    ))
}

fn unsupported(plan: &LogicalPlan) -> Error {
    Error::parameter(match plan {
        LogicalPlan::Unnest(_) => "UNNEST is not supported.".to_owned(),
        LogicalPlan::AsOfJoin(_) => "ASOF JOIN is not supported. Use a window function.".to_owned(),
        LogicalPlan::Subquery(_) => {
            "A subquery of this form is not supported here. Write it as a join.".to_owned()
        }
        other => format!("This part of the query is not supported: {}", other.display()),
    })
}
