//! From raw observations to the actions that an environment takes.

use std::sync::Arc;

use trpo::{Family, InstructionSet};
use trpo_cpu::Evaluator;
use trpo_env::Space;

use crate::exploration::Exploration;
use crate::normalizer::Normalizer;
use crate::{Error, TrainedPolicy};

/// How an action is chosen from the policy's distribution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    pub(crate) exploration: Exploration,
    pub(crate) normalizer: Option<Arc<Normalizer>>,
    bounds: Option<Arc<ActionBounds>>,
    /// The rows that the network last saw.
    pub(crate) inputs: Vec<f32>,
    parameters: Vec<f32>,
    /// What was last drawn, before it was fitted to the action space. Likelihoods are of this.
    pub(crate) samples: Vec<f32>,
    /// What was last chosen, within the action space.
    actions: Vec<f32>,
}

/// The distribution that serves an action space.
pub(crate) fn family_for(space: &Space) -> Family {
    match *space {
        Space::Discrete(choices) => Family::Categorical { choices },
        Space::Box { .. } => Family::Gaussian { dimensions: space.size() },
    }
}

impl Actor {
    /// An actor for about `rows` observations at a time.
    pub(crate) fn new(policy: &TrainedPolicy, choice: Choice, rows: usize) -> Result<Self, Error> {
        let exploration = match choice {
            Choice::Sample => policy.exploration(),
            Choice::MostLikely => Exploration { correlation: 0.0, ..policy.exploration() },
        };
        let (network, family) = (exploration.policy(&policy.network)?, policy.family);
        Ok(Self {
            network: Evaluator::compile(network.graph(), &policy.theta, rows, InstructionSet::default())?,
            exploration,
            normalizer: policy.normalizer.clone(),
            bounds: ActionBounds::of(&policy.spec.action).map(Arc::new),
            inputs: vec![0.0; rows * exploration.row_size()],
            parameters: vec![0.0; rows * family.parameter_size()],
            samples: vec![0.0; rows * family.action_size()],
            actions: vec![0.0; rows * family.action_size()],
        })
    }

    /// The most likely action for one raw observation, within the action space. A choice is its index.
    /// It allocates no memory.
    pub fn act(&mut self, observation: &[f32]) -> Result<&[f32], Error> {
        let size = self.exploration.observation_size;
        if observation.len() != size || !observation.iter().all(|x| x.is_finite()) {
            return Err(Error::Usage(format!(
                "the observation must be {size} finite numbers, not {observation:?}"
            )));
        }
        let family = self.exploration.family;
        Ok(self.decide(observation, &mut [], |_, parameters, action| family.mode(parameters, action)))
    }

    pub(crate) fn set_parameters(&mut self, theta: &[f32]) {
        self.network.set_shared(theta);
    }

    /// The rows that the network would see for raw observations, each with its memory.
    pub(crate) fn rows(&self, observations: &[f32], memories: &[f32]) -> Vec<f32> {
        let mut rows = Vec::new();
        self.write_rows(observations, memories, &mut rows);
        rows
    }

    fn write_rows(&self, observations: &[f32], memories: &[f32], rows: &mut Vec<f32>) {
        let (size, memory_size) = (self.exploration.observation_size, self.exploration.memory_size());
        rows.resize(observations.len() + memories.len(), 0.0);
        for (index, row) in rows.chunks_mut(size + memory_size).enumerate() {
            let (observation, memory) = row.split_at_mut(size);
            observation.copy_from_slice(&observations[index * size..][..size]);
            self.normalizer.iter().for_each(|normalizer| normalizer.apply(observation));
            self.exploration.recall(observation, &memories[index * memory_size..][..memory_size], memory);
        }
    }

    /// Has `choose` write an action for each observation, given its index and its distribution, and renews its memory.
    pub(crate) fn decide(
        &mut self,
        observations: &[f32],
        memories: &mut [f32],
        mut choose: impl FnMut(usize, &[f32], &mut [f32]),
    ) -> &[f32] {
        let Exploration { observation_size, family, .. } = self.exploration;
        let (rows, mut inputs) = (observations.len() / observation_size, std::mem::take(&mut self.inputs));
        self.write_rows(observations, memories, &mut inputs);
        self.inputs = inputs;
        let (parameter_size, action_size) = (family.parameter_size(), family.action_size());
        self.parameters.resize(rows * parameter_size, 0.0);
        self.samples.resize(rows * action_size, 0.0);
        self.network.run(&self.inputs, &mut self.parameters);

        let (row_size, memory_size) = (self.exploration.row_size(), self.exploration.memory_size());
        for row in 0..rows {
            let parameters = &self.parameters[row * parameter_size..][..parameter_size];
            let sample = &mut self.samples[row * action_size..][..action_size];
            choose(row, parameters, sample);
            let memory = &mut memories[row * memory_size..][..memory_size];
            self.exploration.remember(&self.inputs[row * row_size..], sample, memory);
        }
        self.samples.clone_into(&mut self.actions);
        if let Some(bounds) = &self.bounds {
            self.actions.chunks_mut(action_size).for_each(|action| bounds.fit(action));
        }
        &self.actions
    }
}

/// Maps the policy's range, where [−1, 1] is the usual size of an action, onto a box. So a task
/// learns the same whatever its units.
pub(crate) struct ActionBounds {
    pub(crate) centre: Vec<f32>,
    pub(crate) scale: Vec<f32>,
    pub(crate) low: Vec<f32>,
    pub(crate) high: Vec<f32>,
}

impl ActionBounds {
    pub(crate) fn of(space: &Space) -> Option<Self> {
        let Space::Box { low, high } = space else { return None };
        // Environments often write "no bound" as the largest float.
        let map = |(&low, &high): (&f32, &f32)| match (low > f32::MIN, high < f32::MAX) {
            (true, true) => (low.midpoint(high), high.midpoint(-low)),
            (true, false) => ((low + 1.0).max(0.0), 1.0),
            (false, true) => ((high - 1.0).min(0.0), 1.0),
            (false, false) => (0.0, 1.0),
        };
        let (centre, scale) = low.iter().zip(high).map(map).unzip();
        Some(Self { centre, scale, low: low.clone(), high: high.clone() })
    }

    fn fit(&self, action: &mut [f32]) {
        for (i, value) in action.iter_mut().enumerate() {
            *value = (self.centre[i] + *value * self.scale[i]).clamp(self.low[i], self.high[i]);
        }
    }
}
