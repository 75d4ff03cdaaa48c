//! One episode, drawn.

use std::path::Path;

use trpo_env::Factory;

use crate::animation::encode_gif;
use crate::evaluate::episode_streams;
use crate::rollout::Group;
use crate::{Choice, Episode, Error, TrainedPolicy, whole_file};

/// A longer episode is drawn only this far.
const MAX_STEPS: usize = 10_000;

/// Draws the episode that [`evaluate`](crate::evaluate) plays first, as an animated GIF.
pub fn play(
    policy: &TrainedPolicy,
    environment: &Factory,
    seed: u64,
    choice: Choice,
    gif: impl AsRef<Path>,
) -> Result<Episode, Error> {
    let environment = &environment.fitted_to(policy.spec());
    policy.check_fits(environment)?;
    let (mut actor, gif) = (policy.actor_for(choice)?, gif.as_ref());
    let stream = episode_streams(seed, 1).remove(0);
    let mut group = Group::for_evaluation(environment, policy, &actor, 0, stream)?;
    let mut scenes = vec![group.draw(0)?];
    while !group.has_ended(0) && scenes.len() <= MAX_STEPS {
        group.stretch(|group| group.step(&mut actor, choice))?;
        scenes.push(group.draw(0)?);
    }
    whole_file::write_result(gif, "gif", &encode_gif(&scenes).map_err(Error::in_file(gif))?)?;
    let episode = group.episodes[0];
    Ok(Episode { step: episode.length as u64, total_reward: episode.total_reward, length: episode.length })
}
