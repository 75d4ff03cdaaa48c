use crate::{Error, KlStatistic, Measurement, StepSettings, Vector};

/// Parameters that passed the line search.
pub(crate) struct Accepted {
    pub(crate) theta: Vector,
    pub(crate) measurement: Measurement,
    pub(crate) backtracks: usize,
}

/// The first of θ + βᵏs, for k = 0, 1, …, at which the surrogate has risen and KL ≤ δ.
pub(crate) fn line_search(
    measure: impl Fn(&Vector) -> Result<Measurement, Error>,
    start: &Vector,
    full_step: &Vector,
    settings: &StepSettings,
) -> Result<Option<Accepted>, Error> {
    for backtracks in 0..=settings.max_backtracks {
        let theta = start.plus(settings.backtrack_ratio.powi(backtracks as i32), full_step);
        let measurement = measure(&theta)?;
        let kl = match settings.kl {
            KlStatistic::Mean => measurement.kl,
            KlStatistic::Max => measurement.max_kl,
        };
        if measurement.is_finite() && measurement.improvement > 0.0 && kl <= settings.kl_limit {
            return Ok(Some(Accepted { theta, measurement, backtracks }));
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The backtracks needed when every candidate above θ = 0.7 measures as `bad`.
    fn backtracks_past(improvement: f64, kl: f64) -> Option<usize> {
        let measure = |theta: &Vector| match theta.to_vec()?[0] > 0.7 {
            true => Ok(Measurement { improvement, kl, max_kl: kl }),
            false => Ok(Measurement { improvement: 1.0, kl: 0.01, max_kl: 0.01 }),
        };
        let found = line_search(measure, &vec![0.0].into(), &vec![1.0].into(), &StepSettings::default());
        found.unwrap().map(|accepted| accepted.backtracks)
    }

    #[test]
    fn each_way_to_fail_is_rejected() {
        let (nan, infinity) = (f64::NAN, f64::INFINITY);
        for (improvement, kl) in
            [(1.0, 0.011), (0.0, 0.0), (-1.0, 0.0), (nan, 0.0), (1.0, nan), (infinity, 0.0)]
        {
            assert_eq!(backtracks_past(improvement, kl), Some(2), "{improvement}, {kl}");
        }
        assert_eq!(backtracks_past(1.0, 0.005), Some(0));
    }
}
