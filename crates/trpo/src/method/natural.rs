use crate::{Error, Method, Step, StepOutcome, Update, natural_direction};

/// The natural policy gradient, which maximises the model g·s − (c/2) sᵀFs of L − c · KL.
///
/// ```text
/// θ ← θ + F⁻¹g / c
/// ```
///
/// Its KL is about gᵀF⁻¹g / 2c², so it follows the gradient's size, and nothing checks the model.
#[derive(Clone, Copy, Debug, Default)]
pub struct Natural;

impl Method for Natural {
    fn step(&mut self, Update { surrogate, settings, rng, .. }: Update) -> Result<Step, Error> {
        if surrogate.is_flat() {
            return Ok(Step::stay(StepOutcome::ZeroGradient));
        }
        let natural = natural_direction(surrogate, settings, rng)?;
        let mut step = match natural.fault() {
            Some(outcome) => Step::stay(outcome),
            None => Step::by(surrogate, surrogate.gradient_norm() / settings.penalty, &natural.x)?,
        };
        step.report.penalty = Some(settings.penalty);
        Ok(step.after(&natural))
    }
}
