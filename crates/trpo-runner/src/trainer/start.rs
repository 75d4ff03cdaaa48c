//! Sets up a new run.

use std::path::Path;
use std::sync::Arc;

use burn::tensor::Device as BurnDevice;
use rand::{Rng, SeedableRng};
use rayon::ThreadPoolBuilder;
use trpo::{Agent, CompiledCritic, Engine, MlpConfig, trace_critic, trace_policy};
use trpo_env::{Factory, Spec, Stream};

use super::modules::Own;
use super::{Modules, Statistics, Trainer};
use crate::actor::family_for;
use crate::error::usage;
use crate::rollout::{Rollout, group_size};
use crate::settings::{Architecture, MethodName};
use crate::{Actor, Choice, Device, Error, Settings, Summary, TrainedPolicy, memory};

impl Trainer {
    /// Checks the settings, and sets up a new run of perceptrons on this environment.
    pub fn new(environment: &Factory, settings: Settings) -> Result<Self, Error> {
        Self::with_modules(environment, settings, Modules::default())
    }

    /// The same, with a policy, a critic or a method of your own.
    pub fn with_modules(
        environment: &Factory,
        mut settings: Settings,
        modules: Modules,
    ) -> Result<Self, Error> {
        if let Some(Own { name, .. }) = &modules.policy {
            settings.policy.set_architecture(Architecture::Module(name.clone()));
        }
        if let Some(Own { name, .. }) = &modules.critic {
            (settings.critic.module, settings.critic.network) = (Some(name.clone()), MlpConfig::default());
        }
        if modules.method.is_some() {
            settings.update.method = MethodName::Own;
        }
        let (spec, engine) = prepare(environment, &mut settings)?;
        let method = settings.update.method.method(modules.method)?;
        let saved =
            settings.policy.from.as_ref().map(|path| TrainedPolicy::load(Path::new(path))).transpose()?;
        if let Some(saved) = &saved {
            check_start(saved, environment, &settings, modules.policy.is_some())?;
        }

        let mut seeds = Stream::seed_from_u64(settings.seed);
        let [mut policy_rng, mut critic_rng, mut rollout_rng] =
            [(); 3].map(|()| Stream::from_rng(&mut seeds));
        let (inputs, needed, host) = (spec.observation.size(), family_for(&spec.action), BurnDevice::flex());
        let (network, family, theta) = match (modules.policy, &saved) {
            (Some(own), _) => (own.trace)(inputs)?,
            (None, Some(saved)) => (saved.network.clone(), saved.family, saved.theta.clone()),
            (None, None) => {
                refuse_module("policy", &settings.policy.module)?;
                let module = settings.policy.network.init_policy(inputs, needed, &mut policy_rng, &host);
                trace_policy(&module.with_std(settings.policy.initial_std), inputs)?
            }
        };
        if family != needed {
            let (name, space) = (environment.name(), &spec.action);
            return Err(usage(format!(
                "the policy gives a {family:?}, but {name}'s actions, {space}, need a {needed:?}"
            )));
        }
        let (theta, normalizer) = match saved {
            Some(saved) if saved.network == network => (saved.theta, saved.normalizer),
            Some(_) => {
                return Err(usage("the policy in `policy.from` is not of this module: their graphs differ"));
            }
            None => (theta, None),
        };
        let (env, architecture) = (settings.env.clone(), settings.policy.architecture());
        let noise_correlation = settings.policy.noise_correlation;
        let policy =
            TrainedPolicy { env, spec, architecture, family, noise_correlation, network, theta, normalizer };

        let exploration = policy.exploration();
        let critic = match modules.critic {
            Some(own) => {
                let (network, theta) = (own.trace)(inputs)?;
                Some((exploration.critic(&network)?, theta))
            }
            None if !settings.critic.enabled => None,
            None => {
                refuse_module("critic", &settings.critic.module)?;
                // It sees whole rows, since noise that carries over is part of the state.
                let width = exploration.row_size();
                Some(trace_critic(
                    &settings.critic.network.init_critic(width, &mut critic_rng, &host),
                    width,
                )?)
            }
        };
        let critic = critic.map(|(network, theta)| CompiledCritic::from_traced(&engine, network, theta));
        let mut agent = Agent::new(policy.compile(&engine)?, critic.transpose()?, seeds.next_u64());
        agent.method = method;
        Self::assemble(environment, settings, policy, agent, &mut rollout_rng)
    }

    /// A run at its first step, from the policy that the agent was compiled from.
    pub(super) fn assemble(
        environment: &Factory,
        settings: Settings,
        policy: TrainedPolicy,
        agent: Agent,
        rollout_rng: &mut Stream,
    ) -> Result<Self, Error> {
        let inputs = policy.spec.observation.size();
        let actor = Actor::new(&policy, Choice::Sample, group_size(&settings.rollout))?;
        Ok(Self {
            pool: Arc::new(ThreadPoolBuilder::new().num_threads(settings.threads).build()?),
            rollout: Rollout::new(environment, &policy.spec, &actor, &settings.rollout, rollout_rng)?,
            statistics: settings
                .rollout
                .normalize
                .then(|| Statistics::new(inputs, policy.normalizer.as_deref())),
            environment: environment.clone(),
            settings,
            spec: policy.spec,
            network: policy.network,
            agent,
            actor,
            best: None,
            closing_best: None,
            summary: Summary::default(),
            torn: false,
        })
    }
}

/// Checks the settings and fills in those left unset. Returns the run's spec and its engine.
pub(super) fn prepare(environment: &Factory, settings: &mut Settings) -> Result<(Spec, Engine), Error> {
    settings.validate()?;
    settings.refuse_unused()?;
    settings.fill_in(environment);
    let mut spec = environment.spec().clone();
    spec.max_episode_steps = settings.env.max_episode_steps.unwrap_or(spec.max_episode_steps);
    memory::runs_that_fit(settings, environment)?;
    Ok((spec, settings.device.unwrap_or(Device::Cpu).engine()?))
}

/// Refuses settings that misdescribe a saved policy, or that would change how it acts.
fn check_start(
    saved: &TrainedPolicy,
    environment: &Factory,
    settings: &Settings,
    own_module: bool,
) -> Result<(), Error> {
    saved.check_fits(environment)?;
    let normalizes = saved.normalizer.is_some();
    // A module is compared by its graph, since its type may have any name.
    if !own_module && settings.policy.architecture() != saved.architecture {
        Err(usage(format!("to start from the policy in `policy.from`, {}", saved.architecture.as_advice())))
    } else if settings.rollout.normalize != normalizes {
        Err(usage(format!(
            "to start from the policy in `policy.from`, `rollout.normalize` must be {normalizes}"
        )))
    } else {
        Ok(())
    }
}

fn refuse_module(section: &str, module: &Option<String>) -> Result<(), Error> {
    module.as_ref().map_or(Ok(()), |name| {
        Err(usage(format!(
            "`{section}.module` names `{name}`, which only the program that has its code can start a run of"
        )))
    })
}
