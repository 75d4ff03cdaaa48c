//! The rules that turn a batch into a step, from the plain gradient to the trust region.
//!
//! Each is a [`Method`], and so is yours:
//!
//! ```
//! use trpo::{Error, Method, Step, Update};
//!
//! /// A step of fixed length along the policy gradient.
//! struct Stride(f64);
//!
//! impl Method for Stride {
//!     fn step(&mut self, Update { surrogate, .. }: Update) -> Result<Step, Error> {
//!         Step::by(surrogate, self.0 / surrogate.gradient_norm(), surrogate.gradient())
//!     }
//! }
//! ```

mod adaptive;
mod natural;
mod penalty;
mod ppo;
mod trust_region;
mod vanilla;

use rand::Rng;

use crate::{Error, Fit, Step, StepSettings, Surrogate};
pub use adaptive::AdaptiveTrustRegion;
pub use natural::Natural;
pub use penalty::Penalty;
pub use ppo::Ppo;
pub use trust_region::TrustRegion;
pub use vanilla::Vanilla;

/// A rule that updates a policy.
pub trait Method: Send {
    /// Says where the policy goes. It is asked whenever the gradient is finite, even if that is
    /// [zero](Surrogate::is_flat). A step that is then rejected or goes nowhere is reported as
    /// [`ZeroGradient`](crate::StepOutcome::ZeroGradient).
    fn step(&mut self, update: Update) -> Result<Step, Error>;

    /// Whether [`step`](Self::step) trains the critic too. If not, the critic is fitted beside it.
    fn trains_critic(&self) -> bool {
        false
    }

    /// Whatever it carries from one step to the next, so that a run resumes exactly.
    fn save(&self) -> Result<Vec<f64>, Error> {
        Ok(Vec::new())
    }

    /// Returns to a state from [`save`](Self::save).
    fn restore(&mut self, _state: &[f64]) -> Result<(), Error> {
        Ok(())
    }
}

/// What a [`Method`] is given for one step.
#[non_exhaustive]
pub struct Update<'a> {
    /// The batch's surrogate, with the policy and the gradient.
    pub surrogate: &'a Surrogate<'a>,
    /// The settings, with δ as scheduled.
    pub settings: &'a StepSettings,
    /// Random numbers that follow from the run's seed.
    pub rng: &'a mut dyn Rng,
    /// For a method that [trains the critic](Method::trains_critic): the critic and its targets, if
    /// there is one and it has the batch's rows. With a vine it has the trunk's, and is fitted apart.
    pub fit: Option<Fit<'a>>,
}
