//! The training loop: gather experience, update, evaluate now and then, tell the observers.

mod best;
mod delivery;
mod fold;
mod modules;
mod normalize;
mod rewind;
mod start;
mod state;
mod statistics;
mod std_floor;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use rayon::ThreadPool;
use trpo::{Agent, TracedModule, Vector};
use trpo_env::{Factory, Spec};

use crate::encoding::Encoding;
use crate::job::Job;
use crate::metrics::total_return;
use crate::rollout::{Collected, Rollout};
use crate::row_layout::RowLayout;
use crate::{Actor, Error, Metrics, Observer, Settings, Summary, TrainedPolicy};
use best::TrainingScores;
use delivery::Evidence;
pub use modules::Modules;
use normalize::{remaining_kl, whole_kl};
pub(crate) use state::TrainerState;
use statistics::Statistics;

/// A run: an agent, its environments, and their statistics.
pub struct Trainer {
    settings: Settings,
    environment: Factory,
    spec: Spec,
    /// The policy as a function of observations. The agent's is one of rows.
    network: TracedModule,
    /// The critic, likewise.
    critic: Option<TracedModule>,
    job: Job,
    pool: Arc<ThreadPool>,
    agent: Agent,
    actor: Actor,
    rollout: Rollout,
    statistics: Option<Statistics>,
    best: Option<TrainedPolicy>,
    training_scores: TrainingScores,
    evidence: Evidence,
    summary: Summary,
    /// It stays true after an iteration has failed halfway, which leaves no state to go on from.
    mid_iteration: bool,
}

/// Why a run has nothing left to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Finish {
    /// It has taken `steps` steps.
    Steps,
    /// Its last evaluation reached `eval.target_return`.
    TargetReturn,
}

impl Trainer {
    /// Runs whole iterations until the run is [`finished`](Self::finished), or an observer stops it.
    ///
    /// After an environment's failure, or divergence, the trainer is back at the end of its last whole iteration.
    /// After any other error in an iteration, or a panic, a further call is [refused](Error::Unfinished).
    pub fn train(&mut self, observers: &mut [&mut dyn Observer]) -> Result<Summary, Error> {
        if self.mid_iteration {
            return Err(Error::Unfinished);
        }
        let (start, seconds_before) = (Instant::now(), self.summary.seconds);
        let (pool, local) = (self.pool.clone(), self.environment.is_local());
        let mut work = || {
            let mut is_scored = false;
            while self.finished().is_none() {
                let before = self.start_of_iteration();
                self.mid_iteration = true;
                let (metrics, evaluated) = self
                    .iterate(|| seconds_before + start.elapsed().as_secs_f64())
                    .inspect_err(|error| self.mid_iteration = !self.rewind(before, error))?;
                self.summary.record(&metrics);
                is_scored = metrics.eval_return.is_some();
                self.mid_iteration = false;
                let replies = Vec::from_iter(observers.iter_mut().map(|o| o.iteration(self, &metrics)));
                evaluated?;
                let replies = replies.into_iter().collect::<Result<Vec<_>, _>>()?;
                if self.job.any(replies.iter().any(ControlFlow::is_break)) {
                    return Ok(());
                }
            }
            // The last policy is a candidate too, wherever the run ends between evaluations.
            if self.settings.eval.is_on() && !is_scored {
                self.evaluate()?;
            }
            self.hold_runoff()
        };
        let mut result = if local { work() } else { pool.install(work) };
        for observer in observers {
            result = result.and(observer.finish(self));
        }
        result.map(|()| self.summary.clone())
    }

    /// Plans to go on until the run has taken this many steps in all.
    pub fn set_total_steps(&mut self, steps: u64) -> Result<(), Error> {
        Settings { steps, ..self.settings.clone() }.validate().map(|()| self.settings.steps = steps)
    }

    /// Records that no one chose the seed, so that a program which loads the run draws a new one for acting.
    pub fn note_seed_was_drawn(&mut self) {
        self.summary.seed_was_drawn = true;
    }

