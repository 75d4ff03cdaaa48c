//! Batches of the same number of steps from every environment.

use super::collected::{Rows, Widths};
use super::{Collected, Group, Rollout, with_actors};
use crate::{Actor, Error};

impl Rollout {
    /// Takes `steps` steps in every environment. Episodes go on from one call to the next. A vine
    /// `saves_states`, to branch from.
    pub(super) fn take_steps(
        &mut self,
        actor: &Actor,
        steps: usize,
        saves_states: bool,
    ) -> Result<Collected, Error> {
        let (mut collected, envs, steps_before) = (Collected::default(), self.envs, self.steps_taken);
        let clock = |t: usize, env: usize| steps_before + (t * envs + env + 1) as u64;
        let widths = Widths::of(actor);
        let mut rest = collected.grow(&widths, self.groups.iter().map(Group::copies).sum(), steps);
        let parts =
            Vec::from_iter(self.groups.iter_mut().map(|group| (rest.split_off(group.copies()), group)));
        let notes = with_actors(&self.factory, actor, parts, |actor, (rows, group)| {
            group.stretch(|group| fill(rows, group, actor, steps, saves_states, clock))
        })?;
        notes.into_iter().for_each(|notes| collected.append(notes));
        let first_row = self.groups[0].first * steps;
        collected.idle.iter_mut().for_each(|row| *row -= first_row);
        collected.idle.sort_unstable();
        Ok(collected.seal(&widths))
    }
}

/// Steps one group through its rows, and returns all else that it collected. `clock` gives the run's
/// step count at an environment's step t.
fn fill(
    mut rows: Rows,
    group: &mut Group,
    actor: &mut Actor,
    steps: usize,
    saves_states: bool,
    clock: impl Fn(usize, usize) -> u64,
) -> Result<Collected, Error> {
    let (mut notes, mut trajectories) = (Collected::default(), vec![Vec::new(); group.copies()]);
    group.unlink(actor.layout);
    for t in 0..steps {
        for copy in (0..group.copies()).filter(|_| saves_states) {
            notes.states.push(group.save(copy)?);
        }
        rows.step(group, actor, t)?;
        for (copy, trajectories) in trajectories.iter_mut().enumerate() {
            if group.was_idle(copy) {
                notes.idle.push((group.first + copy) * steps + t);
            } else if group.has_ended_trajectory(copy) || t + 1 == steps {
                trajectories.push(group.take_trajectory(copy, t + 1, actor));
            }
            if group.has_ended(copy) {
                notes.episodes.push(group.end_episode(copy, clock(t, group.first + copy))?);
            }
        }
    }
    notes.experience.trajectories = trajectories.into_iter().flatten().collect();
    Ok(notes)
}
