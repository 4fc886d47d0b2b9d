//! Sessions. Each has a file, on which it holds a `flock` for as long as it lives, so a free lock shows that it ended.
//! The catalog knows a session only by what it owns, so one opens without waiting for any writer.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use casita_core::error::{Error, Result, WithContext};
use casita_core::ids::{JobId, SessionId, TableId};
use casita_core::process::now;
use casita_store::folders::create_private_folder;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::holds::{Hold, OwnHolds};
use super::{Tx, fork};

const FOLDER: &str = "sessions";

/// The content of a session's file, as JSON. On a full disk the file stays empty.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct SessionLabel {
    pub pid: u32,
    pub uuid: String,
    pub name: String,
    #[serde(default)]
    pub running: Vec<RunningAction>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RunningAction {
    /// Among the session's actions.
    pub number: i64,
    pub action: String,
    pub table: String,
    pub started: f64,
    pub progress: Option<f64>,
    pub waits_for: String,
}

pub struct SessionLock {
    pub id: SessionId,
    file: Arc<Mutex<Option<File>>>,
    holds: Mutex<OwnHolds>,
    /// With the file's length.
    label: Mutex<(SessionLabel, usize)>,
}

impl SessionLock {
    /// A session's number is the microsecond of its opening, or the next that is free.
    pub fn take(root: &Path) -> Result<Self> {
        let folder = root.join(FOLDER);
        create_private_folder(&folder)?;
        let _no_fork = fork::hold_off();
        let mut id = SessionId((now() * 1e6) as i64);
        let file = loop {
            match create_locked(&Self::path(root, id)) {
                Ok(Some(file)) => break Arc::new(Mutex::new(Some(file))),
                Ok(None) => id.0 += 1,
                Err(error) => {
                    return Err(error).context(|| format!("Cannot create a file in {}", folder.display()));
                }
            }
        };
        fork::close_in_child(&file);
        Ok(Self { id, file, holds: Mutex::default(), label: Mutex::default() })
    }

    /// The file is only for the curious, so a failure to write it is ignored.
    pub fn change_label(&self, change: impl FnOnce(&mut SessionLabel)) {
        let _no_fork = fork::hold_off();
        let (label, length) = &mut *self.label.lock();
        change(label);
        if let (Some(file), Ok(mut json)) = (&*self.file.lock(), serde_json::to_vec(label)) {
            // Blanks are cheaper than cutting the file short.
            *length = json.len().max(*length);
            json.resize(*length, b' ');
            let _ = file.write_all_at(&json, 0);
        }
    }

    /// Not within a transaction.
    pub fn label(&self) -> SessionLabel {
        let _no_fork = fork::hold_off();
        self.label.lock().0.clone()
    }

    /// It may be read halfway through a write.
    pub fn read_label(root: &Path, session: SessionId) -> SessionLabel {
        let read = |_| serde_json::from_slice(&fs::read(Self::path(root, session)).ok()?).ok();
        (0..10).find_map(read).unwrap_or_default()
    }

    /// The file whose existence asks an action to stop.
    pub fn stop_request(root: &Path, session: SessionId, action: i64) -> PathBuf {
        root.join(FOLDER).join(format!("{}.{action}.stop", session.0))
    }

    /// Shows that the job is running, until [`Self::let_go`].
    pub fn begin(&self, job: JobId) -> Result<()> {
        let _no_fork = fork::hold_off();
        self.take_hold(job, Hold::Running)
    }

    /// It lasts until [`Self::let_go`]. The transaction keeps a fork from inheriting the mutexes locked.
    pub fn hold(&self, _within: &Tx, job: JobId, hold: Hold) -> Result<()> {
        self.take_hold(job, hold)
    }

    fn take_hold(&self, job: JobId, hold: Hold) -> Result<()> {
        let file = self.file.lock();
        let file = file.as_ref().ok_or_else(|| Error::parameter("The session was closed meanwhile."))?;
        Ok(self.holds.lock().take(file, job.number, hold)?)
    }

