//! A new run's networks: those that the caller gives, and built-in ones for the rest.

use burn::tensor::Device;
use rayon::ThreadPool;
use trpo::{
    Activation, Critic, Family, Method, MlpConfig, Policy, RecurrentCritic, RecurrentPolicy, Senses,
    TracedModule, trace_critic, trace_policy, trace_recurrent_critic, trace_recurrent_policy,
};
use trpo_env::{Spec, Stream};

use crate::actions::{check_bounds_are_real, check_serves, family_for};
use crate::encoding::Encoding;
use crate::error::usage;
use crate::settings::{Architecture, MethodName};
use crate::{Choice, Error, Settings, TrainedPolicy};

/// Burn modules of your own, for [`Trainer::with_modules`](crate::Trainer::with_modules). A run
/// starts from their weights and does not change them. What is not given is built in.
///
/// They are given numbers normalised, if the run normalises, choices one-hot, and images as they are.
#[derive(Default)]
pub struct Modules<'a> {
    pub(super) policy: Option<Own<'a, (TracedModule, Family, Vec<f32>)>>,
    critic: Option<Own<'a, (TracedModule, Vec<f32>)>>,
    pub(super) method: Option<Box<dyn Method>>,
}

/// A module of any type.
pub(super) struct Own<'a, Traced> {
    name: String,
    state_size: usize,
    trace: Box<Trace<'a, Traced>>,
}

/// Takes the number of features.
type Trace<'a, Traced> = dyn Fn(usize) -> Result<Traced, trpo::Error> + 'a;

impl<'a, Traced> Own<'a, Traced> {
    fn new<Module>(
        state_size: usize,
        trace: impl Fn(usize) -> Result<Traced, trpo::Error> + 'a,
    ) -> Option<Self> {
        Some(Self { name: std::any::type_name::<Module>().to_owned(), state_size, trace: Box::new(trace) })
    }
}

impl<'a> Modules<'a> {
    /// Trains this policy.
    pub fn policy<P: Policy>(self, policy: &'a P) -> Self {
        Self { policy: Own::new::<P>(0, move |inputs| trace_policy(policy, inputs)), ..self }
    }

    /// Trains this policy, which has a memory. A built-in critic gets one too.
    pub fn recurrent_policy<P: RecurrentPolicy>(self, policy: &'a P) -> Self {
        Self {
            policy: Own::new::<P>(policy.state_size(), move |inputs| trace_recurrent_policy(policy, inputs)),
            ..self
        }
    }

    /// Trains this critic.
    pub fn critic<C: Critic>(self, critic: &'a C) -> Self {
        Self { critic: Own::new::<C>(0, move |inputs| trace_critic(critic, inputs)), ..self }
    }

    /// Trains this critic, which has a memory. A built-in policy gets one too.
    pub fn recurrent_critic<C: RecurrentCritic>(self, critic: &'a C) -> Self {
        Self {
            critic: Own::new::<C>(critic.state_size(), move |inputs| trace_recurrent_critic(critic, inputs)),
            ..self
        }
    }

    /// Updates the policy with this method, in place of `update.method`.
    pub fn method(self, method: impl Method + 'static) -> Self {
        Self { method: Some(Box::new(method)), ..self }
    }

    /// Makes the settings say what was given.
    pub(super) fn describe(&self, settings: &mut Settings) {
        let mut state_size = 0;
        if let Some(own) = &self.policy {
            settings.policy.set_architecture(Architecture::Module(own.name.clone()));
            state_size = own.state_size;
        }
        if let Some(own) = &self.critic {
            settings.critic.module = Some(own.name.clone());
            settings.critic.network = MlpConfig::default();
            settings.critic.layer_norm = false;
            state_size = state_size.max(own.state_size);
        }
        if settings.memory.size == 0 {
            settings.memory.size = state_size;
        }
        if self.method.is_some() {
            settings.update.method = MethodName::Own;
        }
    }

    /// The policy as a graph of [observation, mask, state].
    pub(super) fn trace_policy(
        &self,
        spec: &Spec,
        encoding: &Encoding,
        settings: &Settings,
        rng: &mut Stream,
        pool: &ThreadPool,
    ) -> Result<(TracedModule, Family, Vec<f32>), Error> {
        let config = &settings.policy;
        if config.from.is_none() {
            check_bounds_are_real(&spec.action)?;
        }
        let features = encoding.feature_size();
        let (module, family, theta) = match &self.policy {
            Some(own) => (own.trace)(features)?,
            None => {
                refuse_module("policy", &config.module)?;
                let senses = senses(encoding, features, config.network.activation, settings, rng)?;
                let family = family_for(&spec.action, config.distribution);
                let module = config
                    .network
                    .init_policy(senses, &family, rng, &Device::flex())
                    .with_input_gain(config.input_gain)
                    .with_std(config.initial_std);
                // Checking a trace computes, and rayon's global pool would not survive a fork.
                pool.install(move || {
                    if settings.memory.size > 0 {
                        trace_recurrent_policy(&module, features)
                    } else {
                        trace_policy(&module, features)
                    }
                })?
            }
        };
        check_serves(&family, &spec.action)?;
        Ok((encoding.policy(&module, &family)?, family, theta))
    }

    /// The critic, if there is one, as a graph of [observation, state]. A built-in one also sees the noise
    /// values that carry over from the step before, since they are part of the state.
    pub(super) fn trace_critic(
        &self,
        policy: &TrainedPolicy,
        settings: &Settings,
        rng: &mut Stream,
        pool: &ThreadPool,
    ) -> Result<Option<(TracedModule, Vec<f32>)>, Error> {
        let encoding = &policy.encoding();
        let config = &settings.critic;
        let noise = if policy.noise_correlation > 0.0 {
            policy.layout(Choice::Sample, None).memory_size()
        } else {
            0
        };
        let (module, theta) = match &self.critic {
            Some(own) => (own.trace)(encoding.feature_size())?,
            None if !config.enabled => return Ok(None),
            None => {
                refuse_module("critic", &config.module)?;
                let features = encoding.feature_size() + noise;
                let senses = senses(encoding, features, config.network.activation, settings, rng)?;
                let module = config
                    .network
                    .init_critic(senses, rng, &Device::flex())
                    .with_layer_norm(config.layer_norm);
                pool.install(move || {
                    if settings.memory.size > 0 {
                        trace_recurrent_critic(&module, features)
                    } else {
                        trace_critic(&module, features)
                    }
                })?
            }
        };
        Ok(Some((encoding.critic(&module)?, theta)))
    }
}

fn senses(
    encoding: &Encoding,
    features: usize,
    activation: Activation,
    settings: &Settings,
    rng: &mut Stream,
) -> Result<Senses, Error> {
    let (images, host) = (encoding.images(), Device::flex());
    let config = settings.convolution.config(&images)?;
    let convolutions = images.iter().filter_map(|image| config.init(image, activation, rng, &host));
    let senses = Senses::new(features).with_images(convolutions.collect());
    Ok(if settings.memory.size > 0 { senses.with_memory(settings.memory.size, rng, &host) } else { senses })
}

fn refuse_module(section: &str, module: &Option<String>) -> Result<(), Error> {
    module.as_ref().map_or(Ok(()), |name| {
        Err(usage(format!(
            "`{section}.module` names `{name}`, which only the program that has its code can start a run of"
        )))
    })
}
