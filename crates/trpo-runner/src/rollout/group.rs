//! A few environments that one thread steps together.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use trpo::{Family, Trajectory};
use trpo_env::{Factory, Outcome, Scene, Spec, Stream, VectorEnvironment};

use crate::actor::all_finite;
use crate::row_layout::RowLayout;
use crate::{Actor, Choice, Episode, Error};

pub(crate) struct Group {
    name: String,
    /// The first copy's index among all copies.
    pub(super) first: usize,
    environments: Box<dyn VectorEnvironment>,
    pub(super) streams: Vec<Stream>,
    time_limit: usize,
    steps_taken: u64,
    /// Each copy's latest raw observation.
    pub(super) observations: Vec<f32>,
    /// What each copy keeps from its last step.
    memories: Vec<f32>,
    /// Each copy's latest outcome, with the time limit applied.
    pub(crate) outcomes: Vec<Outcome>,
    pub(crate) episodes: Vec<RunningEpisode>,
    /// Whether each copy waits for a step that only starts its episode.
    waiting: Vec<bool>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct RunningEpisode {
    pub(crate) total_reward: f64,
    pub(crate) length: usize,
    /// Past rewards, discounted. Its spread stands in for that of returns.
    pub(super) discounted_reward: f64,
}

/// One environment in the middle of an episode, as a checkpoint stores it.
#[derive(Serialize, Deserialize)]
pub(crate) struct CopyState {
    stream: Stream,
    steps_taken: u64,
    observation: Vec<f32>,
    memory: Vec<f32>,
    episode: RunningEpisode,
    /// The environment's own state, if it can save that.
    state: Option<Vec<f64>>,
}

impl CopyState {
    pub(crate) fn is_exact(&self) -> bool {
        self.state.is_some()
    }

    pub(crate) fn fits(&self, layout: RowLayout) -> bool {
        (self.observation.len(), self.memory.len()) == (layout.input_size, layout.memory_size())
    }
}

impl Group {
    /// One copy for each stream, each at the start of an episode.
    pub(crate) fn new(
        factory: &Factory,
        spec: &Spec,
        actor: &Actor,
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
            observations: vec![0.0; copies * spec.input_size()],
            memories: vec![0.0; copies * actor.layout.memory_size()],
            outcomes: vec![Outcome::default(); copies],
            episodes: vec![RunningEpisode::default(); copies],
            waiting: vec![false; copies],
        };
        (0..copies).try_for_each(|copy| group.restart(copy))?;
        Ok(group)
    }

    pub(super) fn copies(&self) -> usize {
        self.streams.len()
    }

    /// Acts once in every copy. The caller restarts those whose episodes end.
    pub(crate) fn step(&mut self, actor: &mut Actor, choice: Choice) -> Result<(), Error> {
        self.step_with(actor, |family, parameters, stream, action| {
            choice.make(family, parameters, stream, action)
        })
    }

    /// The same, where `choose` writes each copy's action, given its distribution and its stream.
    pub(super) fn step_with(
        &mut self,
        actor: &mut Actor,
        mut choose: impl FnMut(&Family, &[f32], &mut Stream, &mut [f32]),
    ) -> Result<(), Error> {
        if !actor.encoding.is_plain() {
            let fault = |copy| Some((copy, actor.encoding.fault(self.observation(copy))?));
            if let Some((copy, cause)) =
                (0..self.copies()).filter(|&copy| !self.waiting[copy]).find_map(fault)
            {
                return Err(self.failure_of(copy, trpo_env::Error::failed(cause)));
            }
        }
        let actions =
            actor.decide(&self.observations, &mut self.memories, |copy, family, parameters, action| {
                choose(family, parameters, &mut self.streams[copy], action)
            })?;
        self.steps_taken += 1;
        let stepped =
            self.environments.step(actions, &mut self.streams, &mut self.observations, &mut self.outcomes);
        stepped.map_err(|cause| failure(&self.name, self.first, self.copies(), self.steps_taken, cause))?;
        for copy in 0..self.copies() {
            if std::mem::take(&mut self.waiting[copy]) {
                self.outcomes[copy] = Outcome::default();
                self.forget(copy);
                continue;
            }
            let (outcome, episode) = (&mut self.outcomes[copy], &mut self.episodes[copy]);
            episode.total_reward += outcome.reward;
            episode.length += 1;
            outcome.truncated |= episode.length >= self.time_limit;
        }
        let finite = all_finite(&self.observations)
            && self.outcomes.iter().all(|outcome| (outcome.reward as f32).is_finite());
        if finite { Ok(()) } else { (0..self.copies()).try_for_each(|copy| self.check_finite(copy)) }
    }

