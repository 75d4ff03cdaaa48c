//! What a run that normalises has seen.

use serde::{Deserialize, Serialize};
use trpo::{Experience, Reduction};

use crate::job::Job;
use crate::normalizer::{Moments, Normalizer};
use crate::rollout::Collected;
use crate::{Actor, Error};

/// Rows on which the effect of new observation statistics is measured.
const SAMPLE_ROWS: usize = 128;
/// Fewer, if they would hold more values than this.
const SAMPLE_VALUES: usize = 1 << 16;
/// Earlier returns weigh as much as this many batches. They shrink as a cost is learned, often a thousandfold, and a
/// critic that still worked on their first scale would see nothing.
const RETURN_MEMORY: f64 = 4.0;
/// A reward counts as at most this many times the largest other one, so a large one counts in full once it recurs.
const UNPRECEDENTED: f32 = 100.0;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Statistics {
    observations: Moments,
    returns: Moments,
    /// The size of the largest reward so far.
    #[serde(default)]
    largest_reward: f32,
    /// Some of the raw observations that no normaliser reflects yet.
    sample: Vec<f32>,
}

impl Statistics {
    /// Statistics that have seen nothing, or else what a saved policy's normaliser had seen.
    pub(super) fn new(width: usize, saved: Option<&Normalizer>) -> Self {
        let observations = saved.map_or_else(|| Moments::new(width), Moments::behind);
        Self { observations, returns: Moments::new(1), largest_reward: 0.0, sample: Vec::new() }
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

    pub(super) fn observe(
        &mut self,
        collected: &mut Collected,
        actor: &Actor,
        job: &Job,
    ) -> Result<(), Error> {
        if self.has_numbers() {
            let rows = (SAMPLE_VALUES / actor.layout.input_size).clamp(1, SAMPLE_ROWS);
            // One for all ranks, since a checkpoint holds one.
            self.sample = job.broadcast(job.leads().then(|| collected.raw_sample(actor, rows)))?;
            self.observations.winsorize(&mut collected.raw_numbers);
            self.observations.absorb(&collected.raw_numbers, job);
        }
        Ok(())
    }

    /// If there have been observations since the last call: the new normaliser, and some of them.
    pub(super) fn news(&mut self) -> Option<(Normalizer, Vec<f32>)> {
        (!self.sample.is_empty()).then(|| (self.observations.normalizer(), std::mem::take(&mut self.sample)))
    }

    /// Scales the rewards so that returns vary by about one. Returns the factor by which that scale has changed.
    pub(super) fn scale_rewards(
        &mut self,
        experience: &mut Experience,
        gamma: f64,
        job: &Job,
    ) -> Result<f32, Error> {
        let before = (!self.returns.is_empty()).then(|| self.returns.reward_scale());
        let [largest, second] = two_largest(&experience.rewards, job);
        let precedent = self.largest_reward.max(second);
        let limit = if precedent > 0.0 { UNPRECEDENTED * precedent } else { f32::INFINITY };
        self.largest_reward = self.largest_reward.max(largest);
        rewards(experience).for_each(|reward| *reward = reward.clamp(-limit, limit));

        // A batch that met no reward says nothing of their size.
        if largest > 0.0 {
            self.returns.forget_beyond(RETURN_MEMORY * job.ranks().total(experience.rewards.len()) as f64);
            self.returns.absorb(&experience.discounted_returns(gamma)?, job);
        }
        let scale = self.returns.reward_scale();
        rewards(experience).for_each(|reward| *reward *= scale);
        Ok(before.map_or(1.0, |before| scale / before))
    }
}

fn rewards(experience: &mut Experience) -> impl Iterator<Item = &mut f32> {
    let of_branches = experience.branches.iter_mut().flat_map(|branches| &mut branches.rewards);
    experience.rewards.iter_mut().chain(of_branches)
}

/// The two largest sizes on any rank.
fn two_largest(values: &[f32], job: &Job) -> [f32; 2] {
    let keep =
        |[first, second]: [f32; 2], value: &f32| [first.max(value.abs()), second.max(first.min(value.abs()))];
    let ranks = job.ranks();
    let mut of_ranks = vec![[0.0; 2]; ranks.count()];
    of_ranks[ranks.rank()] = values.iter().fold([0.0; 2], keep);
    ranks.all_reduce(Reduction::Max, of_ranks.as_flattened_mut());
    of_ranks.as_flattened().iter().fold([0.0; 2], keep)
}
