//! What a run that normalises has seen.

use serde::{Deserialize, Serialize};
use trpo::Experience;

use crate::normalizer::{Moments, Normalizer};

/// Rows on which the effect of new observation statistics is measured.
const SAMPLE_ROWS: usize = 128;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Statistics {
    observations: Moments,
    returns: Moments,
    /// Some of the raw observations that no normaliser reflects yet.
    sample: Vec<f32>,
}

impl Statistics {
    /// Statistics that have seen nothing, or else what a saved policy's normaliser had seen.
    pub(super) fn new(width: usize, saved: Option<&Normalizer>) -> Self {
        let observations = saved.map_or_else(|| Moments::new(width), Moments::behind);
        Self { observations, returns: Moments::new(1), sample: Vec::new() }
    }

    pub(super) fn fits(&self, width: usize) -> bool {
        self.observations.has_width(width)
            && self.returns.has_width(1)
            && self.sample.len().is_multiple_of(width)
    }

    pub(super) fn observe(&mut self, raw_observations: &[f32]) {
        self.observations.absorb(raw_observations);
        let rows = raw_observations.chunks(self.observations.width());
        self.sample = rows.clone().step_by(rows.len().div_ceil(SAMPLE_ROWS)).flatten().copied().collect();
    }

    /// If there have been observations since the last call: the new normaliser, and some of them.
    pub(super) fn news(&mut self) -> Option<(Normalizer, Vec<f32>)> {
        (!self.sample.is_empty()).then(|| (self.observations.normalizer(), std::mem::take(&mut self.sample)))
    }

    pub(super) fn scale_rewards(&mut self, experience: &mut Experience, discounted_rewards: &[f32]) {
        self.returns.absorb(discounted_rewards);
        let scale = self.returns.reward_scale();
        let of_branches = experience.branches.iter_mut().flat_map(|branches| &mut branches.rewards);
        experience.rewards.iter_mut().chain(of_branches).for_each(|reward| *reward *= scale);
    }
}