    /// Starts the next episode, and returns the one that has ended at this step of the run.
    pub(super) fn end_episode(&mut self, copy: usize, step: u64) -> Result<Episode, Error> {
        let RunningEpisode { total_reward, length, .. } = self.episodes[copy];
        self.restart(copy).map(|()| Episode { step, total_reward, length })
    }

    pub(super) fn restart(&mut self, copy: usize) -> Result<(), Error> {
        let observation = self.part(&self.observations, copy);
        self.forget(copy);
        let reset =
            self.environments.reset(copy, &mut self.streams[copy], &mut self.observations[observation]);
        reset.map_err(|cause| self.failure_of(copy, cause))?;
        self.waiting[copy] = self.environments.starts_late(copy);
        self.check_finite(copy)
    }

    fn forget(&mut self, copy: usize) {
        let memory = self.part(&self.memories, copy);
        self.memories[memory].fill(0.0);
        self.episodes[copy] = RunningEpisode::default();
    }

    /// Whether the last step did nothing but start this copy's episode.
    pub(super) fn was_idle(&self, copy: usize) -> bool {
        self.episodes[copy].length == 0
    }

    /// Begins a stretch of rows, which go on from none before them.
    pub(super) fn unlink(&mut self, layout: RowLayout) {
        self.memories.chunks_mut(layout.memory_size().max(1)).for_each(|memory| layout.unlink(memory));
    }

    /// Whether the last step ended this copy's episode.
    pub(crate) fn has_ended(&self, copy: usize) -> bool {
        self.outcomes[copy].terminated || self.outcomes[copy].truncated
    }

    pub(crate) fn draw(&self, copy: usize) -> Result<Scene, Error> {
        self.environments.draw(copy).map_err(|cause| self.failure_of(copy, cause))
    }

    pub(super) fn save(&self, copy: usize) -> Result<CopyState, Error> {
        let state = match self.environments.save(copy) {
            Err(trpo_env::Error::CannotSave) => None,
            state => Some(state.map_err(|cause| self.failure_of(copy, cause))?),
        };
        let (stream, observation) = (self.streams[copy].clone(), self.observation(copy).to_vec());
        let memory = self.memories[self.part(&self.memories, copy)].to_vec();
        Ok(CopyState {
            stream,
            steps_taken: self.steps_taken,
            observation,
            memory,
            episode: self.episodes[copy],
            state,
        })
    }

    /// Carries on with a saved episode and says so, or starts a new one if the environment cannot.
    pub(super) fn restore(&mut self, copy: usize, saved: &CopyState) -> Result<bool, Error> {
        let CopyState { stream, steps_taken, observation, memory, episode, state } = saved;
        (self.streams[copy], self.steps_taken, self.episodes[copy]) =
            (stream.clone(), *steps_taken, *episode);
        match state.as_ref().map(|state| self.environments.restore(copy, state)) {
            None | Some(Err(trpo_env::Error::CannotSave)) => return self.restart(copy).map(|()| false),
            Some(restored) => restored.map_err(|cause| self.failure_of(copy, cause))?,
        }
        self.observations[copy * observation.len()..][..observation.len()].copy_from_slice(observation);
        self.memories[copy * memory.len()..][..memory.len()].copy_from_slice(memory);
        Ok(true)
    }

    /// This copy's last `steps` steps, which end here.
    pub(super) fn trajectory(&self, copy: usize, steps: usize, actor: &Actor) -> Trajectory {
        let next_row = || {
            let mut memory = self.memories[self.part(&self.memories, copy)].to_vec();
            actor.layout.unlink(&mut memory);
            actor.rows(self.observation(copy), &memory)
        };
        Trajectory { steps, cut_at: (!self.outcomes[copy].terminated).then(next_row) }
    }

    fn observation(&self, copy: usize) -> &[f32] {
        &self.observations[self.part(&self.observations, copy)]
    }

    /// Where a copy's values lie in a buffer that has a row for each.
    fn part(&self, buffer: &[f32], copy: usize) -> Range<usize> {
        let size = buffer.len() / self.copies();
        copy * size..(copy + 1) * size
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
