use rand::SeedableRng;
use serde::Serialize;
use trpo::Ranks;
use trpo_env::{Factory, Stream};

use crate::error::usage;
use crate::job::Job;
use crate::rollout::{Group, with_actors};
use crate::{Actor, Choice, Error, TrainedPolicy};

/// How a policy did over whole episodes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// How many episodes were played.
    pub episodes: usize,
    /// The mean of their returns.
    pub mean_return: f64,
    /// The standard deviation of their returns.
    pub std_return: f64,
}

pub(crate) const MAX_EPISODES: usize = 10_000_000;

/// Plays episodes, each in a new environment, under the time limit that the policy was trained with.
/// Each starts from what the training environment had [learned](trpo_env::VectorEnvironment::learned).
pub fn evaluate(
    policy: &TrainedPolicy,
    environment: &Factory,
    episodes: usize,
    seed: u64,
    choice: Choice,
) -> Result<Evaluation, Error> {
    let returns = episode_returns(&Job::default(), policy, environment, episodes, seed, choice)?;
    let mean_return = returns.iter().sum::<f64>() / episodes as f64;
    let variance = returns.iter().map(|x| (x - mean_return).powi(2)).sum::<f64>() / episodes as f64;
    Ok(Evaluation { episodes, mean_return, std_return: variance.sqrt() })
}

/// The return of each of those episodes, where each rank plays some.
pub(crate) fn episode_returns(
    ranks: &dyn Ranks,
    policy: &TrainedPolicy,
    environment: &Factory,
    episodes: usize,
    seed: u64,
    choice: Choice,
) -> Result<Vec<f64>, Error> {
    if !(1..=MAX_EPISODES).contains(&episodes) {
        return Err(usage(format!(
            "the number of episodes must be from 1 to {MAX_EPISODES}, not {episodes}"
        )));
    }
    let environment = &environment.fitted_to(policy.spec());
    policy.check_fits(environment)?;
    let play = |actor: &mut Actor, (index, stream)| {
        Group::for_evaluation(environment, policy, actor, index, stream)?.stretch(|group| {
            while !group.has_ended(0) {
                group.step(actor, choice)?;
            }
            Ok(group.episodes[0].total_reward)
        })
    };
    let (own, mut returns) = (ranks.share(episodes), vec![0.0; episodes]);
    let streams = Vec::from_iter(episode_streams(seed, own.end).into_iter().enumerate().skip(own.start));
    returns[own].copy_from_slice(&with_actors(environment, &policy.actor_for(choice)?, streams, play)?);
    ranks.all_sum(&mut returns);
    Ok(returns)
}

pub(crate) fn episode_streams(seed: u64, episodes: usize) -> Vec<Stream> {
    // Inverted, so that evaluating with a run's own seed does not replay the run's random numbers.
    let mut seeds = Stream::seed_from_u64(!seed);
    (0..episodes).map(|_| Stream::from_rng(&mut seeds)).collect()
}
