//! A run between two iterations, as data. Checkpoints store these fields under these names.
//!
//! So a new field, here or in the settings, needs a `serde` default that means the old behaviour.

use rand::SeedableRng;
use serde::{Deserialize, Serialize};
use trpo::{Agent, AgentState, CompiledCritic, Method, TracedModule};
use trpo_env::{Factory, Stream};
use trpo_graph::Outline;

use super::start::prepare;
use super::{Statistics, Trainer};
use crate::rollout::CopyState;
use crate::{Error, Settings, Summary, TrainedPolicy, policy_file};

#[derive(Serialize, Deserialize)]
pub(crate) struct TrainerState {
    pub(crate) settings: Settings,
    pub(crate) summary: Summary,
    policy: policy_file::Embedded,
    best: Option<policy_file::Embedded>,
    /// The critic's graph and its constants.
    critic: Option<(Outline, Vec<Vec<f32>>)>,
    agent: AgentState,
    statistics: Option<Statistics>,
    environments: Vec<CopyState>,
}

impl TrainerState {
    /// Whether every environment could save its state.
    pub(crate) fn is_exact(&self) -> bool {
        self.environments.iter().all(CopyState::is_exact)
    }

    /// Whether its parts are of the sizes that they give each other.
    pub(crate) fn is_consistent(&self) -> bool {
        let width = self.policy.0.spec.observation.size();
        self.environments.len() == self.settings.rollout.envs
            && self.environments.iter().all(|copy| copy.fits(self.policy.0.exploration()))
            && self.critic.is_some() == self.settings.critic.enabled
            && self.statistics.is_some() == self.settings.rollout.normalize
            && self.statistics.as_ref().is_none_or(|statistics| statistics.fits(width))
    }
}

impl Trainer {
    /// All that the run's future depends on, unless an iteration has failed halfway.
    pub(crate) fn state(&self) -> Result<Option<TrainerState>, Error> {
        if self.torn {
            return Ok(None);
        }

        Ok(Some(TrainerState {
            settings: self.settings.clone(),
            summary: self.summary.clone(),
            policy: policy_file::Embedded(self.policy()?),
            best: self.best.clone().map(policy_file::Embedded),
            critic: self.agent.critic.as_ref().map(|critic| critic.network().to_parts()),
            agent: self.agent.state()?,
            statistics: self.statistics.clone(),
            environments: self.rollout.save()?,
        }))
    }

    pub(crate) fn from_state(
        environment: &Factory,
        state: TrainerState,
        own_method: Option<Box<dyn Method>>,
    ) -> Result<Self, Error> {
        let TrainerState { mut settings, summary, policy, best, critic, agent, statistics, environments } =
            state;
        let policy: TrainedPolicy = policy.0;
        if environment.name() != settings.env.id {
            let (stored, given) = (&settings.env.id, environment.name());
            return Err(Error::Usage(format!("the run is of `{stored}`, and cannot go on with `{given}`")));
        }
        policy.check_fits(environment)?;
        let (_, engine) = prepare(environment, &mut settings)?;

        let blank_critic = |(graph, constants)| {
            let network = TracedModule::from_parts(graph, constants)?;
            let theta = vec![0.0; network.parameter_count()];
            CompiledCritic::from_traced(&engine, network, theta)
        };
        let mut restored = Agent::new(policy.compile(&engine)?, critic.map(blank_critic).transpose()?, 0);
        restored.method = settings.update.method.method(own_method)?;
        restored.restore(agent)?;
        // Every stream that this seeds is replaced.
        let rng = &mut Stream::seed_from_u64(0);
        let mut trainer = Self::assemble(environment, settings, policy, restored, rng)?;
        trainer.rollout.restore(&environments, summary.steps)?;
        Ok(Self { statistics, best: best.map(|best| best.0), summary, ..trainer })
    }
}
