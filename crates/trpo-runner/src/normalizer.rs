//! Running statistics of observations and of returns.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use trpo::Ranks;

/// The most deviations that a normalised observation may lie from the mean.
const CLIP: f32 = 10.0;
/// The most deviations by which one value can pull at the statistics. A feature that is this far out in one row
/// of ten thousand still gets its true deviation.
const OUTLIER: f64 = 100.0;
/// What rounding leaves of a zero in 64 bits, and of any other constant in 32.
const ABSOLUTE_NOISE: f64 = 1e-13;
const RELATIVE_NOISE: f64 = 1e-7;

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
        let variance = |&scale: &f32| if scale == 0.0 { 0.0 } else { f64::from(scale).powi(-2) };
        let variances = scales.iter().map(variance).collect();
        Self { count: *count as f64, means: means.iter().map(|&mean| mean.into()).collect(), variances }
    }

    pub(crate) fn width(&self) -> usize {
        self.means.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.count == 0.0
    }

    pub(crate) fn has_width(&self, width: usize) -> bool {
        self.means.len() == width && self.variances.len() == width
    }

    /// Lets the past weigh no more than this many rows.
    pub(crate) fn forget_beyond(&mut self, rows: f64) {
        self.count = self.count.min(rows);
    }

    /// Pulls in the values that are so far out that the moments would never recover from them.
    pub(crate) fn winsorize(&self, rows: &mut [f32]) {
        let width = self.width();
        let bounds = |feature: usize| {
            let (centre, spread) = match self.deviation(feature) {
                Some(deviation) => (self.means[feature], deviation),
                None => bulk(rows.iter().skip(feature).step_by(width).copied().collect()),
            };
            ((centre - OUTLIER * spread) as f32, (centre + OUTLIER * spread) as f32)
        };
        let (lows, highs): (Vec<_>, Vec<_>) = (0..width).map(bounds).unzip();
        for row in rows.chunks_mut(width) {
            for ((x, &low), &high) in row.iter_mut().zip(&lows).zip(&highs) {
                *x = x.max(low).min(high);
            }
        }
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

    /// None for a feature that has not changed by more than its rounding.
    fn deviation(&self, feature: usize) -> Option<f64> {
        let noise = ABSOLUTE_NOISE + RELATIVE_NOISE * self.means[feature].abs();
        Some(self.variances[feature].sqrt()).filter(|&deviation| deviation > noise)
    }

    /// What standardises observations like those seen. Nothing can have been learned from a constant feature, so
    /// its scale is zero.
    pub(crate) fn normalizer(&self) -> Normalizer {
        let scale = |feature| self.deviation(feature).map_or(0.0, |deviation| deviation.recip() as f32);
        let means = self.means.iter().map(|&mean| mean as f32).collect();
        let scales = (0..self.width()).map(scale).collect();
        Normalizer { means, scales, count: self.count as u64, clip: CLIP }
    }

    /// What scales rewards so that returns like those seen vary by one, and are at most about ten.
    pub(crate) fn reward_scale(&self) -> f32 {
        let size = self.variances[0].sqrt().max(0.1 * self.means[0].abs());
        if size > 1e-30 { size.recip() as f32 } else { 1.0 }
    }
}

/// The middle of all but the outer hundredths, and about their deviation. If that is none, the value's own size stands in.
fn bulk(mut values: Vec<f32>) -> (f64, f64) {
    let Some(last) = values.len().checked_sub(1) else { return (0.0, 0.0) };
    let [low, high] = [last / 100, last - last / 100]
        .map(|rank| f64::from(*values.select_nth_unstable_by(rank, f32::total_cmp).1));
    (low.midpoint(high), if high > low { (high - low) / 4.0 } else { low.abs().max(1.0) })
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
    /// The one that lies this share of the way to another.
    pub(crate) fn toward(&self, other: &Self, share: f32) -> Self {
        let blend = |from: &[f32], to: &[f32]| {
            from.iter().zip(to).map(|(from, to)| (1.0 - share) * from + share * to).collect()
        };
        Self { means: blend(&self.means, &other.means), scales: blend(&self.scales, &other.scales), ..*other }
    }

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
        assert!(rows.iter().zip([1.0, 0.0, -10.0, 0.0]).all(|(a, b)| (a - b).abs() < 1e-6), "{rows:?}");
    }
}
