//! Runs a round of tasks on the workers, while the calling thread watches for Ctrl-C.

use std::sync::mpsc;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use casita_core::error::{Error, ErrorKind, Result, without_panic};
use casita_core::ids::WorkerId;
use casita_core::process::{THREAD_STACK_BYTES, pool};
use casita_core::root::Root;
use casita_worker::cluster::{Member, Resources};
use casita_worker::{Piece, Scan, Task};
use parking_lot::Mutex;

use super::attempt::Attempt;
use super::report::Report;
use crate::Input;

const POLL_EVERY: Duration = Duration::from_millis(40);
/// Less work than this is quicker on the calling thread, where it also never queues behind a long action.
const LIGHT_BYTES: u64 = 1 << 20;
const MOST_CALLS_AT_ONCE: usize = 128;

/// The workers, and the rounds of tasks that they run.
#[derive(Clone, Copy)]
pub struct Workers<'a>(pub(crate) &'a Attempt<'a>);

impl<'a> Workers<'a> {
    /// The workers and settings as they were when the attempt began.
    pub fn root(self) -> &'a Root {
        self.0.root()
    }

    /// Applies `work` to the items in parallel, on the controller.
    pub fn map<T: Send, U: Send>(
        self,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> Result<U> + Sync,
    ) -> Result<Vec<U>> {
        self.0.job.map(items, work)
    }

    /// The workers that take new blocks; never empty.
    pub fn live(self) -> Result<Vec<WorkerId>> {
        Some(self.root().live()).filter(|live| !live.is_empty()).ok_or_else(|| {
            Error::new(ErrorKind::DataLoss, "No worker is left. Bring one back with builtins.addNode.")
        })
    }

    /// The cluster's workers. There are none when they are in this process.
    pub fn members(self) -> Result<Vec<Member>> {
        self.0.job.cluster.roll_call(self.root())
    }

    pub fn resources(self) -> Resources {
        self.0.job.cluster.resources()
    }

    /// Runs a task that gives one answer for each piece, and returns the answers in the order of `pieces`,
    /// which must be row order.
    pub fn for_each_piece<T: Task<Output = Vec<A>>, A>(
        self,
        input: &Input,
        columns: &[usize],
        pieces: Vec<(WorkerId, Piece)>,
        task: impl FnMut(Scan) -> T,
    ) -> Result<Vec<A>> {
        let scans = input.scans_of(columns, pieces);
        let positions: Vec<u64> =
            scans.iter().flat_map(|(_, scan)| &scan.pieces).map(|piece| piece.position).collect();
        let mut answers: Vec<_> =
            positions.into_iter().zip(self.run_scans(scans, task)?.into_iter().flatten()).collect();
        answers.sort_by_key(|(position, _)| *position);
        Ok(answers.into_iter().map(|(_, answer)| answer).collect())
    }

    /// Runs the tasks at once, and gives their outputs in order. All have stopped when it returns.
    pub fn run<T: Task>(self, tasks: Vec<(WorkerId, T)>) -> Result<Vec<T::Output>> {
        self.run_weighing(u64::MAX, tasks)
    }

    /// Runs a task for each scan, on that scan's worker.
    pub fn run_scans<T: Task>(
        self,
        scans: Vec<(WorkerId, Scan)>,
        mut task: impl FnMut(Scan) -> T,
    ) -> Result<Vec<T::Output>> {
        let bytes = scans.iter().map(|(_, scan)| scan.bytes()).sum();
        self.run_weighing(bytes, scans.into_iter().map(|(worker, scan)| (worker, task(scan))).collect())
    }

    /// As [`Self::run`], for tasks that handle about `bytes` in all.
    pub fn run_weighing<T: Task>(self, bytes: u64, tasks: Vec<(WorkerId, T)>) -> Result<Vec<T::Output>> {
        Report(self.0).poll()?;
        let _span = tracing::debug_span!("round", task = T::NAME, tasks = tasks.len()).entered();
        let remote = !self.resources().share_process;
        let outputs = match self.0.job.ticket.serial || !remote && bytes < LIGHT_BYTES {
            true => tasks.into_iter().map(|(worker, task)| self.0.job.ask(worker, task)).collect(),
            false => self.run_at_once(tasks, remote),
        }?;
        self.0.record_reservations();
        Ok(outputs)
    }

    /// As [`Self::run`], for tasks that wait on something else, such as Python. They stay out of
    /// the pool, which an action that they call in turn may need.
    pub fn run_blocking<T: Task>(self, tasks: Vec<(WorkerId, T)>) -> Result<Vec<T::Output>> {
        Report(self.0).poll()?;
        let _span = tracing::debug_span!("round", task = T::NAME, tasks = tasks.len()).entered();
        let outputs = match tasks.len() == 1 && self.resources().share_process {
            true => tasks.into_iter().map(|(worker, task)| self.0.job.ask(worker, task)).collect(),
            false => self.run_at_once(tasks, true),
        }?;
        self.0.record_reservations();
        Ok(outputs)
    }

    fn run_at_once<T: Task>(self, tasks: Vec<(WorkerId, T)>, waiting: bool) -> Result<Vec<T::Output>> {
        let outputs: Vec<_> = tasks.iter().map(|_| Mutex::new(None)).collect();
        let queue = Mutex::new(tasks.into_iter().zip(&outputs));
        self.watch_round(outputs.len(), waiting, &|| {
            let ((worker, task), output) = queue.lock().next()?;
            let ask = || self.0.job.ask(worker, task).map(|answer| *output.lock() = Some(answer));
            Some(self.0.job.check().and_then(|()| without_panic(ask)))
        })?;
        drop(queue);
        Ok(outputs.into_iter().filter_map(Mutex::into_inner).collect())
    }

    /// `next` runs one of the `count` tasks, if any is left.
    fn watch_round(
        self,
        count: usize,
        waiting: bool,
        next: &(dyn Fn() -> Option<Result<()>> + Sync),
    ) -> Result<()> {
        let failure = Mutex::new(None);
        let run_next =
            &|| next().map(|outcome| outcome.unwrap_or_else(|error| self.fail_round(&failure, error)));
        // Nothing is sent: the channel closes when the last task drops its end.
        let (running, finished) = mpsc::channel::<()>();
        let watch = || {
            while finished.recv_timeout(POLL_EVERY) == Err(RecvTimeoutError::Timeout) {
                if failure.lock().is_none() {
                    Report(self.0).poll().unwrap_or_else(|error| self.fail_round(&failure, error));
                }
            }
        };
        if waiting {
            // These threads only wait, so they stay out of the pool.
            std::thread::scope(|scope| {
                for running in std::iter::repeat_n(running, count.min(MOST_CALLS_AT_ONCE)) {
                    let work = move || (std::iter::from_fn(run_next).count(), drop(running));
                    let thread = std::thread::Builder::new().stack_size(THREAD_STACK_BYTES);
                    if let Err(error) = thread.spawn_scoped(scope, work) {
                        self.fail_round(&failure, error.into());
                    }
                }
                watch();
            });
        } else {
            pool().in_place_scope(|scope| {
                for running in std::iter::repeat_n(running, count) {
                    scope.spawn(move |_| drop((run_next(), running)));
                }
                watch();
            });
        }
        failure.into_inner().map_or(Ok(()), Err)
    }

    /// Keeps the first real cause, and stops the other tasks.
    fn fail_round(self, failure: &Mutex<Option<Error>>, error: Error) {
        let mut kept = failure.lock();
        let first = kept.is_none();
        if kept.as_ref().is_none_or(|kept| kept.kind == ErrorKind::Interrupted && error.kind != kept.kind) {
            *kept = Some(error);
        }
        drop(kept);
        if first {
            self.0.job.cancel();
            self.0.job.cluster.cancel(&self.0.job.ticket.prefix);
        }
    }
}
