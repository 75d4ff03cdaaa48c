//! Evaluation during training, and the best policy that it has seen.

use serde::{Deserialize, Serialize};
use trpo::Ranks;

use super::Trainer;
use super::delivery::Score;
use crate::evaluate::{MAX_EPISODES, episode_returns};
use crate::job::Job;
use crate::{Choice, Episode, Error, TrainedPolicy};

/// Episodes that start together end shortest first. So a score waits until its episodes hold this share of the steps.
const LEAST_COVERAGE: f64 = 0.75;

/// The evidence for the best policy, in a run that has no evaluations.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct TrainingScores {
    /// The returns since the last score.
    #[serde(default)]
    returns: Vec<f64>,
    /// The steps that their episodes must yet make up.
    #[serde(default)]
    missing_steps: f64,
    /// The best policy's score, if training episodes chose it.
    best: Option<f64>,
}

impl TrainingScores {
    pub(super) fn with_best(best: Option<f64>) -> Self {
        Self { best, ..Self::default() }
    }
}

impl Trainer {
    /// How many episodes a [`final_score`](Self::final_score) plays.
    pub(crate) const FINAL_EPISODES: usize = 10;

    /// The delivered policy's mean return with its most likely actions, on ten episodes that follow from the run's seed.
    pub fn final_score(&self) -> Result<f64, Error> {
        Ok(Score::of(&self.play_alone(&self.policy()?, Self::FINAL_EPISODES, self.settings.seed)?).mean)
    }

    /// The latest policy that has the best score so far, and that score. It is an evaluation's or, for environments
    /// [on the calling thread](trpo_env::Factory::on_the_calling_thread) that have none, that of training episodes.
    pub fn best_policy(&self) -> Option<(&TrainedPolicy, f64)> {
        self.best.as_ref().zip(self.training_scores.best.or(self.summary.best_evaluation))
    }

    pub(crate) fn is_judged_by_training(&self) -> bool {
        self.environment.is_local() && !self.settings.eval.is_on()
    }

    /// Scores the policy, and keeps it if it is the best.
    pub(super) fn evaluate(&mut self) -> Result<f64, Error> {
        let policy = self.last_policy()?;
        let score = self.score(&self.job, &policy)?;
        let is_best = self.summary.best_evaluation.is_none_or(|best| score.mean >= best);
        if is_best {
            self.keep_evaluated(policy, score.mean);
        }
        self.weigh(score, self.rollout.steps_taken(), is_best);
        Ok(score.mean)
    }

    /// Takes in the episodes that the present policy has ended in this many steps. Once they are as many as an
    /// evaluation would play, their mean return is its score.
    pub(super) fn judge_by_training(&mut self, episodes: &[Episode], steps: usize) -> Result<(), Error> {
        if !self.is_judged_by_training() {
            return Ok(());
        }
        let TrainingScores { returns, missing_steps, .. } = &mut self.training_scores;
        returns.extend(episodes.iter().map(|episode| episode.total_reward));
        let covered: usize = episodes.iter().map(|episode| episode.length).sum();
        *missing_steps += LEAST_COVERAGE * steps as f64 - covered as f64;
        if returns.len() >= self.settings.eval.episodes && *missing_steps <= 0.0 {
            *missing_steps = 0.0;
            let score = Score::of(&std::mem::take(returns));
            let is_best = self.best_policy().is_none_or(|(_, best)| score.mean >= best);
            if is_best {
                self.best = Some(self.last_policy()?);
                self.training_scores.best = Some(score.mean);
            }
            self.weigh(score, self.summary.steps, is_best);
        }
        Ok(())
    }

    /// Keeps the policy in a resumed run's `best.safetensors`, unless the checkpoint's is known to be as good. They
    /// differ if the checkpoint is an older one or of format 1, which left out a finished run's last score.
    pub(crate) fn weigh_stored_best(&mut self, stored: TrainedPolicy) -> Result<(), Error> {
        let last = self.last_policy()?;
        if stored.network != last.network || stored.encoding() != last.encoding() {
            return Ok(());
        }
        // Only what it has learned, since a file of format 1 has no checksum to vouch for the rest.
        let TrainedPolicy { theta, normalizer, learned, .. } = stored;
        let stored = TrainedPolicy { theta, normalizer, learned, ..last.clone() };
        // The caller's environment may have changed since the score, as in a curriculum.
        let is_current = self.training_scores.best.is_none() && !self.environment.is_local();
        let evaluated = self.summary.best_evaluation.filter(|_| is_current);
        let is_known =
            |best: &TrainedPolicy| best.theta == stored.theta && best.normalizer == stored.normalizer;
        let is_new = !self.best.as_ref().is_some_and(is_known);
        if !self.settings.eval.is_on() {
            // With no best yet, the file only stands in with the last policy.
            if self.training_scores.best.is_none() && (self.best.is_some() || !is_known(&last)) {
                self.best = Some(stored);
                if is_new {
                    self.forget_evidence();
                }
            }
        } else if evaluated.is_none() || is_new {
            // Only rank 0 has the file.
            let score = self.score(&Job::default(), &stored)?;
            if evaluated.is_none_or(|best| score.mean > best) {
                self.keep_evaluated(stored, score.mean);
                if is_new { self.forget_evidence() } else { self.evidence.rescore_best(score) }
            }
        }
        Ok(())
    }

    fn keep_evaluated(&mut self, policy: TrainedPolicy, score: f64) {
        self.best = Some(policy);
        self.summary.best_evaluation = Some(score);
        self.training_scores.best = None;
    }

    fn score(&self, ranks: &dyn Ranks, policy: &TrainedPolicy) -> Result<Score, Error> {
        // Always the same episodes, so that scores compare; and not those that a final score plays,
        // which choosing the best would bias.
        Ok(Score::of(&self.play(ranks, policy, self.settings.eval.episodes, self.settings.seed + 1)?))
    }

    pub(super) fn play_alone(
        &self,
        policy: &TrainedPolicy,
        episodes: usize,
        seed: u64,
    ) -> Result<Vec<f64>, Error> {
        self.play(&Job::default(), policy, episodes.min(MAX_EPISODES), seed)
    }

    fn play(
        &self,
        ranks: &dyn Ranks,
        policy: &TrainedPolicy,
        episodes: usize,
        seed: u64,
    ) -> Result<Vec<f64>, Error> {
        let environment = &self.environment;
        let play = || episode_returns(ranks, policy, environment, episodes, seed, Choice::MostLikely);
        if environment.is_local() { play() } else { self.install(play) }
    }
}
