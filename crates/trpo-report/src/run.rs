//! One run, reduced to what the charts and findings need.

use crate::folders::Folder;
use crate::history::{History, Mean, Quantity};
use crate::metrics::{self, Outcome, Row};
use crate::settings::Settings;
use crate::{CONFIG, Error, METRICS};

/// What time is spent on, in the order of [`Run::time`].
pub const PHASES: [&str; 4] = ["rollout", "update", "evaluation", "other"];

/// A mean KL is far above δ from this many times δ. An adaptive penalty strays by less once it settles.
pub const FAR_ABOVE: f64 = 10.0;

/// A mean KL, in nats, beyond which the old policy's samples say little about the new one.
const HUGE_KL: f64 = 1.0;

/// Why a run's metrics end where they do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Finished,
    /// Its last evaluation reached `eval.target_return`, which stops a run.
    ReachedTarget,
    /// It has taken fewer steps than `steps`: it is still going, or was interrupted.
    Unfinished,
}

/// A run's settings and history, and the totals that binning would blur.
#[derive(Clone, Debug, Default)]
pub struct Run {
    pub name: String,
    pub settings: Settings,
    pub history: History,
    pub rejected: usize,
    pub zero_gradients: usize,
    pub non_finite: usize,
    pub non_finite_steps: usize,
    pub declined: usize,
    /// Whether any step's mean KL was far above its δ.
    pub overshot: bool,
    /// Steps whose mean KL was huge, and far above δ if there is one.
    pub huge_steps: usize,
    /// The largest mean KL of those.
    pub largest_huge_kl: f64,
    pub first_entropy: Option<f64>,
    /// The first and the last σ, if the actions are continuous.
    pub stds: Option<(f64, f64)>,
    /// The latest evaluation's steps and return.
    pub last_evaluation: Option<(u64, f64)>,
    /// Whether any iteration's δ differed from `update.kl_limit`.
    pub kl_limit_moved: bool,
    /// The first return, which measures the policy that the run began with.
    pub opening_return: Option<f64>,
    /// The first three returns.
    pub first_return: Mean,
    /// Squared differences between successive returns.
    pub return_jumps: Mean,
    /// The largest of those.
    pub largest_jump: f64,
    last_return: Option<f64>,
    first_kl_limit: Option<f64>,
    latest_kl_limit: Option<f64>,
    seconds: f64,
    phase_seconds: [f64; 3],
}

impl Run {
    /// A run of no iterations.
    pub fn new(name: String, settings: Settings) -> Self {
        let kl_limit = settings.number("update.kl_limit");
        Run { name, settings, first_kl_limit: kl_limit, latest_kl_limit: kl_limit, ..Run::default() }
    }

    pub fn read(folder: &Folder) -> Result<Self, Error> {
        let mut run = Run::new(folder.name.clone(), Settings::read(&folder.path.join(CONFIG))?);
        metrics::read(&folder.path.join(METRICS), |row| run.push(row))?;
        Ok(run)
    }

    pub fn push(&mut self, mut row: Row) {
        // A line without δ must not send a schedule back to its start.
        self.latest_kl_limit = row.kl_limit.or(self.latest_kl_limit);
        row.kl_limit = self.latest_kl_limit;
        self.kl_limit_moved |= row.kl_limit != self.first_kl_limit;
        self.history.push(&row);
        self.rejected += usize::from(!row.accepted);
        self.zero_gradients += usize::from(row.outcome == Some(Outcome::ZeroGradient));
        self.non_finite += usize::from(row.outcome == Some(Outcome::NonFinite));
        self.non_finite_steps += usize::from(row.outcome == Some(Outcome::NonFiniteStep));
        self.declined += usize::from(row.outcome == Some(Outcome::Declined));
        if let Some(kl) = row.kl.filter(|_| row.accepted) {
            let overshot = row.kl_limit.map(|limit| kl > FAR_ABOVE * limit);
            self.overshot |= overshot == Some(true);
            if kl > HUGE_KL && overshot != Some(false) {
                self.huge_steps += 1;
                self.largest_huge_kl = self.largest_huge_kl.max(kl);
            }
        }
        self.first_entropy = self.first_entropy.or(row.entropy);
        self.stds = row.std.map(|last| (self.stds.map_or(last, |(first, _)| first), last)).or(self.stds);
        self.opening_return = self.opening_return.or(row.training_return);
        self.last_evaluation = row.eval_return.map(|score| (row.steps, score)).or(self.last_evaluation);
        if let Some(value) = row.training_return {
            if self.first_return.count < 3 {
                self.first_return.add(value);
            }
            if let Some(last) = self.last_return.replace(value) {
                let jump = (value - last).powi(2);
                self.return_jumps.add(jump);
                self.largest_jump = self.largest_jump.max(jump);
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

    /// How many iterations have a return.
    pub fn returns(&self) -> usize {
        self.return_jumps.count + usize::from(self.last_return.is_some())
    }

    /// Whether its policy learns by Adam.
    pub fn uses_adam(&self) -> bool {
        self.settings.get("update.learning_rate").is_some()
    }

    /// Whether it began from a trained policy, and so may have nothing left to learn.
    pub fn starts_trained(&self) -> bool {
        self.settings.get("policy.from").is_some()
    }

    /// Which KL its δ is for, if it has one.
    pub fn limited_kl(&self) -> Quantity {
        if self.settings.get("update.kl") == Some("max") { Quantity::MaxKl } else { Quantity::Kl }
    }

    pub fn status(&self) -> Status {
        match (
            self.last_evaluation,
            self.settings.number("eval.target_return"),
            self.settings.number("steps"),
        ) {
            (Some((_, score)), Some(target), _) if score >= target => Status::ReachedTarget,
            (.., Some(steps)) if (self.steps() as f64) < steps => Status::Unfinished,
            _ => Status::Finished,
        }
    }

    /// Seconds in each of [`PHASES`].
    pub fn time(&self) -> [f64; 4] {
        let [rollout, update, evaluation] = self.phase_seconds;
        [rollout, update, evaluation, (self.seconds - rollout - update - evaluation).max(0.0)]
    }
}
