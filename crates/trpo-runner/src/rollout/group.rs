//! A few environments that one thread steps together.

use std::ops::Range;

use rand::Rng;
use serde::{Deserialize, Serialize};
use trpo::{Family, Trajectory};
use trpo_env::{Factory, Outcome, Purpose, Scene, Spec, Stream, VectorEnvironment};

use crate::actor::all_finite;
use crate::row_layout::RowLayout;
use crate::{Actor, Choice, Episode, Error, TrainedPolicy};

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
    /// What each copy had learned at the end of the last whole rollout.
    pub(super) learned: Vec<Option<String>>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct RunningEpisode {
    pub(crate) total_reward: f64,
    pub(crate) length: usize,
    /// Its steps before the present trajectory, if the environment has ended one within it.
    #[serde(default)]
    trajectory_start: usize,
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
    /// One training copy for each stream, each at the start of an episode.
    pub(crate) fn new(
        factory: &Factory,
        spec: &Spec,
        actor: &Actor,
        first: usize,
        streams: Vec<Stream>,
    ) -> Result<Self, Error> {
        let mut group = Self::closed(factory, spec, actor, first, streams);
        group.open(factory, Purpose::Training).map(|()| group)
    }

    /// One copy in which to score a policy, at the start of an episode.
    pub(crate) fn for_evaluation(
        factory: &Factory,
        policy: &TrainedPolicy,
        actor: &Actor,
        index: usize,
        stream: Stream,
    ) -> Result<Self, Error> {
        let mut group = Self::closed(factory, policy.spec(), actor, index, vec![stream]);
        group.learned[0].clone_from(&policy.learned);
        group.open(factory, Purpose::Evaluation).map(|()| group)
    }

    fn closed(factory: &Factory, spec: &Spec, actor: &Actor, first: usize, streams: Vec<Stream>) -> Self {
        let copies = streams.len();
        let limit = spec.max_episode_steps;
        let ends_itself = factory.keeps_time_limit() && limit == factory.spec().max_episode_steps;
        Self {
            name: factory.name().to_owned(),
            first,
            environments: Box::new(Closed),
            streams,
            time_limit: if ends_itself { usize::MAX } else { limit },
            steps_taken: 0,
            observations: vec![0.0; copies * spec.input_size()],
            memories: vec![0.0; copies * actor.layout.memory_size()],
            outcomes: vec![Outcome::default(); copies],
            episodes: vec![RunningEpisode::default(); copies],
            waiting: vec![false; copies],
            learned: vec![None; copies],
        }
    }

    /// Makes the copies anew, with what they had learned, and starts their episodes.
    pub(super) fn open(&mut self, factory: &Factory, purpose: Purpose) -> Result<(), Error> {
        // The old ones go first, since they may hold a port or a licence.
        self.environments = Box::new(Closed);
        let seed = self.streams[0].clone().next_u64();
        self.environments =
            factory.make_for(purpose, self.copies(), seed).map_err(|cause| self.failure(cause))?;
        self.outcomes.fill(Outcome::default());
        self.restart_all()?;
        self.adopt_learned()
    }

    /// Gives the copies what is noted in `learned`, if anything, and then starts new episodes.
    pub(super) fn adopt_learned(&mut self) -> Result<(), Error> {
        if self.learned.iter().all(Option::is_none) {
            return Ok(());
        }
        for (copy, learned) in self.learned.iter().enumerate() {
            let Some(learned) = learned else { continue };
            self.environments.adopt(copy, learned).map_err(|cause| self.failure_of(copy, cause))?;
        }
        self.restart_all()
    }

    pub(super) fn note_learned(&mut self) -> Result<(), Error> {
        for copy in 0..self.copies() {
            self.learned[copy] =
                self.environments.learned(copy).map_err(|cause| self.failure_of(copy, cause))?;
        }
        Ok(())
    }

    /// Does a stretch of resets and steps.
    pub(crate) fn stretch<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.environments.enter().map_err(|cause| self.failure(cause))?;
        let result = work(self);
        let left = self.environments.leave().map_err(|cause| self.failure(cause));
        result.and_then(|value| left.map(|()| value))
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
        stepped.map_err(|cause| self.failure(cause))?;
        for copy in 0..self.copies() {
            if std::mem::take(&mut self.waiting[copy]) {
                self.outcomes[copy] = Outcome::default();
                self.forget(copy);
                continue;
            }
            let (outcome, episode) = (&mut self.outcomes[copy], &mut self.episodes[copy]);
            episode.total_reward += self.environments.score(copy).unwrap_or(outcome.reward);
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

    pub(super) fn restart_all(&mut self) -> Result<(), Error> {
        self.stretch(|group| (0..group.copies()).try_for_each(|copy| group.restart(copy)))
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

    /// Whether nothing after the last step counts toward its return.
    fn is_terminal(&self, copy: usize) -> bool {
        self.outcomes[copy].terminated || self.environments.ends_trajectory(copy)
    }

    /// Whether the last step ended this copy's trajectory, with its episode or within it.
    pub(super) fn has_ended_trajectory(&self, copy: usize) -> bool {
        self.outcomes[copy].truncated || self.is_terminal(copy)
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

    /// This copy's present trajectory, of which the batch holds at most `most_steps` steps.
    pub(super) fn take_trajectory(&mut self, copy: usize, most_steps: usize, actor: &Actor) -> Trajectory {
        let is_terminal = self.is_terminal(copy);
        let episode = &mut self.episodes[copy];
        let steps = episode.length.saturating_sub(episode.trajectory_start).min(most_steps);
        if is_terminal {
            episode.trajectory_start = episode.length;
        }
        self.trajectory(copy, steps, actor)
    }

    /// This copy's last `steps` steps, which end here.
    pub(super) fn trajectory(&self, copy: usize, steps: usize, actor: &Actor) -> Trajectory {
        let next_row = || {
            let mut memory = self.memories[self.part(&self.memories, copy)].to_vec();
            actor.layout.unlink(&mut memory);
            actor.rows(self.observation(copy), &memory)
        };
        Trajectory { steps, cut_at: (!self.is_terminal(copy)).then(next_row) }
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

    fn failure(&self, cause: trpo_env::Error) -> Error {
        self.failure_among(0..self.copies(), cause)
    }

    fn failure_of(&self, copy: usize, cause: trpo_env::Error) -> Error {
        self.failure_among(copy..copy + 1, cause)
    }

    fn failure_among(&self, copies: Range<usize>, cause: trpo_env::Error) -> Error {
        let first = self.first + copies.start;
        let last = self.first + copies.end - 1;
        let copy = if first == last { first.to_string() } else { format!("{first} to {last}") };
        Error::Environment { name: self.name.clone(), copy, step: self.steps_taken, cause }
    }
}

/// Stands in for copies that have yet to be made.
struct Closed;

impl VectorEnvironment for Closed {
    fn reset(&mut self, _: usize, _: &mut Stream, _: &mut [f32]) -> Result<(), trpo_env::Error> {
        Err(trpo_env::Error::NoCopies)
    }

    fn step(
        &mut self,
        _: &[f32],
        _: &mut [Stream],
        _: &mut [f32],
        _: &mut [Outcome],
    ) -> Result<(), trpo_env::Error> {
        Err(trpo_env::Error::NoCopies)
    }
}
