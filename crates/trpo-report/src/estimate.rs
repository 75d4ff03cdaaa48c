//! One figure for the scores of several seeds, and how far it can be trusted.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// One over a multiple of 40, so that both percentiles fall on a resample.
const RESAMPLES: usize = 10_001;

/// A statistic with its 95% confidence interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The statistic of the scores as given.
    pub value: f64,
    /// The interval's lower end.
    pub low: f64,
    /// The interval's upper end.
    pub high: f64,
}

/// The mean of n scores without the ⌊n/4⌋ lowest and the ⌊n/4⌋ highest, as SciPy's
/// `trim_mean(scores, 0.25)`, with a percentile-bootstrap interval.
///
/// The same scores in any order give the same estimate. No scores give `None`, and a NaN among them
/// gives NaN. With only a few scores the interval is too narrow.
///
/// A failed run may score −∞, which ranks lowest. The mean is −∞ unless all such scores are trimmed
/// away, and likewise each end of the interval.
///
/// ```
/// let estimate = trpo_report::interquartile_mean(&[500.0, 9.0, 480.0, 490.0]).unwrap();
/// assert_eq!(estimate.value, 485.0);
/// ```
pub fn interquartile_mean(scores: &[f64]) -> Option<Estimate> {
    if scores.is_empty() {
        return None;
    }
    // Sorting would move it to an end, where trimming would hide it.
    if scores.iter().any(|score| score.is_nan()) {
        return Some(Estimate { value: f64::NAN, low: f64::NAN, high: f64::NAN });
    }
    let mut sorted = scores.to_vec();
    sorted.sort_by(f64::total_cmp);
    let mut copies = vec![1; sorted.len()];
    let value = trimmed_mean(&sorted, &copies);

    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    // Counting how often each score is drawn spares sorting every resample.
    let resample = || {
        copies.fill(0);
        (0..sorted.len()).for_each(|_| copies[rng.random_range(0..sorted.len())] += 1);
        trimmed_mean(&sorted, &copies)
    };
    let mut means: Vec<_> = std::iter::repeat_with(resample).take(RESAMPLES).collect();
    means.sort_by(f64::total_cmp);
    let tail = RESAMPLES / 40;
    Some(Estimate { value, low: means[tail], high: means[RESAMPLES - 1 - tail] })
}

/// Of the sample that holds each score as often as `copies` says, and as many scores in all.
fn trimmed_mean(sorted: &[f64], copies: &[usize]) -> f64 {
    let (start, end) = (sorted.len() / 4, sorted.len() - sorted.len() / 4);
    let (mut rank, mut sum) = (0, 0.0);
    for (score, count) in sorted.iter().zip(copies) {
        let kept = (rank + count).clamp(start, end) - rank.clamp(start, end);
        // Adding on could meet +∞, and give NaN.
        if kept > 0 && *score == f64::NEG_INFINITY {
            return *score;
        }
        // An infinite score that is trimmed must not add 0·∞.
        sum += if kept > 0 { score * kept as f64 } else { 0.0 };
        rank += count;
    }
    // Rounding must not give equal scores an interval.
    (sum / (end - start) as f64).clamp(sorted[0], sorted[sorted.len() - 1])
}
