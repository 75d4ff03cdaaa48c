//! Batches of whole episodes, as in the paper.

use super::collected::Widths;
use super::{Collected, Group, Rollout, with_actors};
use crate::{Actor, Error};

impl Rollout {
    /// Plays `count` episodes, shared evenly among the environments. Each environment has a fixed
    /// number to play, since taking the first to end would favour short ones.
    pub(super) fn take_episodes(
        &mut self,
        actor: &Actor,
        count: usize,
        saves_states: bool,
    ) -> Result<Collected, Error> {
        let share = |group: &Group| count.saturating_sub(group.first).div_ceil(self.envs);
        let (widths, groups) = (Widths::of(actor), self.groups.iter_mut().collect());
        let parts = with_actors(&self.factory, actor, groups, |actor, group| {
            group.stretch(|group| play(group, actor, &widths, share(group), saves_states))
        })?;
        let mut collected = Collected::default();
        parts.into_iter().for_each(|part| collected.append(part));
        Ok(collected.seal(&widths))
    }
}

/// Plays episodes in a group of one.
fn play(
    group: &mut Group,
    actor: &mut Actor,
    widths: &Widths,
    count: usize,
    saves_states: bool,
) -> Result<Collected, Error> {
    let mut collected = Collected::default();
    while collected.episodes.len() < count {
        if saves_states {
            collected.states.push(group.save(0)?);
        }
        collected.grow(widths, 1, 1).step(group, actor, 0)?;
        if group.was_idle(0) {
            collected.idle.push(collected.experience.rewards.len() - 1);
        } else if group.has_ended_trajectory(0) {
            collected.experience.trajectories.push(group.take_trajectory(0, usize::MAX, actor));
        }
        if group.has_ended(0) {
            collected.episodes.push(group.end_episode(0, 0)?);
        }
    }
    Ok(collected)
}
