//! One step of any method: form the surrogate, ask the method, move the policy.

use rand::Rng;

use crate::line_search::line_search;
use crate::{
    Batch, CompiledPolicy, Error, Fit, Measurement, Method, Solution, StepOutcome, StepReport, StepSettings,
    Surrogate, Update, Vector,
};

/// Improves the policy on a batch that it gathered, or leaves it as it is and reports why.
pub fn step(
    method: &mut dyn Method,
    policy: &mut CompiledPolicy,
    batch: &Batch,
    settings: &StepSettings,
    rng: &mut (impl Rng + Send),
) -> Result<StepReport, Error> {
    policy.engine.clone().enter(|| step_with_critic(method, policy, batch, settings, rng, None))
}

pub(crate) fn step_with_critic(
    method: &mut dyn Method,
    policy: &mut CompiledPolicy,
    batch: &Batch,
    settings: &StepSettings,
    rng: &mut impl Rng,
    fit: Option<Fit>,
) -> Result<StepReport, Error> {
    settings.validate()?;
    let surrogate = &Surrogate::with_settings(policy, batch, settings)?;
    let (gradient_norm, entropy) = (surrogate.gradient_norm(), surrogate.entropy());
    // Rebuilt, so that it borrows for no longer than the surrogate.
    let fit = fit.map(|Fit { critic, targets }| Fit { critic, targets });
    let update = Update { surrogate, settings, rng, fit };
    let Step { theta, report } = if !(gradient_norm as f32).is_finite() {
        Step::stay(StepOutcome::NonFiniteGradient)
    } else if surrogate.is_flat() {
        method.step(update)?.with_no_gradient(surrogate)?
    } else {
        method.step(update)?
    };
    if let Some(theta) = theta {
        policy.theta = theta;
    }
    Ok(StepReport { gradient_norm, entropy, ..report })
}

/// Where a [`Method`] sends the policy. Every move is measured, so all methods report alike.
#[derive(Clone, Debug)]
pub struct Step {
    pub(crate) theta: Option<Vector>,
    /// What is to be reported.
    pub report: StepReport,
}

impl Step {
    /// A move to θ, unless the surrogate or the KL is not finite there.
    pub fn to(surrogate: &Surrogate, theta: Vector) -> Result<Self, Error> {
        let measurement = surrogate.measure(&theta)?;
        Self::measured(surrogate, theta, measurement)
    }

    /// The same, to θ_old + factor · direction.
    pub fn by(surrogate: &Surrogate, factor: f64, direction: &Vector) -> Result<Self, Error> {
        surrogate.policy().check_size(direction)?;
        Self::to(surrogate, surrogate.policy().parameters().plus(factor, direction))
    }

    /// The first of θ_old + βᵏs, for k = 0, 1, …, at which the surrogate has risen and KL ≤ δ.
    pub fn search(surrogate: &Surrogate, full_step: &Vector, settings: &StepSettings) -> Result<Self, Error> {
        surrogate.policy().check_size(full_step)?;
        let found = line_search(
            |theta| surrogate.measure(theta),
            surrogate.policy().parameters(),
            full_step,
            settings,
        )?;
        let backtracks = found.as_ref().map_or(settings.max_backtracks, |found| found.backtracks);
        let mut step = match found {
            Some(found) => Self::measured(surrogate, found.theta, found.measurement)?,
            None => Self::stay(StepOutcome::LineSearchFailed),
        };
        (step.report.backtracks, step.report.kl_limit) = (backtracks, Some(settings.kl_limit));
        Ok(step)
    }

    /// No move, for this reason.
    pub fn stay(outcome: StepOutcome) -> Self {
        let outcome = if outcome == StepOutcome::Accepted { StepOutcome::Declined } else { outcome };
        Self { theta: None, report: StepReport { outcome, ..StepReport::default() } }
    }

    /// Adds the solver's figures to the report.
    pub fn after(mut self, solution: &Solution) -> Self {
        let report = &mut self.report;
        (report.residual, report.solver_stop, report.fisher_products) =
            (solution.residual, Some(solution.stop), solution.products);
        self
    }

    /// Names the cause if a method went nowhere from a flat surrogate, as by dividing by ‖g‖ or by adding g.
    fn with_no_gradient(self, surrogate: &Surrogate) -> Result<Self, Error> {
        let decided = match &self.theta {
            Some(theta) => {
                let change = theta.plus(-1.0, surrogate.policy().parameters());
                change.dot(&change).read()? > 0.0
            }
            None => self.report.outcome == StepOutcome::Declined,
        };
        let report = StepReport { outcome: StepOutcome::ZeroGradient, ..self.report };
        Ok(if decided { self } else { Self { theta: None, report } })
    }

    fn measured(surrogate: &Surrogate, theta: Vector, found: Measurement) -> Result<Self, Error> {
        let change = theta.plus(-1.0, surrogate.policy().parameters());
        let expected_improvement = surrogate.gradient().dot(&change).read()?;
        if !(found.is_finite() && expected_improvement.is_finite()) {
            return Ok(Self::stay(StepOutcome::NonFiniteStep));
        }
        // Rounding can take a KL of next to nothing below zero.
        let (kl, max_kl, improvement) = (found.kl.max(0.0), found.max_kl.max(0.0), found.improvement);
        let outcome = StepOutcome::Accepted;
        let report =
            StepReport { outcome, kl, max_kl, improvement, expected_improvement, ..StepReport::default() };
        Ok(Self { theta: Some(theta), report })
    }
}
