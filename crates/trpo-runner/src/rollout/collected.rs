//! An iteration's rows, and how a step is written into them.

use trpo::Experience;

use super::{CopyState, Group};
use crate::exploration::Exploration;
use crate::{Actor, Choice, Episode, Error};

/// One iteration's rows, environment after environment.
#[derive(Default)]
pub(crate) struct Collected {
    pub(crate) experience: Experience,
    /// The episodes that ended, in order of time.
    pub(crate) episodes: Vec<Episode>,
    /// For running statistics: each row's observation before normalising.
    pub(crate) raw_observations: Vec<f32>,
    /// For running statistics: each row's discounted sum of past rewards.
    pub(crate) discounted_rewards: Vec<f32>,
    /// For a vine: the state before each step.
    pub(super) states: Vec<CopyState>,
}

/// Some rows of each of [`Collected`]'s buffers, as one stretch of `steps` rows for each copy.
pub(super) struct Rows<'a> {
    buffers: [&'a mut [f32]; 5],
    widths: [usize; 5],
    steps: usize,
}

impl Collected {
    /// The steps that it took, a vine's branches included.
    pub(crate) fn steps(&self) -> u64 {
        let Experience { rewards, branches, .. } = &self.experience;
        (rewards.len() + branches.as_ref().map_or(0, |branches| branches.rewards.len())) as u64
    }

    /// Adds empty rows for `steps` steps of `copies` copies.
    pub(super) fn grow(&mut self, layout: Exploration, copies: usize, steps: usize) -> Rows<'_> {
        let widths = [layout.observation_size, layout.row_size(), layout.family.action_size(), 1, 1];
        let mut width = widths.into_iter();
        let buffers = self.buffers().map(|buffer| {
            let start = buffer.len();
            buffer.resize(start + copies * steps * width.next().unwrap_or(0), 0.0);
            &mut buffer[start..]
        });
        Rows { buffers, widths, steps }
    }

    pub(super) fn append(&mut self, mut other: Self) {
        self.buffers().into_iter().zip(other.buffers()).for_each(|(ours, theirs)| ours.append(theirs));
        self.experience.trajectories.extend(other.experience.trajectories);
        self.episodes.extend(other.episodes);
        self.states.extend(other.states);
    }

    fn buffers(&mut self) -> [&mut Vec<f32>; 5] {
        let Experience { observations, actions, rewards, .. } = &mut self.experience;
        [&mut self.raw_observations, observations, actions, rewards, &mut self.discounted_rewards]
    }
}

impl<'a> Rows<'a> {
    /// Takes the rows of the first copies away.
    pub(super) fn split_off(&mut self, copies: usize) -> Self {
        let (widths, steps) = (self.widths, self.steps);
        let take = |i: usize| self.buffers[i].split_off_mut(..copies * steps * widths[i]).unwrap_or_default();
        Self { buffers: std::array::from_fn(take), widths, steps }
    }

    /// Takes a step in each of a group's copies, and writes it into that copy's row `t`.
    #[inline]
    pub(super) fn step(
        &mut self,
        group: &mut Group,
        actor: &mut Actor,
        t: usize,
        gamma: f64,
    ) -> Result<(), Error> {
        let [raw_observations, observations, actions, rewards, discounted_rewards] = &mut self.buffers;
        let scatter = |buffer: &mut [f32], values: &[f32], width: usize| {
            for (copy, value) in values.chunks(width).enumerate() {
                buffer[(copy * self.steps + t) * width..][..width].copy_from_slice(value);
            }
        };
        scatter(raw_observations, &group.observations, self.widths[0]);
        group.step(actor, Choice::Sample)?;
        scatter(observations, &actor.inputs, self.widths[1]);
        scatter(actions, &actor.samples, self.widths[2]);
        for (copy, (outcome, episode)) in group.outcomes.iter().zip(&mut group.episodes).enumerate() {
            episode.discounted_reward = gamma * episode.discounted_reward + outcome.reward;
            rewards[copy * self.steps + t] = outcome.reward as f32;
            discounted_rewards[copy * self.steps + t] = episode.discounted_reward as f32;
        }
        Ok(())
    }
}
