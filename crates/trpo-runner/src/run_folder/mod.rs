//! Writes a run to a folder as it goes. `docs/run-folder.md` gives the formats.
//!
//! The checkpoint is the one point of commitment. The logs reach the disk before it does, and
//! resuming cuts them back to it, so a run may be killed between any two writes.

mod checkpoint;
mod directory;
mod log;
mod logs;
mod record;
mod recover;
mod snapshot;
mod stored;
mod tensorboard;

use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use trpo_report::{CONFIG, METRICS};

use crate::error::usage;
use crate::{Error, Metrics, Observer, Trainer};
use directory::numbered_folder;
pub(crate) use directory::{Directory, new_folder};
use logs::Logs;
pub use record::RunRecord;
use snapshot::Snapshot;
pub(crate) use stored::Claim;
pub use stored::StoredRun;
use tensorboard::Events;

const CHECKPOINT: &str = "checkpoint.bin";
const SPARE: &str = "checkpoint.spare.bin";
const EPISODES: &str = "episodes.csv";
pub(crate) const POLICY: &str = "policy.safetensors";
const BEST: &str = "best.safetensors";
pub(crate) const LAST: &str = "last.safetensors";
const FILES: [&str; 9] =
    [CONFIG, METRICS, EPISODES, CHECKPOINT, SPARE, POLICY, LAST, BEST, RunFolder::REPORT];

/// Soon enough to watch, and seldom enough that the shortest iterations do not wait for the system.
const FLUSH_INTERVAL: Duration = Duration::from_millis(100);

/// The [`Observer`] that keeps a run: its settings, logs, checkpoint, policies and report. No other
/// can use the folder until it is dropped.
///
/// It follows a folder that is moved. If the folder is deleted, it writes the whole run to a new one
/// beside it. After a failed write it still holds everything, and catches up at the next.
pub struct RunFolder {
    directory: Directory,
    record: RunRecord,
    events: Events,
    iterations: u64,
    /// What it last wrote to `config.toml`. Until that changes, the user's edits there stay.
    config: Vec<u8>,
    last_flush: Instant,
    last_checkpoint: Instant,
    findings: Vec<String>,
}

impl RunFolder {
    /// The name of a run's report.
    pub(crate) const REPORT: &str = "report.html";

    /// Whether there is a run at this path for [`StoredRun`] to resume.
    pub fn holds_run(path: impl AsRef<Path>) -> bool {
        let has = |name: &str| path.as_ref().join(name).is_file();
        has(CHECKPOINT) || has(SPARE) || has(CONFIG) && [LAST, POLICY, BEST].into_iter().any(has)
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
        let Some(snapshot) = Snapshot::of(trainer)?.filter(|snapshot| snapshot.summary.iterations == 0)
        else {
            return Err(usage("a run folder must be made before training begins"));
        };
        Self::open(lock_unused(path.as_ref())?, RunRecord::new(snapshot, Logs::new()), true)
    }

    /// Keeps a new run in a new, numbered folder under `parent`, such as `CartPole-v1-3`.
    pub(crate) fn create_under(parent: impl AsRef<Path>, trainer: &Trainer) -> Result<Self, Error> {
        Self::create(new_folder(parent.as_ref(), &trainer.settings().env.id)?, trainer)
    }

    /// The folder, as of the last write.
    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    /// What the report found wrong with the run, once that has ended, and whether it delivers an earlier policy.
    pub fn findings(&self) -> &[String] {
        &self.findings
    }

    /// The run as it is now or, if an iteration has failed halfway, as of its last checkpoint.
    pub fn record(&mut self, trainer: &Trainer) -> Result<&mut RunRecord, Error> {
        self.check_is_at(trainer.summary().iterations)?;
        if let Some(snapshot) = Snapshot::of(trainer)? {
            self.record.snapshot = snapshot;
        }
        Ok(&mut self.record)
    }

    /// [Saves](RunRecord::save) the run at this path, whatever has become of its own folder.
    pub fn save(&mut self, trainer: &Trainer, path: impl AsRef<Path>) -> Result<(), Error> {
        match self.directory.is_at(path.as_ref()) {
            true => self.finish(trainer),
            false => self.record(trainer)?.save(path),
        }
    }

    /// Makes the folder anew under its old name, if it has been deleted and the name is free. While training it
    /// never does, since the name was probably freed for another run.
    pub fn restore(&mut self) -> Result<(), Error> {
        if !self.directory.is_ours()
            && let Ok(directory) = lock_unused(self.directory.real_path())
        {
            self.move_to(directory)?;
        }
        Ok(())
    }

