//! What an environment declares about itself.

use serde::{Deserialize, Serialize};

use crate::{Error, Leaf, Space};

/// The most elements of a space, and options of a choice. Beyond it, an `f32` cannot hold every index.
pub(crate) const MAX_SIZE: usize = 1 << f32::MANTISSA_DIGITS;

/// An environment's spaces and time limit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    /// What the agent sees.
    pub observation: Space,
    /// What the agent can do.
    pub action: Space,
    /// The step at which an episode is truncated. The caller enforces it, not the environment.
    pub max_episode_steps: usize,
    /// Whether each observation is followed by an action mask: for each option of each of the action's
    /// choices, 1 if it is allowed and 0 if not. A bit of a `MultiBinary` has two options.
    #[serde(default)]
    pub masked: bool,
}

impl Spec {
    /// A spec with no action mask.
    pub fn new(observation: Space, action: Space, max_episode_steps: usize) -> Self {
        Self { observation, action, max_episode_steps, masked: false }
    }

    /// The same with an action mask.
    pub fn with_mask(self) -> Self {
        Self { masked: true, ..self }
    }

    /// The values that an environment writes at each step: the observation's, then the mask's.
    pub fn input_size(&self) -> usize {
        self.observation.size() + if self.masked { self.action.choices().iter().sum() } else { 0 }
    }

    /// Checks that both spaces hold at least one value, and that the time limit allows a step.
    pub fn validate(&self) -> Result<(), Error> {
        let invalid = |part, reason| Error::InvalidSpec { part, reason };
        check_space(&self.observation).map_err(|reason| invalid("observation space", reason))?;
        check_space(&self.action).map_err(|reason| invalid("action space", reason))?;
        if self.masked && self.action.choices().is_empty() {
            return Err(invalid("action mask", format!("{} has no choices to mask", self.action)));
        }
        if self.max_episode_steps == 0 {
            return Err(invalid("time limit", "max_episode_steps must be at least 1".into()));
        }
        Ok(())
    }
}

fn check_space(space: &Space) -> Result<(), String> {
    let leaves = space.leaves();
    match leaves.last().map_or(0, |leaf| leaf.range.end) {
        0 => return Err("it has no elements".into()),
        1..=MAX_SIZE => {}
        size => return Err(format!("it has {size} elements, and may have {MAX_SIZE}")),
    }
    let name_part = |Leaf { path, space, .. }: &Leaf| {
        check_leaf(space)
            .map_err(|reason| if path.is_empty() { reason } else { format!("in `{}`, {reason}", &path[1..]) })
    };
    leaves.iter().try_for_each(name_part)
}

fn check_leaf(space: &Space) -> Result<(), String> {
    let lengths = match space {
        Space::Box { low, high, .. } => check_bounds(low, high).map(|()| [low.len(); 2])?,
        Space::MultiDiscrete { counts, starts, .. } => [counts.len(), starts.len()],
        _ => [space.size(); 2],
    };
    match space.choices().into_iter().find(|choices| !(1..=MAX_SIZE).contains(choices)) {
        _ if space.size() == 0 => Err("it has no elements".into()),
        _ if lengths != [space.size(); 2] => {
            Err(format!("its shape {:?} does not fit its elements", space.shape()))
        }
        Some(choices) => Err(format!("it must have 1 to {MAX_SIZE} choices, not {choices}")),
        None => Ok(()),
    }
}

fn check_bounds(low: &[f32], high: &[f32]) -> Result<(), String> {
    if low.len() != high.len() {
        return Err(format!("it has {} lower and {} upper bounds", low.len(), high.len()));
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
