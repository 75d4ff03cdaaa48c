//! The Beta distribution, stretched over [−1, 1].
//!
//! Burn has no log Γ. So it is Stirling's series at x + 3, brought back by Γ(x + 1) = x Γ(x), which is
//! within 1e-7 from x = 1 on, and can be differentiated like any other code.

use std::f32::consts::LN_2;

use burn::tensor::Tensor;
use rand::{Rng, RngExt};

use super::gaussian::{HALF_LOG_TAU, split};

const SHIFT: u8 = 3;
/// The density is 0 or infinite at the very bounds, so samples stay this far inside.
pub(super) const EDGE: f32 = 1.0 - 1e-6;

/// Σ (α − 1) log x + (β − 1) log(1 − x) − log B(α, β) − log 2, where x = (a + 1) / 2
pub(super) fn log_prob(parameters: Tensor<2>, actions: Tensor<2>) -> Tensor<2> {
    let ((alpha, beta), actions) = (split(parameters), actions.clamp(-EDGE, EDGE));
    let side = |shape: &Tensor<2>, actions: Tensor<2>| (shape.clone() - 1.0) * (actions.log1p() - LN_2);
    (side(&alpha, actions.clone()) + side(&beta, -actions) - over_shapes(alpha, beta, log_gamma) - LN_2)
        .sum_dim(1)
}

/// Σ D(α_p, α_q) + D(β_p, β_q) − D(α_p + β_p, α_q + β_q)
pub(super) fn kl(p: Tensor<2>, q: Tensor<2>) -> Tensor<2> {
    let ((alpha_p, beta_p), (alpha_q, beta_q)) = (split(p), split(q));
    let of_sums = divergence(alpha_p.clone() + beta_p.clone(), alpha_q.clone() + beta_q.clone());
    (divergence(alpha_p, alpha_q) + divergence(beta_p, beta_q) - of_sums).sum_dim(1)
}

/// Σ log B(α, β) − (α − 1) ψ(α) − (β − 1) ψ(β) + (α + β − 2) ψ(α + β) + log 2
pub(super) fn entropy(parameters: Tensor<2>) -> Tensor<2> {
    let (alpha, beta) = split(parameters);
    let last = digamma(alpha.clone() + beta.clone());
    (over_shapes(alpha, beta, |x| log_gamma(x.clone()) - (x.clone() - 1.0) * digamma(x)) - last + LN_2)
        .sum_dim(1)
}

/// The peak, or the bound at which the density has no end.
pub(super) fn modes(parameters: Tensor<2>) -> Tensor<2> {
    let (up, down) = split((parameters - 1.0).clamp_min(LEAST_PULL));
    (up.clone() - down.clone()) / (up + down)
}

/// So that a flat distribution's mode is its middle.
const LEAST_PULL: f32 = 1e-6;

pub(super) fn mode(alpha: f32, beta: f32) -> f32 {
    let [up, down] = [alpha, beta].map(|shape| (shape - 1.0).max(LEAST_PULL));
    (up - down) / (up + down)
}

pub(super) fn sample(alpha: f32, beta: f32, rng: &mut impl Rng) -> f32 {
    let drawn = rand_distr::Beta::new(alpha, beta).map_or(f32::NAN, |distribution| rng.sample(distribution));
    (2.0 * drawn - 1.0).clamp(-EDGE, EDGE)
}

/// f(α) + f(β) − f(α + β)
fn over_shapes(alpha: Tensor<2>, beta: Tensor<2>, f: impl Fn(Tensor<2>) -> Tensor<2>) -> Tensor<2> {
    f(alpha.clone()) + f(beta.clone()) - f(alpha + beta)
}

fn log_gamma(x: Tensor<2>) -> Tensor<2> {
    let z = x.clone() + SHIFT;
    let stirling = (z.clone() - 0.5) * z.clone().log() - z.clone() + HALF_LOG_TAU + remainder(z);
    (0..SHIFT).fold(stirling, |sum, k| sum - (x.clone() + k).log())
}

/// ψ, the derivative of log Γ.
fn digamma(x: Tensor<2>) -> Tensor<2> {
    let z = x.clone() + SHIFT;
    let stirling = z.clone().log() - z.clone().recip() * 0.5 + remainder_slope(z);
    (0..SHIFT).fold(stirling, |sum, k| sum - (x.clone() + k).recip())
}

/// D(a, b) = log Γ(b) − log Γ(a) − (b − a) ψ(a). Its terms are large and it is small, so it is taken
/// from the series in terms of b − a.
fn divergence(a: Tensor<2>, b: Tensor<2>) -> Tensor<2> {
    let gap = b.clone() - a.clone();
    let (from, to) = (a.clone() + SHIFT, b + SHIFT);
    let growth = gap.clone() / from.clone();
    let leading = (to.clone() - 0.5) * growth.clone().log1p() - (from.clone() - 0.5) * growth;
    let stirling = leading + remainder(to) - remainder(from.clone()) - gap.clone() * remainder_slope(from);
    let growths = (0..SHIFT).map(|k| gap.clone() / (a.clone() + k));
    growths.fold(stirling, |sum, growth| sum + growth.clone() - growth.log1p())
}

/// 1/12z − 1/360z³ + 1/1260z⁵
fn remainder(z: Tensor<2>) -> Tensor<2> {
    let (inverse, u) = (z.clone().recip(), z.recip().square());
    ((u.clone() / 1260.0 - 1.0 / 360.0) * u + 1.0 / 12.0) * inverse
}

fn remainder_slope(z: Tensor<2>) -> Tensor<2> {
    let u = z.recip().square();
    ((u.clone() / -252.0 + 1.0 / 120.0) * u.clone() - 1.0 / 12.0) * u
}
