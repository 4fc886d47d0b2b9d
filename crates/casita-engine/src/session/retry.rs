//! Runs an action, and runs it again when the workers or its inputs change under it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use casita_core::error::{Error, ErrorKind, Result, Retry, without_panic};
use casita_core::process::now;

use super::Session;
use super::activity::Activity;
use super::attempt::Attempt;
use super::context::Context;
use super::host::Host;
use super::report::{Event, Outcome};

const MOST_ATTEMPTS: usize = 25;
/// An action that loses workers more often than this may be what kills them.
const MOST_WORKERS_LOST: usize = 3;
const MOST_EVENTS: usize = 10_000;

impl Session {
    /// If `body` fails it has changed nothing, so it may be run again. A named action is listed while it runs, and
    /// then enters the history.
    pub fn run<T>(
        self: &Arc<Self>,
        action: Option<&str>,
        host: &dyn Host,
        body: impl Fn(&Context) -> Result<T>,
    ) -> Outcome<T> {
        let mut value = None;
        // Not generic, so that the loop is compiled once.
        let outcome = self.attempts(action, host, &mut |cx| body(cx).map(|made| value = Some(made)));
        let Outcome { result, messages, performance } = outcome;
        let result = result.and_then(|()| value.ok_or_else(|| Error::internal("the action gave nothing")));
        Outcome { result, messages, performance }
    }

    fn attempts(
        self: &Arc<Self>,
        action: Option<&str>,
        host: &dyn Host,
        body: &mut dyn FnMut(&Context) -> Result<()>,
    ) -> Outcome<()> {
        let (started, clock) = (now(), Instant::now());
        if let Err(error) = self.check_open() {
            return Outcome::failed(error);
        }
        let _span = action.map(|name| tracing::info_span!("action", name, session = self.id.0).entered());
        let activity = action.map(|action| Activity::begin(self, action, host));
        let host = activity.as_ref().map_or(host, |activity| activity);
        let running = self.running.read();
        let (mut attempts, mut workers_lost) = (0, 0);
        let (attempt, result, mut performance, bytes_after) = loop {
            attempts += 1;
            let attempt = match Attempt::begin(self, host) {
                Ok(attempt) => attempt,
                Err(error) => {
                    tracing::info!(kind = ?error.kind, "could not begin");
                    return Outcome::failed(error);
                }
            };
            let _span = tracing::info_span!("attempt", job = attempt.id.number).entered();
            let result = without_panic(|| body(&Context::of(&attempt)));
            let (performance, bytes_after) = attempt.end(result.as_ref().err().map(|error| error.kind));
            match &result {
                Err(error)
                    if attempts < MOST_ATTEMPTS
                        && self.worth_retrying(error, &attempt, &mut workers_lost) =>
                {
                    tracing::info!(kind = ?error.kind, attempts, "retry");
                }
                _ => break (attempt, result, performance, bytes_after),
            }
        };
        performance.elapsed_time = clock.elapsed().as_secs_f64();
        if let Some(action) = action {
            let (action, table, seconds) =
                (action.to_owned(), attempt.subject.into_inner(), performance.elapsed_time);
            match &result {
                Ok(()) => tracing::info!(table, seconds, "succeeded"),
                Err(error) => tracing::info!(table, seconds, kind = ?error.kind, "failed"),
            }
            let (succeeded, bytes_before, performance) =
                (result.is_ok(), attempt.bytes_before, performance.clone());
            self.remember(Event {
                action,
                table,
                started,
                succeeded,
                bytes_before,
                bytes_after,
                performance,
            });
        }
        drop(running);
        if self.ending.load(Ordering::Relaxed) {
            self.close();
        }
        Outcome { result, messages: attempt.messages.into_inner(), performance }
    }

    fn worth_retrying(&self, error: &Error, attempt: &Attempt, workers_lost: &mut usize) -> bool {
        match error.kind {
            ErrorKind::Retry(Retry::Stale) => true,
            ErrorKind::Retry(Retry::WorkerDown) => {
                *workers_lost += 1;
                *workers_lost <= MOST_WORKERS_LOST
            }
            ErrorKind::Quota => self.make_room().unwrap_or(false),
            ErrorKind::Retry(_) | ErrorKind::Parameter | ErrorKind::Interrupted | ErrorKind::Callback => {
                false
            }
            _ => attempt.world_changed() || self.follow_original(true).unwrap_or(false),
        }
    }

    fn remember(&self, event: Event) {
        self.actions_run.fetch_add(1, Ordering::Relaxed);
        let mut history = self.history.lock();
        if history.len() == MOST_EVENTS {
            history.pop_front();
        }
        history.push_back(event);
    }
}
