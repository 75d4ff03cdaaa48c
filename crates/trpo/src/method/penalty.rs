use burn::tensor::Tensor;

use crate::{Adam, Error, Method, Objective, Step, StepOutcome, Terms, Update};

/// Maximises the penalised objective itself, with many small steps of Adam.
///
/// ```text
/// maximise L(θ) − c · mean KL(old ‖ new)
/// ```
///
/// If c adapts, it doubles after a step whose KL is above 1.5 δ, and halves after one below δ / 1.5.
#[derive(Clone, Default)]
pub struct Penalty {
    adam: Adam,
    /// c is `penalty` · 2ⁿ.
    doublings: f64,
}

/// So that c comes back soon after a long time without a gradient.
const MOST_DOUBLINGS: f64 = 10.0;

fn penalized(terms: &Terms) -> Tensor<2> {
    terms.gain() - terms.old.kl(&terms.new) * terms.coefficient.clone()
}

impl Method for Penalty {
    fn step(&mut self, Update { surrogate, settings, rng, .. }: Update) -> Result<Step, Error> {
        if surrogate.is_flat() {
            return Ok(Step::stay(StepOutcome::ZeroGradient));
        }
        let (policy, c) = (surrogate.policy(), settings.penalty * self.doublings.exp2());
        let objective = Objective::new(surrogate, penalized, c)?;
        let (mut theta, mut adam) = (policy.parameters().clone(), self.adam.clone());
        surrogate.for_each_minibatch(settings, rng, |rows| {
            let gradient = objective.gradient(&theta, rows)?;
            theta = adam.ascend(policy.engine(), &theta, &gradient, settings.learning_rate)?;
            Ok(())
        })?;

        let mut step = Step::to(surrogate, theta)?;
        step.report.penalty = Some(c);
        if step.report.accepted() {
            self.adam = adam;
        }
        if settings.adapt_penalty {
            step.report.kl_limit = Some(settings.kl_limit);
            let too_far = !step.report.accepted() || step.report.kl > 1.5 * settings.kl_limit;
            let change = if too_far { 1.0 } else { -f64::from(step.report.kl < settings.kl_limit / 1.5) };
            self.doublings = (self.doublings + change).clamp(-MOST_DOUBLINGS, MOST_DOUBLINGS);
        }
        Ok(step)
    }

    fn save(&self) -> Result<Vec<f64>, Error> {
        Ok([vec![self.doublings], self.adam.save()?].concat())
    }

    fn restore(&mut self, state: &[f64]) -> Result<(), Error> {
        let (&doublings, adam) = state.split_first().unwrap_or((&0.0, &[]));
        *self = Self { adam: Adam::restored(adam)?, doublings };
        Ok(())
    }
}
