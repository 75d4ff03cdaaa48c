use rand::Rng;

use crate::fisher::Metric;
use crate::{Error, Fisher, FisherEstimate, Solution, StepSettings, Surrogate, conjugate_gradient};

/// x ≈ F⁻¹g / ‖g‖, by conjugate gradient. `rng` picks the rows for F, if not all are used.
///
/// It solves for g's direction alone, so the advantages' scale never reaches the solver.
pub fn natural_direction(
    surrogate: &Surrogate,
    settings: &StepSettings,
    rng: &mut (impl Rng + ?Sized),
) -> Result<Solution, Error> {
    let (policy, batch) = (surrogate.policy(), surrogate.batch());
    let (metric, data) = match settings.fisher {
        FisherEstimate::Analytic => (Metric::Kl, &[batch.observations][..]),
        FisherEstimate::Empirical => {
            (Metric::Gradients(batch.estimator), &[batch.observations, batch.actions.into()][..])
        }
    };
    let (layout, rows) = (surrogate.layout(), surrogate.rows());
    let count = ((settings.fisher_fraction * rows as f64).round() as usize).clamp(1, rows);
    let inputs = if count == rows {
        surrogate.inputs[..data.len()].to_vec()
    } else {
        let picked = rand::seq::index::sample(rng, rows, count).into_vec();
        data.iter().map(|&values| layout.rows(values, Some(&picked))).collect()
    };
    let fisher = Fisher::on_rows(policy, metric, inputs, count, settings.damping)?;
    let direction = surrogate.gradient().clone().scaled(surrogate.gradient_norm().recip());
    conjugate_gradient(|v| fisher.product(v), &direction, settings.cg_iterations, settings.cg_tolerance)
}
