//! Errors cross to Python as the classes of `casita.errors`. One that began there returns unchanged.

use std::sync::Arc;

use casita_core::error::{Error, ErrorKind, Retry, Subject};
use pyo3::prelude::*;

/// Carries an exception through Rust.
pub(crate) fn caught(exception: PyErr) -> Error {
    let error = Error::new(ErrorKind::Callback, exception.to_string());
    Error { payload: Some(Arc::new(exception)), ..error }
}

pub(crate) fn raise(error: Error) -> PyErr {
    let class = match error.kind {
        ErrorKind::Parameter => "ParameterError",
        ErrorKind::NotFound(Subject::Action | Subject::Column) => "UnknownNameError",
        ErrorKind::NotFound(_) => "NotFoundError",
        ErrorKind::Conflict | ErrorKind::Retry(Retry::Stale) => "ConflictError",
        ErrorKind::Data | ErrorKind::Retry(Retry::Retype) => "DataError",
        ErrorKind::Quota | ErrorKind::Retry(Retry::OutOfMemory) => "QuotaError",
        ErrorKind::DataLoss => "DataLossError",
        ErrorKind::Unavailable | ErrorKind::Retry(Retry::WorkerDown) => "UnavailableError",
        ErrorKind::Interrupted => "CancelledError",
        ErrorKind::System | ErrorKind::Callback | ErrorKind::Internal => "CASError",
    };
    Python::attach(|py| {
        if let Some(exception) = error.payload.as_ref().and_then(|payload| payload.downcast_ref::<PyErr>()) {
            return exception.clone_ref(py);
        }
        let make = || {
            let classes = py.import("casita.errors")?;
            if let Some(packed) = &error.relayed {
                return classes.call_method1("RelayedError", (&packed[..],));
            }
            let exception = classes.call_method1(class, (error.message,))?;
            if let ErrorKind::NotFound(subject) = error.kind {
                exception.setattr("subject", format!("{subject:?}").to_lowercase())?;
            }
            Ok(exception)
        };
        make().map_or_else(|failure| failure, PyErr::from_value)
    })
}

/// The error that a `CASError` stands for, if `exception` is one.
pub(crate) fn raised_on_purpose(py: Python<'_>, exception: &PyErr) -> Option<Error> {
    const KINDS: [(&str, ErrorKind); 9] = [
        ("WorkerDownError", ErrorKind::Retry(Retry::WorkerDown)),
        ("UnavailableError", ErrorKind::Unavailable),
        ("ParameterError", ErrorKind::Parameter),
        ("NotFoundError", ErrorKind::NotFound(Subject::File)),
        ("ConflictError", ErrorKind::Conflict),
        ("DataError", ErrorKind::Data),
        ("QuotaError", ErrorKind::Quota),
        ("DataLossError", ErrorKind::DataLoss),
        ("CASError", ErrorKind::Callback),
    ];
    let classes = py.import("casita.errors").ok()?;
    let is_a = |class: &str| classes.getattr(class).is_ok_and(|class| exception.is_instance(py, &class));
    if is_a("RelayedError") {
        let (packed,): (Vec<u8>,) = exception.value(py).getattr("args").ok()?.extract().ok()?;
        let error = Error::new(ErrorKind::Callback, "The function raised an exception.");
        return Some(Error { relayed: Some(packed.into()), ..error });
    }
    let (_, kind) = KINDS.into_iter().find(|(class, _)| is_a(class))?;
    Some(Error::new(kind, exception.value(py).to_string()))
}
