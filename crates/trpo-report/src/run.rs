//! One run, reduced to what the charts and findings need.

use crate::folders::Folder;
use crate::history::{History, Mean};
use crate::metrics::{self, Outcome, Row};
use crate::settings::Settings;
use crate::{CONFIG, Error, METRICS};

/// What time is spent on, in the order of [`Run::time`].
pub const PHASES: [&str; 4] = ["rollout", "update", "evaluation", "other"];

/// A run's settings and history, and the totals that binning would blur.
#[derive(Debug, Default)]
pub struct Run {
    pub name: String,
    pub settings: Settings,
    pub history: History,
    pub rejected: usize,
    pub zero_gradients: usize,
    pub non_finite: usize,
    pub first_entropy: Option<f64>,
    /// The first three returns.
    pub first_return: Mean,
    /// Squared differences between successive returns.
    pub return_jumps: Mean,
    last_return: Option<f64>,
    seconds: f64,
    phase_seconds: [f64; 3],
}

impl Run {
    pub fn read(folder: &Folder) -> Result<Self, Error> {
        let settings = Settings::read(&folder.path.join(CONFIG))?;
        let mut run = Run { name: folder.name.clone(), settings, ..Run::default() };
        metrics::read(&folder.path.join(METRICS), |row| run.push(row))?;
        Ok(run)
    }

    fn push(&mut self, row: &Row) {
        self.history.push(row);
        self.rejected += usize::from(!row.accepted);
        self.zero_gradients += usize::from(row.outcome == Some(Outcome::ZeroGradient));
        self.non_finite += usize::from(row.outcome == Some(Outcome::NonFinite));
        self.first_entropy = self.first_entropy.or(row.entropy);
        if let Some(value) = row.training_return {
            if self.first_return.count < 3 {
                self.first_return.add(value);
            }
            if let Some(last) = self.last_return.replace(value) {
                self.return_jumps.add((value - last).powi(2));
            }
        }
        self.seconds = row.seconds.unwrap_or(self.seconds);
        let spent = [row.rollout_seconds, row.update_seconds, row.eval_seconds];
        for (total, seconds) in self.phase_seconds.iter_mut().zip(spent) {
            *total += seconds.unwrap_or(0.0).max(0.0);
        }
    }

    pub fn steps(&self) -> u64 {
        self.history.bins.last().map_or(0, |bin| bin.steps)
    }

    /// Seconds in each of [`PHASES`].
    pub fn time(&self) -> [f64; 4] {
        let [rollout, update, evaluation] = self.phase_seconds;
        [rollout, update, evaluation, (self.seconds - rollout - update - evaluation).max(0.0)]
    }
}
