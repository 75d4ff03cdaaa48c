//! The defaults: the plain ones of each method, and TRPO's own, which follow from a task's spaces.
//! `docs/returns.md` has the evidence for each.

use trpo::{Activation, Family};
use trpo_env::Spec;

use super::{
    ConvolutionSettings, CriticSettings, EnvSettings, EvalSettings, MemorySettings, MethodSettings,
    PolicySettings, RolloutSettings, Settings, VineSettings,
};
use crate::actions::family_for;
use crate::encoding::Encoding;

impl Default for Settings {
    /// TRPO's defaults for a small task. [`for_spaces`](Self::for_spaces) gives those for any.
    fn default() -> Self {
        Self::for_sizes(1, 1)
    }
}

impl Settings {
    /// The paper's TRPO with a critic, as `configs/paper.toml` has it. The other methods start from these too.
    pub fn plain() -> Self {
        let trpo::UpdateSettings { gamma, gae_lambda, .. } = trpo::UpdateSettings::default();
        Self {
            steps: 100_000,
            seed: 0,
            device: None,
            threads: 0,
            checkpoint_seconds: 5.0,
            gamma,
            gae_lambda,
            env: EnvSettings {
                id: "CartPole-v1".into(),
                max_episode_steps: None,
                arguments: toml::Table::new(),
            },
            rollout: RolloutSettings::default(),
            vine: VineSettings::default(),
            policy: PolicySettings::default(),
            critic: CriticSettings::default(),
            convolution: ConvolutionSettings::default(),
            memory: MemorySettings::default(),
            update: MethodSettings::default(),
            eval: EvalSettings::default(),
        }
    }

    /// TRPO's defaults for a task with these spaces.
    pub fn for_spaces(spec: &Spec) -> Self {
        let encoding = Encoding::of(spec);
        if !encoding.images().is_empty() {
            return Self::plain();
        }
        let variables = family_for(&spec.action, super::Continuous::Gaussian).variables();
        let continuous = variables.iter().filter(|family| matches!(family, Family::Gaussian { .. })).count();
        Self::for_sizes(encoding.number_count(), continuous)
    }

    /// For so many numbers in an observation, and continuous values in an action.
    fn for_sizes(numbers: usize, actions: usize) -> Self {
        let mut settings = Self::plain();
        let Self { gamma, gae_lambda, rollout, policy, critic, update, .. } = &mut settings;
        critic.network.activation = Activation::Relu;
        critic.layer_norm = true;
        critic.fit.anneal = true;
        critic.fit.learning_rate = 2e-3;
        critic.fit.least_lambda = 0.95;
        update.step.cg_iterations = 10;
        update.adapt_kl = true;
        update.final_kl_share = 0.15;
        policy.input_gain = rounded((6.0 / numbers as f64).sqrt()).clamp(0.24, 1.0);

        // Each of an action's values adds to the KL, to the harm that noise does, and to the advantages' variance.
        let size = actions as f64;
        policy.initial_std = match actions {
            0 | 1 => 0.7,
            2..=5 => 0.495,
            _ => 0.3,
        };

        if actions == 0 {
            // No floor keeps choices exploring, so long steps would settle them too soon.
            rollout.steps = 128;
            update.step.kl_limit = 0.015;
            update.final_kl_share = 0.35;
            update.schedule_steps = 300_000;
        } else if numbers <= 8 && actions <= 2 {
            *gae_lambda = 0.8;
            rollout.steps = 128;
            update.step.kl_limit = rounded(0.025 + 0.01 * size);
            update.step.damping = rounded(0.25 + 0.15 * size);
            update.schedule_steps = 300_000;
            update.final_std_share = 0.2;
        } else {
            *gamma = rounded(1.0 - size * size / 3600.0).clamp(0.98, 0.995);
            *gae_lambda = rounded(1.0 - size * size / 180.0).clamp(0.65, 0.92);
            update.step.kl_limit = rounded(0.1 + 0.007 * size).min(0.22);
            update.step.damping = rounded(0.5 + size / 3.0).min(3.0);
            update.final_std_share = 0.45;
            // Both take the same time. With many inputs, a harder fit learns the batch's noise.
            if numbers <= 32 {
                critic.network.hidden = vec![96, 96];
                critic.fit.learning_rate = 3e-3;
            } else {
                critic.network.hidden = vec![128, 128];
                critic.fit.epochs = 6;
            }
        }
        settings
    }

    /// Turns off what version 0.1.0 did not have, and so its `config.toml` does not mention.
    pub(super) fn as_in_first_release(&mut self) {
        let plain = Self::plain();
        self.policy.input_gain = plain.policy.input_gain;
        self.critic.layer_norm = plain.critic.layer_norm;
        self.critic.fit.anneal = plain.critic.fit.anneal;
        self.critic.fit.least_lambda = plain.critic.fit.least_lambda;
        self.update.adapt_kl = plain.update.adapt_kl;
        self.update.final_std_share = plain.update.final_std_share;
    }
}

/// To what reads well in `config.toml`.
fn rounded(value: f64) -> f64 {
    (1000.0 * value).round() / 1000.0
}
