//! From raw observations to the actions that an environment takes.

use std::sync::Arc;

use rand::Rng;
use trpo::{Agent, Engine, Family, Forward, InstructionSet, TracedModule, Vector};
use trpo_cpu::Evaluator;

use crate::actions::ActionBounds;
use crate::encoding::Encoding;
use crate::error::usage;
use crate::normalizer::Normalizer;
use crate::row_layout::{Memory, RowLayout};
use crate::{Error, TrainedPolicy};

/// How an action is chosen from the policy's distribution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Choice {
    /// At random, as in training.
    Sample,
    /// The most likely one.
    MostLikely,
}

/// A policy ready to act, on the compiled CPU path. Each thread needs its own clone.
#[derive(Clone)]
pub struct Actor {
    network: Evaluator,
    /// In its place, for a large network: the same on a GPU, with its θ.
    gpu: Option<(Forward, Vector)>,
    /// A recurrent critic's next state, which only training needs.
    critic: Option<Evaluator>,
    choice: Choice,
    pub(crate) family: Family,
    pub(crate) layout: RowLayout,
    pub(crate) encoding: Arc<Encoding>,
    pub(crate) normalizer: Option<Arc<Normalizer>>,
    bounds: Arc<ActionBounds>,
    /// The rows that the network last saw.
    pub(crate) inputs: Vec<f32>,
    outputs: Vec<f32>,
    critic_states: Vec<f32>,
    /// What was last drawn, before it was fitted to the action space. Likelihoods are of this.
    pub(crate) samples: Vec<f32>,
    /// What was last chosen, within the action space.
    actions: Vec<f32>,
    /// The memory of [`act`](Self::act).
    state: Vec<f32>,
}

impl Choice {
    pub(crate) fn make(self, family: &Family, parameters: &[f32], rng: &mut impl Rng, action: &mut [f32]) {
        match self {
            Self::Sample => family.sample(parameters, rng, action),
            Self::MostLikely => family.mode(parameters, action),
        }
    }
}

impl Actor {
    /// An actor for about `rows` observations at a time, which also keeps this critic's state if it has one.
    pub(crate) fn new(
        policy: &TrainedPolicy,
        choice: Choice,
        rows: usize,
        critic: Option<&TracedModule>,
    ) -> Result<Self, Error> {
        let (layout, family) = (policy.layout(choice, critic), policy.family.clone());
        let compile = |network: TracedModule, theta: &[f32]| {
            Ok::<_, Error>(Evaluator::compile(network.graph(), theta, rows, InstructionSet::default())?)
        };
        let critic = critic.filter(|critic| critic.output_width() > 1);
        Ok(Self {
            network: compile(layout.policy(&policy.network, &family, None)?, &policy.theta)?,
            critic: critic
                .map(|critic| compile(layout.critic_state(critic)?, &vec![0.0; critic.parameter_count()]))
                .transpose()?,
            gpu: None,
            choice,
            layout,
            encoding: Arc::new(policy.encoding()),
            normalizer: policy.normalizer.clone(),
            bounds: Arc::new(ActionBounds::of(&policy.spec.action)),
            inputs: vec![0.0; rows * layout.row_size()],
            outputs: vec![0.0; rows * policy.network.output_width()],
            critic_states: Vec::new(),
            samples: vec![0.0; rows * family.action_size()],
            actions: vec![0.0; rows * family.action_size()],
            state: vec![0.0; layout.memory_size()],
            family,
        })
    }

    pub(crate) fn move_to(&mut self, gpu: &Engine, policy: &TrainedPolicy) -> Result<(), Error> {
        let network = self.layout.policy(&policy.network, &self.family, None)?;
        self.gpu = Some((Forward::new(gpu, network)?, policy.theta.clone().into()));
        Ok(())
    }

    /// The most likely action for one raw observation, followed by its mask if the policy has one. The
    /// action lies within its space, and a choice is its index. It allocates no memory.
    ///
    /// A recurrent policy remembers each call until it is [`reset`](Self::reset).
    pub fn act(&mut self, observation: &[f32]) -> Result<&[f32], Error> {
        self.encoding.check(observation, 1)?;
        let mut state = std::mem::take(&mut self.state);
        let decided = self
            .decide(observation, &mut state, |_, family, parameters, action| family.mode(parameters, action))
            .map(drop);
        self.state = state;
        decided.map(|()| &self.actions[..])
    }

    /// Forgets the past, as at the start of an episode.
    pub fn reset(&mut self) {
        self.state.fill(0.0);
    }

    /// The values that it remembers for each environment, which may be none.
    pub fn state_size(&self) -> usize {
        self.layout.memory_size()
    }

