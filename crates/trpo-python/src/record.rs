//! A loaded run that is not training.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use trpo_runner::{Error, RunRecord};

use crate::error::raise;
use crate::policy::Policy;

#[pyclass(frozen, module = "trpo._core")]
pub(crate) struct Record(Mutex<RunRecord>);

#[pymethods]
impl Record {
    #[staticmethod]
    fn read(py: Python, folder: PathBuf) -> PyResult<Self> {
        py.detach(|| RunRecord::read(folder)).map(|record| Self(Mutex::new(record))).map_err(raise)
    }

    fn losses(&self, py: Python) -> PyResult<Vec<String>> {
        self.with(py, |record| Ok(record.losses().to_vec()))
    }

    /// The steps taken, and the planned total.
    fn steps(&self, py: Python) -> PyResult<(u64, u64)> {
        self.with(py, |record| Ok((record.summary().steps, record.settings().steps)))
    }

    /// The seed, unless it was drawn at random.
    fn chosen_seed(&self, py: Python) -> PyResult<Option<u64>> {
        self.with(py, |record| Ok((!record.summary().seed_was_drawn).then_some(record.settings().seed)))
    }

    /// The settings, as TOML.
    fn config(&self, py: Python) -> PyResult<String> {
        self.with(py, |record| record.settings().to_toml())
    }

    fn policy(&self, py: Python) -> PyResult<Policy> {
        self.with(py, |record| record.policy().map(Policy))
    }

    fn save(&self, py: Python, folder: PathBuf) -> PyResult<()> {
        self.with(py, |record| record.save(folder))
    }

    fn write_report(&self, py: Python, page: PathBuf) -> PyResult<Vec<String>> {
        self.with(py, |record| record.write_report(page))
    }
}

impl Record {
    fn with<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut RunRecord) -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        py.detach(|| work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))).map_err(raise)
    }
}
