//! The Python caller of an action: its Ctrl-C, its progress bar and its data.

use std::time::{Duration, Instant};

use casita_core::error::Result;
use casita_engine::{Data, Host};
use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::PyList;
use pyo3_arrow::PyRecordBatchReader;

use super::errors::caught;

const POLL_EVERY: Duration = Duration::from_millis(25);

pub(crate) struct PythonHost {
    /// Returns a file's `(path, name)`, a list of those, or an object that has `__arrow_c_stream__`.
    data: Option<Py<PyAny>>,
    /// Takes the share that is done, or None.
    progress: Option<Py<PyAny>>,
    polled: Mutex<Instant>,
}

impl PythonHost {
    pub(crate) fn new(data: Option<Py<PyAny>>, progress: Option<Py<PyAny>>) -> Self {
        Self { data, progress, polled: Mutex::new(Instant::now()) }
    }
}

impl Host for PythonHost {
    fn poll(&self, share: Option<f64>) -> Result<()> {
        // Taking the GIL can mean a wait, which a short action is spared.
        if self.polled.lock().elapsed() < POLL_EVERY {
            return Ok(());
        }
        let polled = Python::try_attach(|py| {
            py.check_signals()?;
            self.progress.as_ref().map(|progress| progress.call1(py, (share,))).transpose().map(drop)
        });
        *self.polled.lock() = Instant::now();
        polled.unwrap_or(Ok(())).map_err(caught)
    }

    fn data(&self) -> Result<Data> {
        let Some(data) = &self.data else { return casita_engine::NoHost.data() };
        Python::attach(|py| -> PyResult<Data> {
            let data = data.bind(py).call0()?;
            if data.is_instance_of::<PyList>() {
                return Ok(Data::Files(data.extract()?));
            }
            Ok(match data.extract() {
                Ok((path, name)) => Data::File { path, name },
                Err(_) => Data::Stream(data.extract::<PyRecordBatchReader>()?.into_reader()?),
            })
        })
        .map_err(caught)
    }
}
