//! Batches of whole episodes, as in the paper.

use rayon::prelude::*;

use super::{Collected, Group, Recording, Rollout};
use crate::{Actor, Error};

impl Rollout {
    /// Plays `count` episodes, shared evenly among the environments. Each environment has a fixed
    /// number to play, since taking the first to end would favour short ones.
    pub(super) fn take_episodes(
        &mut self,
        actor: &Actor,
        count: usize,
        recording: Recording,
    ) -> Result<Collected, Error> {
        let share = |group: &Group| count.saturating_sub(group.first).div_ceil(self.envs);
        let parts: Vec<_> = (self.groups.par_iter_mut())
            .map_init(|| actor.clone(), |actor, group| play(group, actor, share(group), recording))
            .collect();
        let mut collected = Collected::default();
        parts.into_iter().try_for_each(|part| part.map(|part| collected.append(part)))?;
        let mut step = self.steps_taken;
        for episode in &mut collected.episodes {
            step += episode.length as u64;
            episode.step = step;
        }
        Ok(collected)
    }
}

/// Plays episodes in a group of one.
fn play(
    group: &mut Group,
    actor: &mut Actor,
    count: usize,
    recording: Recording,
) -> Result<Collected, Error> {
    let mut collected = Collected::default();
    while collected.episodes.len() < count {
        if recording.saves_states {
            collected.states.push(group.save(0)?);
        }
        collected.grow(actor.exploration, 1, 1).step(group, actor, 0, recording.gamma)?;
        if group.has_ended(0) {
            collected.experience.trajectories.push(group.trajectory(0, group.episodes[0].length, actor));
            collected.episodes.push(group.end_episode(0, 0)?);
        }
    }
    Ok(collected)
}
