//! Which policy a run delivers: the last, unless an earlier one was clearly better.

use serde::{Deserialize, Serialize};

use super::Trainer;
use crate::settings::Deliver;
use crate::{Error, TrainedPolicy};

/// A lead is clear if it is more than this many standard errors, and more than this share of the score.
const CLEAR_ERRORS: f64 = 2.0;
const CLEAR_SHARE: f64 = 0.02;
/// The best of many scores is partly luck, and a rare failure hides in a few episodes. So at a run's end, both
/// policies play at least this many times an evaluation's episodes anew.
const RUNOFF: usize = 4;
/// Where episodes are short they play more: one for every so many episodes of training since the last runoff.
const TRAINING_PER_RUNOFF: u64 = 25;

/// A mean return, and its standard error.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Score {
    pub(super) mean: f64,
    error: f64,
}

/// What is known of the best policy beside the last.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Evidence {
    /// What the best policy is worth, and its steps.
    best: Option<(Score, u64)>,
    /// Whether that seems to have been on an easier task.
    is_outdated: bool,
    latest: Option<Score>,
    scores: u64,
    is_latest_best: bool,
    /// Whether the caller has had the environment since the latest score, and may have changed it.
    has_paused: bool,
    /// The run's steps at its last runoff, and whether the best policy won it.
    runoff: Option<(u64, bool)>,
}

impl Score {
    pub(super) fn of(returns: &[f64]) -> Self {
        let count = returns.len() as f64;
        let mean = returns.iter().sum::<f64>() / count;
        let squares: f64 = returns.iter().map(|value| (value - mean).powi(2)).sum();
        Self { mean, error: (squares / (count * (count - 1.0).max(1.0))).sqrt() }
    }

    fn clearly_beats(self, other: Self) -> bool {
        is_clear(Self { mean: self.mean - other.mean, error: self.error.hypot(other.error) }, self.mean)
    }
}

fn is_clear(lead: Score, score: f64) -> bool {
    lead.mean > (CLEAR_ERRORS * lead.error).max(CLEAR_SHARE * score.abs())
}

impl Evidence {
    pub(super) fn note_pause(&mut self) {
        self.has_paused = true;
    }

    /// The best of n scores is lucky by about √(2 ln n) standard errors. So that much comes off it, unless the next
    /// score, which nothing has chosen, bears it out.
    fn take(&mut self, score: Score, steps: u64, is_best: bool) {
        self.scores += 1;
        if is_best {
            // Episodes that all went well show no error of their own.
            let error = self.latest.map_or(score.error, |latest| latest.error.max(score.error));
            let luck = error * (2.0 * (self.scores as f64).ln()).sqrt();
            self.best = Some((Score { mean: score.mean - luck, error }, steps));
        } else if self.is_latest_best && self.best.is_some_and(|(best, _)| score.mean > best.mean) {
            self.rescore_best(score);
        }
        self.latest = Some(score);
        self.is_latest_best = is_best;
    }

    fn is_best_clearly_ahead(&self) -> bool {
        self.best.zip(self.latest).is_some_and(|((best, _), latest)| best.clearly_beats(latest))
    }

    /// The best policy's steps, if it is to be delivered in place of that of this many.
    fn better_than(&self, steps: u64) -> Option<u64> {
        let wins = match self.runoff {
            Some((held_at, has_won)) if held_at == steps => has_won,
            _ => self.is_best_clearly_ahead(),
        };
        self.best.filter(|_| wins && !self.is_outdated).map(|(_, steps)| steps)
    }

    pub(super) fn rescore_best(&mut self, score: Score) {
        self.best = self.best.map(|(_, steps)| (score, steps));
    }
}

impl Trainer {
    /// The policy that the run delivers, with all that it needs to act. It is the [last](Self::last_policy), unless
    /// [an earlier one](crate::Summary::delivered_steps) was clearly better.
    pub fn policy(&self) -> Result<TrainedPolicy, Error> {
        match &self.best {
            Some(best) if self.summary.delivered_steps.is_some() => Ok(best.clone()),
            _ => self.last_policy(),
        }
    }

