//! The algorithm's settings. Their doc comments are also the text of the settings reference.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Error;

/// Settings of one trust-region step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StepSettings {
    /// δ: the most that a step may change the policy, as KL(old ‖ new) summed over action
    /// dimensions and averaged over states.
    pub kl_limit: f64,
    /// Most iterations of conjugate gradient, each of which takes one Fisher-vector product.
    pub cg_iterations: usize,
    /// Conjugate gradient stops early once its residual is this share of the gradient.
    pub cg_tolerance: f64,
    /// Added to the Fisher matrix's diagonal.
    pub damping: f64,
    /// Share of the rows, drawn at random, that Fisher-vector products use. The line search always
    /// uses all.
    pub fisher_fraction: f64,
    /// What each backtrack of the line search multiplies the step by.
    pub backtrack_ratio: f64,
    /// Most backtracks before the line search gives up and leaves the policy as it was.
    pub max_backtracks: usize,
    /// Whether each batch's advantages are shifted and scaled to mean 0 and deviation 1.
    pub standardize_advantages: bool,
}

impl Default for StepSettings {
    fn default() -> Self {
        Self {
            kl_limit: 0.01,
            cg_iterations: 15,
            cg_tolerance: 1e-3,
            damping: 0.1,
            fisher_fraction: 1.0,
            backtrack_ratio: 0.8,
            max_backtracks: 10,
            standardize_advantages: true,
        }
    }
}

impl StepSettings {
    /// The least `kl_limit`.
    pub const LEAST_KL_LIMIT: f64 = 1e-6;

    /// Names the first setting that is out of range.
    pub fn validate(&self) -> Result<(), Error> {
        require("kl_limit", self.kl_limit, "at least 1e-6, which 32 bits can still measure", |x| {
            x >= Self::LEAST_KL_LIMIT
        })?;
        require("cg_iterations", self.cg_iterations as f64, "from 1 to 1000", |x| (1.0..=1e3).contains(&x))?;
        require("cg_tolerance", self.cg_tolerance, "at least 0 and below 1", |x| (0.0..1.0).contains(&x))?;
        require("damping", self.damping, "at least 0", |x| x >= 0.0)?;
        require("fisher_fraction", self.fisher_fraction, "above 0 and at most 1", |x| x > 0.0 && x <= 1.0)?;
        require("backtrack_ratio", self.backtrack_ratio, "above 0 and below 1", |x| x > 0.0 && x < 1.0)?;
        require("max_backtracks", self.max_backtracks as f64, "at most 1000", |x| x <= 1e3)
    }
}

/// Settings of the critic's fit, by Adam on the squared error.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FitSettings {
    /// Passes over each iteration's rows.
    pub epochs: usize,
    /// Rows in each step of Adam.
    pub batch: usize,
    /// Adam's step size.
    pub learning_rate: f64,
}

impl Default for FitSettings {
    fn default() -> Self {
        Self { epochs: 10, batch: 128, learning_rate: 1e-3 }
    }
}

impl FitSettings {
    /// Names the first setting that is out of range.
    pub fn validate(&self) -> Result<(), Error> {
        require("epochs", self.epochs as f64, "at least 1", |x| x >= 1.0)?;
        require("batch", self.batch as f64, "at least 1", |x| x >= 1.0)?;
        require("learning_rate", self.learning_rate, "above 0", |x| x > 0.0)
    }
}

/// Settings of an [`Agent`](crate::Agent)'s whole update.
#[derive(Clone, Debug, PartialEq)]
pub struct UpdateSettings {
    /// γ, the discount.
    pub gamma: f64,
    /// λ of [`gae`](crate::gae).
    pub gae_lambda: f64,
    /// The policy's step.
    pub step: StepSettings,
    /// The critic's fit.
    pub fit: FitSettings,
}

impl Default for UpdateSettings {
    fn default() -> Self {
        Self { gamma: 0.99, gae_lambda: 0.95, step: StepSettings::default(), fit: FitSettings::default() }
    }
}

impl UpdateSettings {
    /// Names the first setting that is out of range.
    pub fn validate(&self) -> Result<(), Error> {
        require("gamma", self.gamma, "from 0 to 1", |x| (0.0..=1.0).contains(&x))?;
        require("gae_lambda", self.gae_lambda, "from 0 to 1", |x| (0.0..=1.0).contains(&x))?;
        self.step.validate()?;
        self.fit.validate()
    }
}

fn require(
    name: &'static str,
    found: f64,
    expected: &'static str,
    holds: fn(f64) -> bool,
) -> Result<(), Error> {
    match holds(found) {
        true if (found as f32).is_finite() => Ok(()),
        true => Err(Error::Setting { name, expected: "finite in 32 bits", found }),
        false => Err(Error::Setting { name, expected, found }),
    }
}
