//! Gathers experience from environments side by side.
//!
//! Threads take whole groups of environments through all their steps, with no barrier between
//! steps. Groups and random streams follow from the settings alone, never from the thread count.

mod collected;
mod fixed_steps;
mod group;
mod vine;
mod whole_episodes;

use rand::SeedableRng;
use rayon::prelude::*;
use trpo_env::{Factory, Spec, Stream};

use crate::settings::{RolloutSettings, Sampling};
use crate::{Actor, Error, Settings};
pub(crate) use collected::Collected;
pub(crate) use group::{CopyState, Group};
pub(crate) use vine::estimator;

pub(crate) struct Rollout {
    factory: Factory,
    spec: Spec,
    groups: Vec<Group>,
    envs: usize,
    steps_taken: u64,
    /// Whether the environments have failed, and are to be made anew.
    abandoned: bool,
}

/// What is noted at each step, besides its row.
#[derive(Clone, Copy)]
struct Recording {
    gamma: f64,
    /// Whether the environments' states are saved, to branch from.
    saves_states: bool,
}

/// How many environments act together: a vector's worth once that still leaves several groups, and
/// only where all take the same number of steps. Those on the calling thread are one group.
pub(crate) fn group_size(settings: &RolloutSettings, factory: &Factory) -> usize {
    let in_step = settings.episodes.is_none() && settings.sampling == Sampling::SinglePath;
    match settings.envs {
        envs if in_step && factory.is_local() => envs,
        64.. if in_step => 16,
        _ => 1,
    }
}

/// Does a job on each item, side by side unless the environment must stay on this thread.
pub(crate) fn with_actors<Item: Send, T: Send>(
    factory: &Factory,
    actor: &Actor,
    items: Vec<Item>,
    job: impl Fn(&mut Actor, Item) -> Result<T, Error> + Sync + Send,
) -> Result<Vec<T>, Error> {
    if factory.is_local() {
        let mut actor = actor.clone();
        return items.into_iter().map(|item| job(&mut actor, item)).collect();
    }
    // All are collected first, so that the error is the same on any number of threads.
    let results: Vec<_> = items.into_par_iter().map_init(|| actor.clone(), job).collect();
    results.into_iter().collect()
}

impl Rollout {
    pub(crate) fn new(
        factory: &Factory,
        spec: &Spec,
        actor: &Actor,
        settings: &RolloutSettings,
        rng: &mut Stream,
    ) -> Result<Self, Error> {
        let (envs, size) = (settings.envs, group_size(settings, factory));
        let group = |first: usize| {
            let streams = (first..envs.min(first + size)).map(|_| Stream::from_rng(rng)).collect();
            Group::new(factory, spec, actor, first, streams)
        };
        let groups = (0..envs).step_by(size).map(group).collect::<Result<_, _>>()?;
        let rollout = Self {
            factory: factory.clone(),
            spec: spec.clone(),
            groups,
            envs,
            steps_taken: 0,
            abandoned: false,
        };
        if settings.sampling == Sampling::Vine {
            rollout.check_can_branch(actor)?;
        }
        Ok(rollout)
    }

    /// One iteration's experience.
    pub(crate) fn collect(&mut self, actor: &Actor, settings: &Settings) -> Result<Collected, Error> {
        let vine = settings.rollout.sampling == Sampling::Vine;
        let recording = Recording { gamma: settings.gamma, saves_states: vine };
        let mut collected = match settings.rollout.episodes {
            Some(episodes) => self.take_episodes(actor, episodes, recording)?,
            None => self.take_steps(actor, settings.rollout.steps, recording)?,
        };
        if collected.steps() == 0 {
            // Every step only started an episode.
            return self.collect(actor, settings);
        }
        if vine {
            let states = std::mem::take(&mut collected.states);
            collected.experience.branches = Some(self.branch(actor, &states, &settings.vine)?);
        }
        self.steps_taken += collected.steps();
        Ok(collected)
    }

    /// About this many steps, which do not count. New episodes follow them.
    pub(crate) fn warm_up(&mut self, actor: &Actor, steps: usize) -> Result<Collected, Error> {
        let recording = Recording { gamma: 0.0, saves_states: false };
        let collected = self.take_steps(actor, steps.div_ceil(self.envs), recording)?;
        for group in &mut self.groups {
            (0..group.copies()).try_for_each(|copy| group.restart(copy))?;
        }
        Ok(collected)
    }

    /// Gives up the episodes after a failure, if the environments could not have been saved anyway.
    pub(crate) fn abandon(&mut self, steps_taken: u64) -> bool {
        self.abandoned = self.groups[0].save(0).is_ok_and(|state| !state.is_exact());
        self.steps_taken = steps_taken;
        self.abandoned
    }

    /// Makes abandoned environments anew.
    pub(crate) fn recover(&mut self, actor: &Actor) -> Result<(), Error> {
        for group in self.groups.iter_mut().filter(|_| self.abandoned) {
            *group = Group::new(&self.factory, &self.spec, actor, group.first, group.streams.clone())?;
        }
        self.abandoned = false;
        Ok(())
    }

    pub(crate) fn save(&self) -> Result<Vec<CopyState>, Error> {
        self.groups.iter().flat_map(|group| (0..group.copies()).map(|copy| group.save(copy))).collect()
    }

    /// Takes one state for each environment, or none to leave them at the start of their episodes.
    pub(crate) fn restore(&mut self, states: &[CopyState], steps_taken: u64) -> Result<(), Error> {
        self.steps_taken = steps_taken;
        let size = self.groups[0].copies();
        states
            .iter()
            .enumerate()
            .try_for_each(|(index, state)| self.groups[index / size].restore(index % size, state).map(drop))
    }
}
