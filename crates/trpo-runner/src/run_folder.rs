//! Writes a run to a folder as it goes. `docs/run-folder.md` gives the formats.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::{Error, Metrics, Observer, Settings, Trainer};

const CONFIG: &str = "config.toml";
const METRICS: &str = "metrics.jsonl";
const EPISODES: &str = "episodes.csv";
pub(crate) const POLICY: &str = "policy.safetensors";

/// The most training that a killed run can lose from its policy file.
const SAVE_INTERVAL: Duration = Duration::from_secs(1);

/// The [`Observer`] that keeps a run's settings, metrics, episodes and policy.
pub struct RunFolder {
    path: PathBuf,
    metrics: Log,
    episodes: Log,
    last_save: Instant,
}

impl RunFolder {
    /// Refuses a path at which [`create`](Self::create) may not start a run.
    pub fn check_unused(path: &Path) -> Result<(), Error> {
        let refuse = |cause: &str| Error::Usage(format!("cannot start a run in {}: {cause}", path.display()));
        if let Some(name) = [CONFIG, METRICS, EPISODES, POLICY].iter().find(|name| path.join(name).exists()) {
            return Err(refuse(&format!("it already holds a run ({name}), which is never overwritten")));
        }
        if path.is_file() {
            return Err(refuse("it is a file, not a folder"));
        }
        Ok(())
    }

    /// Starts a run in this folder, which is made if need be and must not hold a run already.
    pub fn create(path: &Path, settings: &Settings) -> Result<Self, Error> {
        Self::check_unused(path)?;
        fs::create_dir_all(path).map_err(Error::in_file(path))?;
        Log::create(path.join(CONFIG), &settings.to_toml()?)?;
        Ok(Self {
            path: path.to_owned(),
            metrics: Log::create(path.join(METRICS), "")?,
            episodes: Log::create(path.join(EPISODES), "step,return,length\n")?,
            last_save: Instant::now(),
        })
    }

    /// Starts a run in a new, numbered folder under `parent`, such as `CartPole-v1-3`.
    pub fn create_under(parent: &Path, settings: &Settings) -> Result<Self, Error> {
        fs::create_dir_all(parent).map_err(Error::in_file(parent))?;
        let name = settings.env.id.replace(|c: char| !c.is_alphanumeric(), "-");
        let mut number = 1;
        loop {
            let path = parent.join(format!("{name}-{number}"));
            match fs::create_dir(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
                made => {
                    return made.map_err(Error::in_file(&path)).and_then(|()| Self::create(&path, settings));
                }
            }
        }
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    fn save_policy(&mut self, trainer: &Trainer) -> Result<(), Error> {
        trainer.policy()?.save(&self.path.join(POLICY))?;
        self.last_save = Instant::now();
        Ok(())
    }
}

impl Observer for RunFolder {
    fn iteration(&mut self, trainer: &Trainer, metrics: &Metrics) -> Result<(), Error> {
        let line = serde_json::to_string(metrics).map_err(Error::in_file(&self.metrics.path))?;
        self.metrics.append(&(line + "\n"))?;
        let lines = metrics.episodes.iter().map(|e| format!("{},{},{}\n", e.step, e.total_reward, e.length));
        self.episodes.append(&lines.collect::<String>())?;
        if self.last_save.elapsed() >= SAVE_INTERVAL { self.save_policy(trainer) } else { Ok(()) }
    }

    fn finish(&mut self, trainer: &Trainer) -> Result<(), Error> {
        self.save_policy(trainer)
    }
}

/// A new file that only grows.
struct Log {
    path: PathBuf,
    file: File,
}

impl Log {
    fn create(path: PathBuf, start: &str) -> Result<Self, Error> {
        let mut log = Self { file: File::create_new(&path).map_err(Error::in_file(&path))?, path };
        log.append(start)?;
        Ok(log)
    }

    fn append(&mut self, text: &str) -> Result<(), Error> {
        self.file.write_all(text.as_bytes()).map_err(Error::in_file(&self.path))
    }
}
