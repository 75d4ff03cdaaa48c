use burn::tensor::Tensor;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

/// ½ log 2π
pub(super) const HALF_LOG_TAU: f32 = 0.918_938_5;
/// The entropy of a standard normal variable.
pub(super) const UNIT_ENTROPY: f32 = HALF_LOG_TAU + 0.5;

/// Σ −½((a − μ)/σ)² − log σ − ½ log 2π
pub(super) fn log_prob(parameters: Tensor<2>, actions: Tensor<2>) -> Tensor<2> {
    let (mean, log_std) = split(parameters);
    let deviations = (actions - mean) * (-log_std.clone()).exp();
    (deviations.square() * -0.5 - (log_std + HALF_LOG_TAU)).sum_dim(1)
}

/// Σ log(σ_q/σ_p) + ½(σ_p²/σ_q² − 1) + ½((μ_p − μ_q)/σ_q)²
pub(super) fn kl(p: Tensor<2>, q: Tensor<2>) -> Tensor<2> {
    let ((mean_p, log_std_p), (mean_q, log_std_q)) = (split(p), split(q));
    let log_ratio = log_std_p - log_std_q.clone();
    let spread = ((log_ratio.clone() * 2.0).exp() - 1.0) * 0.5 - log_ratio;
    let shift = (mean_p - mean_q).square() * ((log_std_q * -2.0).exp() * 0.5);
    (shift + spread).sum_dim(1)
}

/// Σ log σ + ½ log 2πe
pub(super) fn entropy(parameters: Tensor<2>) -> Tensor<2> {
    (split(parameters).1 + UNIT_ENTROPY).sum_dim(1)
}

/// The noise ε = (a − μ)/σ follows ε = ρε′ + √(1 − ρ²) ξ, which leaves it standard normal. So given
/// ε′, the action is normal with mean μ + σρε′ and deviation σ√(1 − ρ²).
pub(super) fn after(now: Tensor<2>, before: Tensor<2>, action: Tensor<2>, rho: Tensor<2>) -> Tensor<2> {
    let ((mean, log_std), (mean_before, log_std_before)) = (split(now), split(before));
    let carried = (action - mean_before) * (log_std.clone() - log_std_before).exp() * rho.clone();
    Tensor::cat(vec![mean + carried, log_std + (-rho.square()).log1p() * 0.5], 1)
}

pub(super) fn sample(parameters: &[f32], rng: &mut impl Rng, action: &mut [f32]) {
    let (means, log_stds) = parameters.split_at(action.len());
    for ((value, mean), log_std) in action.iter_mut().zip(means).zip(log_stds) {
        *value = mean + log_std.exp() * rng.sample::<f32, _>(StandardNormal);
    }
}

/// The two halves: μ and log σ.
pub(super) fn split(parameters: Tensor<2>) -> (Tensor<2>, Tensor<2>) {
    let dimensions = parameters.dims()[1] / 2;
    (parameters.clone().narrow(1, 0, dimensions), parameters.narrow(1, dimensions, dimensions))
}
