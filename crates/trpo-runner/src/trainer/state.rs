//! A run between two iterations, as data. Checkpoints store these fields under these names.
//!
//! Once a format is released, a new field, here or in the settings, needs a `serde` default that means the old behaviour.

use rand::SeedableRng;
use serde::{Deserialize, Serialize};
use trpo::{AgentState, Method, TracedModule};
use trpo_env::{Factory, Stream};
use trpo_graph::Outline;

use super::best::TrainingScores;
use super::start::{Learners, prepare};
use super::{Evidence, Modules, Statistics, Trainer};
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
    #[serde(default)]
    training_scores: TrainingScores,
    #[serde(default)]
    evidence: Evidence,
    /// None only in a run that has lost its checkpoints, whose critic starts anew.
    agent: Option<AgentState>,
    statistics: Option<Statistics>,
    environments: Vec<CopyState>,
    /// Whether the time limit is the environment's own, and so changes with it.
    #[serde(default)]
    has_own_time_limit: bool,
}

impl TrainerState {
    /// The state of a run of which only the policies are left.
    pub(crate) fn of_policy(
        settings: Settings,
        summary: Summary,
        policy: TrainedPolicy,
        best: Option<TrainedPolicy>,
        best_training_return: Option<f64>,
    ) -> Self {
        Self {
            statistics: None,
            settings,
            summary,
            policy: policy_file::Embedded(policy),
            training_scores: TrainingScores::with_best(best_training_return.filter(|_| best.is_some())),
            best: best.map(policy_file::Embedded),
            evidence: Evidence::default(),
            critic: None,
            agent: None,
            environments: Vec::new(),
            has_own_time_limit: false,
        }
    }

    pub(crate) fn policy(&self) -> &TrainedPolicy {
        &self.policy.0
    }

    pub(crate) fn delivered(&self) -> &TrainedPolicy {
        self.best().filter(|_| self.summary.delivered_steps.is_some()).unwrap_or(self.policy())
    }

    pub(crate) fn best(&self) -> Option<&TrainedPolicy> {
        self.best.as_ref().map(|best| &best.0)
    }

    /// If not, it is [of a policy](Self::of_policy) alone.
    pub(crate) fn is_from_checkpoint(&self) -> bool {
        self.agent.is_some()
    }

    /// Whether every environment could save its state.
    pub(crate) fn is_exact(&self) -> bool {
        self.is_from_checkpoint() && self.environments.iter().all(CopyState::is_exact)
    }

    /// Whether its parts are of the sizes that they give each other.
    pub(crate) fn is_consistent(&self) -> bool {
        let critic = self.critic.clone().map(|(graph, constants)| TracedModule::from_parts(graph, constants));
        let Ok(critic) = critic.transpose() else { return false };
        let (policy, numbers) = (&self.policy.0, self.policy.0.encoding().number_count());
        let layout = policy.layout(Choice::Sample, critic.as_ref());
        self.is_from_checkpoint()
            && self.environments.len() == self.settings.rollout.envs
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
        if self.mid_iteration {
            return Ok(None);
        }

        Ok(Some(TrainerState {
            settings: self.settings.clone(),
            summary: self.summary.clone(),
            policy: policy_file::Embedded(self.last_policy()?),
            best: self.best.clone().map(policy_file::Embedded),
            critic: self.critic.as_ref().map(TracedModule::to_parts),
            training_scores: self.training_scores.clone(),
            evidence: self.evidence.clone(),
            agent: Some(self.agent.state()?),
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
            training_scores,
            mut evidence,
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
        let (spec, computer) = prepare(job, environment, &policy.encoding(), &mut settings)?;
        policy.spec.max_episode_steps = spec.max_episode_steps;

        // Saved environments replace the streams that this seeds.
        let rng = &mut Stream::seed_from_u64(settings.seed.rotate_left(32) ^ summary.steps);
        let critic = match critic {
            Some((graph, constants)) => {
                let network = TracedModule::from_parts(graph, constants)?;
                let theta = vec![0.0; network.parameter_count()];
                Some((network, theta))
            }
            None => Modules::default().trace_critic(&policy, &settings, rng, &computer.pool)?,
        };
        let learners = Learners { policy, critic, method: settings.update.build(own_method)? };
        let mut trainer = Self::assemble(environment, settings, computer, learners, 0, rng)?;
        agent.map(|agent| trainer.agent.restore(agent)).transpose()?;
        trainer.actor.follow(&trainer.agent)?;
        trainer.rollout.restore(&environments, summary.steps)?;
        let statistics = statistics.or(trainer.statistics);
        evidence.note_pause();
        let mut trainer =
            Self { statistics, best: best.map(|best| best.0), training_scores, evidence, summary, ..trainer };
        // The settings may now ask for the last.
        trainer.deliver(trainer.summary.delivered_steps);
        Ok(trainer)
    }
}
