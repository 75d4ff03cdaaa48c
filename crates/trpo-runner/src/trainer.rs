//! The training loop: gather experience, update, tell the observers.

use std::sync::Arc;
use std::time::Instant;

use burn::tensor::Device as BurnDevice;
use rand::{Rng, SeedableRng};
use rayon::{ThreadPool, ThreadPoolBuilder};
use trpo::{Agent, CompiledCritic, CompiledPolicy, Experience};
use trpo_env::{Factory, Spec, Stream};

use crate::actor::family_for;
use crate::metrics::total_return;
use crate::normalizer::Moments;
use crate::rollout::{Collected, Rollout, group_size};
use crate::settings::Sampling;
use crate::{Actor, Device, Episode, Error, Metrics, Settings, Summary, TrainedPolicy, memory};

/// Steps, over all environments, that give the observation statistics their start.
const WARM_UP_STEPS: usize = 512;

/// Rows on which the effect of new observation statistics is measured.
const DRIFT_ROWS: usize = 128;

/// Watches a run. The progress bar and the run folder are observers, and so is any
/// `FnMut(&Metrics)`.
pub trait Observer: Send {
    /// Called after each iteration. An error ends the run.
    fn iteration(&mut self, trainer: &Trainer, metrics: &Metrics) -> Result<(), Error>;

    /// Called when the run ends, for whatever reason.
    fn finish(&mut self, _trainer: &Trainer) -> Result<(), Error> {
        Ok(())
    }
}

impl<F: FnMut(&Metrics) + Send> Observer for F {
    fn iteration(&mut self, _trainer: &Trainer, metrics: &Metrics) -> Result<(), Error> {
        self(metrics);
        Ok(())
    }
}

/// A run: an agent, its environments, and their statistics.
pub struct Trainer {
    settings: Settings,
    spec: Spec,
    pool: Arc<ThreadPool>,
    agent: Agent,
    actor: Actor,
    rollout: Rollout,
    statistics: Option<Statistics>,
    summary: Summary,
}

struct Statistics {
    observations: Moments,
    returns: Moments,
    /// The last rollout's raw observations. They count only from the next rollout on, so that the
    /// policy that is updated, or saved, is the one that acted.
    pending: Vec<f32>,
}

impl Trainer {
    /// Checks the settings, and sets up a new run on this environment.
    pub fn new(environment: &Factory, mut settings: Settings) -> Result<Self, Error> {
        settings.validate()?;
        let mut spec = environment.spec().clone();

        settings.env.id = environment.name().to_owned();
        spec.max_episode_steps = *settings.env.max_episode_steps.get_or_insert(spec.max_episode_steps);
        let device = *settings.device.get_or_insert_with(|| Device::preferred().0);
        memory::check_fits(&settings, &spec)?;
        let engine = device.engine()?;

        let mut seeds = Stream::seed_from_u64(settings.seed);
        let [mut policy_rng, mut critic_rng, mut rollout_rng] =
            [(); 3].map(|()| Stream::from_rng(&mut seeds));
        let (inputs, host) = (spec.observation.size(), BurnDevice::flex());
        let policy = settings.policy.init_policy(inputs, family_for(&spec.action), &mut policy_rng, &host);
        let critic = settings.critic.network.init_critic(inputs, &mut critic_rng, &host);
        let policy = CompiledPolicy::new(&engine, &policy, inputs)?;
        let theta = policy.parameters().to_vec()?;
        let actor = Actor::new(policy.network(), &theta, &spec.action, group_size(settings.rollout.envs))?;
        let agent = Agent::new(policy, CompiledCritic::new(&engine, &critic, inputs)?, seeds.next_u64());

        let pool = Arc::new(ThreadPoolBuilder::new().num_threads(settings.threads).build()?);
        let statistics = settings.rollout.normalize.then(|| Statistics {
            observations: Moments::new(inputs),
            returns: Moments::new(1),
            pending: Vec::new(),
        });
        let rollout = Rollout::new(environment, &spec, settings.rollout.envs, &mut rollout_rng)?;
        Ok(Self { settings, spec, pool, agent, actor, rollout, statistics, summary: Summary::default() })
    }

    /// Runs whole iterations until there have been at least `settings.steps` steps.
    pub fn train(&mut self, observers: &mut [&mut dyn Observer]) -> Result<Summary, Error> {
        let (start, seconds_before) = (Instant::now(), self.summary.seconds);
        let mut result = self.pool.clone().install(|| {
            while self.summary.steps < self.settings.steps {
                let metrics = self.iterate(|| seconds_before + start.elapsed().as_secs_f64())?;
                self.summary.record(&metrics);
                observers.iter_mut().try_for_each(|observer| observer.iteration(self, &metrics))?;
            }
            Ok(())
        });
        for observer in observers {
            result = result.and(observer.finish(self));
        }
        result.map(|()| self.summary.clone())
    }

