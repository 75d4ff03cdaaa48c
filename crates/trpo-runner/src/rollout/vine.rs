//! Vine sampling: return to some of the trunk's states, and try several actions in each.
//!
//! With common random numbers, a state's branches differ in their first action alone. So their luck
//! cancels when they are compared.

use rand::SeedableRng;
use trpo::{Branches, Estimator, Family};
use trpo_env::Stream;

use super::{CopyState, Group, Rollout, with_actors};
use crate::error::usage;
use crate::settings::VineSettings;
use crate::{Actor, Choice, Error};

/// Every action where they are few, and a sample of them otherwise.
pub(crate) fn estimator(family: &Family, settings: &VineSettings) -> Estimator {
    match *family {
        Family::Categorical { choices } if choices <= settings.actions => Estimator::AllActions(choices),
        _ => Estimator::SelfNormalized(settings.actions),
    }
}

impl Rollout {
    /// Branches from a random subset of these states, in environments of their own.
    pub(super) fn branch(
        &mut self,
        actor: &Actor,
        trunk: &[CopyState],
        settings: &VineSettings,
    ) -> Result<Branches, Error> {
        // Seeded by an environment's stream, which checkpoints hold already.
        let mut rng = Stream::from_rng(&mut self.groups[0].streams[0]);
        let count = self.job.ranks().share(settings.states).len().clamp(1, trunk.len());
        let picked = rand::seq::index::sample(&mut rng, trunk.len(), count);
        let roots = Vec::from_iter(
            picked.into_iter().map(|index| (&trunk[index], [(); 2].map(|()| Stream::from_rng(&mut rng)))),
        );

        // An environment can be costly to make, so each serves many states.
        let (factory, spec) = (&self.factory, &self.spec);
        let shares = roots.chunks(roots.len().div_ceil(4 * rayon::current_num_threads())).collect();
        let parts = with_actors(factory, actor, shares, |actor, roots| {
            let mut branches = Branches::default();
            let mut group = Group::new(factory, spec, actor, 0, vec![rng.clone()])?;
            for (state, streams) in roots {
                group.stretch(|group| {
                    branch_from(state, streams.clone(), group, actor, settings, &mut branches)
                })?;
            }
            Ok(branches)
        })?;

        let mut all = Branches { estimator: estimator(&actor.family, settings), ..Branches::default() };
        for Branches { observations, actions, rewards, trajectories, .. } in parts {
            all.observations.extend(observations);
            all.actions.extend(actions);
            all.rewards.extend(rewards);
            all.trajectories.extend(trajectories);
        }
        Ok(all)
    }

    pub(super) fn check_can_branch(&self, actor: &Actor) -> Result<(), Error> {
        let state = self.groups[0].save(0)?;
        let spare = || Group::new(&self.factory, &self.spec, actor, 0, self.groups[0].streams.clone());
        if self.factory.fixed_copies().is_none()
            && state.is_exact()
            && spare()?.stretch(|group| group.restore(0, &state))?
        {
            return Ok(());
        }
        Err(usage(format!(
            "vine sampling returns to saved states, but {} cannot save and restore its state; \
                 set `rollout.sampling` to single-path, or give it `save` and `restore`",
            self.factory.name()
        )))
    }
}

/// Adds one state's branches. One stream draws their first actions, and the other all that follows.
fn branch_from(
    state: &CopyState,
    [mut first, mut later]: [Stream; 2],
    group: &mut Group,
    actor: &mut Actor,
    settings: &VineSettings,
    branches: &mut Branches,
) -> Result<(), Error> {
    let estimator = estimator(&actor.family, settings);
    for k in 0..estimator.actions() {
        group.restore(0, state)?;
        group.streams[0] =
            if settings.common_random_numbers { later.clone() } else { Stream::from_rng(&mut later) };
        group.step_with(actor, |family, parameters, _, action| match estimator {
            // A choice that is ruled out has no weight, and the environment must never get it.
            Estimator::AllActions(_) if parameters[k] == f32::NEG_INFINITY => family.mode(parameters, action),
            Estimator::AllActions(_) => action[0] = k as f32,
            _ => family.sample(parameters, &mut first, action),
        })?;
        if k == 0 {
            branches.observations.extend(&actor.inputs);
        }
        match estimator {
            Estimator::AllActions(_) => branches.actions.push(k as f32),
            _ => branches.actions.extend(&actor.samples),
        }

        for steps in 1.. {
            branches.rewards.push(group.outcomes[0].reward as f32);
            if group.has_ended_trajectory(0) || Some(steps) == settings.steps {
                branches.trajectories.push(group.trajectory(0, steps, actor));
                break;
            }
            group.step(actor, Choice::Sample)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Device, Settings, Trainer};

    /// The variance of Q̂ − V̂ for given states and first actions, averaged over those.
    fn advantage_variance(trainer: &Trainer, settings: &VineSettings) -> f64 {
        const REPEATS: u64 = 20;
        let (policy, stream) = (trainer.policy().unwrap(), Stream::seed_from_u64);
        let mut actor = policy.actor_for(Choice::Sample).unwrap();
        let mut group = Group::new(trainer.environment(), policy.spec(), &actor, 0, vec![stream(0)]).unwrap();
        let of_state = |index: u64| {
            group.restart(0).unwrap();
            (0..index).for_each(|_| group.step(&mut actor, Choice::Sample).unwrap());
            let state = group.save(0).unwrap();
            let first_advantage = |repeat: u64| {
                let (mut branches, streams) =
                    (Branches::default(), [stream(index), stream(1000 * (index + 1) + repeat)]);
                branch_from(&state, streams, &mut group, &mut actor, settings, &mut branches).unwrap();
                let q = branches.action_values(trainer.agent().critic.as_ref(), 0.99).unwrap();
                f64::from(q[0]) - q.iter().map(|&q| f64::from(q)).sum::<f64>() / q.len() as f64
            };
            let estimates = Vec::from_iter((0..REPEATS).map(first_advantage));
            let mean = estimates.iter().sum::<f64>() / REPEATS as f64;
            estimates.iter().map(|estimate| (estimate - mean).powi(2)).sum::<f64>() / REPEATS as f64
        };
        (0..100).map(of_state).sum::<f64>() / 100.0
    }

    #[test]
    fn common_random_numbers_at_least_halve_the_variance_on_pendulum() {
        for steps in [1, 50_000, 100_000] {
            let mut settings = Settings { steps, device: Some(Device::Cpu), ..Settings::default() };
            // So that the critic's values are in the rewards' own units.
            (settings.env.id, settings.rollout.normalize) = ("Pendulum-v1".into(), false);
            let mut trainer = Trainer::new(&settings.env.built_in().unwrap(), settings).unwrap();
            trainer.train(&mut []).unwrap();
            for length in [5, 50] {
                let [with, without] = [true, false].map(|common_random_numbers| {
                    advantage_variance(
                        &trainer,
                        &VineSettings {
                            steps: Some(length),
                            common_random_numbers,
                            ..VineSettings::default()
                        },
                    )
                });
                println!(
                    "after {steps} steps, branches of {length}: {:.1} times less variance",
                    without / with
                );
                assert!(with > 0.0 && with < without / 2.0);
            }
        }
    }
}
