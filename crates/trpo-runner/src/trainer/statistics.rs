//! What a run that normalises has seen.

use serde::{Deserialize, Serialize};
use trpo::Experience;

use crate::job::Job;
use crate::normalizer::{Moments, Normalizer};
use crate::rollout::Collected;
use crate::{Actor, Error};

/// Rows on which the effect of new observation statistics is measured.
const SAMPLE_ROWS: usize = 128;
/// Fewer, if they would hold more values than this.
const SAMPLE_VALUES: usize = 1 << 16;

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

    pub(super) fn fits(&self, numbers: usize, input_size: usize) -> bool {
        self.observations.has_width(numbers)
            && self.returns.has_width(1)
            && self.sample.len().is_multiple_of(input_size)
    }

    /// Whether the observations hold any numbers to normalise.
    pub(super) fn has_numbers(&self) -> bool {
        self.observations.width() > 0
    }

    pub(super) fn observe(&mut self, collected: &Collected, actor: &Actor, job: &Job) -> Result<(), Error> {
        if self.has_numbers() {
            self.observations.absorb(&collected.raw_numbers, job);
            let rows = (SAMPLE_VALUES / actor.layout.input_size).clamp(1, SAMPLE_ROWS);
            // One for all ranks, since a checkpoint holds one.
            self.sample = job.broadcast(job.leads().then(|| collected.raw_sample(actor, rows)))?;
        }
        Ok(())
    }

    /// If there have been observations since the last call: the new normaliser, and some of them.
    pub(super) fn news(&mut self) -> Option<(Normalizer, Vec<f32>)> {
        (!self.sample.is_empty()).then(|| (self.observations.normalizer(), std::mem::take(&mut self.sample)))
    }

    pub(super) fn scale_rewards(
        &mut self,
        experience: &mut Experience,
        discounted_rewards: &[f32],
        job: &Job,
    ) {
        self.returns.absorb(discounted_rewards, job);
        let scale = self.returns.reward_scale();
        let of_branches = experience.branches.iter_mut().flat_map(|branches| &mut branches.rewards);
        experience.rewards.iter_mut().chain(of_branches).for_each(|reward| *reward *= scale);
    }
}
