//! What a run reports about itself.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use trpo::StepReport;

use crate::run_folder::LAST;

/// A finished training episode: a line of `episodes.csv`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Episode {
    /// The run's step count when it ended.
    pub step: u64,
    /// Its return: the sum of its raw rewards.
    pub total_reward: f64,
    /// Its number of steps.
    pub length: usize,
}

/// One iteration: a line of `metrics.jsonl`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Metrics {
    /// Its number, from 1.
    pub iteration: u64,
    /// Environment steps so far.
    pub steps: u64,
    /// Time in the training loop so far.
    pub seconds: f64,
    /// The mean return of the episodes that ended in it, if any did.
    #[serde(rename = "return")]
    pub mean_return: Option<f64>,
    /// The mean return of the evaluation that followed it, if one did.
    pub eval_return: Option<f64>,
    /// The episodes that ended in it.
    #[serde(skip)]
    pub episodes: Vec<Episode>,
    /// Whether the policy changed.
    pub accepted: bool,

    /// The policy's step.
    #[serde(flatten)]
    pub step: StepReport,
    /// For continuous actions: σ of a step's new noise, as a geometric mean, before the step.
    pub std: Option<f64>,
    /// The share of the returns' variance that the critic explained before its fit.
    pub explained_variance: Option<f64>,
    /// Steps of Adam in the critic's fit.
    pub critic_steps: usize,
    /// The KL by which new observation statistics moved the policy, before the rollout.
    pub normalizer_kl: f64,
    /// The processes that shared it.
    pub ranks: usize,
    /// Time spent gathering experience.
    pub rollout_seconds: f64,
    /// Time spent on the policy's step and the critic's fit.
    pub update_seconds: f64,
    /// Time spent on evaluation.
    pub eval_seconds: f64,
}

/// A run so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// Iterations done.
    pub iterations: u64,
    /// Environment steps taken.
    pub steps: u64,
    /// Training episodes that have ended.
    pub episodes: u64,
    /// Time in the training loop.
    pub seconds: f64,
    /// Iterations in which the policy changed.
    pub accepted: u64,
    /// Fisher-vector products taken.
    pub fisher_products: u64,
    /// Steps of Adam taken for the critic.
    pub critic_steps: u64,
    /// The mean return of the last evaluation.
    pub last_evaluation: Option<f64>,
    /// The highest mean return of any evaluation.
    pub best_evaluation: Option<f64>,
    /// If the run delivers an earlier policy than its last, because that was clearly better: its steps.
    #[serde(default)]
    pub delivered_steps: Option<u64>,
    /// Whether the seed was drawn at random, and not chosen.
    #[serde(default)]
    pub seed_was_drawn: bool,
    /// The policy's entropy in the first iteration and in the latest.
    #[serde(default)]
    entropies: Option<[f64; 2]>,
    /// The sum of returns and the number of episodes in each of the last iterations.
    recent: VecDeque<(f64, usize)>,
}

impl Summary {
    /// The mean return of the episodes that ended in the last five iterations, if any did.
    pub fn training_return(&self) -> Option<f64> {
        let (total, count) = self.recent.iter().fold((0.0, 0), |sum, item| (sum.0 + item.0, sum.1 + item.1));
        (count > 0).then(|| total / count as f64)
    }

    /// The entropy that the policy has lost in this run.
    pub(crate) fn entropy_lost(&self) -> f64 {
        self.entropies.map_or(0.0, |[first, latest]| first - latest)
    }

    /// Says so, if the run delivers an earlier policy than its last.
    pub(crate) fn delivery_note(&self) -> Option<String> {
        self.delivered_steps.map(|steps| {
            format!(
                "The run delivers an earlier policy, that of {steps} steps. It was clearly better than the last, \
                 which is in {LAST}. To always get the last, set `eval.deliver` to last."
            )
        })
    }

    pub(crate) fn record(&mut self, metrics: &Metrics) {
        (self.iterations, self.steps, self.seconds) = (metrics.iteration, metrics.steps, metrics.seconds);
        self.episodes += metrics.episodes.len() as u64;
        self.last_evaluation = metrics.eval_return.or(self.last_evaluation);
        let entropy = metrics.step.entropy;
        self.entropies = Some([self.entropies.map_or(entropy, |[first, _]| first), entropy]);
        self.accepted += u64::from(metrics.accepted);
        self.fisher_products += metrics.step.fisher_products as u64;
        self.critic_steps += metrics.critic_steps as u64;
        self.recent.push_front((total_return(&metrics.episodes), metrics.episodes.len()));
        self.recent.truncate(5);
    }
}

pub(crate) fn total_return(episodes: &[Episode]) -> f64 {
    episodes.iter().map(|episode| episode.total_reward).sum()
}
