//! The TRPO step: maximise the surrogate L(θ) subject to mean KL(old ‖ new) ≤ δ.

use std::borrow::Cow;

use rand::Rng;

use crate::batch::check_rows;
use crate::line_search::line_search;
use crate::{
    Batch, CompiledPolicy, Error, Fisher, Measurement, StepOutcome, StepReport, StepSettings, Surrogate,
    conjugate_gradient, standardize,
};

/// Takes one trust-region step. `rng` picks the rows for Fisher products, if not all are used.
///
/// ```text
/// g = ∇L      x ≈ F⁻¹g      s = x · √(2δ / xᵀFx)      shrink s until L rises and KL ≤ δ
/// ```
pub fn step(
    policy: &mut CompiledPolicy,
    batch: &Batch,
    settings: &StepSettings,
    rng: &mut impl Rng,
) -> Result<StepReport, Error> {
    settings.validate()?;
    let advantages = advantages(batch, settings)?;
    let surrogate = Surrogate::new(policy, &Batch { advantages: &advantages, ..*batch })?;

    let g = surrogate.gradient();
    let gradient_norm = g.dot(g).read()?.sqrt();
    let report = StepReport { gradient_norm, entropy: surrogate.entropy()?, ..StepReport::default() };
    if !(gradient_norm as f32).is_normal() {
        let outcome =
            if gradient_norm < 1.0 { StepOutcome::ZeroGradient } else { StepOutcome::NonFiniteGradient };
        return Ok(StepReport { outcome, ..report });
    }

    // Only g's direction matters, so the advantages' scale never reaches the solver.
    let direction = g.clone().scaled(gradient_norm.recip());
    let fisher = fisher(policy, &surrogate, batch, settings, rng)?;
    let natural =
        conjugate_gradient(|v| fisher.product(v), &direction, settings.cg_iterations, settings.cg_tolerance)?;
    let (residual, solver_stop, fisher_products) = (natural.residual, Some(natural.stop), natural.products);
    let report = StepReport { residual, solver_stop, fisher_products, ..report };
    if !(natural.curvature.is_finite() && natural.curvature > 0.0) {
        let outcome =
            if residual.is_finite() { StepOutcome::NoCurvature } else { StepOutcome::NonFiniteFisher };
        return Ok(StepReport { outcome, ..report });
    }

    let full_step = natural.x.scaled((2.0 * settings.kl_limit / natural.curvature).sqrt());
    let Some(found) = line_search(|theta| surrogate.measure(theta), &policy.theta, &full_step, settings)?
    else {
        return Ok(StepReport {
            outcome: StepOutcome::LineSearchFailed,
            backtracks: settings.max_backtracks,
            ..report
        });
    };

    let expected_improvement = found.fraction * g.dot(&full_step).read()?;
    let Measurement { improvement, kl, max_kl } = found.measurement;
    let (outcome, backtracks) = (StepOutcome::Accepted, found.backtracks);
    policy.theta = found.theta;
    Ok(StepReport { outcome, kl, max_kl, improvement, expected_improvement, backtracks, ..report })
}

fn advantages<'a>(batch: &Batch<'a>, settings: &StepSettings) -> Result<Cow<'a, [f32]>, Error> {
    // Checked first, since standardising would spread one NaN over every row.
    check_rows("advantages", batch.advantages, batch.advantages.len(), 1)?;
    Ok(if settings.standardize_advantages {
        standardize(batch.advantages).into()
    } else {
        batch.advantages.into()
    })
}

/// The Fisher product on all rows, or on a random share of them.
fn fisher<'a>(
    policy: &'a CompiledPolicy,
    surrogate: &Surrogate,
    batch: &Batch,
    settings: &StepSettings,
    rng: &mut impl Rng,
) -> Result<Fisher<'a>, Error> {
    let rows = batch.advantages.len();
    let count = ((settings.fisher_fraction * rows as f64).round() as usize).clamp(1, rows);
    let observations = if count == rows {
        surrogate.observations.clone()
    } else {
        let picked = rand::seq::index::sample(rng, rows, count).into_vec();
        policy.engine.picked_rows(batch.observations, policy.network().input_width(), &picked)
    };
    Fisher::on_rows(policy, observations, count, settings.damping)
}