    /// The settings in use, with nothing left unset.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The run so far.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// The policy and the critic. Both see normalised observations, if the run normalises.
    pub fn agent(&self) -> &Agent {
        &self.agent
    }

    /// The policy as it is now, with all that it needs to act.
    pub fn policy(&self) -> Result<TrainedPolicy, Error> {
        Ok(TrainedPolicy {
            env: self.settings.env.clone(),
            spec: self.spec.clone(),
            architecture: self.settings.policy.clone(),
            network: self.agent.policy.network().clone(),
            theta: self.agent.policy.parameters().to_vec()?,
            normalizer: self.actor.normalizer.clone(),
        })
    }

    /// Runs work on this run's threads.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.pool.install(work)
    }

    fn iterate(&mut self, clock: impl Fn() -> f64) -> Result<Metrics, Error> {
        let started = clock();
        let normalizer_kl = self.renew_normalizer()?;
        let (experience, episodes) = self.collect()?;
        let collected = clock();
        let report = self.agent.update(&experience, &self.settings.algorithm())?;
        self.actor.set_parameters(&self.agent.policy.parameters().to_vec()?);
        let seconds = clock();
        Ok(Metrics {
            iteration: self.summary.iterations + 1,
            steps: self.summary.steps + experience.rewards.len() as u64,
            seconds,
            mean_return: (!episodes.is_empty()).then(|| total_return(&episodes) / episodes.len() as f64),
            episodes,
            accepted: report.step.accepted(),
            step: report.step,
            explained_variance: report.explained_variance,
            critic_steps: report.fit.steps,
            normalizer_kl,
            rollout_seconds: collected - started,
            update_seconds: seconds - collected,
        })
    }

    /// Takes in the pending observations, and returns the KL by which that moves the policy.
    fn renew_normalizer(&mut self) -> Result<f64, Error> {
        let Some(statistics) = &mut self.statistics else { return Ok(0.0) };
        let mut pending = std::mem::take(&mut statistics.pending);
        if pending.is_empty() {
            let steps = WARM_UP_STEPS.div_ceil(self.settings.rollout.envs);
            pending = self.rollout.collect(&self.actor, steps, self.settings.gamma)?.raw_observations;
            self.rollout.restart()?;
        }
        statistics.observations.absorb(&pending);
        let rows = pending.chunks(self.spec.observation.size());
        let sample: Vec<f32> =
            rows.clone().step_by(rows.len().div_ceil(DRIFT_ROWS)).flatten().copied().collect();
        let before = self.actor.normalized(&sample);
        match self.actor.normalizer.replace(Arc::new(statistics.observations.normalizer())) {
            Some(_) => Ok(self.agent.policy.divergence(&before, &self.actor.normalized(&sample))?),
            None => Ok(0.0),
        }
    }

    pub(crate) fn collect(&mut self) -> Result<(Experience, Vec<Episode>), Error> {
        let Sampling::SinglePath = self.settings.rollout.sampling;
        let Collected { mut experience, episodes, raw_observations, discounted_rewards } =
            self.rollout.collect(&self.actor, self.settings.rollout.steps, self.settings.gamma)?;
        if let Some(statistics) = &mut self.statistics {
            statistics.pending = raw_observations;
            statistics.returns.absorb(&discounted_rewards);
            let scale = statistics.returns.reward_scale();
            experience.rewards.iter_mut().for_each(|reward| *reward *= scale);
        }
        Ok((experience, episodes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_update_sees_exactly_what_the_policy_acted_on() {
        let settings = Settings { steps: 3000, device: Some(Device::Cpu), ..Settings::default() };
        let mut trainer = Trainer::new(&settings.env.built_in().unwrap(), settings).unwrap();
        trainer.train(&mut []).unwrap();
        let saved = trainer.policy().unwrap().actor().unwrap();
        let (experience, _) = trainer.collect().unwrap();
        let raw = &trainer.statistics.as_ref().unwrap().pending;
        assert!(experience.observations != *raw && experience.observations == saved.normalized(raw));
        assert!(trainer.actor.normalizer == saved.normalizer);
    }

    #[test]
    fn the_update_sees_actions_as_they_were_sampled() {
        let mut settings = Settings { device: Some(Device::Cpu), ..Settings::default() };
        settings.env.id = "MountainCarContinuous-v0".into();
        let (experience, _) =
            Trainer::new(&settings.env.built_in().unwrap(), settings).unwrap().collect().unwrap();
        // With σ = 1, this share of a normal distribution lies outside the bounds of ±1.
        let outside = experience.actions.iter().filter(|action| action.abs() > 1.0).count();
        assert!((outside as f64 / experience.actions.len() as f64 - 0.317).abs() < 0.04);
    }
}
