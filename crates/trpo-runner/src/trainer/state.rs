//! A run between two iterations, as data. Checkpoints store these fields under these names.
//!
//! Once a format is released, a new field, here or in the settings, needs a `serde` default that means the old behaviour.

use rand::SeedableRng;
use serde::{Deserialize, Serialize};
use trpo::{AgentState, Method, TracedModule};
use trpo_env::{Factory, Stream};
use trpo_graph::Outline;

use super::start::{Learners, prepare};
use super::{Statistics, Trainer};
use crate::encoding::Encoding;
use crate::error::usage;
use crate::job::Job;
use crate::rollout::CopyState;
use crate::{Choice, Error, Settings, Summary, TrainedPolicy, policy_file};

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
    /// Whether the time limit is the environment's own, and so changes with it.
    #[serde(default)]
    has_own_time_limit: bool,
}

impl TrainerState {
    /// Whether every environment could save its state.
    pub(crate) fn is_exact(&self) -> bool {
        self.environments.iter().all(CopyState::is_exact)
    }

    /// Whether its parts are of the sizes that they give each other.
    pub(crate) fn is_consistent(&self) -> bool {
        let critic = self.critic.clone().map(|(graph, constants)| TracedModule::from_parts(graph, constants));
        let Ok(critic) = critic.transpose() else { return false };
        let (policy, numbers) = (&self.policy.0, Encoding::of(&self.policy.0.spec).number_count());
        let layout = policy.layout(Choice::Sample, critic.as_ref());
        self.environments.len() == self.settings.rollout.envs
            && self.environments.iter().all(|copy| copy.fits(layout))
            && critic.is_some() == self.settings.critic.enabled
            && self.statistics.is_some() == self.settings.rollout.normalize
            && self.statistics.as_ref().is_none_or(|statistics| statistics.fits(numbers, layout.input_size))
    }

    /// Goes on with this many environments, in new episodes.
    pub(crate) fn share_among(&mut self, copies: usize) {
        self.settings.rollout.share_among(copies);
        self.environments.clear();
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
            critic: self.critic.as_ref().map(TracedModule::to_parts),
            agent: self.agent.state()?,
            statistics: self.statistics.clone(),
            environments: self.rollout.save()?,
            has_own_time_limit: self.spec.max_episode_steps == self.environment.spec().max_episode_steps,
        }))
    }

    pub(crate) fn from_state(
        job: &Job,
        environment: &Factory,
        state: TrainerState,
        own_method: Option<Box<dyn Method>>,
    ) -> Result<Self, Error> {
        let TrainerState {
            mut settings,
            summary,
            policy,
            best,
            critic,
            agent,
            statistics,
            environments,
            has_own_time_limit,
        } = state;
        let mut policy: TrainedPolicy = policy.0;
        let environment = &environment.fitted_to(&policy.spec);
        if environment.name() != settings.env.id {
            let (stored, given) = (&settings.env.id, environment.name());
            return Err(usage(format!("the run is of `{stored}`, and cannot go on with `{given}`")));
        }
        policy.check_fits(environment)?;
        let is_out_of_reach = environment.keeps_time_limit()
            && policy.spec.max_episode_steps > environment.spec().max_episode_steps;
        if environment.is_local() && (has_own_time_limit || is_out_of_reach) {
            settings.env.max_episode_steps = None;
        }
        let (spec, computer) = prepare(job, environment, &mut settings)?;
        policy.spec.max_episode_steps = spec.max_episode_steps;

        let critic =
            critic.map(|(graph, constants)| TracedModule::from_parts(graph, constants)).transpose()?;
        let critic = critic.map(|network| (network.clone(), vec![0.0; network.parameter_count()]));
        let learners = Learners { policy, critic, method: settings.update.method.method(own_method)? };
        // Saved environments replace the streams that this seeds.
        let rng = &mut Stream::seed_from_u64(settings.seed.rotate_left(32) ^ summary.steps);
        let mut trainer = Self::assemble(environment, settings, computer, learners, 0, rng)?;
        trainer.agent.restore(agent)?;
        trainer.actor.follow(&trainer.agent)?;
        trainer.rollout.restore(&environments, summary.steps)?;
        Ok(Self { statistics, best: best.map(|best| best.0), summary, ..trainer })
    }
}
