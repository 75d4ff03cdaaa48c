//! `trpo._core`: the runner, as the Python package calls it. `python/trpo/_core.pyi` gives its types.

mod environment;
mod error;
mod exit;
mod policy;
mod record;
mod run;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use pyo3::prelude::*;
    use trpo_runner::RunFolder;

    use crate::environment::Gymnasium;
    use crate::error::raise;
    #[pymodule_export]
    use crate::policy::{Actor, Policy};
    #[pymodule_export]
    use crate::record::Record;
    #[pymodule_export]
    use crate::run::Run;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn command(py: Python, words: Vec<OsString>) -> u8 {
        py.detach(|| trpo_runner::command::run(words, Some(&Gymnasium)))
    }

    #[pyfunction]
    fn holds_run(folder: PathBuf) -> bool {
        RunFolder::holds_run(folder)
    }

    #[pyfunction]
    fn remove_on_success(folders: Vec<PathBuf>, message: String) -> bool {
        crate::exit::remove_on_success(folders, message)
    }

    #[pyfunction]
    fn write_report(py: Python, folders: Vec<PathBuf>, page: PathBuf) -> PyResult<Vec<String>> {
        py.detach(|| trpo_runner::write_report(&folders, page)).map_err(raise)
    }
}