    /// Brings the folder in line with the record.
    fn open(directory: Directory, mut record: RunRecord, is_new: bool) -> Result<Self, Error> {
        let events = settle(&mut record, &directory, is_new)?;
        Ok(Self {
            iterations: record.summary().iterations,
            config: record.snapshot.config.clone(),
            directory,
            record,
            events,
            last_flush: Instant::now(),
            last_checkpoint: Instant::now(),
            findings: Vec::new(),
        })
    }

    fn move_to(&mut self, directory: Directory) -> Result<(), Error> {
        self.events = settle(&mut self.record, &directory, true)?;
        self.directory = directory;
        Ok(())
    }

    /// Writes the logs' new lines, to a folder that is still the run's own.
    fn flush(&mut self) -> Result<(), Error> {
        self.last_flush = Instant::now();
        if !self.directory.is_ours() {
            let lost = self.directory.real_path();
            let name = format!("{}-recovered", lost.file_name().unwrap_or_default().display());
            self.move_to(lock_unused(&numbered_folder(lost.parent().unwrap_or(lost), &name)?)?)?;
        }
        self.directory.follow();
        for log in self.record.logs.each().into_iter().chain([&mut self.events.log]) {
            log.flush().map_err(self.directory.in_file(&log.name))?;
        }
        // Someone may have deleted a log, or saved it again.
        if !self.record.logs.each().iter().all(|log| log.is_in(&self.directory)) {
            self.record.logs = self.record.logs.copy_to(&self.directory)?;
        }
        if !self.directory.handle.exists(&self.events.log.name) {
            self.events = open_events(&self.record, &self.directory, u64::MAX)?;
        }
        Ok(())
    }

    fn checkpoint(&mut self, trainer: &Trainer) -> Result<(), Error> {
        self.record(trainer)?;
        self.flush()?;
        for log in self.record.logs.each() {
            log.sync().map_err(self.directory.in_file(&log.name))?;
        }
        let snapshot = &self.record.snapshot;
        snapshot.write_to(
            &self.directory,
            snapshot.config != self.config || !self.directory.handle.exists(CONFIG),
        )?;
        self.config.clone_from(&snapshot.config);
        self.last_checkpoint = Instant::now();
        Ok(())
    }

    /// Does some writing, and again in a new folder if this one was deleted in the middle of it.
    fn persist(&mut self, write: impl Fn(&mut Self) -> Result<(), Error>) -> Result<(), Error> {
        let written = write(self);
        if self.directory.is_ours() { written } else { write(self) }
    }

    fn check_is_at(&self, iteration: u64) -> Result<(), Error> {
        match iteration == self.iterations {
            true => Ok(()),
            false => Err(usage("a run folder must observe every iteration of its own run")),
        }
    }
}

fn lock_unused(path: &Path) -> Result<Directory, Error> {
    RunFolder::check_unused(path)?;
    let directory = Directory::lock(path)?;
    // Another process may have come and gone before we had the lock.
    RunFolder::check_unused(path).map(|()| directory)
}

/// Writes the record to the folder in which it is to grow.
fn settle(record: &mut RunRecord, directory: &Directory, is_new: bool) -> Result<Events, Error> {
    directory.claim()?;
    record.logs = record.write_to(directory, is_new)?;
    open_events(record, directory, if is_new { 0 } else { record.summary().steps })
}

fn open_events(record: &RunRecord, directory: &Directory, trusted_steps: u64) -> Result<Events, Error> {
    Events::create(directory, trusted_steps, &record.logs.metrics, record.summary().seconds)
        .map_err(Error::in_file(directory.path()))
}

impl Observer for RunFolder {
    fn iteration(&mut self, trainer: &Trainer, metrics: &Metrics) -> Result<ControlFlow<()>, Error> {
        self.check_is_at(metrics.iteration - 1)?;
        self.iterations += 1;
        let line = serde_json::json!(metrics);
        self.record.logs.append(&line, &metrics.episodes);
        self.events.append(&line);
        if self.last_checkpoint.elapsed().as_secs_f64() >= trainer.settings().checkpoint_seconds {
            self.persist(|folder| folder.checkpoint(trainer))?;
        } else if self.last_flush.elapsed() >= FLUSH_INTERVAL {
            self.persist(Self::flush)?;
        }
        Ok(ControlFlow::Continue(()))
    }

    fn finish(&mut self, trainer: &Trainer) -> Result<(), Error> {
        self.persist(|folder| {
            folder.checkpoint(trainer)?;
            folder.findings = folder.record.write_report_to(&folder.directory)?;
            folder.findings.extend(trainer.summary().delivery_note());
            Ok(())
        })
    }
}
