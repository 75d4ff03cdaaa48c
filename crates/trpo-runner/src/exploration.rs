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
use trpo_graph::{Builder, ROWS, trace};

use crate::Error;
use crate::error::usage;

/// Noise with a ρ above 0.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Exploration {
    pub(crate) observation_size: usize,
    pub(crate) action_size: usize,
    pub(crate) correlation: f32,
}

impl Exploration {
    /// The values that ρ may take.
    pub(crate) const CORRELATIONS: std::ops::RangeInclusive<f64> = 0.0..=0.999;

    pub(crate) fn memory_size(self) -> usize {
        self.observation_size + self.action_size + 1
    }

    /// Fills in the memory that follows from sampling an action in this row.
    pub(crate) fn remember(self, row: &[f32], sample: &[f32], memory: &mut [f32]) {
        let values = row[..self.observation_size].iter().chain(sample).chain([&self.correlation]);
        memory.iter_mut().zip(values).for_each(|(to, &from)| *to = from);
    }

    /// With no step before, the network must still get an input that it can take, as 0 · NaN is NaN.
    pub(crate) fn stand_in(self, observation: &[f32], past: &mut [f32]) {
        if past.last() == Some(&0.0) {
            past[..self.observation_size].copy_from_slice(observation);
        }
    }

    /// A policy of observations as a policy of rows.
    pub(crate) fn policy(self, network: &TracedModule, family: &Family) -> Result<TracedModule, Error> {
        let Self { observation_size: size, action_size, .. } = self;
        let parameters = [ROWS, family.parameter_size()];
        let given = trace(&[&parameters, &parameters, &[ROWS, action_size + 1]], |inputs| {
            let [now, before] = [0, 1].map(|index| Distribution::from_parameters(family, inputs.get(index)));
            let past = inputs.get::<2>(2);
            let (action, correlation) =
                (past.clone().narrow(1, 0, action_size), past.narrow(1, action_size, 1));
            Vec::from_iter(now.after(&before, action, correlation).map(|given| given.parameters()))
        })?;
        if given.outputs().is_empty() || network.output_width() != family.parameter_size() {
            return Err(usage(
                "`policy.noise_correlation` must be 0, since only continuous actions with a Gaussian and no memory have such noise",
            ));
        }
        let (mut b, width) = (Builder::default(), size + self.memory_size());
        let (theta, rows) = (b.input(&[network.parameter_count()]), b.input(&[ROWS, width]));
        let [now, before] = [0, size].map(|start| {
            let observations = b.slice(rows, 1, start..start + size);
            b.call(network.graph(), &[theta, observations])[0]
        });
        let past = b.slice(rows, 1, 2 * size..width);
        let result = b.call(&given, &[now, before, past]);
        Ok(network.with_graph(b.finish(&result))?)
    }
}
