//! A run as its folder stores it, held apart from any folder, so that it can always be saved.

use std::collections::HashMap;
use std::io::BufRead;
use std::path::{Path, PathBuf};

use trpo_report::{GrowingRun, Report};

use super::logs::{Logs, Position};
use super::recover::{Recovered, check_is_run, read_config, recover};
use super::snapshot::Snapshot;
use super::tensorboard::Events;
use super::{CONFIG, Directory, METRICS, POLICY, RunFolder, checkpoint};
use crate::error::usage;
use crate::settings::Deliver;
use crate::{Error, Settings, Summary, TrainedPolicy, report};

/// All that a run folder holds. It no longer depends on the folder that it was read from.
pub struct RunRecord {
    pub(super) snapshot: Snapshot,
    pub(super) logs: Logs,
    /// Where it was read, which its logs may no longer show.
    origin: Position,
    /// What it last wrote to each folder, so that saving there again costs only what is new.
    copies: HashMap<PathBuf, Saved>,
    /// Its history for the report, and how many bytes of the metrics that stands on.
    drawn: Option<(GrowingRun, u64)>,
    losses: Vec<String>,
}

struct Saved {
    position: Position,
    metrics_length: u64,
    events_name: String,
}

impl RunRecord {
    /// Reads the newest whole state of the run in this folder, which may still be training.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        check_is_run(path)?;
        let Recovered { mut state, checkpoint, best, mut logs, losses, .. } = recover(path)?;
        for log in logs.each() {
            log.load().map_err(Error::in_file(&path.join(&log.name)))?;
        }
        let edited = read_config(path, &state.settings).ok();
        if edited.as_ref().is_some_and(|settings| settings.eval.deliver == Deliver::Last) {
            state.settings.eval.deliver = Deliver::Last;
            state.summary.delivered_steps = None;
        }
        let encode = |policy: &TrainedPolicy| policy.encode().map_err(Error::in_file(path));
        let policy = encode(state.delivered())?;
        let last = encode(state.policy())?;
        let best = match best {
            Some(file) => Some(file.bytes),
            None => state.best().map(encode).transpose()?,
        };
        let config = match std::fs::read(path.join(CONFIG)) {
            Ok(text) if edited.is_some() => text,
            _ => state.settings.to_toml()?.into_bytes(),
        };
        let snapshot = Snapshot {
            settings: state.settings,
            summary: state.summary,
            config,
            checkpoint,
            policy,
            last,
            best,
        };
        Ok(Self { losses, ..Self::new(snapshot, logs) })
    }

    pub(super) fn new(snapshot: Snapshot, logs: Logs) -> Self {
        let origin = Position::of(&snapshot.summary);
        Self { snapshot, logs, origin, copies: HashMap::new(), drawn: None, losses: Vec::new() }
    }

    /// What was missing or damaged in its folder, and what that costs.
    pub fn losses(&self) -> &[String] {
        &self.losses
    }

    /// The run so far.
    pub fn summary(&self) -> &Summary {
        &self.snapshot.summary
    }

    /// The settings that it was trained with.
    pub fn settings(&self) -> &Settings {
        &self.snapshot.settings
    }

    /// The policy that it delivers.
    pub fn policy(&self) -> Result<TrainedPolicy, Error> {
        TrainedPolicy::decode(&self.snapshot.policy).map_err(Error::in_file(Path::new(POLICY)))
    }

    /// Writes it as a run folder. That must hold no run, or an earlier state of this very one.
    pub fn save(&mut self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        // Before the lock too, so that a refusal leaves nothing behind.
        self.past_in(path)?;
        let folder = Directory::lock(path)?;
        let past = self.past_in(path)?;
        folder.claim()?;
        let earlier = self.copies.remove(folder.real_path()).filter(|copy| Some(copy.position) == past);
        let logs = self.write_to(&folder, past.is_none())?;

        let seconds = self.snapshot.summary.seconds;
        let events = match earlier.filter(|copy| folder.handle.exists(&copy.events_name)) {
            Some(copy) => Events::open(&folder, &copy.events_name, seconds).and_then(|mut events| {
                events.append_lines(logs.metrics.bytes_from(copy.metrics_length)?, 0).map(|()| events)
            }),
            None => Events::create(&folder, past.unwrap_or_default().steps, &logs.metrics, seconds),
        };
        let events_name = events.map_err(Error::in_file(path))?.log.name;
        let copy =
            Saved { position: Position::of(self.summary()), metrics_length: logs.metrics.len(), events_name };
        self.copies.insert(folder.real_path().to_owned(), copy);
        self.write_report_to(&folder).map(drop)
    }

    /// Draws it as an HTML page, or its learning curve as SVG, and returns what looks wrong in it.
    pub fn write_report(&mut self, page: impl AsRef<Path>) -> Result<Vec<String>, Error> {
        let name = self.snapshot.settings.env.id.clone();
        report::write_page(&self.report(&name)?, page.as_ref())
    }

    /// Writes the snapshot and the logs, in an order that leaves a whole run after a kill. Returns the folder's logs.
    pub(super) fn write_to(&mut self, folder: &Directory, is_new: bool) -> Result<Logs, Error> {
        if is_new {
            // Logs alone would be no run, and yet in the way of the next try.
            self.snapshot.write_to(folder, true)?;
            self.logs.copy_to(folder)
        } else {
            let logs = self.logs.copy_to(folder)?;
            self.snapshot.write_to(folder, true).map(|()| logs)
        }
    }

    pub(super) fn write_report_to(&mut self, folder: &Directory) -> Result<Vec<String>, Error> {
        let report = self.report(&folder.real_path().file_name().unwrap_or_default().to_string_lossy())?;
        folder.replace(&[(RunFolder::REPORT, report.html().as_bytes())])?;
        Ok(report.findings())
    }

    /// It reads only the metrics that are new since the last one.
    fn report(&mut self, name: &str) -> Result<Report, Error> {
        let config = self.snapshot.settings.to_toml()?;
        let (mut run, start) = match self.drawn.take() {
            Some(drawn) => drawn,
            None => (GrowingRun::new(&config).map_err(Error::in_file(Path::new(CONFIG)))?, 0),
        };
        let lines = self.logs.metrics.bytes_from(start);
        let read =
            lines.and_then(|lines| lines.split(b'\n').try_for_each(|line| line.map(|line| run.push(&line))));
        read.map_err(Error::in_file(Path::new(METRICS)))?;
        let report = run.report(name, &config).map_err(Error::in_file(Path::new(CONFIG)));
        self.drawn = Some((run, self.logs.metrics.len()));
        report
    }

    /// The earlier state of this run that a folder holds, if any. Anything else there is refused.
    fn past_in(&self, path: &Path) -> Result<Option<Position>, Error> {
        if !RunFolder::holds_run(path) {
            return RunFolder::check_unused(path).map(|()| None);
        }
        let state = match checkpoint::read(path)?.0 {
            Some(checkpoint) => checkpoint.state,
            None => recover(path)?.state,
        };
        let position = Position::of(&state.summary);
        let is_past = match position.iteration {
            0 if state.is_from_checkpoint() => {
                state.settings.changes_to(&self.snapshot.settings)?.iter().all(|change| change.key == "steps")
            }
            // It may have been trained, and have lost its logs too.
            0 => state.policy().theta == self.policy()?.theta,
            iteration if iteration > self.summary().iterations => false,
            _ => {
                let is_known = |copy: &Saved| copy.position == position;
                position == self.origin || self.copies.values().any(is_known) || self.logs.passes(position)
            }
        };
        is_past.then_some(Some(position)).ok_or_else(|| {
            usage(format!(
                "{} holds another run, or more of this one, which is never overwritten",
                path.display()
            ))
        })
    }
}
