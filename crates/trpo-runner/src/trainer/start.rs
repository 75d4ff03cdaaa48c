//! Sets up a new run.

use std::path::Path;
use std::sync::Arc;

use burn::tensor::Device as BurnDevice;
use rand::{Rng, SeedableRng};
use rayon::ThreadPoolBuilder;
use trpo::{Agent, CompiledCritic, CompiledPolicy, Engine, MlpConfig};
use trpo_env::{Factory, Spec, Stream};

use super::modules::Own;
use super::{Modules, Statistics, Trainer};
use crate::actor::family_for;
use crate::normalizer::Normalizer;
use crate::rollout::{Rollout, group_size};
use crate::settings::Architecture;
use crate::{Actor, Device, Error, Settings, Summary, TrainedPolicy, memory};

impl Trainer {
    /// Checks the settings, and sets up a new run of perceptrons on this environment.
    pub fn new(environment: &Factory, settings: Settings) -> Result<Self, Error> {
        Self::with_modules(environment, settings, Modules::default())
    }

    /// The same, with a policy, a critic or both of your own.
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
        let (spec, engine) = prepare(environment, &mut settings)?;
        let saved =
            settings.policy.from.as_ref().map(|path| TrainedPolicy::load(Path::new(path))).transpose()?;
        if let Some(saved) = &saved {
            check_start(saved, environment, &settings, modules.policy.is_some())?;
        }

        let mut seeds = Stream::seed_from_u64(settings.seed);
        let [mut policy_rng, mut critic_rng, mut rollout_rng] =
            [(); 3].map(|()| Stream::from_rng(&mut seeds));
        let (inputs, family, host) = (spec.observation.size(), family_for(&spec.action), BurnDevice::flex());
        let own = modules.policy.map(|own| (own.compile)(&engine, inputs)).transpose()?;
        let policy = match (own, &saved) {
            (Some(own), Some(saved)) if *own.network() != saved.network => {
                return Err(usage("the policy in `policy.from` is not of this module: their graphs differ"));
            }
            (_, Some(saved)) => saved.compile(&engine)?,
            (Some(own), None) => own,
            (None, None) => {
                refuse_module("policy", &settings.policy.module)?;
                let module = settings.policy.network.init_policy(inputs, family, &mut policy_rng, &host);
                CompiledPolicy::new(&engine, &module, inputs)?
            }
        };
        if policy.family() != family {
            let (found, name, space) = (policy.family(), environment.name(), &spec.action);
            return Err(usage(format!(
                "the policy gives a {found:?}, but {name}'s actions, {space}, need a {family:?}"
            )));
        }
        let critic = match modules.critic {
            Some(own) => (own.compile)(&engine, inputs)?,
            None => {
                refuse_module("critic", &settings.critic.module)?;
                let module = settings.critic.network.init_critic(inputs, &mut critic_rng, &host);
                CompiledCritic::new(&engine, &module, inputs)?
            }
        };
        let agent = Agent::new(policy, critic, seeds.next_u64());
        let normalizer = saved.and_then(|saved| saved.normalizer);
        Self::assemble(environment, settings, spec, agent, normalizer, &mut rollout_rng)
    }

    /// A run at its first step.
    pub(super) fn assemble(
        environment: &Factory,
        settings: Settings,
        spec: Spec,
        agent: Agent,
        normalizer: Option<Arc<Normalizer>>,
        rollout_rng: &mut Stream,
    ) -> Result<Self, Error> {
        let (envs, inputs) = (settings.rollout.envs, spec.observation.size());
        let statistics = settings.rollout.normalize.then(|| Statistics::new(inputs, normalizer.as_deref()));
        let theta = agent.policy.parameters().to_vec()?;
        let mut actor = Actor::new(
            agent.policy.network(),
            &theta,
            agent.policy.family(),
            &spec.action,
            group_size(envs),
        )?;
        actor.normalizer = normalizer;
        Ok(Self {
            pool: Arc::new(ThreadPoolBuilder::new().num_threads(settings.threads).build()?),
            rollout: Rollout::new(environment, &spec, envs, rollout_rng)?,
            environment: environment.clone(),
            settings,
            spec,
            agent,
            actor,
            statistics,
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
    let mut spec = environment.spec().clone();
    settings.env.id = environment.name().to_owned();
    spec.max_episode_steps = *settings.env.max_episode_steps.get_or_insert(spec.max_episode_steps);
    settings.eval.fill_in(spec.max_episode_steps);
    let device = *settings.device.get_or_insert_with(|| Device::preferred().0);
    memory::check_fits(settings, &spec)?;
    Ok((spec, device.engine()?))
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

fn usage(message: impl Into<String>) -> Error {
    Error::Usage(message.into())
}
