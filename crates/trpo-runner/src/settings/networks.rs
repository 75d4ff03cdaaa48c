//! The settings of the policy's and the critic's networks.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trpo::{FitSettings, MlpConfig};

use super::within;
use crate::Error;
use crate::error::usage;
use crate::exploration::Exploration;

/// The policy's network, and its start.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PolicySettings {
    /// The perceptron, unless the policy is a module of your own.
    #[serde(flatten)]
    pub network: MlpConfig,
    /// The distribution of continuous actions. Beta needs finite bounds, and never samples beyond them.
    pub distribution: Continuous,
    /// σ of a new perceptron's continuous actions, where the bounds are ±1.
    pub initial_std: f64,
    /// What a new perceptron's first weights are multiplied by. Many inputs that move together saturate its units.
    #[serde(default = "unit_gain")]
    pub input_gain: f64,
    /// ρ: how much of a continuous action's noise carries over to the next step, from 0 to 0.999.
    /// Raise it if a reward comes only after acting alike for many steps.
    pub noise_correlation: f64,
    /// A run folder or a policy file whose policy the run starts from. The critic starts anew.
    pub from: Option<String>,
    /// Filled in by a run of a module of your own: its type, in place of `hidden` and `activation`.
    pub module: Option<String>,
}

/// A distribution for continuous actions.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum Continuous {
    Gaussian,
    Beta,
}

/// The value network and its fit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CriticSettings {
    /// With no critic, an action's advantage is its plain discounted return, as in the paper.
    pub enabled: bool,
    /// The perceptron, unless the critic is a module of your own.
    #[serde(flatten)]
    pub network: MlpConfig,
    /// Whether each of the perceptron's hidden layers is divided by its root mean square.
    #[serde(default)]
    pub layer_norm: bool,
    /// Its fit.
    #[serde(flatten)]
    pub fit: FitSettings,
    /// As `policy.module`.
    pub module: Option<String>,
}

/// Where a policy's graph came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Architecture {
    Perceptron(MlpConfig),
    Module(String),
}

fn unit_gain() -> f64 {
    1.0
}

impl Default for PolicySettings {
    fn default() -> Self {
        Self {
            network: MlpConfig::default(),
            distribution: Continuous::Gaussian,
            initial_std: 1.0,
            input_gain: unit_gain(),
            noise_correlation: 0.0,
            from: None,
            module: None,
        }
    }
}

impl Default for CriticSettings {
    fn default() -> Self {
        Self {
            enabled: true,
            network: MlpConfig::default(),
            layer_norm: false,
            fit: FitSettings::default(),
            module: None,
        }
    }
}

impl PolicySettings {
    pub(super) fn validate(&self) -> Result<(), Error> {
        let Self { initial_std, input_gain, noise_correlation, .. } = self;
        for (key, value) in [("initial_std", initial_std), ("input_gain", input_gain)] {
            if !(1e-6..=1e6).contains(value) {
                return Err(usage(format!("`policy.{key}` must be from 1e-6 to 1e6, not {value:?}")));
            }
        }
        if !Exploration::CORRELATIONS.contains(noise_correlation) {
            return Err(usage(format!(
                "`policy.noise_correlation` must be from 0 to 0.999, not {noise_correlation}"
            )));
        }
        validate_network("policy", &self.network)
    }

    pub(crate) fn architecture(&self) -> Architecture {
        self.module
            .clone()
            .map_or_else(|| Architecture::Perceptron(self.network.clone()), Architecture::Module)
    }

    pub(crate) fn set_architecture(&mut self, architecture: Architecture) {
        (self.network, self.module) = match architecture {
            Architecture::Perceptron(network) => (network, None),
            Architecture::Module(name) => (MlpConfig::default(), Some(name)),
        };
    }
}

pub(super) fn validate_network(section: &str, network: &MlpConfig) -> Result<(), Error> {
    let (key, layers) = (format!("{section}.hidden"), network.hidden.len());
    if layers > 64 {
        return Err(usage(format!("`{key}` may have at most 64 layers, not {layers}")));
    }
    network.hidden.iter().try_for_each(|&width| within(&key, width as u64, 1, 16_384))
}
