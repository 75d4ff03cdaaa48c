//! Distributions over actions. Their formulas are ordinary Burn code, which is traced and
//! differentiated together with the network.

mod categorical;
mod gaussian;

use burn::tensor::Tensor;
use rand::Rng;
use serde::{Deserialize, Serialize};

/// A kind of distribution, which says what a row of parameters means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Family {
    /// One of several choices. The parameters are logits; an action is the choice's index.
    Categorical {
        /// How many choices there are.
        choices: usize,
    },
    /// Independent normal variables. The parameters are all the means, then every log σ.
    Gaussian {
        /// How many variables there are.
        dimensions: usize,
    },
}

/// A distribution over actions for each row.
#[derive(Clone, Debug)]
pub struct Distribution {
    family: Family,
    parameters: Tensor<2>,
}

impl Distribution {
    /// From logits `[rows, choices]`.
    pub fn categorical(logits: Tensor<2>) -> Self {
        Self { family: Family::Categorical { choices: logits.dims()[1] }, parameters: logits }
    }

    /// From means `[rows, dimensions]`, and log σ of that shape or, for all rows, `[dimensions]`.
    pub fn gaussian<const D: usize>(mean: Tensor<2>, log_std: Tensor<D>) -> Self {
        let (family, log_std) =
            (Family::Gaussian { dimensions: mean.dims()[1] }, log_std.expand(mean.dims()));
        Self { family, parameters: Tensor::cat(vec![mean, log_std], 1) }
    }

    /// From parameters `[rows, family.parameter_size()]`.
    pub fn from_parameters(family: Family, parameters: Tensor<2>) -> Self {
        Self { family, parameters }
    }

    /// Its kind.
    pub fn family(&self) -> Family {
        self.family
    }

    /// Its parameters, `[rows, family.parameter_size()]`.
    pub fn parameters(&self) -> Tensor<2> {
        self.parameters.clone()
    }

    /// Draws an action for each row, and returns them row after row.
    pub fn sample(&self, rng: &mut impl Rng) -> Vec<f32> {
        let (family, parameters) = (self.family, self.parameters().into_data().iter().collect::<Vec<f32>>());
        let mut actions = vec![0.0; self.parameters.dims()[0] * family.action_size()];
        for (row, action) in
            parameters.chunks(family.parameter_size()).zip(actions.chunks_mut(family.action_size()))
        {
            family.sample(row, rng, action);
        }
        actions
    }

    /// This Gaussian given the step before, when a share ρ of the noise carries over. No other family
    /// has noise to carry.
    ///
    /// That step took `action` from `before`. `correlation` is ρ, `[rows, 1]`, from 0 to below 1.
    pub fn after(&self, before: &Self, action: Tensor<2>, correlation: Tensor<2>) -> Option<Self> {
        let Family::Gaussian { .. } = self.family else { return None };
        let parameters = gaussian::after(self.parameters(), before.parameters(), action, correlation);
        Some(Self { family: self.family, parameters })
    }

    /// The most likely action, `[rows, family.action_size()]`.
    pub fn mode(&self) -> Tensor<2> {
        match self.family {
            Family::Categorical { .. } => categorical::modes(self.parameters()),
            Family::Gaussian { dimensions } => self.parameters().narrow(1, 0, dimensions),
        }
    }

    /// log π(a), `[rows, 1]`, of actions `[rows, family.action_size()]`.
    pub fn log_prob(&self, actions: Tensor<2>) -> Tensor<2> {
        match self.family {
            Family::Categorical { .. } => categorical::log_prob(self.parameters(), actions),
            Family::Gaussian { .. } => gaussian::log_prob(self.parameters(), actions),
        }
    }

    /// KL(self ‖ other), `[rows, 1]`, summed over action dimensions. Both must be of one family.
    pub fn kl(&self, other: &Self) -> Tensor<2> {
        match self.family {
            Family::Categorical { .. } => categorical::kl(self.parameters(), other.parameters()),
            Family::Gaussian { .. } => gaussian::kl(self.parameters(), other.parameters()),
        }
    }

    /// The entropy, `[rows, 1]`.
    pub fn entropy(&self) -> Tensor<2> {
        match self.family {
            Family::Categorical { .. } => categorical::entropy(self.parameters()),
            Family::Gaussian { .. } => gaussian::entropy(self.parameters()),
        }
    }
}

impl Family {
    /// Values in a row of parameters.
    pub fn parameter_size(self) -> usize {
        match self {
            Self::Categorical { choices } => choices,
            Self::Gaussian { dimensions } => 2 * dimensions,
        }
    }

    /// Values in an action.
    pub fn action_size(self) -> usize {
        match self {
            Self::Categorical { .. } => 1,
            Self::Gaussian { dimensions } => dimensions,
        }
    }

    /// For a Gaussian with this entropy, the geometric mean of its σ.
    pub fn std_at_entropy(self, entropy: f64) -> Option<f64> {
        let Self::Gaussian { dimensions } = self else { return None };
        Some((entropy / dimensions as f64 - f64::from(gaussian::UNIT_ENTROPY)).exp())
    }

    /// Whether this can be one of an action's values.
    pub fn allows(self, value: f32) -> bool {
        match self {
            Self::Categorical { choices } => (value as usize) < choices && value as usize as f32 == value,
            Self::Gaussian { .. } => value.is_finite(),
        }
    }

    /// Draws an action from the distribution with this row of parameters.
    pub fn sample(self, parameters: &[f32], rng: &mut impl Rng, action: &mut [f32]) {
        match self {
            Self::Categorical { .. } => action[0] = categorical::sample(parameters, rng) as f32,
            Self::Gaussian { .. } => gaussian::sample(parameters, rng, action),
        }
    }

    /// The most likely action of the distribution with this row of parameters.
    pub fn mode(self, parameters: &[f32], action: &mut [f32]) {
        match self {
            Self::Categorical { .. } => action[0] = categorical::mode(parameters) as f32,
            Self::Gaussian { dimensions } => action.copy_from_slice(&parameters[..dimensions]),
        }
    }
}
