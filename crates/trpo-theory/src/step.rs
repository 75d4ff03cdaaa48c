//! Sections 3 and 4: the two exact steps.
//!
//! A limit δ on maxₛ KL is the same limit in each state, and L is a sum over states. So each state
//! has its own small problem, and both steps come down to a choice of δ.

use crate::policy::{kl, maximum, normalise};
use crate::{Error, Evaluation, Policy};

impl Evaluation {
    /// Algorithm 1's step: the argmax of M(π̃) = L(π̃) − C · maxₛ KL(π ‖ π̃).
    ///
    /// It cannot lower η, since η(π̃) ≥ M(π̃) ≥ M(π) = η(π).
    pub fn minorise_maximise(&self) -> Policy {
        // The best L is concave in δ, so L − Cδ peaks where its slope has fallen to C. A KL under
        // this range is rounding, and no two policies have one above it.
        let penalty = self.penalty();
        let delta = largest(1e-30, 1e3, |delta| self.best_within(delta).1 > penalty);
        self.best_within(delta).0
    }

    /// Equation 11's step: the argmax of L(π̃) subject to maxₛ KL(π ‖ π̃) ≤ δ.
    ///
    /// It goes much further than the penalty allows, and gives up the guarantee.
    pub fn trust_region(&self, delta: f64) -> Result<Policy, Error> {
        if delta > 0.0 && delta.is_finite() {
            Ok(self.best_within(delta).0)
        } else {
            Err(Error::InvalidDelta(delta))
        }
    }

    /// The policy with the best L within δ, and the slope of that L: dL/dδ = Σₛ ρ(s) λ(s).
    fn best_within(&self, delta: f64) -> (Policy, f64) {
        let actions = self.policy().actions;
        let (mut probabilities, mut slope) = (Vec::new(), 0.0);
        let rows = self.policy().rows().zip(self.advantages().chunks(actions));
        for ((old, advantages), rho) in rows.zip(self.visitation()) {
            // KL grows with t, and this range takes even the least likely action to certainty.
            let t = largest(1e-200, 1e200, |t| kl(old, &tilt(old, advantages, t).0) <= delta);
            let (new, lambda) = tilt(old, advantages, t);
            probabilities.extend(new);
            slope += rho * lambda;
        }
        (Policy { actions, probabilities }, slope)
    }
}

/// In one state, the q with the best Σ qA among those as near to p, and its Lagrange multiplier λ.
///
/// Σ qA − λ KL(p ‖ q) is stationary on Σ q = 1 where q = λp / (ν − A). With ν = max A + 1/t, that is
/// q = λt · p / (1 + t (max A − A)), which runs from p at t = 0 to the greedy choice as t → ∞.
fn tilt(old: &[f64], advantages: &[f64], t: f64) -> (Vec<f64>, f64) {
    let best = maximum(advantages.iter().copied());
    let weights: Vec<f64> = old.iter().zip(advantages).map(|(p, a)| p / (1.0 + t * (best - a))).collect();
    let lambda = 1.0 / (t * weights.iter().sum::<f64>());
    (normalise(weights), lambda)
}

/// The largest x in the range that `holds`, or else `low`, by bisecting ln x to about 12 digits.
fn largest(mut low: f64, mut high: f64, holds: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..50 {
        let middle = low.sqrt() * high.sqrt();
        if holds(middle) { low = middle } else { high = middle }
    }
    low
}
