//! The entropy bonus that holds σ up.
//!
//! With too little noise, the critic cannot learn what an action changes later, and the policy drifts. And until a rare
//! reward is found, all that a run can learn is to save effort by not exploring.

use trpo::{Experience, Ranks};

use super::Trainer;
use crate::actions::ActionBounds;

/// The bonus for each nat below the floor. Noise that does real harm pulls several times as hard, and so still shrinks.
const GAIN: f64 = 0.2;
/// The same while only effort is felt. Standardised advantages then pull with √2, which it matches 0.3 nats down.
const SEARCH_GAIN: f64 = 5.0;
/// The nats by which the floor is then higher.
const SEARCH_LIFT: f64 = 0.5;

impl Trainer {
    pub(super) fn floor_bonus(&self, experience: &Experience) -> f64 {
        let space = &self.spec.action;
        let allowed = self.settings.update.allowed_fall(self.summary.steps);
        let Some(allowed) = allowed.filter(|_| space.choices().is_empty()) else { return 0.0 };
        let depth = self.summary.entropy_lost() / space.size() as f64 - allowed;

        let bounds = ActionBounds::of(space);
        let efforts = experience.actions.chunks(space.size()).map(|action| bounds.effort(action));
        match is_linear_cost(efforts, &experience.rewards, self.job.ranks()) {
            true => SEARCH_GAIN * (depth + SEARCH_LIFT).max(0.0),
            false => GAIN * depth.max(0.0),
        }
    }
}

/// Whether the rewards fall in a straight line with the efforts, and depend on nothing else.
fn is_linear_cost(efforts: impl Iterator<Item = f64>, rewards: &[f32], ranks: &dyn Ranks) -> bool {
    let mut sums = [0.0; 6];
    for (x, &y) in efforts.zip(rewards) {
        let y = f64::from(y);
        sums.iter_mut().zip([1.0, x, y, x * x, y * y, x * y]).for_each(|(sum, term)| *sum += term);
    }
    ranks.all_sum(&mut sums);
    let [count, x, y, xx, yy, xy] = sums;
    let correlation = (count * xy - x * y) / ((count * xx - x * x) * (count * yy - y * y)).sqrt();
    correlation.is_finite() && correlation < -0.9999
}
