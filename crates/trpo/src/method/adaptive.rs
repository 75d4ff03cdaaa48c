use super::TrustRegion;
use crate::{Error, Method, Step, StepSettings, Update, Vector};

/// The mean of ρ at which δ holds still. It is below zero, so that noise alone does not shrink δ.
const TARGET: f64 = -0.02;
/// How fast log δ follows ρ.
const RATE: f64 = 0.5;
const LEAST_SHARE: f64 = 0.05;

/// TRPO that uses only a share of δ while its steps overshoot.
///
/// A new batch's gradient g′ tells how much of the last step's slope is still there at its end:
///
/// ```text
/// ρ = g′ᵀs / gᵀs
/// ```
///
/// While there is far to go, ρ is above zero. Near an optimum the steps are mostly noise, and the next batch points
/// back along them. Only shorter steps then get closer.
#[derive(Clone, Debug)]
pub struct AdaptiveTrustRegion {
    share: f64,
    /// s / gᵀs, if the last step was taken.
    last: Option<Vector>,
}

impl Default for AdaptiveTrustRegion {
    fn default() -> Self {
        Self { share: 1.0, last: None }
    }
}

impl Method for AdaptiveTrustRegion {
    fn step(&mut self, Update { surrogate, settings, rng, fit }: Update) -> Result<Step, Error> {
        let policy = surrogate.policy();
        if let Some(last) = self.last.take() {
            policy.check_size(&last)?;
            let remaining_slope = surrogate.gradient().dot(&last).read()?;
            if remaining_slope.is_finite() {
                let change = RATE * (remaining_slope.clamp(-1.0, 1.0) - TARGET);
                self.share = (self.share * change.exp()).clamp(LEAST_SHARE, 1.0);
            }
        }

        let kl_limit = (self.share * settings.kl_limit).max(StepSettings::LEAST_KL_LIMIT);
        let settings = &StepSettings { kl_limit, ..settings.clone() };
        let step = TrustRegion.step(Update { surrogate, settings, rng, fit })?;
        let slope = step.report.expected_improvement;
        let theta = step.theta.as_ref().filter(|_| slope > 0.0);
        self.last = theta.map(|theta| theta.plus(-1.0, policy.parameters()).scaled(slope.recip()));
        Ok(step)
    }

    fn save(&self) -> Result<Vec<f64>, Error> {
        let last = self.last.as_ref().map(Vector::to_vec).transpose()?;
        Ok([self.share].into_iter().chain(last.into_iter().flatten().map(f64::from)).collect())
    }

    fn restore(&mut self, state: &[f64]) -> Result<(), Error> {
        let &[share @ LEAST_SHARE..=1.0, ref last @ ..] = state else {
            return Err(Error::Data {
                what: "method's saved values",
                reason: "they hold no share of δ".into(),
            });
        };
        self.share = share;
        self.last = (!last.is_empty()).then(|| Vec::from_iter(last.iter().map(|&value| value as f32)).into());
        Ok(())
    }
}
