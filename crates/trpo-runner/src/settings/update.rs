//! The settings of the policy's update, and δ's schedule.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trpo::StepSettings;

use super::{TOML_MAX, usage, within};
use crate::Error;

/// The policy's update.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MethodSettings {
    /// The rule that updates the policy.
    pub method: Method,
    /// Which statistic of KL over the states is held within δ.
    pub kl: KlStatistic,
    /// The step.
    #[serde(flatten)]
    pub step: StepSettings,
    /// δ falls in a straight line from `update.kl_limit` to this share of it, and then stays there. It never
    /// falls below 1e-6.
    pub final_kl_share: f64,
    /// The steps over which δ falls. They do not follow `steps`, so a longer run has the same start.
    pub schedule_steps: u64,
}

/// A rule that updates the policy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum Method {
    #[default]
    Trpo,
}

/// A statistic of KL over the states.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum KlStatistic {
    #[default]
    Mean,
}

impl Default for MethodSettings {
    fn default() -> Self {
        Self {
            method: Method::default(),
            kl: KlStatistic::default(),
            step: StepSettings::default(),
            final_kl_share: 1.0,
            schedule_steps: 1_000_000,
        }
    }
}

impl MethodSettings {
    /// The step's settings once the run has taken this many steps.
    pub(crate) fn step_after(&self, steps: u64) -> StepSettings {
        let progress = (steps as f64 / self.schedule_steps as f64).min(1.0);
        let kl_limit = self.step.kl_limit * (1.0 - progress * (1.0 - self.final_kl_share));
        StepSettings { kl_limit: kl_limit.max(StepSettings::LEAST_KL_LIMIT), ..self.step.clone() }
    }

    pub(super) fn validate_schedule(&self) -> Result<(), Error> {
        within("update.schedule_steps", self.schedule_steps, 1, TOML_MAX)?;
        match self.final_kl_share {
            0.0..=1.0 => Ok(()),
            share => Err(usage(format!("`update.final_kl_share` must be from 0 to 1, not {share}"))),
        }
    }
}
