use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{TOML_MAX, within};
use crate::Error;
use crate::error::usage;
use crate::evaluate::MAX_EPISODES;

/// Evaluation during training: whole episodes with the most likely action, on environments and
/// random streams of their own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EvalSettings {
    /// Steps between evaluations, or 0 for none. If unset: 10 × `eval.episodes` × the time limit,
    /// so that they add at most a tenth to the steps; with a target, at most 10,000. For Python's environments
    /// with no target, 0.
    pub every: Option<u64>,
    /// Episodes in an evaluation.
    pub episodes: usize,
    /// The run stops once an evaluation's mean return is at least this.
    pub target_return: Option<f64>,
    /// With `best`, the run delivers an earlier policy if that was clearly better than its last.
    #[serde(default)]
    pub deliver: Deliver,
}

/// Which policy a run delivers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum Deliver {
    #[default]
    Best,
    Last,
}

impl Default for EvalSettings {
    fn default() -> Self {
        Self { every: None, episodes: 10, target_return: None, deliver: Deliver::Best }
    }
}

impl EvalSettings {
    pub(crate) const EVERY_WITH_TARGET: u64 = 10_000;

    pub(super) fn validate(&self) -> Result<(), Error> {
        within("eval.every", self.every.unwrap_or(0), 0, TOML_MAX)?;
        within("eval.episodes", self.episodes as u64, 1, MAX_EPISODES as u64)?;
        match self.target_return {
            Some(target) if !target.is_finite() => {
                Err(usage(format!("`eval.target_return` must be finite, not {target}")))
            }
            Some(_) if !self.is_on() => {
                Err(usage("`eval.target_return` needs evaluations, but `eval.every` is 0"))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn fill_in(&mut self, time_limit: usize) {
        let most = if self.target_return.is_some() { Self::EVERY_WITH_TARGET } else { TOML_MAX };
        self.every.get_or_insert((10 * self.episodes as u64).saturating_mul(time_limit as u64).min(most));
    }

    pub(crate) fn is_on(&self) -> bool {
        self.every != Some(0)
    }

    /// Whether an iteration that takes the run from one step count to the other ends in an evaluation.
    pub(crate) fn is_due(&self, before: u64, after: u64) -> bool {
        self.every.is_some_and(|every| every > 0 && after / every > before / every)
    }
}
