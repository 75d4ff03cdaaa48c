//! The files that grow with a run: metrics, episodes and TensorBoard's events.

use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::log::Log;
use super::tensorboard::Events;
use super::{EPISODES, METRICS};
use crate::error::Fault;
use crate::error::usage;
use crate::{Episode, Error, Metrics, Summary};

/// Soon enough to watch, and seldom enough that the shortest iterations do not wait for the system.
const FLUSH_INTERVAL: Duration = Duration::from_millis(100);

pub(super) struct Logs {
    metrics: Log,
    episodes: Log,
    events: Events,
    iterations: u64,
    last_flush: Instant,
}

impl Logs {
    /// Opens the logs at this point of the run, and drops whatever they hold beyond it.
    pub(super) fn open(folder: &Path, summary: &Summary) -> Result<Self, Error> {
        let begun = summary.iterations > 0;
        if let Some(name) = [METRICS, EPISODES].into_iter().find(|name| begun && !folder.join(name).exists())
        {
            let advice = "it is missing; without it, start a new run from this one's policy with `--from`";
            return Err(Error::in_file(&folder.join(name))(advice));
        }
        let (mut metrics, mut episodes) =
            (Log::open(folder.join(METRICS))?, Log::open(folder.join(EPISODES))?);
        let episodes_end = episodes.scan(summary.episodes + u64::from(begun), |_| Ok(()))?;
        let mut iterations = 0;
        let metrics_end = metrics.scan(summary.iterations, |line| {
            iterations += 1;
            match serde_json::from_str::<Value>(&encoding_rs::UTF_8.decode(line).0)?["iteration"]
                == iterations
            {
                true => Ok(()),
                false => Err(format!("it should be iteration {iterations}").into()),
            }
        })?;

        metrics.cut(metrics_end)?;
        episodes.cut(episodes_end)?;
        if !begun {
            episodes.pending.extend(b"step,return,length\n");
        }
        let events = Events::create(folder, summary)?;
        let mut logs = Self { metrics, episodes, events, iterations, last_flush: Instant::now() };
        logs.flush()?;
        Ok(logs)
    }

    pub(super) fn append(&mut self, metrics: &Metrics) -> Result<(), Error> {
        self.iterations += 1;
        self.check_is_at(metrics.iteration)?;
        self.encode(metrics).map_err(Error::in_file(&self.metrics.path))?;
        if self.last_flush.elapsed() >= FLUSH_INTERVAL { self.flush() } else { Ok(()) }
    }

    /// Puts on disk all that a checkpoint at this point of the run relies on.
    pub(super) fn sync(&mut self, summary: &Summary) -> Result<(), Error> {
        self.check_is_at(summary.iterations)?;
        self.flush()?;
        [&self.metrics, &self.episodes, &self.events.log].into_iter().try_for_each(Log::sync)
    }

    fn encode(&mut self, metrics: &Metrics) -> Result<(), Fault> {
        let line = serde_json::to_value(metrics)?;
        serde_json::to_writer(&mut self.metrics.pending, &line)?;
        self.metrics.pending.push(b'\n');
        self.events.append(&line);
        for Episode { step, total_reward, length } in &metrics.episodes {
            writeln!(self.episodes.pending, "{step},{total_reward},{length}")?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.last_flush = Instant::now();
        [&mut self.metrics, &mut self.episodes, &mut self.events.log].into_iter().try_for_each(Log::flush)
    }

    fn check_is_at(&self, iteration: u64) -> Result<(), Error> {
        match iteration == self.iterations {
            true => Ok(()),
            false => Err(usage("a run folder must observe every iteration of its own run")),
        }
    }
}
