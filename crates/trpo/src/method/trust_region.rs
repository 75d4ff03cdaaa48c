use crate::{Error, KlStatistic, Method, Step, StepOutcome, Update, natural_direction};

/// TRPO: maximise the surrogate L(θ) subject to KL(old ‖ new) ≤ δ.
///
/// ```text
/// g = ∇L      x ≈ F⁻¹g      s = x · √(2δ / xᵀFx)      shrink s until L rises and KL ≤ δ
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct TrustRegion;

impl Method for TrustRegion {
    fn step(&mut self, Update { surrogate, settings, rng, .. }: Update) -> Result<Step, Error> {
        if surrogate.is_flat() {
            return Ok(Step::stay(StepOutcome::ZeroGradient));
        }
        let (theta, delta) = (surrogate.policy().parameters(), settings.kl_limit);
        let natural = natural_direction(surrogate, settings, rng)?;
        if let Some(outcome) = natural.fault() {
            return Ok(Step::stay(outcome).after(&natural));
        }

        let mut full_step = natural.x.clone().scaled((2.0 * delta / natural.curvature).sqrt());
        if settings.kl == KlStatistic::Max {
            // F models the mean. The worst state's KL can be a hundred times that, and is quadratic too.
            let worst = surrogate.measure(&theta.plus(1.0, &full_step))?.max_kl;
            full_step = full_step.scaled(if worst.is_finite() && worst > delta {
                (delta / worst).sqrt()
            } else {
                1.0
            });
        }

        Ok(Step::search(surrogate, &full_step, settings)?.after(&natural))
    }
}
