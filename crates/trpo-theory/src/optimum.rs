//! The best policy, to measure progress against.

use crate::policy::{maximum, normalise};
use crate::{Error, Evaluation, Mdp, Policy};

impl Mdp {
    /// Evaluates an optimal policy, found by policy iteration: π(s) ← argmaxₐ A(s,a).
    pub fn optimum(&self) -> Result<Evaluation, Error> {
        // Unlike η, this also rises with the values of states that are not visited yet.
        let total = |evaluation: &Evaluation| evaluation.values().iter().sum::<f64>();
        let mut best = self.evaluate(&greedy(self.actions(), self.rewards()))?;
        loop {
            let next = self.evaluate(&greedy(self.actions(), best.advantages()))?;
            if total(&next) > total(&best) { best = next } else { return Ok(best) }
        }
    }
}

fn greedy(actions: usize, scores: &[f64]) -> Policy {
    let rows = scores.chunks(actions).flat_map(|scores| {
        let best = maximum(scores.iter().copied());
        normalise(scores.iter().map(|&score| f64::from(score == best)).collect())
    });
    Policy { actions, probabilities: rows.collect() }
}
