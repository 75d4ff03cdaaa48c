//! A whole update from raw experience: advantages, the policy's step and the critic's fit.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

use crate::advantage::Moments;
use crate::batch::check_rows;
use crate::critic::CriticState;
use crate::method::TrustRegion;
use crate::step::step_with_critic;
use crate::{
    Batch, CompiledCritic, CompiledPolicy, Error, Experience, Fit, Method, Observations, StepReport,
    UpdateSettings,
};

/// What one update did.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct UpdateReport {
    /// The policy's step.
    pub step: StepReport,
    /// How many steps Adam took for the critic.
    pub critic_steps: usize,
    /// The share of the returns' variance that the critic explained before its fit, if they vary.
    pub explained_variance: Option<f64>,
}

/// A policy with its method and its critic. They share no parameters, so only its step moves the policy.
pub struct Agent {
    /// The policy.
    pub policy: CompiledPolicy,
    /// The critic. With none, an action's advantage is its plain discounted return.
    pub critic: Option<CompiledCritic>,
    /// What updates the policy.
    pub method: Box<dyn Method>,
    /// One stream each for policy and critic, since they are updated side by side.
    streams: [Xoshiro256PlusPlus; 2],
}

/// All that updates change in an [`Agent`] besides the policy's θ. It is the same on every engine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentState {
    critic: Option<CriticState>,
    method: Vec<f64>,
    policy_stream: Xoshiro256PlusPlus,
    critic_stream: Xoshiro256PlusPlus,
}

/// One of each for each row.
#[derive(Default)]
struct Estimates {
    advantages: Vec<f32>,
    /// The critic's targets, and how far they lie above its values.
    returns: Vec<f32>,
    errors: Vec<f32>,
}

impl Agent {
    /// An agent that takes trust-region steps, and whose subsamples and minibatches follow from `seed`.
    pub fn new(policy: CompiledPolicy, critic: Option<CompiledCritic>, seed: u64) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let streams = [(); 2].map(|()| Xoshiro256PlusPlus::from_rng(&mut rng));
        Self { policy, critic, method: Box::new(TrustRegion), streams }
    }

    /// What [`restore`](Self::restore) needs to carry on exactly from here.
    pub fn state(&self) -> Result<AgentState, Error> {
        let [policy_stream, critic_stream] = self.streams.clone();
        let critic = self.critic.as_ref().map(CompiledCritic::state).transpose()?;
        Ok(AgentState { critic, method: self.method.save()?, policy_stream, critic_stream })
    }

    /// Returns to the state of an agent with the same networks and method.
    pub fn restore(&mut self, state: AgentState) -> Result<(), Error> {
        match (&mut self.critic, state.critic) {
            (Some(critic), Some(saved)) => critic.restore(saved)?,
            (None, None) => {}
            _ => {
                return Err(Error::Data {
                    what: "saved values",
                    reason: "only one side has a critic".into(),
                });
            }
        }
        self.streams = [state.policy_stream, state.critic_stream];
        self.method.restore(&state.method)
    }

    /// Learns from experience that the policy gathered as it is now.
    pub fn update(
        &mut self,
        experience: &Experience,
        settings: &UpdateSettings,
    ) -> Result<UpdateReport, Error> {
        settings.validate()?;
        let (observations, steps) = (Observations::from(&experience.observations), experience.rewards.len());
        observations.check(steps, self.policy.network().input_width())?;
        let ranks = self.policy.engine.ranks().count();
        if self.critic.as_ref().is_some_and(|critic| critic.layout(steps).ranks().count() != ranks) {
            return Err(Error::Data {
                what: "engines",
                reason: "policy and critic must be among the same ranks".into(),
            });
        }
        self.policy.engine.clone().enter(|| {
            // Once, for the critic's values, the policy's step and the critic's fit.
            let placed = self.critic.as_ref().map(|critic| critic.layout(steps).rows(observations, None));
            self.learn(
                placed.as_ref().map_or(observations, |rows| observations.placed_in(rows)),
                experience,
                settings,
            )
        })
    }

    fn learn(
        &mut self,
        observations: Observations,
        experience: &Experience,
        settings: &UpdateSettings,
    ) -> Result<UpdateReport, Error> {
        let Experience { actions, branches, .. } = experience;
        let Estimates { advantages, returns, errors } = self.estimate(observations, experience, settings)?;
        let action_values;
        let batch = match branches {
            None => Batch::new(observations, actions, &advantages),
            Some(branches) => {
                action_values = branches.action_values(self.critic.as_ref(), settings.gamma)?;
                let (observations, actions) = ((&branches.observations).into(), &branches.actions);
                Batch { observations, actions, advantages: &action_values, estimator: branches.estimator }
            }
        };

        let Self { policy, critic, method, streams: [policy_stream, critic_stream] } = self;
        let steps_before = critic.as_ref().map_or(0, CompiledCritic::steps);
        let length = policy.network().sequence_length();
        let (engine, together) = (policy.engine.clone(), method.trains_critic() && branches.is_none());
        let mut step = |fit: Option<Fit>| {
            step_with_critic(&mut **method, policy, &batch, &settings.step, policy_stream, fit)
        };
        let step = match critic {
            None => step(None)?,
            Some(critic) if together && critic.network().sequence_length() == length => {
                step(Some(Fit { critic, targets: &returns }))?
            }
            Some(critic) => {
                let fit = || critic.fit(observations, &returns, &settings.fit, critic_stream);
                let (step, fitted) = engine.join(|| step(None), fit);
                fitted.and(step)?
            }
        };
        let critic_steps = self.critic.as_ref().map_or(0, CompiledCritic::steps).saturating_sub(steps_before);
        let variance = |values: &[f32]| Moments::of(values, engine.ranks()).variance;
        let of_returns = self.critic.as_ref().map_or(0.0, |_| variance(&returns));
        let explained_variance = (of_returns > 0.0).then(|| 1.0 - variance(&errors) / of_returns);
        Ok(UpdateReport { step, critic_steps: critic_steps as usize, explained_variance })
    }

    fn estimate(
        &self,
        observations: Observations,
        experience: &Experience,
        UpdateSettings { gamma, gae_lambda, fit, .. }: &UpdateSettings,
    ) -> Result<Estimates, Error> {
        let Some(critic) = &self.critic else {
            return Ok(Estimates {
                advantages: experience.discounted_returns(*gamma)?,
                ..Estimates::default()
            });
        };
        let values = critic.values(observations)?;
        check_rows("critic's values", &values, experience.rewards.len(), 1)?;
        let estimate = |lambda| experience.advantages(Some(critic), &values, *gamma, lambda);
        let advantages = estimate(*gae_lambda)?;
        let errors =
            if fit.least_lambda > *gae_lambda { estimate(fit.least_lambda)? } else { advantages.clone() };
        let returns = errors.iter().zip(&values).map(|(error, value)| error + value).collect();
        Ok(Estimates { advantages, returns, errors })
    }
}
