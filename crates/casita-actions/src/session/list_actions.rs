use casita_core::process::now;
use casita_engine::prelude::*;

/// Lists the actions that the root's sessions are running, in every process. Progress is from 0 to 1, where it is known.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct ListActions {}

impl Action for ListActions {
    fn run(&self, cx: &Context) -> Result<Results> {
        let running = cx.session.running_actions(cx.host)?;
        let actions = || running.iter().map(|running| &running.action);
        let table = ResultTable::new("Actions")
            .text("ID", running.iter().map(|running| &running.id))
            .int("PID", running.iter().map(|running| running.session.pid))
            .text("Session", running.iter().map(|running| &running.session.name))
            .text("Action", actions().map(|action| &action.action))
            .text("Table", actions().map(|action| &action.table))
            .double("Seconds", actions().map(|action| (now() - action.started).max(0.0)))
            .double("Progress", actions().map(|action| action.progress.unwrap_or(f64::NAN)))
            .text("WaitsFor", actions().map(|action| &action.waits_for));
        Ok(table.into())
    }
}