    /// Starts new episodes at the next iteration if the environments are [the caller's own](Factory::with_fixed_copies),
    /// since they may have been used in the meantime.
    pub fn reclaim_environments(&mut self) {
        self.evidence.note_pause();
        if self.environment.fixed_copies().is_some() {
            self.rollout.abandon(self.summary.steps);
        }
    }

    /// Why there is nothing left to do, if so.
    pub fn finished(&self) -> Option<Finish> {
        match (self.summary.last_evaluation, self.settings.eval.target_return) {
            (Some(score), Some(target)) if score >= target => Some(Finish::TargetReturn),
            _ => (self.summary.steps >= self.settings.steps).then_some(Finish::Steps),
        }
    }

    /// The settings in use, with every default filled in.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The environment that it trains on.
    pub fn environment(&self) -> &Factory {
        &self.environment
    }

    /// The run so far.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// The policy and the critic. Both see normalised observations, if the run normalises.
    pub fn agent(&self) -> &Agent {
        &self.agent
    }

    /// The policy as it is now, from which training goes on.
    pub fn last_policy(&self) -> Result<TrainedPolicy, Error> {
        let (spec, family, network) = (self.spec.clone(), self.actor.family.clone(), self.network.clone());
        let theta = self.agent.policy.parameters().to_vec()?;
        let normalizer = self.actor.normalizer.clone();
        let policy = TrainedPolicy::new(
            &self.settings,
            spec,
            self.actor.encoding.stacks,
            family,
            network,
            theta,
            normalizer,
        );
        Ok(TrainedPolicy { learned: self.rollout.learned(), ..policy })
    }

    pub(crate) fn encoding(&self) -> &Encoding {
        &self.actor.encoding
    }

    pub(crate) fn layout(&self) -> RowLayout {
        self.actor.layout
    }