    /// Ends all of a job's holds, and gives them.
    pub fn let_go(&self, job: JobId) -> Vec<Hold> {
        let _no_fork = fork::hold_off();
        self.file.lock().as_ref().map(|file| self.holds.lock().let_go(file, job.number)).unwrap_or_default()
    }

    /// From now on the session counts as ended. Its file stays until all that it left is cleared.
    pub fn release(&self) {
        let _no_fork = fork::hold_off();
        self.file.lock().take();
    }

    pub fn is_held(root: &Path, session: SessionId) -> bool {
        is_locked(&Self::path(root, session))
    }

    /// The sessions that have a file, in order of opening.
    pub fn listed(root: &Path) -> Result<BTreeSet<SessionId>> {
        let files = match root.join(FOLDER).read_dir() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(BTreeSet::new()),
            files => files?.collect::<io::Result<Vec<_>>>()?,
        };
        let number = |file: &fs::DirEntry| file.file_name().to_str()?.strip_suffix(".lock")?.parse().ok();
        Ok(files.iter().filter_map(number).map(SessionId).collect())
    }

    pub fn live(root: &Path) -> Result<Vec<SessionId>> {
        Ok(Self::listed(root)?.into_iter().filter(|&session| Self::is_held(root, session)).collect())
    }

    pub fn remove(root: &Path, session: SessionId) {
        let own = format!("{}.", session.0);
        let files = root.join(FOLDER).read_dir().into_iter().flatten().flatten();
        let requests = files.filter(|file| {
            file.file_name().to_str().is_some_and(|name| name.starts_with(&own) && name.ends_with(".stop"))
        });
        requests
            .map(|file| file.path())
            .chain([Self::path(root, session)])
            .for_each(|path| drop(fs::remove_file(path)));
    }

    /// Of sessions that were killed as they opened. One that is opening now starts again under another number.
    pub fn remove_drafts(root: &Path) {
        let files = root.join(FOLDER).read_dir().into_iter().flatten().flatten().map(|file| file.path());
        files
            .filter(|path| path.extension() == Some("new".as_ref()))
            .for_each(|draft| drop(fs::remove_file(draft)));
    }

    pub(crate) fn path(root: &Path, session: SessionId) -> PathBuf {
        root.join(FOLDER).join(format!("{}.lock", session.0))
    }
}

/// The file is locked before it gets its name, so nobody takes a new session for an ended one.
fn create_locked(path: &Path) -> io::Result<Option<File>> {
    let draft = path.with_extension("new");
    let file = match File::create_new(&draft) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(None),
        file => file?,
    };
    let named = file.lock().and_then(|()| match path.try_exists()? {
        true => Err(ErrorKind::AlreadyExists.into()),
        false => fs::rename(&draft, path),
    });
    match named.inspect_err(|_| drop(fs::remove_file(&draft))) {
        Err(error) if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::NotFound) => Ok(None),
        named => named.map(|()| Some(file)),
    }
}

fn is_locked(path: &Path) -> bool {
    match File::open(path) {
        Ok(file) => matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock | TryLockError::Error(_))),
        Err(error) => error.kind() != ErrorKind::NotFound,
    }
}

impl Tx<'_> {
    /// The sessions that have anything in the catalog.
    pub fn owners(&self) -> Result<BTreeSet<SessionId>> {
        let sql = "SELECT session FROM tables WHERE session > 0 AND key NOT NULL UNION SELECT session FROM caslibs \
                   WHERE session > 0 UNION SELECT session FROM leases UNION SELECT session FROM reservations";
        Ok(self.all(sql, [], |row| Ok(SessionId(row.get(0)?)))?.into_iter().collect())
    }

    /// Drops all that the session owns.
    pub fn empty_session(&self, session: SessionId) -> Result<()> {
        let sql = "SELECT id FROM tables WHERE session = ? AND key NOT NULL";
        for table in self.all(sql, [session.0], |row| Ok(TableId(row.get(0)?)))? {
            self.drop_table(table)?;
        }
        for owned in ["caslibs", "leases", "reservations"] {
            self.run(&format!("DELETE FROM {owned} WHERE session = ?"), [session.0])?;
        }
        self.restore_abandoned_workers()
    }
}
