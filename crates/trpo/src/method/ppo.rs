use burn::tensor::Tensor;

use crate::{Adam, Error, Fit, Method, Objective, Pace, Scalar, Step, StepOutcome, Terms, Update, Vector};

/// Proximal policy optimisation, in the form that Stable-Baselines3 gives it.
///
/// ```text
/// maximise mean of min(ratio · A, clip(ratio, 1 − ε, 1 + ε) · A) − weight · (V − return)²
/// ```
///
/// Policy and critic share their minibatches, and one limit on the length of their gradient.
#[derive(Clone, Default)]
pub struct Ppo {
    adam: Adam,
}

fn clipped(terms: &Terms) -> Tensor<2> {
    let Terms { ratios, advantages, coefficient, .. } = terms;
    let clip = coefficient.clone().expand(ratios.dims());
    let near = ratios.clone().min_pair(clip.clone() + 1.0).max_pair(-clip + 1.0);
    terms.expectation((ratios.clone() * advantages.clone()).min_pair(near * advantages.clone()))
}

impl Method for Ppo {
    fn step(&mut self, Update { surrogate, settings, rng, fit }: Update) -> Result<Step, Error> {
        if surrogate.is_flat() && fit.is_none() {
            return Ok(Step::stay(StepOutcome::ZeroGradient));
        }
        let (policy, engine, batch) = (surrogate.policy(), surrogate.policy().engine(), surrogate.batch());
        let objective =
            Objective::new(surrogate, clipped, settings.clip)?.standardizing(settings.standardize_advantages);
        let pace = Pace { learning_rate: settings.learning_rate, epsilon: 1e-5 };
        // Copies, so that a step that ends in NaN leaves no trace.
        let (mut theta, mut adam) = (policy.parameters().clone(), self.adam.clone());
        let mut trial = fit.as_ref().map(|fit| (fit.critic.clone(), fit.targets));
        surrogate.for_each_minibatch(settings, rng, |rows| {
            let of_critic =
                || trial.as_ref().map(|(critic, targets)| critic.gradient(batch.observations, targets, rows));
            let (of_policy, of_critic) = engine.join(|| objective.gradient(&theta, rows), of_critic);
            let mut gradients = vec![of_policy?];
            gradients.extend(of_critic.transpose()?.map(|gradient| gradient.scaled(settings.critic_weight)));
            limit_length(&mut gradients, settings.max_gradient_norm);
            theta = adam.ascend(engine, &theta, &gradients[0], pace)?;
            trial.as_mut().map_or(Ok(()), |(critic, _)| critic.ascend(&gradients[1], pace))
        })?;

        let step = Step::to(surrogate, theta)?;
        if step.report.accepted() {
            self.adam = adam;
            if let Some((Fit { critic, .. }, (trained, _))) = fit.zip(trial) {
                *critic = trained;
            }
        }
        // With no gradient, only the critic had something to learn.
        Ok(if surrogate.is_flat() { Step::stay(StepOutcome::ZeroGradient) } else { step })
    }

    fn trains_critic(&self) -> bool {
        true
    }

    fn save(&self) -> Result<Vec<f64>, Error> {
        self.adam.save()
    }

    fn restore(&mut self, state: &[f64]) -> Result<(), Error> {
        Adam::restored(state).map(|adam| self.adam = adam)
    }
}

/// Shrinks the parts of one vector until it is no longer than `limit`.
fn limit_length(parts: &mut [Vector], limit: f64) {
    let length = parts.iter().fold(Scalar::from(0.0), |sum, part| &sum + &part.dot(part)).sqrt();
    let factor = (&Scalar::from(limit) / &(&length + &1e-6.into())).min(&1.0.into());
    parts.iter_mut().for_each(|part| part.scale(&factor));
}
