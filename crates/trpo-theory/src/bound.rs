//! Section 3: how far η can fall below the surrogate.

use crate::policy::maximum;
use crate::{Error, Evaluation, Policy};

impl Evaluation {
    /// The penalty coefficient C = 4εγ/(1−γ)², where ε = max ∣A(s,a)∣.
    pub fn penalty(&self) -> f64 {
        let epsilon = maximum(self.advantages().iter().map(|advantage| advantage.abs()));
        4.0 * epsilon * self.gamma / (1.0 - self.gamma).powi(2)
    }

    /// M(π̃) = L(π̃) − C · maxₛ KL(π ‖ π̃), where π̃ is `new`. Always η(π̃) ≥ M(π̃), and η(π) = M(π).
    pub fn bound(&self, new: &Policy) -> Result<f64, Error> {
        Ok(self.surrogate(new)? - self.penalty() * self.policy().max_kl(new)?)
    }
}
