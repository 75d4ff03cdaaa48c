//! Evaluation during training, and the best policy that it has seen.

use super::Trainer;
use crate::evaluate::evaluate_among;
use crate::{Choice, Error, TrainedPolicy, evaluate};

impl Trainer {
    /// How many episodes a [`final_score`](Self::final_score) plays.
    pub(crate) const FINAL_EPISODES: usize = 10;

    /// The policy's mean return with its most likely actions, on ten episodes that follow from the run's seed.
    pub fn final_score(&self) -> Result<f64, Error> {
        let (policy, environment, seed) = (self.policy()?, &self.environment, self.settings.seed);
        let play = || evaluate(&policy, environment, Self::FINAL_EPISODES, seed, Choice::MostLikely);
        Ok(if environment.is_local() { play() } else { self.install(play) }?.mean_return)
    }

    /// Scores the policy, and keeps it if it is the best.
    pub(super) fn evaluate(&mut self) -> Result<f64, Error> {
        let (policy, score) = self.scored_policy()?;
        if self.is_best(score) {
            (self.best, self.summary.best_evaluation) = (Some(policy), Some(score));
        }
        Ok(score)
    }

    /// The last policy is a candidate too, wherever the run ends between evaluations.
    pub(super) fn score_last_policy(&mut self) -> Result<(), Error> {
        if self.settings.eval.is_on() {
            self.closing_best = Some(self.scored_policy()?).filter(|&(_, score)| self.is_best(score));
        }
        Ok(())
    }

    fn is_best(&self, score: f64) -> bool {
        self.summary.best_evaluation.is_none_or(|best| score >= best)
    }

    fn scored_policy(&self) -> Result<(TrainedPolicy, f64), Error> {
        // Always the same episodes, so that scores compare; and not those that a final score plays,
        // which choosing the best would bias.
        let (policy, seed, episodes) = (self.policy()?, self.settings.seed + 1, self.settings.eval.episodes);
        let score =
            evaluate_among(&self.job, &policy, &self.environment, episodes, seed, Choice::MostLikely)?
                .mean_return;
        Ok((policy, score))
    }
}
