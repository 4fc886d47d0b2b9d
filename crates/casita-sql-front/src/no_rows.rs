//! DataFusion puts an empty relation in the place of steps whose rows cannot match. That has neither a table's unseen
//! columns nor its labels and formats, which are what `SELECT * ... WHERE 1 = 0` is written for. Here such steps get
//! `LIMIT 0` instead.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, Join, LogicalPlan, LogicalPlanBuilder};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

type Rule = Arc<dyn OptimizerRule + Send + Sync>;

pub fn keeping_tables(rule: Rule) -> Rule {
    match rule.name() {
        "eliminate_filter" | "eliminate_limit" | "push_down_filter" | "eliminate_join" => {
            Arc::new(KeepingTables(rule))
        }
        _ => rule,
    }
}

#[derive(Debug)]
struct KeepingTables(Rule);

impl OptimizerRule for KeepingTables {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.0.apply_order()
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        // Another rule moves that condition to a filter.
        if self.name() == "eliminate_join" && has_false_join(&plan)? {
            return Ok(Transformed::no(plan));
        }
        let (input, is_limit) = match &plan {
            LogicalPlan::Filter(filter) => (filter.input.clone(), false),
            LogicalPlan::Limit(limit) => (limit.input.clone(), true),
            _ => return self.0.rewrite(plan, config),
        };
        match self.0.rewrite(plan, config)? {
            Transformed { data: LogicalPlan::EmptyRelation(empty), .. } if !empty.produce_one_row => {
                let limited = LogicalPlanBuilder::from(input).limit(0, Some(0))?.build()?;
                Ok(Transformed::new_transformed(limited, !is_limit))
            }
            rewritten => Ok(rewritten),
        }
    }
}

fn has_false_join(plan: &LogicalPlan) -> Result<bool> {
    let look = |step: &LogicalPlan| match step {
        LogicalPlan::Join(Join {
            filter: Some(Expr::Literal(ScalarValue::Boolean(Some(false)), _)), ..
        }) => Ok(TreeNodeRecursion::Stop),
        _ => Ok(TreeNodeRecursion::Continue),
    };
    Ok(plan.apply_with_subqueries(look)? == TreeNodeRecursion::Stop)
}
