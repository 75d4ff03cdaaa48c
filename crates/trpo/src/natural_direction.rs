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
    let metric = match settings.fisher {
        FisherEstimate::Analytic => Metric::Kl,
        FisherEstimate::Empirical => Metric::Gradients(batch.estimator),
    };
    let picked = subsample(surrogate, settings.fisher_fraction, rng);
    let mut inputs = vec![surrogate.layout().rows(batch.observations, picked.as_deref())];
    if metric != Metric::Kl {
        let actions = &surrogate.inputs[1];
        inputs
            .push(picked.map_or_else(|| actions.clone(), |picked| surrogate.layout().pick(actions, &picked)));
    }
    let fisher = Fisher::on_rows(policy, metric, inputs, settings.damping)?;
    let direction = surrogate.gradient().clone().scaled(surrogate.gradient_norm().recip());
    conjugate_gradient(|v| fisher.product(v), &direction, settings.cg_iterations, settings.cg_tolerance)
}

/// This rank's part of a random share of all rows, with one row at least. None if the share is all of them.
fn subsample(surrogate: &Surrogate, fraction: f64, rng: &mut (impl Rng + ?Sized)) -> Option<Vec<usize>> {
    let (own, total) = (fraction < 1.0).then(|| surrogate.layout().ranks().place(surrogate.rows()))?;
    let count = ((fraction * total as f64).round() as usize).max(1);
    let picked = (count < total).then(|| rand::seq::index::sample(rng, total, count))?;
    let picked =
        Vec::from_iter(picked.into_iter().filter(|row| own.contains(row)).map(|row| row - own.start));
    Some(if picked.is_empty() { vec![0] } else { picked })
}
