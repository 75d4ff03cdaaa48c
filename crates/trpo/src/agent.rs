//! A whole update from raw experience: advantages, the policy's step and the critic's fit.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

use crate::advantage::moments;
use crate::batch::check_rows;
use crate::critic::CriticState;
use crate::{Batch, CompiledCritic, CompiledPolicy, Error, FitReport, StepReport, UpdateSettings, gae, step};

/// What a policy met, as trajectories laid end to end. Each row is one time step.
#[derive(Clone, Debug, Default)]
pub struct Experience {
    /// Row after row, the values that the policy saw.
    pub observations: Vec<f32>,
    /// Row after row, the action as it was sampled.
    pub actions: Vec<f32>,
    /// Each row's reward.
    pub rewards: Vec<f32>,
    /// How the rows divide into trajectories.
    pub trajectories: Vec<Trajectory>,
}

/// Consecutive steps of one episode.
#[derive(Clone, Debug)]
pub struct Trajectory {
    /// How many rows it has.
    pub steps: usize,
    /// The observation after the last step, if the episode was cut short there by a time limit or
    /// by the end of the batch. `None` if it terminated, so that nothing more can be earned.
    pub cut_at: Option<Vec<f32>>,
}

/// What one update did.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct UpdateReport {
    /// The policy's step.
    pub step: StepReport,
    /// The critic's fit.
    pub fit: FitReport,
    /// The share of the returns' variance that the critic explained before its fit, if they vary.
    pub explained_variance: Option<f64>,
}

/// A policy with its critic. They share no parameters, so nothing moves the policy but its step.
pub struct Agent {
    /// The policy.
    pub policy: CompiledPolicy,
    /// The critic.
    pub critic: CompiledCritic,
    /// One stream each, since they are updated side by side.
    streams: [Xoshiro256PlusPlus; 2],
}

/// All that updates change in an [`Agent`] besides the policy's θ. It is the same on every engine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentState {
    critic: CriticState,
    policy_stream: Xoshiro256PlusPlus,
    critic_stream: Xoshiro256PlusPlus,
}

impl Agent {
    /// An agent whose subsamples and minibatches follow from `seed`.
    pub fn new(policy: CompiledPolicy, critic: CompiledCritic, seed: u64) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        Self { policy, critic, streams: [(); 2].map(|()| Xoshiro256PlusPlus::from_rng(&mut rng)) }
    }

    /// What [`restore`](Self::restore) needs to carry on exactly from here.
    pub fn state(&self) -> Result<AgentState, Error> {
        let [policy_stream, critic_stream] = self.streams.clone();
        Ok(AgentState { critic: self.critic.state()?, policy_stream, critic_stream })
    }

    /// Returns to the state of an agent with the same networks.
    pub fn restore(&mut self, state: AgentState) -> Result<(), Error> {
        self.critic.restore(state.critic)?;
        self.streams = [state.policy_stream, state.critic_stream];
        Ok(())
    }

    /// Learns from experience that the policy gathered as it is now.
    pub fn update(
        &mut self,
        experience: &Experience,
        settings: &UpdateSettings,
    ) -> Result<UpdateReport, Error> {
        settings.validate()?;
        let Experience { observations, actions, rewards, .. } = experience;
        check_rows("rewards", rewards, experience.trajectories.iter().map(|t| t.steps).sum(), 1)?;
        check_rows("observations", observations, rewards.len(), self.policy.network().input_width())?;
        let values = self.critic.values(observations)?;
        check_rows("critic's values", &values, rewards.len(), 1)?;
        let advantages = self.advantages(experience, &values, settings)?;
        let returns: Vec<f32> =
            advantages.iter().zip(&values).map(|(advantage, value)| advantage + value).collect();

        let batch = Batch { observations, actions, advantages: &advantages };
        let [policy_stream, critic_stream] = &mut self.streams;
        let (step, fit) = self.policy.engine.clone().join(
            || step(&mut self.policy, &batch, &settings.step, policy_stream),
            || self.critic.fit(observations, &returns, &settings.fit, critic_stream),
        );
        let variance = moments(&returns).1;
        let explained_variance = (variance > 0.0).then(|| 1.0 - moments(&advantages).1 / variance);
        Ok(UpdateReport { step: step?, fit: fit?, explained_variance })
    }

    fn advantages(
        &self,
        experience: &Experience,
        values: &[f32],
        settings: &UpdateSettings,
    ) -> Result<Vec<f32>, Error> {
        let mut cuts = Vec::new();
        for cut in experience.trajectories.iter().filter_map(|trajectory| trajectory.cut_at.as_ref()) {
            check_rows("observations at a cut", cut, 1, self.policy.network().input_width())?;
            cuts.extend(cut);
        }
        let mut cut_values =
            if cuts.is_empty() { Vec::new() } else { self.critic.values(&cuts)? }.into_iter();
        let mut advantages = Vec::with_capacity(values.len());
        for trajectory in &experience.trajectories {
            let rows = advantages.len()..advantages.len() + trajectory.steps;
            let last_value = trajectory.cut_at.as_ref().and_then(|_| cut_values.next()).unwrap_or(0.0);
            let rewards = &experience.rewards[rows.clone()];
            advantages.extend(gae(rewards, &values[rows], last_value, settings.gamma, settings.gae_lambda));
        }
        Ok(advantages)
    }
}
