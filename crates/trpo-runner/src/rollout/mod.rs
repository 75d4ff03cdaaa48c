//! Gathers experience from environments side by side.
//!
//! Threads take whole groups of environments through all their steps, with no barrier between
//! steps. Groups and random streams follow from the settings alone, never from the thread count.

mod group;

use rand::SeedableRng;
use rayon::prelude::*;
use trpo::{Experience, Trajectory};
use trpo_env::{Factory, Spec, Stream};

use crate::{Actor, Choice, Episode, Error};
pub(crate) use group::{CopyState, Group};

pub(crate) struct Rollout {
    groups: Vec<Group>,
    envs: usize,
    observation_size: usize,
    action_size: usize,
    steps_taken: u64,
}

/// One iteration's rows, environment after environment.
pub(crate) struct Collected {
    pub(crate) experience: Experience,
    /// The episodes that ended, in order of time.
    pub(crate) episodes: Vec<Episode>,
    /// For running statistics: each row's observation before normalising.
    pub(crate) raw_observations: Vec<f32>,
    /// For running statistics: each row's discounted sum of past rewards.
    pub(crate) discounted_rewards: Vec<f32>,
}

/// A group's part of each of [`Collected`]'s buffers.
struct Share<'a> {
    observations: &'a mut [f32],
    raw_observations: &'a mut [f32],
    actions: &'a mut [f32],
    rewards: &'a mut [f32],
    discounted_rewards: &'a mut [f32],
}

/// Where a step lies in the run.
#[derive(Clone, Copy)]
struct Clock {
    steps_before: u64,
    envs: usize,
}

/// How many environments act together: a vector's worth once that still leaves several groups.
pub(crate) fn group_size(envs: usize) -> usize {
    if envs >= 64 { 16 } else { 1 }
}

impl Rollout {
    pub(crate) fn new(
        factory: &Factory,
        spec: &Spec,
        actor: &Actor,
        envs: usize,
        rng: &mut Stream,
    ) -> Result<Self, Error> {
        let group = |first: usize| {
            let streams =
                (first..envs.min(first + group_size(envs))).map(|_| Stream::from_rng(rng)).collect();
            Group::new(factory, spec, actor, first, streams)
        };
        Ok(Self {
            groups: (0..envs).step_by(group_size(envs)).map(group).collect::<Result<_, _>>()?,
            envs,
            observation_size: spec.observation.size(),
            action_size: spec.action.size(),
            steps_taken: 0,
        })
    }

    /// Starts a new episode in every environment, and the run's clock from zero.
    pub(crate) fn restart(&mut self) -> Result<(), Error> {
        self.steps_taken = 0;
        self.groups
            .iter_mut()
            .try_for_each(|group| (0..group.copies()).try_for_each(|copy| group.restart(copy)))
    }

    pub(crate) fn save(&self) -> Result<Vec<CopyState>, Error> {
        self.groups.iter().flat_map(|group| (0..group.copies()).map(|copy| group.save(copy))).collect()
    }

    /// Takes one state for each environment.
    pub(crate) fn restore(&mut self, states: Vec<CopyState>, steps_taken: u64) -> Result<(), Error> {
        self.steps_taken = steps_taken;
        let size = group_size(self.envs);
        states
            .into_iter()
            .enumerate()
            .try_for_each(|(index, state)| self.groups[index / size].restore(index % size, state))
    }

    /// Takes `steps` steps in every environment. Episodes go on from one call to the next.
    pub(crate) fn collect(&mut self, actor: &Actor, steps: usize, gamma: f64) -> Result<Collected, Error> {
        let widths = [actor.exploration.row_size(), self.observation_size, self.action_size, 1, 1];
        let mut buffers = widths.map(|width| vec![0.0; self.envs * steps * width]);
        let mut rest = buffers.each_mut().map(Vec::as_mut_slice);
        let parts = self.groups.iter_mut().map(|group| {
            let take =
                |i: usize| rest[i].split_off_mut(..group.copies() * steps * widths[i]).unwrap_or_default();
            let [observations, raw_observations, actions, rewards, discounted_rewards] =
                std::array::from_fn(take);
            (group, Share { observations, raw_observations, actions, rewards, discounted_rewards })
        });
        let clock = Clock { steps_before: self.steps_taken, envs: self.envs };
        let results: Vec<_> = Vec::from_iter(parts)
            .into_par_iter()
            .map_init(|| actor.clone(), |actor, (group, rows)| fill(group, actor, rows, steps, gamma, clock))
            .collect();

        let (mut trajectories, mut episodes) = (Vec::new(), Vec::new());
        for result in results {
            let (group_trajectories, group_episodes) = result?;
            trajectories.extend(group_trajectories);
            episodes.extend(group_episodes);
        }
        episodes.sort_by_key(|episode| episode.step);
        self.steps_taken += (self.envs * steps) as u64;
        let [observations, raw_observations, actions, rewards, discounted_rewards] = buffers;
        let experience = Experience { observations, actions, rewards, trajectories };
        Ok(Collected { experience, episodes, raw_observations, discounted_rewards })
    }
}

/// Steps one group, and returns its trajectories in the order of its rows, and its finished episodes.
fn fill(
    group: &mut Group,
    actor: &mut Actor,
    rows: Share,
    steps: usize,
    gamma: f64,
    clock: Clock,
) -> Result<(Vec<Trajectory>, Vec<Episode>), Error> {
    let copies = group.copies();
    let (mut trajectories, mut episodes) = (vec![Vec::new(); copies], Vec::new());
    // Writes one value for each copy into that copy's row for step t.
    let scatter = |buffer: &mut [f32], values: &[f32], t: usize| {
        let width = values.len() / copies;
        for (copy, value) in values.chunks(width).enumerate() {
            buffer[(copy * steps + t) * width..][..width].copy_from_slice(value);
        }
    };
    for t in 0..steps {
        scatter(rows.raw_observations, &group.observations, t);
        group.step(actor, Choice::Sample)?;
        scatter(rows.observations, &actor.inputs, t);
        scatter(rows.actions, &actor.samples, t);
        for (copy, trajectories) in trajectories.iter_mut().enumerate() {
            let (outcome, episode) = (group.outcomes[copy], &mut group.episodes[copy]);
            episode.discounted_reward = gamma * episode.discounted_reward + outcome.reward;
            rows.rewards[copy * steps + t] = outcome.reward as f32;
            rows.discounted_rewards[copy * steps + t] = episode.discounted_reward as f32;

            let (episode, ended) = (*episode, group.has_ended(copy));
            if ended || t + 1 == steps {
                let cut_at = (!outcome.terminated).then(|| group.next_row(copy, actor));
                trajectories.push(Trajectory { steps: episode.length.min(t + 1), cut_at });
            }
            if ended {
                let step = clock.steps_before + (t * clock.envs + group.first + copy + 1) as u64;
                episodes.push(Episode { step, total_reward: episode.total_reward, length: episode.length });
                group.restart(copy)?;
            }
        }
    }
    Ok((trajectories.into_iter().flatten().collect(), episodes))
}