    /// An action for each of several environments, chosen as it was compiled to choose. Their `states` are
    /// renewed, and must be zero at the start of an episode.
    pub fn act_on_each(
        &mut self,
        observations: &[f32],
        states: &mut [f32],
        rng: &mut impl Rng,
    ) -> Result<&[f32], Error> {
        let (rows, choice) = (observations.len().div_ceil(self.layout.input_size), self.choice);
        self.encoding.check(observations, rows)?;
        if states.len() != rows * self.state_size() || !all_finite(states) {
            return Err(usage(format!(
                "the state must be {} finite numbers for each observation",
                self.state_size()
            )));
        }
        self.decide(observations, states, |_, family, parameters, action| {
            choice.make(family, parameters, rng, action)
        })
    }

    /// Takes up the agent's present parameters.
    pub(crate) fn follow(&mut self, agent: &Agent) -> Result<(), Error> {
        match &mut self.gpu {
            Some((_, theta)) => theta.clone_from(agent.policy.parameters()),
            None => self.network.set_shared(&agent.policy.parameters().to_vec()?),
        }
        if let Some((evaluator, critic)) = self.critic.as_mut().zip(agent.critic.as_ref()) {
            evaluator.set_shared(&critic.parameters().to_vec()?);
        }
        Ok(())
    }

    /// The rows that the network would see for raw observations, each with its memory.
    pub(crate) fn rows(&self, observations: &[f32], memories: &[f32]) -> Vec<f32> {
        let mut rows = Vec::new();
        self.write_rows(observations, memories, &mut rows);
        rows
    }

    fn write_rows(&self, observations: &[f32], memories: &[f32], rows: &mut Vec<f32>) {
        let (size, memory_size) = (self.layout.input_size, self.layout.memory_size());
        rows.resize(observations.len() + memories.len(), 0.0);
        for (index, row) in rows.chunks_mut(size + memory_size).enumerate() {
            let (observation, past) = row.split_at_mut(size);
            observation.copy_from_slice(&observations[index * size..][..size]);
            self.normalizer
                .iter()
                .for_each(|normalizer| normalizer.apply(observation, self.encoding.numbers()));
            if memory_size > 0 {
                past.copy_from_slice(&memories[index * memory_size..][..memory_size]);
            }
            if let Memory::Noise(noise) = self.layout.memory {
                noise.stand_in(observation, past);
            }
        }
    }

    /// Has `choose` write an action for each observation, given its index and its distribution, and
    /// renews its memory.
    pub(crate) fn decide(
        &mut self,
        observations: &[f32],
        memories: &mut [f32],
        mut choose: impl FnMut(usize, &Family, &[f32], &mut [f32]),
    ) -> Result<&[f32], Error> {
        let (rows, mut inputs) =
            (observations.len() / self.layout.input_size, std::mem::take(&mut self.inputs));
        self.write_rows(observations, memories, &mut inputs);
        self.inputs = inputs;
        let (parameter_size, action_size) = (self.family.parameter_size(), self.family.action_size());
        let (state_size, critic_size) = if let Memory::States { policy, critic } = self.layout.memory {
            (policy, critic)
        } else {
            (0, 0)
        };
        let output_size = parameter_size + state_size;
        self.outputs.resize(rows * output_size, 0.0);
        self.samples.resize(rows * action_size, 0.0);
        match &self.gpu {
            Some((network, theta)) => self.outputs = network.run(theta, &self.inputs)?,
            None => self.network.run(&self.inputs, &mut self.outputs),
        }
        if let Some(critic) = &mut self.critic {
            self.critic_states.resize(rows * critic_size, 0.0);
            critic.run(&self.inputs, &mut self.critic_states);
        }

        let (row_size, memory_size) = (self.layout.row_size(), self.layout.memory_size());
        for row in 0..rows {
            let (parameters, state) =
                self.outputs[row * output_size..][..output_size].split_at(parameter_size);
            let sample = &mut self.samples[row * action_size..][..action_size];
            choose(row, &self.family, parameters, sample);
            let memory = &mut memories[row * memory_size..][..memory_size];
            match self.layout.memory {
                Memory::Nothing => {}
                Memory::Noise(noise) => noise.remember(&self.inputs[row * row_size..], sample, memory),
                Memory::States { .. } => {
                    memory[..state_size].copy_from_slice(state);
                    memory[state_size] = 1.0;
                    memory[state_size + 1..]
                        .copy_from_slice(&self.critic_states[row * critic_size..][..critic_size]);
                }
            }
        }
        self.samples.clone_into(&mut self.actions);
        self.actions.chunks_mut(action_size).for_each(|action| self.bounds.fit(action));
        Ok(&self.actions)
    }
}

/// With no early exit, so that it runs on vectors.
pub(crate) fn all_finite(values: &[f32]) -> bool {
    values.iter().fold(true, |finite, value| finite & value.is_finite())
}
