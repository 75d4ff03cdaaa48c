//! The run's history: a line of `metrics.jsonl` for each iteration, and one of `episodes.csv` for each episode.

use std::io::{BufRead, Write};
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use trpo_report::without_mark;

use super::log::{Line, Log};
use super::{Directory, EPISODES, METRICS};
use crate::{Episode, Error, Summary};

const HEADER: &[u8] = b"step,return,length\n";

pub(super) struct Logs {
    pub(super) metrics: Log,
    episodes: Log,
}

/// How far a run has come. Once it has trained, the time tells it from every other run.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
pub(super) struct Position {
    pub(super) iteration: u64,
    pub(super) steps: u64,
    pub(super) seconds: f64,
}

/// What stored logs hold.
#[derive(Default)]
pub(super) struct Tally {
    pub(super) last: Position,
    pub(super) iterations: u64,
    pub(super) episodes: u64,
    /// Whether the metrics go on beyond the checkpoint.
    pub(super) is_ahead: bool,
    /// The highest mean return of an iteration.
    pub(super) best_return: Option<f64>,
}

impl Position {
    pub(super) fn of(summary: &Summary) -> Self {
        Self { iteration: summary.iterations, steps: summary.steps, seconds: summary.seconds }
    }

    pub(super) fn of_line(line: &[u8]) -> Option<Self> {
        trpo_report::is_metrics_line(line).then(|| serde_json::from_slice(without_mark(line)).ok())?
    }
}

impl Logs {
    pub(super) fn new() -> Self {
        let mut episodes = Log::new(EPISODES);
        episodes.pending.extend(HEADER);
        Self { metrics: Log::new(METRICS), episodes }
    }

    /// The whole lines of a folder's logs, up to its checkpoint if it has one. Nothing is changed.
    pub(super) fn read(folder: &Path, checkpoint: Option<&Summary>) -> Result<(Self, Tally), Error> {
        let mut tally = Tally::default();
        let last_iteration = checkpoint.map_or(u64::MAX, |summary| summary.iterations);
        let metrics = Log::read(folder, METRICS, |line| tally.judge_metrics(line, last_iteration));
        let metrics = metrics.map_err(Error::in_file(&folder.join(METRICS)))?;

        let steps = checkpoint.map_or(tally.last.steps, |summary| summary.steps);
        let most = checkpoint.map_or(u64::MAX, |summary| summary.episodes);
        let mut has_header = None;
        let episodes = Log::read(folder, EPISODES, |line| {
            let is_first = has_header.is_none();
            match *has_header.get_or_insert_with(|| is_header(line)) && is_first {
                true => Line::Whole,
                false => tally.judge_episode(line, steps, most),
            }
        });
        let mut episodes = episodes.map_err(Error::in_file(&folder.join(EPISODES)))?;
        if has_header != Some(true) {
            episodes.load().map_err(Error::in_file(&folder.join(EPISODES)))?;
            episodes.pending.splice(..0, HEADER.iter().copied());
        }
        Ok((Self { metrics, episodes }, tally))
    }

    /// Adds an iteration, in memory.
    pub(super) fn append(&mut self, line: &Value, episodes: &[Episode]) {
        // Writing to memory cannot fail.
        let _ = serde_json::to_writer(&mut self.metrics.pending, line);
        self.metrics.pending.push(b'\n');
        for Episode { step, total_reward, length } in episodes {
            let _ = writeln!(self.episodes.pending, "{step},{total_reward},{length}");
        }
    }

    /// Whether the run has been at this position.
    pub(super) fn passes(&self, position: Position) -> bool {
        let lines = self.metrics.bytes_from(0).into_iter().flat_map(|lines| lines.split(b'\n'));
        lines.map_while(Result::ok).any(|line| Position::of_line(&line) == Some(position))
    }

    /// The same logs in this folder, on disk.
    pub(super) fn copy_to(&mut self, folder: &Directory) -> Result<Self, Error> {
        let copy = |log: &mut Log| {
            log.check_file();
            log.copy_to(folder).and_then(|copy| copy.sync().map(|()| copy)).map_err(folder.in_file(&log.name))
        };
        Ok(Self { metrics: copy(&mut self.metrics)?, episodes: copy(&mut self.episodes)? })
    }

    pub(super) fn each(&mut self) -> [&mut Log; 2] {
        [&mut self.metrics, &mut self.episodes]
    }
}

impl Tally {
    fn judge_metrics(&mut self, line: &[u8], last_iteration: u64) -> Line {
        // All of it, since a position is read from a few fields.
        let fields = serde_json::from_slice::<Value>(without_mark(line)).unwrap_or_default();
        match Position::of_line(line).filter(|_| fields.is_object()) {
            position if self.last.iteration == last_iteration => {
                self.is_ahead = position.is_some();
                Line::Beyond
            }
            _ if line.trim_ascii().is_empty() => Line::Whole,
            // One that is too high may be a damaged number, which must not take the later lines with it.
            Some(position)
                if position.iteration > self.last.iteration && position.iteration <= last_iteration =>
            {
                self.last = position;
                self.iterations += 1;
                self.best_return =
                    self.best_return.into_iter().chain(fields["return"].as_f64()).reduce(f64::max);
                Line::Whole
            }
            _ => Line::Damaged,
        }
    }

    fn judge_episode(&mut self, line: &[u8], steps: u64, most: u64) -> Line {
        match episode_step(line) {
            _ if self.episodes == most => Line::Beyond,
            _ if line.trim_ascii().is_empty() => Line::Whole,
            Some(step) if step <= steps => {
                self.episodes += 1;
                Line::Whole
            }
            _ => Line::Damaged,
        }
    }
}

fn is_header(line: &[u8]) -> bool {
    line.ends_with(b"\n") && fields(line).is_some_and(|fields| fields.first() == Some(&"step"))
}

/// An unended line may have lost digits.
fn episode_step(line: &[u8]) -> Option<u64> {
    let fields = fields(line).filter(|fields| fields.len() >= 3 && line.ends_with(b"\n"))?;
    let step = fields[0].parse::<f64>().ok().filter(|step| *step >= 0.0 && !line.contains(&0))?;
    Some(step as u64)
}

/// A spreadsheet may have saved the file again, with its own separators, quotes, numbers and further columns.
fn fields(line: &[u8]) -> Option<Vec<&str>> {
    let text = std::str::from_utf8(without_mark(line)).ok()?;
    Some(text.split([',', ';', '\t']).map(|field| field.trim().trim_matches('"')).collect())
}
