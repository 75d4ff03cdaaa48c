//! Errors on their way between the two languages.

use std::fmt;

use pyo3::exceptions::{PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use trpo_runner::Error;

/// A Python exception inside one of our errors. The command prints it with its traceback.
#[derive(Debug)]
struct Raised(PyErr);

impl fmt::Display for Raised {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let traceback = Python::attach(|py| self.0.traceback(py)?.format().ok()).unwrap_or_default();
        write!(f, "{}\n{}", self.0, traceback.trim_end())
    }
}

impl std::error::Error for Raised {}

pub(crate) fn carry(exception: PyErr) -> trpo_env::Error {
    trpo_env::Error::failed(Raised(exception))
}

/// The exception for an error. One that an environment raised comes back as it was.
pub(crate) fn raise(error: Error) -> PyErr {
    let (Error::Environment { cause, .. } | Error::Unavailable(cause)) = &error else {
        return match error {
            Error::Usage(message) => PyValueError::new_err(message),
            Error::File { .. } => PyOSError::new_err(error.to_string()),
            _ => PyRuntimeError::new_err(error.to_string()),
        };
    };
    match cause {
        trpo_env::Error::Failed(cause) if let Some(Raised(exception)) = cause.downcast_ref() => {
            Python::attach(|py| exception.clone_ref(py))
        }
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}
