//! A run between two iterations, as data. Checkpoints store these fields under these names.
//!
//! So a new field, here or in the settings, needs a `serde` default that means the old behaviour.

use rand::SeedableRng;
use serde::{Deserialize, Serialize};
use trpo::{Agent, AgentState, CompiledCritic, TracedModule};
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
    critic_graph: Outline,
    critic_constants: Vec<Vec<f32>>,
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
        let (critic_graph, critic_constants) = self.agent.critic.network().to_parts();
        Ok(Some(TrainerState {
            settings: self.settings.clone(),
            summary: self.summary.clone(),
            policy: policy_file::Embedded(self.policy()?),
            best: self.best.clone().map(policy_file::Embedded),
            critic_graph,
            critic_constants,
            agent: self.agent.state()?,
            statistics: self.statistics.clone(),
            environments: self.rollout.save()?,
        }))
    }

    pub(crate) fn from_state(environment: &Factory, state: TrainerState) -> Result<Self, Error> {
        let TrainerState { mut settings, summary, policy, best, agent, statistics, environments, .. } = state;
        let policy: TrainedPolicy = policy.0;
        if environment.name() != settings.env.id {
            let (stored, given) = (&settings.env.id, environment.name());
            return Err(Error::Usage(format!("the run is of `{stored}`, and cannot go on with `{given}`")));
        }
        policy.check_fits(environment)?;
        let (_, engine) = prepare(environment, &mut settings)?;

        let critic = TracedModule::from_parts(state.critic_graph, state.critic_constants)?;
        let blank = vec![0.0; critic.parameter_count()];
        let mut restored =
            Agent::new(policy.compile(&engine)?, CompiledCritic::from_traced(&engine, critic, blank)?, 0);
        restored.restore(agent)?;
        // Every stream that this seeds is replaced.
        let rng = &mut Stream::seed_from_u64(0);
        let mut trainer = Self::assemble(environment, settings, policy, restored, rng)?;
        trainer.rollout.restore(environments, summary.steps)?;
        Ok(Self { statistics, best: best.map(|best| best.0), summary, ..trainer })
    }
}
