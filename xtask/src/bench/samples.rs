//! Repeated measurements of one quantity.

/// Empty when the quantity was skipped.
#[derive(Default)]
pub struct Samples(Vec<f64>);

impl Samples {
    pub fn add(&mut self, sample: impl Into<Option<f64>>) {
        self.0.extend(sample.into());
        self.0.sort_by(f64::total_cmp);
    }

    pub fn median(&self) -> Option<f64> {
        let last = self.0.len().checked_sub(1)?;
        Some(self.0[last / 2].midpoint(self.0[last.div_ceil(2)]))
    }

    pub fn min(&self) -> Option<f64> {
        self.0.first().copied()
    }

    pub fn max(&self) -> Option<f64> {
        self.0.last().copied()
    }

    /// This median divided by the other's.
    pub fn over(&self, other: &Self) -> Option<f64> {
        Some(self.median()? / other.median()?)
    }
}

/// Zero if any ratio is zero or less.
pub fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.max(0.0).ln()).sum::<f64>() / ratios.len() as f64).exp()
}

impl FromIterator<f64> for Samples {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut samples = Self::default();
        values.into_iter().for_each(|value| samples.add(value));
        samples
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn medians_of_none_odd_and_even() {
        assert_eq!(Samples::default().median(), None);
        assert_eq!(Samples::from_iter([9.0, 1.0, 2.0]).median(), Some(2.0));
        assert_eq!(Samples::from_iter([9.0, 1.0, 2.0, 4.0]).median(), Some(3.0));
    }
}
