//! Gathers experience from environments side by side.
//!
//! Threads take whole groups of environments through all their steps, with no barrier between
//! steps. Groups and random streams follow from the settings alone, never from the thread count.

mod collected;
mod fixed_steps;
mod group;
mod plan;
mod vine;
mod whole_episodes;

use rand::SeedableRng;
use rayon::prelude::*;
use trpo_env::{Factory, Purpose, Spec, Stream};

use crate::error::usage;
use crate::job::{Job, Sent};
use crate::settings::{RolloutSettings, Sampling};
use crate::{Actor, Error, Settings};
pub(crate) use collected::Collected;
pub(crate) use group::{CopyState, Group};
pub(crate) use plan::Plan;
pub(crate) use vine::estimator;

pub(crate) struct Rollout {
    factory: Factory,
    spec: Spec,
    job: Job,
    /// This rank's environments.
    groups: Vec<Group>,
    /// On rank 0: the states of the other ranks' environments, as of the last iteration.
    elsewhere: Vec<Sent<Vec<CopyState>>>,
    /// How many environments all ranks have.
    envs: usize,
    steps_taken: u64,
    /// Whether the environments have failed, and are to be made anew.
    abandoned: bool,
}

/// Does work on each item, side by side unless the environment must stay on this thread.
pub(crate) fn with_actors<Item: Send, T: Send>(
    factory: &Factory,
    actor: &Actor,
    items: Vec<Item>,
    work: impl Fn(&mut Actor, Item) -> Result<T, Error> + Sync + Send,
) -> Result<Vec<T>, Error> {
    if factory.is_local() {
        let mut actor = actor.clone();
        return items.into_iter().map(|item| work(&mut actor, item)).collect();
    }
    // All are collected first, so that the error is the same on any number of threads.
    let results: Vec<_> = items.into_par_iter().map_init(|| actor.clone(), work).collect();
    results.into_iter().collect()
}

/// Refuses a time limit that the environment would never let an episode reach.
fn check_time_limit(factory: &Factory, limit: usize) -> Result<(), Error> {
    let own = factory.spec().max_episode_steps;
    if factory.keeps_time_limit() && limit > own {
        return Err(usage(format!(
            "`env.max_episode_steps` is {limit}, but {} has a time limit of {own} steps itself; \
             change that where the environment is made",
            factory.name()
        )));
    }
    Ok(())
}

impl Rollout {
    pub(crate) fn new(
        factory: &Factory,
        spec: &Spec,
        actor: &Actor,
        settings: &RolloutSettings,
        plan: &Plan,
        job: &Job,
        rng: &mut Stream,
    ) -> Result<Self, Error> {
        check_time_limit(factory, spec.max_episode_steps)?;
        let streams = (0..plan.own.end).map(|_| Stream::from_rng(rng)).skip(plan.own.start);
        let group =
            |(first, streams): (usize, &[Stream])| Group::new(factory, spec, actor, first, streams.to_vec());
        let firsts = plan.own.clone().step_by(plan.group_size);
        let groups = firsts
            .zip(Vec::from_iter(streams).chunks(plan.group_size))
            .map(group)
            .collect::<Result<_, _>>()?;
        let rollout = Self {
            factory: factory.clone(),
            spec: spec.clone(),
            job: job.clone(),
            groups,
            elsewhere: Vec::new(),
            envs: settings.envs,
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
        let mut collected = match settings.rollout.episodes {
            Some(episodes) => self.take_episodes(actor, episodes, vine)?,
            None => self.take_steps(actor, settings.rollout.steps, vine)?,
        };
        if collected.steps() == 0 {
            // Every step only started an episode.
            return self.collect(actor, settings);
        }
        if vine {
            let states = std::mem::take(&mut collected.states);
            collected.experience.branches = Some(self.branch(actor, &states, &settings.vine)?);
        }
        self.groups.iter_mut().try_for_each(Group::note_learned)?;
        self.date_episodes(&mut collected, settings.rollout.episodes.is_some())?;
        self.send_states()?;
        Ok(collected)
    }

    /// What this rank's first environment had learned at the end of the last rollout.
    pub(crate) fn learned(&self) -> Option<String> {
        self.groups[0].learned[0].clone()
    }

    /// Starts every environment from what a saved policy's had learned.
    pub(crate) fn adopt(&mut self, learned: Option<String>) -> Result<(), Error> {
        self.groups.iter_mut().try_for_each(|group| {
            group.learned.fill(learned.clone());
            group.adopt_learned()
        })
    }

    /// The run's steps so far, on all ranks.
    pub(crate) fn steps_taken(&self) -> u64 {
        self.steps_taken
    }

    /// Counts the steps, and gives rank 0 the episodes of all ranks, in order of time.
    fn date_episodes(&mut self, collected: &mut Collected, played_in_turn: bool) -> Result<(), Error> {
        let mut step = self.steps_taken;
        self.steps_taken += self.job.ranks().total(collected.steps() as usize) as u64;
        for episodes in self.job.gather(&collected.episodes) {
            collected.episodes.extend(episodes.open()?);
        }
        for episode in &mut collected.episodes {
            step += episode.length as u64;
            // Idle steps took a place on the clock, but do not count.
            episode.step = if played_in_turn { step } else { episode.step.min(self.steps_taken) };
        }
        collected.episodes.sort_by_key(|episode| episode.step);
        Ok(())
    }

    /// Lets rank 0 write a checkpoint whenever it likes, without asking the others.
    pub(crate) fn send_states(&mut self) -> Result<(), Error> {
        let states = if self.job.leads() { Vec::new() } else { self.save()? };
        self.elsewhere = self.job.gather(&states);
        Ok(())
    }

    /// About this many steps, which do not count. New episodes follow them.
    pub(crate) fn warm_up(&mut self, actor: &Actor, steps: usize) -> Result<Collected, Error> {
        let collected = self.take_steps(actor, steps.div_ceil(self.envs), false)?;
        self.groups.iter_mut().try_for_each(Group::restart_all)?;
        Ok(collected)
    }

    /// Gives up the episodes after a failure, if the environments could not have been saved anyway.
    pub(crate) fn abandon(&mut self, steps_taken: u64) -> bool {
        self.abandoned = self.groups[0].save(0).is_ok_and(|state| !state.is_exact());
        self.steps_taken = steps_taken;
        self.abandoned
    }

    /// Makes abandoned environments anew, with what they had learned.
    pub(crate) fn recover(&mut self) -> Result<(), Error> {
        for group in self.groups.iter_mut().filter(|_| self.abandoned) {
            group.open(&self.factory, Purpose::Training)?;
        }
        self.abandoned = false;
        Ok(())
    }

    pub(crate) fn save(&self) -> Result<Vec<CopyState>, Error> {
        let own = self.groups.iter().flat_map(|group| (0..group.copies()).map(|copy| group.save(copy)));
        let mut states = own.collect::<Result<Vec<_>, _>>()?;
        for sent in &self.elsewhere {
            states.extend(sent.open()?);
        }
        Ok(states)
    }

    /// Takes one state for each environment of any rank, or none to leave them at the start of their episodes.
    pub(crate) fn restore(&mut self, states: &[CopyState], steps_taken: u64) -> Result<(), Error> {
        self.steps_taken = steps_taken;
        for group in &mut self.groups {
            let own = states.iter().skip(group.first).take(group.copies());
            group.stretch(|group| {
                own.enumerate().try_for_each(|(copy, state)| group.restore(copy, state).map(drop))
            })?;
        }
        Ok(())
    }
}
