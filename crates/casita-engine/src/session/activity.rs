//! A running action, as other processes see it and stop it.

use std::time::{Duration, Instant};

use casita_catalog::{RunningAction, SessionLabel, SessionLock};
use casita_core::error::{Error, ErrorKind, Result, WithContext};
use casita_core::ids::SessionId;
use casita_core::process::now;
use parking_lot::Mutex;

use super::Session;
use super::host::{Data, Host};

const LOOK_EVERY: Duration = Duration::from_millis(25);

/// Lists an action in its session's file for as long as it lives, and stands between the action and its caller.
pub struct Activity<'a> {
    session: &'a Session,
    caller: &'a dyn Host,
    /// `None` if the session is closed.
    listed: Mutex<Option<RunningAction>>,
    timeout: f64,
    started: Instant,
    looked: Mutex<Instant>,
}

impl<'a> Activity<'a> {
    pub fn begin(session: &'a Session, action: &str, caller: &'a dyn Host) -> Self {
        let (started, mut timeout) = (Instant::now(), 0.0);
        let listed = session.check_open().ok().map(|()| {
            let number = session.new_job().number;
            let listed = RunningAction {
                number,
                action: action.to_owned(),
                started: now(),
                ..RunningAction::default()
            };
            session.lock.change_label(|label| label.running.push(listed.clone()));
            timeout = session.options.lock().action_timeout;
            listed
        });
        Self { session, caller, listed: Mutex::new(listed), timeout, started, looked: Mutex::new(started) }
    }

    pub(crate) fn action(&self) -> String {
        self.listed.lock().as_ref().map(|listed| listed.action.clone()).unwrap_or_default()
    }

    /// Not within a transaction.
    pub(crate) fn show(&self, change: impl FnOnce(&mut RunningAction)) {
        let Some(listed) = &mut *self.listed.lock() else { return };
        let before = listed.clone();
        change(listed);
        if *listed != before {
            self.session.lock.change_label(|label| {
                label
                    .running
                    .iter_mut()
                    .filter(|own| own.number == listed.number)
                    .for_each(|own| own.clone_from(listed));
            });
        }
    }

    fn is_asked_to_stop(&self) -> bool {
        let number = self.listed.lock().as_ref().map(|listed| listed.number);
        number.is_some_and(|number| {
            SessionLock::stop_request(&self.session.root, self.session.id, number).exists()
        })
    }
}

impl Host for Activity<'_> {
    fn poll(&self, progress: Option<f64>) -> Result<()> {
        self.caller.poll(progress)?;
        let stopped = |cause: String| Err(Error::new(ErrorKind::Interrupted, cause));
        if self.timeout > 0.0 && self.started.elapsed().as_secs_f64() > self.timeout {
            let seconds = self.timeout;
            return stopped(format!(
                "The action was stopped after {seconds} seconds. Raise the session's actionTimeout."
            ));
        }
        if self.looked.lock().elapsed() < LOOK_EVERY {
            return Ok(());
        }
        if self.is_asked_to_stop() {
            return stopped("The action was stopped, by `casita kill` or session.stopAction.".to_owned());
        }
        *self.looked.lock() = Instant::now();
        self.show(|listed| listed.progress = progress.map(|share| (100.0 * share).floor() / 100.0));
        Ok(())
    }

    fn data(&self) -> Result<Data> {
        self.caller.data()
    }

    fn activity(&self) -> Option<&Activity<'_>> {
        Some(self)
    }
}

impl Drop for Activity<'_> {
    fn drop(&mut self) {
        if let Some(ended) = self.listed.get_mut().take().filter(|_| self.session.check_open().is_ok()) {
            self.session.lock.change_label(|label| label.running.retain(|own| own.number != ended.number));
        }
    }
}

/// An action of any session.
pub struct Running {
    pub id: String,
    pub session: SessionLabel,
    pub action: RunningAction,
    owner: SessionId,
}

impl Session {
    /// Oldest first, and without the one that asks.
    pub fn running_actions(&self, asker: &dyn Host) -> Result<Vec<Running>> {
        let own = asker.activity().and_then(|asker| Some((self.id, asker.listed.lock().as_ref()?.number)));
        let mut all = Vec::new();
        for (owner, mut session) in self.live_sessions()? {
            for action in
                std::mem::take(&mut session.running).into_iter().filter(|it| own != Some((owner, it.number)))
            {
                all.push(Running {
                    id: format!("{}-{}", owner.0, action.number),
                    session: session.clone(),
                    action,
                    owner,
                });
            }
        }
        all.sort_by(|a, b| a.action.started.total_cmp(&b.action.started));
        Ok(all)
    }

    /// It stops when it next looks for Ctrl-C.
    pub fn ask_to_stop(&self, running: &Running) -> Result<()> {
        let request = SessionLock::stop_request(&self.root, running.owner, running.action.number);
        std::fs::write(&request, "").context(|| format!("Cannot write {}", request.display()))
    }
}
