use serde::Serialize;

use crate::SolverStop;

/// What one step did. Unless it was accepted, the policy is bit for bit as it was, and the figures
/// that describe a change are zero.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct StepReport {
    /// How the step ended.
    pub outcome: StepOutcome,
    /// The measured mean of KL(old ‖ new) over the whole batch. A trust region keeps it within δ.
    pub kl: f64,
    /// The largest KL(old ‖ new) of any state.
    pub max_kl: f64,
    /// The measured rise of the surrogate.
    pub improvement: f64,
    /// The rise that the gradient predicts for the step taken, gᵀs.
    pub expected_improvement: f64,
    /// How often the line search shrank the step.
    pub backtracks: usize,
    /// ‖g‖
    pub gradient_norm: f64,
    /// The mean entropy before the step.
    pub entropy: f64,
    /// ‖g − Fx‖ / ‖g‖ when conjugate gradient stopped.
    pub residual: f64,
    /// Why conjugate gradient stopped, if it ran.
    pub solver_stop: Option<SolverStop>,
    /// How many Fisher-vector products were taken.
    pub fisher_products: usize,
    /// c, if the method has a penalty on KL.
    pub penalty: Option<f64>,
    /// δ, if the method has one.
    pub kl_limit: Option<f64>,
}

impl StepReport {
    /// Whether the policy changed.
    pub fn accepted(&self) -> bool {
        self.outcome == StepOutcome::Accepted
    }
}

/// How a step ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StepOutcome {
    /// The policy moved. In a trust region, that means that the surrogate rose and KL ≤ δ.
    Accepted,
    /// There is no direction to go in, as when all advantages are equal.
    #[default]
    ZeroGradient,
    /// The gradient holds NaN or an infinity.
    NonFiniteGradient,
    /// A Fisher-vector product holds NaN or an infinity.
    NonFiniteFisher,
    /// KL has no positive curvature along the gradient, so no step length follows from δ.
    NoCurvature,
    /// No candidate both raised the surrogate and kept KL ≤ δ.
    LineSearchFailed,
    /// Where the method went, the surrogate or the KL holds NaN or an infinity.
    NonFiniteStep,
    /// The method had a reason of its own not to move.
    Declined,
}
