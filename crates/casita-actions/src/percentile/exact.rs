use casita_engine::prelude::*;

use crate::analysis::{Analysis, Common, Report, each_pair, yes};

/// Gives exact percentiles of numeric columns.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("tuning" = ["epsilon", "maxIters", "method"]))]
pub(crate) struct Percentile {
    #[serde(flatten)]
    common: Common,
    /// The percentiles, from 0 to 100. By default, 25, 50 and 75.
    #[serde(default)]
    #[schemars(extend("aliases" = ["percentiles"]))]
    values: Vec<f64>,
    /// Which of SAS's five definitions to use. The fifth averages two neighbours where the rank is whole.
    #[serde(default = "five")]
    #[schemars(range(min = 1, max = 5))]
    pctl_def: u8,
    /// Returns a table for each by-group. Otherwise one table has the by-variables as columns.
    #[serde(default = "yes")]
    multi_table: bool,
}

fn five() -> u8 {
    5
}

impl Action for Percentile {
    fn run(&self, cx: &Context) -> Result<Results> {
        let mut analysis = Analysis::open(cx, &self.common)?;
        if !self.multi_table {
            analysis.most_groups = self.common.group_by_limit;
        }
        let inputs = analysis.numeric_inputs(&self.common.inputs)?;
        let percents = if self.values.is_empty() { &[25.0, 50.0, 75.0][..] } else { &self.values };
        let request = analysis.request(&inputs);
        let tally = analysis.tally(&request)?;
        let values = analysis.percentiles(&request, &tally, percents, self.pctl_def)?;

        let cells = || each_pair(tally.len(), inputs.len());
        let rows = || {
            cells().flat_map(|(group, input)| (0..percents.len()).map(move |percent| (group, input, percent)))
        };
        let title = format!("Percentiles for {}", analysis.input.name());
        let mut report = Report::new("Percentile", title, rows().map(|(group, ..)| group));
        report.inputs("Variable", rows().map(|(_, input, _)| &inputs[input]));
        report.numbers("Pctl", "_Pctl_", rows().map(|(.., percent)| percents[percent]));
        let value = |(group, input, percent): (usize, usize, usize)| {
            values[(input * tally.len() + group) * percents.len() + percent]
        };
        report.numbers("Value", "_Value_", rows().map(value));
        if !self.common.is_one_table() {
            report.numbers("Converged", "_Converged_", rows().map(|_| 1.0));
        }
        match self.multi_table {
            true => analysis.finish(&self.common, &tally, &[report]),
            false => analysis.finish_joined(&self.common, &tally, &report, true),
        }
    }
}
