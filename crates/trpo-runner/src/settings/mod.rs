//! One typed structure gives the TOML file, `--set`, and the reference page.

mod count;
mod defaults;
mod environment;
mod evaluation;
mod networks;
mod relevance;
mod rollout;
mod schema;
mod senses;
mod sources;
mod suggest;
mod table;
mod update;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use trpo_env::Factory;

use crate::encoding::Encoding;
use crate::error::usage;
use crate::{Device, Error};
pub(crate) use count::parse_count;
pub use environment::{EnvSettings, Registry};
pub use evaluation::{Deliver, EvalSettings};
pub(crate) use networks::Architecture;
use networks::validate_network;
pub use networks::{Continuous, CriticSettings, PolicySettings};
pub use rollout::{RolloutSettings, Sampling, VineSettings};
pub(crate) use schema::listing;
pub use schema::reference;
pub use senses::{ConvolutionSettings, MemorySettings};
pub use sources::Sources;
pub use update::{MethodName, MethodSettings};

const TOML_MAX: u64 = i64::MAX as u64;

/// Everything that decides what a run does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Settings {
    /// Environment steps to train for, rounded up to whole iterations.
    pub steps: u64,
    /// Decides the initial weights and every random draw.
    pub seed: u64,
    /// Where updates are computed. If unset: the first of `cuda`, `wgpu` and `cpu` that this build
    /// and this machine have.
    pub device: Option<Device>,
    /// Threads to use, or 0 for one on each core. Results do not depend on it.
    pub threads: usize,
    /// Time between checkpoints: the most that a killed run loses, besides one iteration.
    pub checkpoint_seconds: f64,
    /// γ: how much a reward counts for each step that it lies ahead.
    pub gamma: f64,
    /// λ of generalised advantage estimation: 0 trusts the critic, 1 the rewards.
    pub gae_lambda: f64,
    /// The environment.
    pub env: EnvSettings,
    /// How experience is gathered.
    pub rollout: RolloutSettings,
    /// The branches, if sampling is by vine.
    pub vine: VineSettings,
    /// The policy's network.
    pub policy: PolicySettings,
    /// The value network and its fit.
    pub critic: CriticSettings,
    /// The convolutions, if there are images.
    pub convolution: ConvolutionSettings,
    /// The networks' memory.
    pub memory: MemorySettings,
    /// The policy's update.
    pub update: MethodSettings,
    /// Evaluation during training.
    pub eval: EvalSettings,
}

impl Settings {
    /// Names the first setting that is out of range.
    pub fn validate(&self) -> Result<(), Error> {
        within("steps", self.steps, 1, TOML_MAX)?;
        within("seed", self.seed, 0, TOML_MAX)?;
        within("threads", self.threads as u64, 0, 1024)?;
        within("env.max_episode_steps", self.env.max_episode_steps.unwrap_or(1) as u64, 1, TOML_MAX)?;
        self.rollout.validate()?;
        self.vine.validate()?;
        self.convolution.validate()?;
        self.memory.validate()?;
        if !(0.0..f64::INFINITY).contains(&self.checkpoint_seconds) {
            return Err(usage(format!(
                "`checkpoint_seconds` must be at least 0, not {}",
                self.checkpoint_seconds
            )));
        }
        self.eval.validate()?;
        self.policy.validate()?;
        validate_network("critic", &self.critic.network)?;
        let in_section = |section: &'static str| {
            move |error| match error {
                trpo::Error::Setting { name, expected, found } => {
                    usage(format!("`{section}{name}` must be {expected}, not {found}"))
                }
                other => other.into(),
            }
        };
        self.update.step.validate().map_err(in_section("update."))?;
        self.update.validate_schedule()?;
        self.critic.fit.validate().map_err(in_section("critic."))?;
        self.algorithm(0).validate().map_err(in_section(""))
    }

    /// Fills in what was left unset, for a run on this environment.
    pub(crate) fn fill_in(&mut self, environment: &Factory, encoding: &Encoding) {
        self.env.id = environment.name().to_owned();
        let time_limit = *self.env.max_episode_steps.get_or_insert(environment.spec().max_episode_steps);
        // Such environments can be slow to make and to step, and need not ever end an episode. Their
        // training episodes choose the best policy instead.
        if environment.is_local() && self.eval.target_return.is_none() {
            self.eval.every.get_or_insert(0);
        }
        self.eval.fill_in(time_limit);
        self.convolution.fill_in(&encoding.images());
        self.device.get_or_insert_with(|| Device::preferred().0);
        if self.rollout.sampling == Sampling::Vine {
            self.vine.fill_in(self.critic.enabled);
        }
        if self.ruled_out_by("rollout.steps").is_some() {
            self.rollout.episodes.get_or_insert(RolloutSettings::EPISODES_WITHOUT_CRITIC);
        }
    }

    /// Refuses filled-in settings that cannot work together, or with this environment.
    pub(crate) fn check_suit(&self, environment: &Factory, encoding: &Encoding) -> Result<(), Error> {
        let (name, has_images) = (environment.name(), !encoding.images().is_empty());
        let makes_no_more = "give an id, or a function that makes a single environment, instead";
        let fault = match environment.fixed_copies() {
            Some(copies) if self.rollout.envs != copies => format!(
                "`rollout.envs` must be {copies}, as there are no more copies of {name}; {makes_no_more}"
            ),
            Some(_) if self.eval.is_on() || self.eval.target_return.is_some() => {
                format!("evaluation needs copies of {name} of its own; {makes_no_more}")
            }
            Some(2..) if self.rollout.episodes.is_some() => {
                format!("`rollout.episodes` needs copies that step one by one; {makes_no_more}")
            }
            _ if self.memory.size > 0 && self.rollout.sampling == Sampling::Vine => {
                "a vine's states have no past to learn through, so `memory.size` must be 0".into()
            }
            _ if self.policy.noise_correlation > 0.0 && (has_images || self.memory.size > 0) => {
                "`policy.noise_correlation` must be 0 with images or a memory".into()
            }
            _ if self.policy.distribution == Continuous::Beta
                && environment.spec().action.choices().len() == environment.spec().action.size() =>
            {
                format!("`policy.distribution` is not used, since {name} has no continuous action")
            }
            _ => return Ok(()),
        };
        Err(usage(fault))
    }

    pub(crate) fn thread_count(&self) -> usize {
        if self.threads == 0 {
            std::thread::available_parallelism().map_or(1, usize::from)
        } else {
            self.threads
        }
    }

    /// The settings of the update that begins after this many steps.
    pub(crate) fn algorithm(&self, steps: u64) -> trpo::UpdateSettings {
        let (step, fit) = (self.update.step_after(steps), self.critic.fit.clone());
        trpo::UpdateSettings { gamma: self.gamma, gae_lambda: self.gae_lambda, step, fit }
    }
}

fn within(key: &str, value: u64, least: u64, most: u64) -> Result<(), Error> {
    match value {
        _ if value < least => Err(usage(format!("`{key}` must be at least {least}, not {value}"))),
        _ if value > most => Err(usage(format!("`{key}` must be at most {most}, not {value}"))),
        _ => Ok(()),
    }
}
