//! What a row of a distribution's parameters means, and acting on such a row.

use std::ops::Range;

use rand::Rng;
use serde::{Deserialize, Serialize};

use super::{beta, categorical, gaussian};

/// A kind of distribution, which says what a row of parameters means.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Family {
    /// One of several choices. The parameters are logits; an action is the choice's index.
    Categorical {
        /// How many choices there are.
        choices: usize,
    },
    /// Several independent categorical variables of one size, with their logits in turn.
    MultiCategorical {
        /// How many variables there are.
        variables: usize,
        /// How many choices each has.
        choices: usize,
    },
    /// Independent normal variables. The parameters are all the means, then every log σ.
    Gaussian {
        /// How many variables there are.
        dimensions: usize,
    },
    /// Independent Beta variables on [−1, 1]. The parameters are every α, then every β.
    Beta {
        /// How many variables there are.
        dimensions: usize,
    },
    /// Independent parts, with their parameters in turn and their actions in turn.
    Joint(Vec<Family>),
}

/// A family that is not joint, and its place in a row.
pub(crate) struct Part<'a> {
    pub(crate) family: &'a Family,
    pub(crate) parameters: Range<usize>,
    pub(crate) action: Range<usize>,
}

impl Family {
    /// The family of these independent parts, in its shortest form.
    pub fn joint(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut merged: Vec<Self> = Vec::new();
        for whole in parts {
            for Part { family, .. } in whole.parts() {
                // Only logits lie in the same order whether they are merged or not.
                match (merged.last().and_then(Self::choices), family.choices()) {
                    (Some((before, size)), Some((more, choices))) if size == choices => {
                        merged.pop();
                        merged.push(Self::MultiCategorical { variables: before + more, choices });
                    }
                    (_, Some((1, choices))) => merged.push(Self::Categorical { choices }),
                    _ => merged.push(family.clone()),
                }
            }
        }
        if merged.len() == 1 { merged.remove(0) } else { Self::Joint(merged) }
    }

    /// Values in a row of parameters.
    pub fn parameter_size(&self) -> usize {
        match self {
            Self::Categorical { choices } => *choices,
            Self::MultiCategorical { variables, choices } => variables * choices,
            Self::Gaussian { dimensions } | Self::Beta { dimensions } => 2 * dimensions,
            Self::Joint(parts) => parts.iter().map(Self::parameter_size).sum(),
        }
    }

    /// Values in an action.
    pub fn action_size(&self) -> usize {
        match self {
            Self::Categorical { .. } => 1,
            Self::MultiCategorical { variables: size, .. }
            | Self::Gaussian { dimensions: size }
            | Self::Beta { dimensions: size } => *size,
            Self::Joint(parts) => parts.iter().map(Self::action_size).sum(),
        }
    }

    /// The family of each value of an action, alone.
    pub fn variables(&self) -> Vec<Self> {
        match (self, self.choices()) {
            (Self::Joint(parts), _) => parts.iter().flat_map(Self::variables).collect(),
            (_, Some((variables, choices))) => vec![Self::Categorical { choices }; variables],
            (Self::Beta { dimensions }, _) => vec![Self::Beta { dimensions: 1 }; *dimensions],
            _ => vec![Self::Gaussian { dimensions: 1 }; self.action_size()],
        }
    }

    /// For a Gaussian with this entropy, the geometric mean of its σ.
    pub fn std_at_entropy(&self, entropy: f64) -> Option<f64> {
        let Self::Gaussian { dimensions } = *self else { return None };
        Some((entropy / dimensions as f64 - f64::from(gaussian::UNIT_ENTROPY)).exp())
    }

    /// Whether this is one of its actions.
    pub fn allows(&self, action: &[f32]) -> bool {
        match (self, self.choices()) {
            (Self::Joint(_), _) => self.parts().all(|part| part.family.allows(&action[part.action])),
            (_, Some((_, choices))) => {
                action.iter().all(|&x| (x as usize) < choices && x as usize as f32 == x)
            }
            (Self::Beta { .. }, _) => action.iter().all(|x| x.abs() <= 1.0),
            _ => action.iter().all(|x| x.is_finite()),
        }
    }

    /// Draws an action from the distribution with this row of parameters.
    pub fn sample(&self, parameters: &[f32], rng: &mut impl Rng, action: &mut [f32]) {
        match *self {
            Self::Categorical { choices } | Self::MultiCategorical { choices, .. } => {
                for (value, logits) in action.iter_mut().zip(parameters.chunks(choices)) {
                    *value = categorical::sample(logits, rng) as f32;
                }
            }
            Self::Gaussian { .. } => gaussian::sample(parameters, rng, action),
            Self::Beta { dimensions } => {
                for (i, value) in action[..dimensions].iter_mut().enumerate() {
                    *value = beta::sample(parameters[i], parameters[dimensions + i], rng);
                }
            }
            Self::Joint(_) => {
                for part in self.parts() {
                    part.family.sample(&parameters[part.parameters], rng, &mut action[part.action]);
                }
            }
        }
    }

    /// The most likely action of the distribution with this row of parameters.
    pub fn mode(&self, parameters: &[f32], action: &mut [f32]) {
        match *self {
            Self::Categorical { choices } | Self::MultiCategorical { choices, .. } => {
                for (value, logits) in action.iter_mut().zip(parameters.chunks(choices)) {
                    *value = categorical::mode(logits) as f32;
                }
            }
            Self::Gaussian { dimensions } => action.copy_from_slice(&parameters[..dimensions]),
            Self::Beta { dimensions } => {
                for (i, value) in action[..dimensions].iter_mut().enumerate() {
                    *value = beta::mode(parameters[i], parameters[dimensions + i]);
                }
            }
            Self::Joint(_) => {
                for part in self.parts() {
                    part.family.mode(&parameters[part.parameters], &mut action[part.action]);
                }
            }
        }
    }

    /// If it is discrete: how many variables it has, and the choices of each.
    pub(crate) fn choices(&self) -> Option<(usize, usize)> {
        match *self {
            Self::Categorical { choices } => Some((1, choices)),
            Self::MultiCategorical { variables, choices } => Some((variables, choices)),
            _ => None,
        }
    }

    pub(crate) fn parts(&self) -> impl Iterator<Item = Part<'_>> {
        let families = if let Self::Joint(parts) = self { parts } else { std::slice::from_ref(self) };
        families.iter().scan([0, 0], |ends, family| {
            let [parameters, action] = *ends;
            *ends = [parameters + family.parameter_size(), action + family.action_size()];
            Some(Part { family, parameters: parameters..ends[0], action: action..ends[1] })
        })
    }
}
