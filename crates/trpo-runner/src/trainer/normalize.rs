//! Brings new statistics into a run, and keeps the policy's move inside the trust region.

use std::sync::Arc;

use super::Trainer;
use super::fold::{fold_factor, fold_normalizer};
use crate::Error;
use crate::rollout::Collected;

/// Steps, over all environments, that give the observation statistics their start.
const WARM_UP_STEPS: usize = 512;
/// The share of δ that a new normaliser may use.
const KL_SHARE: f64 = 1.0 / 16.0;
/// How often its change is halved to fit.
const HALVINGS: i32 = 20;
/// A smaller KL is rounding.
const LEAST_KL: f64 = 1e-7;

/// What is left of δ for the step. KL is near a squared distance, so the roots add.
pub(super) fn remaining_kl(kl_limit: f64, normalizer_kl: f64) -> f64 {
    match normalizer_kl {
        0.0 => kl_limit,
        used => (kl_limit.sqrt() - used.sqrt()).powi(2).max(trpo::StepSettings::LEAST_KL_LIMIT),
    }
}

/// The most that the normaliser and the step can add up to.
pub(super) fn whole_kl(step_kl: f64, normalizer_kl: f64) -> f64 {
    step_kl + normalizer_kl + 2.0 * (step_kl * normalizer_kl).sqrt()
}

impl Trainer {
    /// Takes in the last rollout's observations, and returns the KL by which that moves the policy.
    /// They count only now, so that the policy that is updated, or saved, is the one that acted.
    ///
    /// A built-in network takes the change into its first layer. What still moves the policy is cut to fit.
    pub(super) fn renew_normalizer(&mut self, kl_limit: f64) -> Result<f64, Error> {
        let Some(statistics) = &mut self.statistics else { return Ok(0.0) };
        if self.actor.normalizer.is_none() && statistics.has_numbers() {
            let mut collected = self.rollout.warm_up(&self.actor, WARM_UP_STEPS)?;
            statistics.observe(&mut collected, &self.actor, &self.job)?;
        }
        let Some((target, sample)) = statistics.news() else { return Ok(0.0) };
        let Some(old) = self.actor.normalizer.clone() else {
            self.actor.normalizer = Some(Arc::new(target));
            return Ok(0.0);
        };

        let no_past = vec![0.0; sample.len() / self.spec.input_size() * self.actor.layout.memory_size()];
        let before = self.actor.rows(&sample, &no_past);
        let encoding = self.actor.encoding.clone();
        let can_fold = |module: &Option<String>| module.is_none() && encoding.images().is_empty();
        for halvings in 0..=HALVINGS {
            let new = Arc::new(old.toward(&target, 0.5_f32.powi(halvings)));
            let policy = &self.agent.policy;
            let mut theta = policy.parameters().clone();
            if can_fold(&self.settings.policy.module) {
                theta = fold_normalizer(policy.network(), &theta, &encoding, [&old, &new])?;
            }
            self.actor.normalizer = Some(new.clone());
            let after = self.actor.rows(&sample, &no_past);
            let kl = self.pool.install(|| policy.divergence(&before, &theta, &after))?;
            if kl <= (KL_SHARE * kl_limit).max(LEAST_KL) {
                let critic = self.agent.critic.as_ref().filter(|_| can_fold(&self.settings.critic.module));
                let folded = critic.map(|critic| {
                    fold_normalizer(critic.network(), critic.parameters(), &encoding, [&old, &new])
                });
                self.set_parameters(&theta, folded.transpose()?.as_ref())?;
                return Ok(if kl > LEAST_KL { kl } else { 0.0 });
            }
        }
        self.actor.normalizer = Some(old);
        Ok(0.0)
    }

    /// Notes a rollout's observations, and scales its rewards. A built-in critic's values keep their meaning.
    pub(super) fn take_statistics(&mut self, collected: &mut Collected) -> Result<(), Error> {
        let Some(statistics) = &mut self.statistics else { return Ok(()) };
        statistics.observe(collected, &self.actor, &self.job)?;
        let factor = statistics.scale_rewards(&mut collected.experience, self.settings.gamma, &self.job)?;
        if let Some(critic) = self.agent.critic.as_mut().filter(|_| self.settings.critic.module.is_none()) {
            critic.set_parameters(&fold_factor(critic.network(), critic.parameters(), factor)?)?;
        }
        Ok(())
    }
}