    /// Runs work on this run's threads.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.pool.install(work)
    }

    /// An iteration is whole even if the evaluation after it fails.
    fn iterate(&mut self, clock: impl Fn() -> f64) -> Result<(Metrics, Result<(), Error>), Error> {
        if self.summary.iterations == 0 && self.settings.policy.from.is_some() && self.settings.eval.is_on() {
            self.evaluate()?;
        }
        let started = clock();
        self.rollout.recover()?;
        let mut algorithm = self.settings.algorithm(self.summary.steps);
        let kl_limit = algorithm.step.kl_limit;
        let normalizer_kl = self.renew_normalizer(kl_limit)?;
        algorithm.step.kl_limit = remaining_kl(kl_limit, normalizer_kl);
        let Collected { experience, episodes, .. } = self.collect()?;
        algorithm.step.entropy_bonus += self.floor_bonus(&experience);
        self.judge_by_training(&episodes, self.job.ranks().total(experience.rewards.len()))?;
        let (steps, collected) = (self.rollout.steps_taken(), clock());
        let mut report = self.pool.install(|| self.agent.update(&experience, &algorithm)).map_err(
            |error| match error {
                // All that came from the environment has been checked.
                trpo::Error::Data { what: "actions" | "critic's values", .. } => Error::Diverged(error),
                other => other.into(),
            },
        )?;
        report.step.kl_limit =
            report.step.kl_limit.map(|of_step| whole_kl(of_step, normalizer_kl).min(kl_limit.max(of_step)));
        self.check_ranks_agree()?;
        self.actor.follow(&self.agent)?;
        if !self.settings.eval.is_on() && !self.is_judged_by_training() {
            self.deliver(None);
        }
        let updated = clock();
        let due = self.settings.eval.is_due(self.summary.steps, steps);
        let evaluated = due.then(|| self.evaluate()).transpose();
        let seconds = if due { clock() } else { updated };
        let metrics = Metrics {
            iteration: self.summary.iterations + 1,
            steps,
            seconds,
            mean_return: (!episodes.is_empty()).then(|| total_return(&episodes) / episodes.len() as f64),
            eval_return: evaluated.as_ref().ok().copied().flatten(),
            episodes,
            accepted: report.step.accepted(),
            std: self.agent.policy.family().std_at_entropy(report.step.entropy),
            step: report.step,
            explained_variance: report.explained_variance,
            critic_steps: report.critic_steps,
            normalizer_kl,
            ranks: self.job.ranks().count(),
            rollout_seconds: collected - started,
            update_seconds: updated - collected,
            eval_seconds: seconds - updated,
        };
        Ok((metrics, evaluated.map(drop)))
    }

    fn set_parameters(&mut self, policy: &Vector, critic: Option<&Vector>) -> Result<(), Error> {
        self.agent.policy.set_parameters(policy)?;
        if let Some((critic, theta)) = self.agent.critic.as_mut().zip(critic) {
            critic.set_parameters(theta)?;
        }
        self.actor.follow(&self.agent)
    }

    /// Parameters are never sent, so ranks whose GPUs round differently would drift apart unseen.
    fn check_ranks_agree(&self) -> Result<(), Error> {
        let ranks = self.job.ranks();
        if ranks.count() > 1 {
            let own = self.checksum()? as usize;
            if ranks.total(own) != own * ranks.count() {
                let cause = "the ranks' networks have come to differ; give them all the same kind of device";
                return Err(trpo::Error::Device(cause.into()).into());
            }
        }
        Ok(())
    }

    fn checksum(&self) -> Result<u32, Error> {
        let critic = self.agent.critic.as_ref().map(|critic| critic.parameters());
        critic
            .into_iter()
            .chain([self.agent.policy.parameters()])
            .try_fold(0, |sum, theta| Ok(crc32c::crc32c_append(sum, bytemuck::cast_slice(&theta.to_vec()?))))
    }

    pub(crate) fn collect(&mut self) -> Result<Collected, Error> {
        let mut collected = self.rollout.collect(&self.actor, &self.settings)?;
        self.take_statistics(&mut collected)?;
        Ok(collected)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Device;

    #[test]
    fn the_update_sees_exactly_what_the_policy_acted_on() {
        let settings = Settings { steps: 3000, device: Some(Device::Cpu), ..Settings::default() };
        let mut trainer = Trainer::new(&settings.env.built_in().unwrap(), settings).unwrap();
        trainer.train(&mut []).unwrap();
        let saved = trainer.last_policy().unwrap().actor().unwrap();
        let Collected { experience, raw_numbers: raw, .. } = trainer.collect().unwrap();
        assert!(
            experience.observations != raw.clone().into()
                && experience.observations == saved.rows(&raw, &[]).into()
        );
        assert!(trainer.actor.normalizer == saved.normalizer);
    }

    #[test]
    fn noise_is_remembered_across_steps_and_batches() {
        let mut settings = Settings { steps: 1, device: Some(Device::Cpu), ..Settings::default() };
        (settings.env.id, settings.policy.noise_correlation) = ("Pendulum-v1".into(), 0.5);
        (settings.rollout.envs, settings.rollout.steps) = (1, 7);
        let mut trainer = Trainer::new(&settings.env.built_in().unwrap(), settings).unwrap();
        trainer.train(&mut []).unwrap();
        let [first, second] = [(); 2].map(|()| trainer.collect().unwrap().experience);
        let rows = [&first, &second]
            .map(|batch| trpo::Observations::from(&batch.observations).to_floats(0..56))
            .concat();
        assert_eq!(first.trajectories[0].cut_at.as_deref(), Some(&rows[56..64]));
        for (step, action) in [first.actions, second.actions].concat()[..13].iter().enumerate() {
            assert_eq!(rows[8 * (step + 1) + 3..][..5], [&rows[8 * step..][..3], &[*action, 0.5]].concat());
        }
    }

    #[test]
    fn the_update_sees_actions_as_they_were_sampled() {
        let mut settings = Settings { device: Some(Device::Cpu), ..Settings::plain() };
        settings.env.id = "MountainCarContinuous-v0".into();
        let Collected { experience, .. } =
            Trainer::new(&settings.env.built_in().unwrap(), settings).unwrap().collect().unwrap();
        // With σ = 1, this share of a normal distribution lies outside the bounds of ±1.
        let outside = experience.actions.iter().filter(|action| action.abs() > 1.0).count();
        assert!((outside as f64 / experience.actions.len() as f64 - 0.317).abs() < 0.04);
    }
}
