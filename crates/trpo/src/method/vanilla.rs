use crate::{Error, Method, Step, StepOutcome, Update};

/// The plain policy gradient, which with a critic as its baseline is advantage actor-critic.
///
/// ```text
/// θ ← θ + αg
/// ```
///
/// α measures a step in parameters, which says nothing of how far the policy moves.
#[derive(Clone, Copy, Debug, Default)]
pub struct Vanilla;

impl Method for Vanilla {
    fn step(&mut self, Update { surrogate, settings, .. }: Update) -> Result<Step, Error> {
        if surrogate.is_flat() {
            return Ok(Step::stay(StepOutcome::ZeroGradient));
        }
        Step::by(surrogate, settings.step_size, surrogate.gradient())
    }
}
