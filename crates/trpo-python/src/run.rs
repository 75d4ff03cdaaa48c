//! A run that trains in short stretches, between which Python has its turn.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Instant;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use serde_json::json;
use trpo_runner::settings::{EnvSettings, Sources};
use trpo_runner::{Error, Metrics, Observer, RunFolder, StoredRun, Trainer};

use crate::environment::{Gymnasium, factory};
use crate::error::raise;
use crate::policy::Policy;

#[pyclass(frozen, module = "trpo._core")]
pub(crate) struct Run {
    /// Whether it has gone on exactly from where it was saved.
    #[pyo3(get)]
    is_exact: bool,
    parts: Mutex<(Trainer, RunFolder)>,
    process: u32,
}

#[pymethods]
impl Run {
    /// Each setting is a key, a value, and whether that is plain text or else TOML.
    #[staticmethod]
    fn start(
        py: Python,
        source: Option<Bound<PyAny>>,
        settings: Vec<(String, String, bool)>,
        preset: bool,
        seed_was_drawn: bool,
        folder: PathBuf,
    ) -> PyResult<Self> {
        let (given, mut sources) = (source.as_ref().map(factory).transpose()?, Sources::default());
        sources.allow_any_environment();
        given.iter().filter_map(|given| given.fixed_copies()).for_each(|copies| sources.fix_copies(copies));
        if !preset {
            sources.skip_preset();
        }
        for (key, value, is_text) in &settings {
            if *is_text { sources.set_text(key, value) } else { sources.set(key, value) }
        }
        let start = || {
            let find = |env: &EnvSettings| given.clone().map_or_else(|| env.find(Some(&Gymnasium)), Ok);
            let (settings, environment) = sources.resolve_with(find)?;
            let mut trainer = Trainer::new(&environment, settings)?;
            if seed_was_drawn {
                trainer.note_seed_was_drawn();
            }
            let folder = RunFolder::create(folder, &trainer)?;
            Ok(Self { is_exact: true, process: std::process::id(), parts: Mutex::new((trainer, folder)) })
        };
        py.detach(start).map_err(raise)
    }

    #[staticmethod]
    fn resume(
        py: Python,
        source: Option<Bound<PyAny>>,
        id: Option<String>,
        folder: PathBuf,
    ) -> PyResult<Self> {
        let given = source.as_ref().map(factory).transpose()?;
        let resume = || {
            let stored = StoredRun::open(folder)?;
            let mut env = stored.settings.env.clone();
            if let Some(id) = id {
                let id = trpo_env::Task::find(&id).map_or(id, |task| task.id.to_owned());
                if id != env.id {
                    env = EnvSettings { id, max_episode_steps: None, arguments: Default::default() };
                }
            }
            let environment = given.map_or_else(|| env.find(Some(&Gymnasium)), Ok)?;
            let is_exact = stored.is_exact() && !environment.is_local();
            Ok(Self {
                is_exact,
                process: std::process::id(),
                parts: Mutex::new(stored.resume(&environment)?),
            })
        };
        py.detach(resume).map_err(raise)
    }

    /// The steps taken, and the planned total.
    fn steps(&self, py: Python) -> PyResult<(u64, u64)> {
        self.with(py, |trainer, _| Ok((trainer.summary().steps, trainer.settings().steps)))
    }

    fn set_total_steps(&self, py: Python, steps: u64) -> PyResult<()> {
        self.with(py, |trainer, _| trainer.set_total_steps(steps))
    }

    /// The settings, as TOML.
    fn config(&self, py: Python) -> PyResult<String> {
        self.with(py, |trainer, _| trainer.settings().to_toml())
    }

    fn folder(&self, py: Python) -> PyResult<PathBuf> {
        self.with(py, |_, folder| Ok(folder.path().to_owned()))
    }

    fn restore_folder(&self, py: Python) -> PyResult<()> {
        self.with(py, |_, folder| folder.restore())
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        self.with(py, |trainer, folder| folder.save(trainer, path))
    }

    fn write_report(&self, py: Python, page: PathBuf) -> PyResult<Vec<String>> {
        self.with(py, |trainer, folder| folder.record(trainer)?.write_report(page))
    }

    fn reclaim_environments(&self, py: Python) -> PyResult<()> {
        self.with(py, |trainer, _| {
            trainer.reclaim_environments();
            Ok(())
        })
    }

    /// Trains for at least one iteration and about this long. Returns the last one's metrics as JSON, or
    /// nothing if the run has finished.
    fn advance(&self, py: Python, seconds: f64) -> PyResult<Option<String>> {
        self.with(py, |trainer, folder| {
            let mut stretch = Stretch { folder, start: Instant::now(), seconds, last: None };
            trainer.train(&mut [&mut stretch])?;
            Ok(stretch.last.map(|metrics| json!(metrics).to_string()))
        })
    }

    /// Brings the folder up to date, and returns the report's findings.
    fn finish(&self, py: Python) -> PyResult<Vec<String>> {
        self.with(py, |trainer, folder| folder.finish(trainer).map(|()| folder.findings().to_vec()))
    }

    fn policy(&self, py: Python) -> PyResult<Policy> {
        self.with(py, |trainer, _| trainer.policy().map(Policy))
    }
}

impl Run {
    /// Works on the run without the interpreter's lock.
    fn with<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut Trainer, &mut RunFolder) -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        if self.process != std::process::id() {
            return Err(PyRuntimeError::new_err(
                "a run's threads do not survive a fork; make or load the model in this process",
            ));
        }
        py.detach(|| {
            // Waiting would never end if the caller is the run's own environment.
            let busy = |_| {
                PyRuntimeError::new_err(
                    "the model is in the middle of an iteration; use it from `learn`'s callback",
                )
            };
            let (trainer, folder) = &mut *self.parts.try_lock().map_err(busy)?;
            work(trainer, folder).map_err(raise)
        })
    }
}

/// Keeps the folder as its observer would, but does not end the run when it stops.
struct Stretch<'a> {
    folder: &'a mut RunFolder,
    start: Instant,
    seconds: f64,
    last: Option<Metrics>,
}

impl Observer for Stretch<'_> {
    fn iteration(&mut self, trainer: &Trainer, metrics: &Metrics) -> Result<ControlFlow<()>, Error> {
        let flow = self.folder.iteration(trainer, metrics)?;
        if self.start.elapsed().as_secs_f64() < self.seconds && trainer.finished().is_none() {
            return Ok(flow);
        }
        self.last = Some(metrics.clone());
        Ok(ControlFlow::Break(()))
    }
}
