//! The settings of the policy's update, and δ's schedule.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trpo::method::{AdaptiveTrustRegion, Natural, Penalty, Ppo, TrustRegion, Vanilla};
use trpo::{Method, StepSettings};

use super::{TOML_MAX, within};
use crate::Error;
use crate::error::usage;

/// The policy's update.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MethodSettings {
    /// The rule that updates the policy. A run of a method of your own fills in `own`.
    pub method: MethodName,
    /// The step.
    #[serde(flatten)]
    pub step: StepSettings,
    /// δ falls in a straight line from `update.kl_limit` to this share of it, and then stays there. It never
    /// falls below 1e-6.
    pub final_kl_share: f64,
    /// Whether steps use only a share of δ, down to a twentieth, while they overshoot.
    #[serde(default)]
    pub adapt_kl: bool,
    /// A floor under σ falls from its first value to this share of it. Below the floor, an entropy bonus pushes σ
    /// back. With 0 there is none. It is for actions that are all continuous.
    #[serde(default)]
    pub final_std_share: f64,
    /// The steps over which δ and that floor fall. They do not follow `steps`, so a longer run has the same start.
    pub schedule_steps: u64,
}

/// A rule that updates the policy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum MethodName {
    #[default]
    Trpo,
    Natural,
    Penalty,
    Vanilla,
    Ppo,
    Own,
}

impl MethodSettings {
    /// The method that they name, where `own` is the caller's.
    pub(crate) fn build(&self, own: Option<Box<dyn Method>>) -> Result<Box<dyn Method>, Error> {
        Ok(match (self.method, own) {
            (MethodName::Own, Some(own)) => own,
            (MethodName::Own, None) => {
                return Err(usage(
                    "`update.method` is own, which only the program that has its code can run",
                ));
            }
            (name, Some(_)) => {
                return Err(usage(format!("the run's method is {name}, and it cannot go on with another")));
            }
            (MethodName::Trpo, None) if self.adapt_kl => Box::new(AdaptiveTrustRegion::default()),
            (MethodName::Trpo, None) => Box::new(TrustRegion),
            (MethodName::Natural, None) => Box::new(Natural),
            (MethodName::Penalty, None) => Box::new(Penalty::default()),
            (MethodName::Vanilla, None) => Box::new(Vanilla),
            (MethodName::Ppo, None) => Box::new(Ppo::default()),
        })
    }
}

impl std::fmt::Display for MethodName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Default for MethodSettings {
    fn default() -> Self {
        Self {
            method: MethodName::default(),
            step: StepSettings::default(),
            final_kl_share: 1.0,
            adapt_kl: false,
            final_std_share: 0.0,
            schedule_steps: 1_000_000,
        }
    }
}

impl MethodSettings {
    /// The step's settings once the run has taken this many steps.
    pub(crate) fn step_after(&self, steps: u64) -> StepSettings {
        let kl_limit = self.step.kl_limit * (1.0 - self.progress(steps) * (1.0 - self.final_kl_share));
        StepSettings { kl_limit: kl_limit.max(StepSettings::LEAST_KL_LIMIT), ..self.step.clone() }
    }

    /// How far log σ may have fallen after this many steps, if it has a floor.
    pub(crate) fn allowed_fall(&self, steps: u64) -> Option<f64> {
        (self.final_std_share > 0.0).then(|| -self.progress(steps) * self.final_std_share.ln())
    }

    fn progress(&self, steps: u64) -> f64 {
        (steps as f64 / self.schedule_steps as f64).min(1.0)
    }

    pub(super) fn validate_schedule(&self) -> Result<(), Error> {
        within("update.schedule_steps", self.schedule_steps, 1, TOML_MAX)?;
        let shares = [("final_kl_share", self.final_kl_share), ("final_std_share", self.final_std_share)];
        match shares.into_iter().find(|(_, share)| !(0.0..=1.0).contains(share)) {
            Some((key, share)) => Err(usage(format!("`update.{key}` must be from 0 to 1, not {share}"))),
            None => Ok(()),
        }
    }
}
