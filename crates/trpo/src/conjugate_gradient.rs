use crate::engine::Basis;
use crate::{Error, Scalar, StepOutcome, Vector};

/// An approximate solution of Ax = b.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Solution {
    /// x ≈ A⁻¹b
    pub x: Vector,
    /// xᵀAx, which the residual gives without a further product.
    pub curvature: f64,
    /// ‖b − Ax‖ / ‖b‖
    pub residual: f64,
    /// How many products with A were taken.
    pub products: usize,
    /// Why the solver stopped.
    pub stop: SolverStop,
}

impl Solution {
    /// Why no step can follow from it, if so.
    pub fn fault(&self) -> Option<StepOutcome> {
        let outcome =
            if self.residual.is_finite() { StepOutcome::NoCurvature } else { StepOutcome::NonFiniteFisher };
        (!(self.curvature.is_finite() && self.curvature > 0.0)).then_some(outcome)
    }
}

/// Why conjugate gradient stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SolverStop {
    /// The residual is within the tolerance, or within rounding.
    Converged,
    /// It used all its iterations.
    IterationLimit,
    /// It met a direction p with pᵀAp ≤ 0, and kept the solution that it had.
    NonPositiveCurvature,
}

/// Solves Ax = b for a symmetric positive semi-definite A, given as the product v ↦ Av.
///
/// From x = 0 and r = p = b, each iteration makes
///
/// ```text
/// α = rᵀr / pᵀAp     x ← x + αp     r′ = r − αAp     p ← r′ + (r′ᵀr′ / rᵀr) p
/// ```
///
/// until ‖r‖ ≤ `tolerance` · ‖b‖. The loop never waits for a device: there, stopping means that
/// the remaining iterations change nothing.
pub fn conjugate_gradient(
    mut product: impl FnMut(&Vector) -> Result<Vector, Error>,
    b: &Vector,
    iterations: usize,
    tolerance: f64,
) -> Result<Solution, Error> {
    let (mut x, mut r, mut p) = (b.zeros_like(), b.clone(), b.clone());
    let bb = b.dot(b);
    let enough = &bb * &tolerance.powi(2).into();
    let (mut rr, mut running) = (bb.clone(), bb.exceeds(&enough));
    let (mut residuals, mut products) = (Basis::default(), 0);
    while products < iterations && running.known() != Some(0.0) {
        let ap = product(&p)?;
        products += 1;
        let curvature = p.dot(&ap);
        running = curvature.exceeds(&0.0.into()).only_if(&running);
        let alpha = (&rr / &curvature).only_if(&running);
        x.add_scaled(&alpha, &p);
        residuals.push_if(&running, &r, &rr);
        r.add_scaled(&-alpha, &ap);
        // In exact arithmetic the residuals are orthogonal. In f32 they soon are not, which wastes
        // iterations and makes x depend on each device's rounding, so we remove the overlap.
        residuals.remove_from(&mut r);

        let new_rr = r.dot(&r);
        let previous = std::mem::replace(&mut p, r.clone());
        p.add_scaled(&(&new_rr / &rr).only_if(&running), &previous);
        running = new_rr.exceeds(&enough).only_if(&running);
        rr = new_rr;
    }

    let [bb, rr, running, curvature] = Scalar::read_all([&bb, &rr, &running, &(&x.dot(b) + &-x.dot(&r))])?;
    let residual = if bb == 0.0 { 0.0 } else { (rr / bb).sqrt() };
    let stop = match running != 0.0 {
        true => SolverStop::IterationLimit,
        false if residual <= tolerance.max(f32::EPSILON.into()) => SolverStop::Converged,
        false => SolverStop::NonPositiveCurvature,
    };
    Ok(Solution { x, curvature, residual, products, stop })
}
