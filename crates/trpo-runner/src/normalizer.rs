//! Running statistics of observations and of returns.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use trpo::Ranks;

/// The most deviations that a normalised observation may lie from the mean.
const CLIP: f32 = 10.0;

/// The count, means and variances of all rows seen so far.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Moments {
    count: f64,
    means: Vec<f64>,
    variances: Vec<f64>,
}

impl Moments {
    pub(crate) fn new(width: usize) -> Self {
        Self { count: 0.0, means: vec![0.0; width], variances: vec![0.0; width] }
    }

    /// Moments that give this normaliser, to go on from.
    pub(crate) fn behind(Normalizer { means, scales, count, .. }: &Normalizer) -> Self {
        let variances = scales.iter().map(|&scale| f64::from(scale).powi(-2)).collect();
        Self { count: *count as f64, means: means.iter().map(|&mean| mean.into()).collect(), variances }
    }

    pub(crate) fn width(&self) -> usize {
        self.means.len()
    }

    pub(crate) fn has_width(&self, width: usize) -> bool {
        self.means.len() == width && self.variances.len() == width
    }

    /// Adds the rows of all ranks, by the pairwise update of Chan, Golub and LeVeque.
    pub(crate) fn absorb(&mut self, rows: &[f32], ranks: &dyn Ranks) {
        let width = self.width();
        let added = ranks.total(rows.len() / width) as f64;
        let average = |centres: &[f64], term: fn(f64) -> f64| {
            let mut sums = vec![0.0; width];
            for row in rows.chunks(width) {
                for ((sum, &x), centre) in sums.iter_mut().zip(row).zip(centres) {
                    *sum += term(f64::from(x) - centre);
                }
            }
            ranks.all_sum(&mut sums);
            sums.into_iter().map(|sum| sum / added).collect::<Vec<_>>()
        };
        let means = average(&vec![0.0; width], |x| x);
        let variances = average(&means, |x| x * x);
        self.count += added;
        let share = added / self.count;
        for feature in 0..width {
            let shift = means[feature] - self.means[feature];
            self.means[feature] += share * shift;
            let within = (1.0 - share) * self.variances[feature] + share * variances[feature];
            self.variances[feature] = within + share * (1.0 - share) * shift * shift;
        }
    }

    /// What standardises observations like those seen.
    pub(crate) fn normalizer(&self) -> Normalizer {
        // A feature that has not changed by more than its rounding is only shifted.
        let scale = |(mean, variance): (&f64, &f64)| match variance.sqrt() {
            deviation if deviation > 1e-30 + 1e-7 * mean.abs() => deviation.recip() as f32,
            _ => mean.abs().max(1.0).recip() as f32,
        };
        let means = self.means.iter().map(|&mean| mean as f32).collect();
        let scales = self.means.iter().zip(&self.variances).map(scale).collect();
        Normalizer { means, scales, count: self.count as u64, clip: CLIP }
    }

    /// What scales rewards so that returns like those seen vary by one, and are at most about ten.
    pub(crate) fn reward_scale(&self) -> f32 {
        let size = self.variances[0].sqrt().max(0.1 * self.means[0].abs());
        if size > 1e-30 { size.recip() as f32 } else { 1.0 }
    }
}

/// (x − mean) · scale for each feature, clipped so that no surprise can move the policy far.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Normalizer {
    pub(crate) means: Vec<f32>,
    pub(crate) scales: Vec<f32>,
    /// How many observations it stands on.
    pub(crate) count: u64,
    pub(crate) clip: f32,
}

impl Normalizer {
    /// Each run of an observation's numbers, with their means and scales.
    pub(crate) fn parts(
        &self,
        numbers: impl Iterator<Item = Range<usize>>,
    ) -> impl Iterator<Item = (Range<usize>, &[f32], &[f32])> {
        numbers.scan(0, |start, range| {
            let own = *start..*start + range.len();
            *start = own.end;
            Some((range, &self.means[own.clone()], &self.scales[own]))
        })
    }

    pub(crate) fn apply(&self, observation: &mut [f32], numbers: impl Iterator<Item = Range<usize>>) {
        for (range, means, scales) in self.parts(numbers) {
            for ((x, mean), scale) in observation[range].iter_mut().zip(means).zip(scales) {
                *x = ((*x - mean) * scale).clamp(-self.clip, self.clip);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::job::Job;

    #[test]
    fn batches_merge_to_the_moments_of_all_rows() {
        let mut moments = Moments::new(2);
        moments.absorb(&[1.0, 1e6], &Job::default());
        moments.absorb(&[2.0, 1e6, 3.0, 1e6, 6.0, 1e6], &Job::default());
        assert_eq!(moments.means, [3.0, 1e6]);
        assert!((moments.variances[0] - 3.5).abs() < 1e-12 && moments.variances[1] == 0.0);

        let mut rows = [3.0 + 3.5_f32.sqrt(), 1e6, -1e9, 1.5e6];
        rows.chunks_mut(2).for_each(|row| moments.normalizer().apply(row, [0..1, 1..2].into_iter()));
        assert!(rows.iter().zip([1.0, 0.0, -10.0, 0.5]).all(|(a, b)| (a - b).abs() < 1e-6), "{rows:?}");
    }
}
