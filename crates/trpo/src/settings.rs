//! The algorithm's settings. Their doc comments are also the text of the settings reference.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Error;

/// Settings of one step. Each [method](crate::method) reads those that concern it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StepSettings {
    /// δ: the most that a step may change the policy, as KL(old ‖ new) summed over action
    /// dimensions. For an adaptive penalty, the mean KL to aim at.
    pub kl_limit: f64,
    /// Whether δ limits the mean of KL over the sampled states, or its maximum.
    pub kl: KlStatistic,
    /// Whether the Fisher matrix is the Hessian of KL, or the covariance of the sampled gradients of log π.
    pub fisher: FisherEstimate,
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
    /// α of the plain gradient step θ + αg.
    pub step_size: f64,
    /// c in L − c · KL, or its first value if it adapts. A larger one makes smaller steps.
    pub penalty: f64,
    /// Whether c is doubled and halved to bring KL toward δ.
    pub adapt_penalty: bool,
    /// Adam's passes over each iteration's rows.
    pub epochs: usize,
    /// Rows in each step of Adam.
    pub batch: usize,
    /// Adam's step size.
    pub learning_rate: f64,
    /// ε: a probability ratio earns nothing for going beyond 1 ± ε.
    pub clip: f64,
    /// A minibatch's gradient, the critic's part included, is shrunk to at most this length.
    pub max_gradient_norm: f64,
    /// The weight of the critic's squared error beside the surrogate.
    pub critic_weight: f64,
    /// The surrogate gains this much for each nat of mean entropy.
    pub entropy_bonus: f64,
    /// Whether each batch's advantages are shifted and scaled to mean 0 and deviation 1.
    pub standardize_advantages: bool,
}

/// A statistic of KL over the states.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum KlStatistic {
    Mean,
    Max,
}

/// A way to estimate the Fisher matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum FisherEstimate {
    Analytic,
    Empirical,
}

impl Default for StepSettings {
    fn default() -> Self {
        Self {
            kl_limit: 0.01,
            kl: KlStatistic::Mean,
            fisher: FisherEstimate::Analytic,
            cg_iterations: 15,
            cg_tolerance: 1e-3,
            damping: 0.1,
            fisher_fraction: 1.0,
            backtrack_ratio: 0.8,
            max_backtracks: 10,
            step_size: 0.1,
            penalty: 1.0,
            adapt_penalty: true,
            epochs: 10,
            batch: 64,
            learning_rate: 3e-4,
            clip: 0.2,
            max_gradient_norm: 0.5,
            critic_weight: 0.5,
            entropy_bonus: 0.0,
            standardize_advantages: true,
        }
    }
}

impl StepSettings {
    /// The least `kl_limit`.
    #[doc(hidden)]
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
        require("max_backtracks", self.max_backtracks as f64, "at most 1000", |x| x <= 1e3)?;
        let positive = [
            ("step_size", self.step_size),
            ("penalty", self.penalty),
            ("clip", self.clip),
            ("max_gradient_norm", self.max_gradient_norm),
            ("critic_weight", self.critic_weight),
        ];
        positive.into_iter().try_for_each(|(name, value)| require(name, value, "above 0", |x| x > 0.0))?;
        require("entropy_bonus", self.entropy_bonus, "at least 0", |x| x >= 0.0)?;
        FitSettings {
            epochs: self.epochs,
            batch: self.batch,
            learning_rate: self.learning_rate,
            ..FitSettings::default()
        }
        .validate()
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
    /// Whether the step size falls to zero over each fit, which leaves less of the minibatches' noise in the values.
    #[serde(default)]
    pub anneal: bool,
    /// Its targets are λ-returns with `gae_lambda`, or with this λ if that is more.
    #[serde(default)]
    pub least_lambda: f64,
}

impl Default for FitSettings {
    fn default() -> Self {
        Self { epochs: 10, batch: 128, learning_rate: 1e-3, anneal: false, least_lambda: 0.0 }
    }
}

impl FitSettings {
    /// Names the first setting that is out of range.
    pub fn validate(&self) -> Result<(), Error> {
        require("epochs", self.epochs as f64, "at least 1", |x| x >= 1.0)?;
        require("batch", self.batch as f64, "at least 1", |x| x >= 1.0)?;
        require("least_lambda", self.least_lambda, "from 0 to 1", |x| (0.0..=1.0).contains(&x))?;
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
