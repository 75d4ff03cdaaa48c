//! Writes a run to a folder as it goes. `docs/run-folder.md` gives the formats.
//!
//! The checkpoint is the one point of commitment. The logs reach the disk before it does, and
//! resuming cuts them back to it, so a run may be killed between any two writes.

mod checkpoint;
mod copy;
mod lock;
mod log;
mod logs;
mod stored;
mod tensorboard;

use std::fs;
use std::io::ErrorKind;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Instant;

use trpo_report::{CONFIG, METRICS};

use crate::error::usage;
use crate::{Error, Metrics, Observer, Trainer, whole_file, write_report};
pub(crate) use lock::Lock;
use logs::Logs;
pub(crate) use stored::Claim;
pub use stored::StoredRun;

const CHECKPOINT: &str = "checkpoint.bin";
const EPISODES: &str = "episodes.csv";
pub(crate) const POLICY: &str = "policy.safetensors";
const BEST: &str = "best.safetensors";
const FILES: [&str; 7] = [CONFIG, METRICS, EPISODES, CHECKPOINT, POLICY, BEST, RunFolder::REPORT];

/// The [`Observer`] that keeps a run: its settings, logs, checkpoint, policies and report. No other
/// can use the folder until it is dropped.
pub struct RunFolder {
    path: PathBuf,
    /// Gone after a failed write, since they may then end in the middle of a line.
    logs: Option<Logs>,
    last_save: Instant,
    /// The total that `config.toml` holds.
    steps: u64,
    findings: Vec<String>,
    _lock: Lock,
}

impl RunFolder {
    /// The name of a run's report.
    pub(crate) const REPORT: &str = "report.html";

    /// Whether there is a run at this path for [`StoredRun`] to resume.
    pub fn holds_run(path: impl AsRef<Path>) -> bool {
        path.as_ref().join(CHECKPOINT).is_file()
    }

    /// Refuses a path at which [`create`](Self::create) may not start a run.
    pub(crate) fn check_unused(path: &Path) -> Result<(), Error> {
        let refuse = |cause: &str| usage(format!("cannot start a run in {}: {cause}", path.display()));
        match FILES.iter().find(|name| path.join(name).exists()) {
            Some(_) if Self::holds_run(path) => Err(refuse(
                "it already holds a run, which is never overwritten; `trpo resume` goes on with it",
            )),
            Some(name) => {
                Err(refuse(&format!("it already holds a run's {name}, which is never overwritten")))
            }
            None if path.is_file() => Err(refuse("it is a file, not a folder")),
            None => Ok(()),
        }
    }

    /// Keeps a new run in this folder, which is made if need be and must not hold a run already.
    pub fn create(path: impl AsRef<Path>, trainer: &Trainer) -> Result<Self, Error> {
        let path = path.as_ref();
        let Some(state) = trainer.state()?.filter(|state| state.summary.iterations == 0) else {
            return Err(usage("a run folder must be made before training begins"));
        };
        Self::check_unused(path)?;
        fs::create_dir_all(path).map_err(Error::in_file(path))?;
        let lock = Lock::take(path)?;
        // Another process may have come and gone before we had the lock.
        Self::check_unused(path)?;
        checkpoint::write(&path.join(CHECKPOINT), &state)?;
        Self::open(path, lock, trainer)
    }

    /// Keeps a new run in a new, numbered folder under `parent`, such as `CartPole-v1-3`.
    pub(crate) fn create_under(parent: impl AsRef<Path>, trainer: &Trainer) -> Result<Self, Error> {
        Self::create(new_folder(parent.as_ref(), &trainer.settings().env.id)?, trainer)
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What the report found wrong with the run, once that has ended.
    pub fn findings(&self) -> &[String] {
        &self.findings
    }

    /// Brings the folder in line with its checkpoint, which is of this trainer.
    fn open(path: &Path, lock: Lock, trainer: &Trainer) -> Result<Self, Error> {
        let write_config = || write_config(path, trainer);
        // Reports expect settings wherever there are metrics. Old ones stay until the logs prove whole.
        let is_new = !path.join(CONFIG).exists();
        is_new.then(write_config).transpose()?;
        let logs = Some(Logs::open(path, trainer.summary())?);
        (!is_new).then(write_config).transpose()?;
        save_policies(path, trainer)?;
        Ok(Self {
            path: path.to_owned(),
            logs,
            last_save: Instant::now(),
            steps: trainer.settings().steps,
            findings: Vec::new(),
            _lock: lock,
        })
    }

    fn with_logs(&mut self, work: impl FnOnce(&mut Logs) -> Result<(), Error>) -> Result<(), Error> {
        let failed = || Error::in_file(&self.path)("a write has failed; resume the run from its checkpoint");
        let mut logs = self.logs.take().ok_or_else(failed)?;
        work(&mut logs)?;
        self.logs = Some(logs);
        Ok(())
    }

    fn save(&mut self, trainer: &Trainer) -> Result<(), Error> {
        self.with_logs(|logs| logs.sync(trainer.summary()))?;
        if self.steps != trainer.settings().steps {
            write_config(&self.path, trainer)?;
            self.steps = trainer.settings().steps;
        }
        if let Some(state) = trainer.state()? {
            checkpoint::write(&self.path.join(CHECKPOINT), &state)?;
            save_policies(&self.path, trainer)?;
        }
        self.last_save = Instant::now();
        Ok(())
    }
}

/// Makes the first of `name-1`, `name-2`, … that `parent` does not hold yet.
pub(crate) fn new_folder(parent: &Path, name: &str) -> Result<PathBuf, Error> {
    fs::create_dir_all(parent).map_err(Error::in_file(parent))?;
    let (name, mut number) = (name.replace(|c: char| !c.is_alphanumeric(), "-"), 1);
    loop {
        let path = parent.join(format!("{name}-{number}"));
        match fs::create_dir(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            made => return made.map_err(Error::in_file(&path)).map(|()| path),
        }
    }
}

fn write_config(folder: &Path, trainer: &Trainer) -> Result<(), Error> {
    whole_file::write(&folder.join(CONFIG), trainer.settings().to_toml()?.as_bytes())
}

fn save_policies(folder: &Path, trainer: &Trainer) -> Result<(), Error> {
    trainer.policy()?.save(folder.join(POLICY))?;
    trainer.best_policy().map_or(Ok(()), |(best, _)| best.save(folder.join(BEST)))
}

impl Observer for RunFolder {
    fn iteration(&mut self, trainer: &Trainer, metrics: &Metrics) -> Result<ControlFlow<()>, Error> {
        self.with_logs(|logs| logs.append(metrics))?;
        if self.last_save.elapsed().as_secs_f64() >= trainer.settings().checkpoint_seconds {
            self.save(trainer)?;
        }
        Ok(ControlFlow::Continue(()))
    }

    fn finish(&mut self, trainer: &Trainer) -> Result<(), Error> {
        self.save(trainer)?;
        self.findings = write_report(&[&self.path], self.path.join(Self::REPORT))?;
        Ok(())
    }
}
