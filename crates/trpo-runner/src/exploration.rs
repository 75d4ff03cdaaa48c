//! Exploration that lasts over several steps: an autoregressive policy (Korenkevych et al., 2019).
//!
//! Noise that carries over makes each action depend on the one before. So a row is
//!
//! ```text
//! [observation, previous observation, previous action, ρ]        ρ = 0 at an episode's start
//! ```
//!
//! and the policy gives the action's distribution *given* that past. The product of those is the exact
//! likelihood of a trajectory, and their KLs add up to its exact KL, so the step needs no change.

use trpo::{Distribution, Family, TracedModule};
use trpo_graph::{Builder, Id, ROWS, trace};

use crate::Error;

/// The layout of rows, for one policy and one ρ. With ρ = 0, a row is just the observation.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Exploration {
    pub(crate) observation_size: usize,
    pub(crate) family: Family,
    pub(crate) correlation: f32,
}

impl Exploration {
    /// The values that ρ may take.
    pub(crate) const CORRELATIONS: std::ops::RangeInclusive<f64> = 0.0..=0.999;

    /// Values that an environment keeps from one step for the next. They are all 0 at an episode's start.
    pub(crate) fn memory_size(self) -> usize {
        if self.correlation == 0.0 { 0 } else { self.observation_size + self.family.action_size() + 1 }
    }

    pub(crate) fn row_size(self) -> usize {
        self.observation_size + self.memory_size()
    }

    /// Fills in the memory that follows from sampling an action in this row.
    pub(crate) fn remember(self, row: &[f32], sample: &[f32], memory: &mut [f32]) {
        let values = row[..self.observation_size].iter().chain(sample).chain([&self.correlation]);
        memory.iter_mut().zip(values).for_each(|(to, &from)| *to = from);
    }

    /// Fills in the part of a row that follows its observation.
    pub(crate) fn recall(self, observation: &[f32], memory: &[f32], past: &mut [f32]) {
        past.copy_from_slice(memory);
        // With no step before, the network must still get an input that it can take, as 0 · NaN is NaN.
        if memory.last() == Some(&0.0) {
            past[..self.observation_size].copy_from_slice(observation);
        }
    }

    /// A policy of observations as a policy of rows.
    pub(crate) fn policy(self, network: &TracedModule) -> Result<TracedModule, Error> {
        let (size, action_size) = (self.observation_size, self.family.action_size());
        self.on_rows(network, |b, theta, rows, now| {
            let parameters = [ROWS, self.family.parameter_size()];
            let given = trace(&[&parameters, &parameters, &[ROWS, action_size + 1]], |inputs| {
                let [now, before] =
                    [0, 1].map(|index| Distribution::from_parameters(self.family, inputs.get(index)));
                let past = inputs.get::<2>(2);
                let (action, correlation) =
                    (past.clone().narrow(1, 0, action_size), past.narrow(1, action_size, 1));
                Vec::from_iter(now.after(&before, action, correlation).map(|given| given.parameters()))
            })?;
            let (previous, past) =
                (b.slice(rows, 1, size..2 * size), b.slice(rows, 1, 2 * size..self.row_size()));
            let before = b.call(network.graph(), &[theta, previous])[0];
            b.call(&given, &[now, before, past]).pop().ok_or_else(|| {
                Error::Usage(
                    "`policy.noise_correlation` must be 0, since only continuous actions have noise".into(),
                )
            })
        })
    }

    /// A critic of observations as a critic of rows.
    pub(crate) fn critic(self, network: &TracedModule) -> Result<TracedModule, Error> {
        self.on_rows(network, |_, _, _, values| Ok(values))
    }

    /// `finish` is given θ, the rows, and the network's result on their observations.
    fn on_rows(
        self,
        network: &TracedModule,
        finish: impl FnOnce(&mut Builder, Id, Id, Id) -> Result<Id, Error>,
    ) -> Result<TracedModule, Error> {
        if self.memory_size() == 0 {
            return Ok(network.clone());
        }
        let mut b = Builder::default();
        let (theta, rows) = (b.input(&[network.parameter_count()]), b.input(&[ROWS, self.row_size()]));
        let observations = b.slice(rows, 1, 0..self.observation_size);
        let now = b.call(network.graph(), &[theta, observations])[0];
        let result = finish(&mut b, theta, rows, now)?;
        Ok(network.with_graph(b.finish(&[result]))?)
    }
}
