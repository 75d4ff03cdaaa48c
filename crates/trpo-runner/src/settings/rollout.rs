//! The settings of how experience is gathered.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{TOML_MAX, within};
use crate::Error;

/// How experience is gathered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RolloutSettings {
    /// Environments side by side.
    pub envs: usize,
    /// Steps of each environment in an iteration.
    pub steps: usize,
    /// In place of `rollout.steps`: whole episodes in an iteration, over all environments. If unset, a
    /// single path with no critic takes 16, since nothing could value an episode that the batch cuts.
    pub episodes: Option<usize>,
    /// Whether observations and rewards are scaled by running statistics.
    pub normalize: bool,
    /// Whether the policy learns from the one action taken in each state, or from branches that try several.
    pub sampling: Sampling,
}

/// How states and actions are sampled.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum Sampling {
    SinglePath,
    Vine,
}

/// The branches of a vine, whose trunk is the usual rollout. Their steps count as steps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct VineSettings {
    /// With vine sampling: how many of the rollout's states, drawn at random, are branched from.
    pub states: usize,
    /// Branches from each state, with actions drawn from the policy. If there are no more discrete
    /// choices than this, each choice has one.
    pub actions: usize,
    /// Most steps in a branch, after which the critic values the rest. If unset: 5, or with no critic 100.
    pub steps: Option<usize>,
    /// Whether a state's branches share their random numbers after their first action.
    pub common_random_numbers: bool,
}

impl Default for RolloutSettings {
    fn default() -> Self {
        Self { envs: 8, steps: 256, episodes: None, normalize: true, sampling: Sampling::SinglePath }
    }
}

impl Default for VineSettings {
    fn default() -> Self {
        Self { states: 256, actions: 4, steps: None, common_random_numbers: true }
    }
}

impl RolloutSettings {
    pub(crate) const EPISODES_WITHOUT_CRITIC: usize = 16;

    /// With fewer steps of each environment, a batch sees too little of what follows an action.
    const LEAST_SHARED_STEPS: usize = 32;

    /// The same rows in a batch from this many environments, or more rows if they are very many.
    pub(crate) fn share_among(&mut self, envs: usize) {
        if self.episodes.is_none() {
            let share = self.envs.saturating_mul(self.steps).div_ceil(envs.max(1));
            self.steps = share.max(self.steps.min(Self::LEAST_SHARED_STEPS));
        }
        self.envs = envs;
    }

    pub(super) fn validate(&self) -> Result<(), Error> {
        within("rollout.envs", self.envs as u64, 1, TOML_MAX)?;
        within("rollout.steps", self.steps as u64, 1, TOML_MAX)?;
        within("rollout.episodes", self.episodes.unwrap_or(1) as u64, 1, TOML_MAX)
    }
}

impl VineSettings {
    pub(super) fn validate(&self) -> Result<(), Error> {
        within("vine.states", self.states as u64, 1, TOML_MAX)?;
        within("vine.actions", self.actions as u64, 2, 256)?;
        within("vine.steps", self.steps.unwrap_or(1) as u64, 1, TOML_MAX)
    }

    pub(super) fn fill_in(&mut self, has_critic: bool) {
        self.steps.get_or_insert(if has_critic { 5 } else { 100 });
    }
}
