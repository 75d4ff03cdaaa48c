//! What an environment declares about itself.

use serde::{Deserialize, Serialize};

use crate::{Error, Space};

/// Beyond this, an `f32` cannot hold every index.
const MAX_CHOICES: usize = 1 << f32::MANTISSA_DIGITS;

/// An environment's spaces and time limit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    /// What the agent sees. It must be a [`Space::Box`].
    pub observation: Space,
    /// What the agent can do.
    pub action: Space,
    /// The step at which an episode is truncated. The caller enforces it, not the environment.
    pub max_episode_steps: usize,
}

impl Spec {
    /// Checks that both spaces hold at least one value, that the observation is a box, and that
    /// the time limit allows a step.
    pub fn validate(&self) -> Result<(), Error> {
        let invalid = |part, reason| Error::InvalidSpec { part, reason };
        check_observation(&self.observation).map_err(|reason| invalid("observation space", reason))?;
        check_space(&self.action).map_err(|reason| invalid("action space", reason))?;
        if self.max_episode_steps == 0 {
            return Err(invalid("time limit", "max_episode_steps must be at least 1".into()));
        }
        Ok(())
    }
}

fn check_observation(space: &Space) -> Result<(), String> {
    match space {
        Space::Discrete(choices) => {
            Err(format!("it must be a Box, not {space}; encode the state one-hot in a Box({choices})"))
        }
        Space::Box { .. } => check_space(space),
    }
}

fn check_space(space: &Space) -> Result<(), String> {
    match space {
        Space::Discrete(1..=MAX_CHOICES) => Ok(()),
        Space::Discrete(choices) => Err(format!("it must have 1 to {MAX_CHOICES} choices, not {choices}")),
        Space::Box { low, high } => check_bounds(low, high),
    }
}

fn check_bounds(low: &[f32], high: &[f32]) -> Result<(), String> {
    if low.len() != high.len() {
        return Err(format!("it has {} lower and {} upper bounds", low.len(), high.len()));
    }
    if low.is_empty() {
        return Err("it has no elements".into());
    }
    for (element, (&low, &high)) in low.iter().zip(high).enumerate() {
        // NaN fails each of these comparisons.
        let holds_a_number = low <= high && low < f32::INFINITY && high > f32::NEG_INFINITY;
        if !holds_a_number {
            return Err(format!("element {element} has bounds [{low}, {high}], which hold no number"));
        }
    }
    Ok(())
}
