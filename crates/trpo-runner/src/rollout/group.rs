//! A few environments that one thread steps together.

use trpo_env::{Factory, Outcome, Spec, Stream, VectorEnvironment};

use crate::{Actor, Choice, Error};

pub(crate) struct Group {
    name: String,
    /// The first copy's index among all copies.
    pub(super) first: usize,
    environments: Box<dyn VectorEnvironment>,
    streams: Vec<Stream>,
    time_limit: usize,
    steps_taken: u64,
    actions: Vec<f32>,
    /// Each copy's latest raw observation.
    pub(super) observations: Vec<f32>,
    /// Each copy's latest outcome, with the time limit applied.
    pub(crate) outcomes: Vec<Outcome>,
    pub(crate) episodes: Vec<RunningEpisode>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct RunningEpisode {
    pub(crate) total_reward: f64,
    pub(crate) length: usize,
    /// Past rewards, discounted. Its spread stands in for that of returns.
    pub(super) discounted_reward: f64,
}

impl Group {
    /// One copy for each stream, each at the start of an episode.
    pub(crate) fn new(
        factory: &Factory,
        spec: &Spec,
        first: usize,
        streams: Vec<Stream>,
    ) -> Result<Self, Error> {
        let (name, copies) = (factory.name().to_owned(), streams.len());
        let mut group = Self {
            environments: factory.make(copies).map_err(|cause| failure(&name, first, copies, 0, cause))?,
            name,
            first,
            streams,
            time_limit: spec.max_episode_steps,
            steps_taken: 0,
            actions: vec![0.0; copies * spec.action.size()],
            observations: vec![0.0; copies * spec.observation.size()],
            outcomes: vec![Outcome::default(); copies],
            episodes: vec![RunningEpisode::default(); copies],
        };
        (0..copies).try_for_each(|copy| group.restart(copy))?;
        Ok(group)
    }

    pub(super) fn copies(&self) -> usize {
        self.streams.len()
    }

    /// Acts once in every copy. The caller restarts those whose episodes end.
    pub(crate) fn step(&mut self, actor: &mut Actor, choice: Choice) -> Result<(), Error> {
        actor.decide(&self.observations, choice, &mut self.streams, &mut self.actions);
        self.steps_taken += 1;
        let stepped = self.environments.step(
            &self.actions,
            &mut self.streams,
            &mut self.observations,
            &mut self.outcomes,
        );
        stepped.map_err(|cause| failure(&self.name, self.first, self.copies(), self.steps_taken, cause))?;
        for (outcome, episode) in self.outcomes.iter_mut().zip(&mut self.episodes) {
            episode.total_reward += outcome.reward;
            episode.length += 1;
            outcome.truncated |= episode.length >= self.time_limit;
        }
        let finite = self.observations.iter().all(|x| x.is_finite())
            && self.outcomes.iter().all(|outcome| (outcome.reward as f32).is_finite());
        if finite { Ok(()) } else { (0..self.copies()).try_for_each(|copy| self.check_finite(copy)) }
    }

    pub(super) fn restart(&mut self, copy: usize) -> Result<(), Error> {
        let size = self.observations.len() / self.copies();
        self.episodes[copy] = RunningEpisode::default();
        let reset = self.environments.reset(
            copy,
            &mut self.streams[copy],
            &mut self.observations[copy * size..][..size],
        );
        reset.map_err(|cause| self.failure_of(copy, cause))?;
        self.check_finite(copy)
    }

    pub(super) fn observation(&self, copy: usize) -> &[f32] {
        let size = self.observations.len() / self.copies();
        &self.observations[copy * size..][..size]
    }

    fn check_finite(&self, copy: usize) -> Result<(), Error> {
        let (observation, reward) = (self.observation(copy), self.outcomes[copy].reward);
        let cause = match observation.iter().position(|x| !x.is_finite()) {
            Some(index) => format!("observation[{index}] is {}", observation[index]),
            None if (reward as f32).is_finite() => return Ok(()),
            None if reward.is_finite() => format!("the reward {reward:e} does not fit in 32 bits"),
            None => format!("the reward is {reward}"),
        };
        Err(self.failure_of(copy, trpo_env::Error::failed(cause)))
    }

    fn failure_of(&self, copy: usize, cause: trpo_env::Error) -> Error {
        failure(&self.name, self.first + copy, 1, self.steps_taken, cause)
    }
}

fn failure(name: &str, first: usize, copies: usize, step: u64, cause: trpo_env::Error) -> Error {
    let copy = if copies == 1 { first.to_string() } else { format!("{first} to {}", first + copies - 1) };
    Error::Environment { name: name.to_owned(), copy, step, cause }
}