    /// Takes in the score of the policy after this many steps, which may have become the best.
    pub(super) fn weigh(&mut self, score: Score, steps: u64, is_best: bool) {
        let evidence = &mut self.evidence;
        // Small steps seldom cause a sudden fall. Right after a pause, the likelier cause is a harder task.
        let has_fallen = evidence.latest.is_some_and(|latest| latest.clearly_beats(score));
        let has_paused = std::mem::take(&mut evidence.has_paused);
        evidence.is_outdated |= has_fallen && has_paused && self.environment.is_local();
        evidence.take(score, steps, is_best);
        // If the score comes back, the fall was chance.
        evidence.is_outdated &= evidence.is_best_clearly_ahead();
        self.deliver(self.evidence.better_than(steps));
    }

    /// Decides between the best policy and the last on new episodes. A run that ends often, as in a loop, does
    /// so no more often than it evaluates.
    pub(super) fn hold_runoff(&mut self) -> Result<(), Error> {
        let (eval, steps) = (&self.settings.eval, self.summary.steps);
        let Evidence { best, is_outdated, runoff, .. } = self.evidence;
        let held_at = runoff.map_or(0, |(held_at, _)| held_at);
        let is_due = eval.is_due(held_at, steps);
        let has_rival = best.is_some_and(|(_, best_steps)| best_steps < steps) && !is_outdated;
        if !is_due || !has_rival || eval.deliver == Deliver::Last {
            return Ok(());
        }
        let trained = steps.saturating_sub(held_at) / self.spec.max_episode_steps as u64;
        let episodes = (RUNOFF * eval.episodes).max((trained / TRAINING_PER_RUNOFF) as usize);
        let decide = |best: &TrainedPolicy| {
            let play = |policy| self.play_alone(policy, episodes, self.settings.seed + 2);
            let last = self.last_policy()?;
            let (of_best, of_last) = (play(best)?, play(&last)?);
            let leads = Vec::from_iter(of_best.iter().zip(of_last).map(|(best, last)| best - last));
            Ok::<_, Error>(is_clear(Score::of(&leads), Score::of(&of_best).mean))
        };
        // Only rank 0 is sure to have the best policy.
        let wins = self.best.as_ref().filter(|_| self.job.leads()).map(decide).transpose()?;
        self.evidence.runoff = Some((steps, wins == Some(true)));
        self.deliver(self.evidence.better_than(steps));
        Ok(())
    }

    /// For when the best policy becomes one whose episodes and steps are not known.
    pub(super) fn forget_evidence(&mut self) {
        self.evidence.best = None;
        self.deliver(None);
    }

    pub(super) fn deliver(&mut self, earlier_steps: Option<u64>) {
        self.summary.delivered_steps = earlier_steps.filter(|_| self.settings.eval.deliver == Deliver::Best);
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// In how many of 100 runs an earlier policy is delivered, if the share of episodes won follows this curve.
    fn earlier_deliveries(success: fn(u64) -> f64) -> usize {
        let delivers_earlier = |&seed: &u64| {
            let mut stream = trpo_env::Stream::seed_from_u64(seed);
            let mut evidence = Evidence::default();
            let mut best = f64::MIN;
            for steps in 0..1000 {
                let score = Score::of(&[(); 30].map(|()| f64::from(stream.random_bool(success(steps)))));
                evidence.take(score, steps, score.mean >= best);
                best = best.max(score.mean);
            }
            evidence.better_than(1000).is_some()
        };
        (0..100).filter(delivers_earlier).count()
    }

    #[test]
    fn a_runoff_stands_until_training_goes_on() {
        let mut evidence = Evidence::default();
        evidence.take(Score::of(&[9.0]), 1, true);
        evidence.take(Score::of(&[5.0]), 2, false);
        evidence.runoff = Some((2, false));
        assert_eq!([2, 3].map(|steps| evidence.better_than(steps)), [None, Some(1)]);
    }

    #[test]
    fn luck_is_not_taken_for_a_decline() {
        assert!(earlier_deliveries(|_| 0.7) <= 8);
        assert!(earlier_deliveries(|steps| if steps < 900 { 0.7 } else { 0.3 }) >= 80);
    }
}
