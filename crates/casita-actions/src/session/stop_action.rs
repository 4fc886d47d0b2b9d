use std::time::{Duration, Instant};

use casita_engine::prelude::*;

const PATIENCE: Duration = Duration::from_secs(5);

/// Stops an action of any session, as Ctrl-C would, and waits up to 5 seconds for it to end.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct StopAction {
    /// Its ID, from `session.listActions`.
    id: String,
}

impl Action for StopAction {
    fn run(&self, cx: &Context) -> Result<Results> {
        cx.session.check_writable()?;
        let find = || {
            Ok::<_, Error>(
                cx.session.running_actions(cx.host)?.into_iter().find(|it| it.id == self.id.trim()),
            )
        };
        let running = find()?.ok_or_else(|| {
            let remedy = "It may have ended: `casita ps` and session.listActions show what runs.";
            Error::not_found(Subject::Job, format!("No running action has the ID '{}'. {remedy}", self.id))
        })?;
        cx.session.ask_to_stop(&running)?;
        let (action, asked) = (&running.action.action, Instant::now());
        while find()?.is_some() {
            if asked.elapsed() > PATIENCE {
                cx.report.warn(format!("{action} is still in a call to Python, a server or the system, and stops when that returns."));
                return Ok(Results::none());
            }
            cx.report.poll()?;
            std::thread::sleep(Duration::from_millis(10));
        }
        cx.report.note(format!("{action} has ended."));
        Ok(Results::none())
    }
}
