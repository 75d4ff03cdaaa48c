//! A run's curves in bounded memory: means over bins of consecutive iterations.

use crate::metrics::Row;

/// About as many points as a chart can show. Even, so that full bins merge in pairs.
const MOST_BINS: usize = 200;

/// What is tracked over a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quantity {
    Return,
    EvalReturn,
    Kl,
    MaxKl,
    KlLimit,
    Improvement,
    ExpectedImprovement,
    Backtracks,
    Entropy,
    ExplainedVariance,
}

/// A running mean.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mean {
    sum: f64,
    pub count: usize,
}

impl Mean {
    pub fn add(&mut self, value: f64) {
        self.merge(Mean { sum: value, count: 1 });
    }

    pub fn merge(&mut self, other: Mean) {
        self.sum += other.sum;
        self.count += other.count;
    }

    /// `None` if there were no values, or they overflowed.
    pub fn get(self) -> Option<f64> {
        Some(self.sum / self.count as f64).filter(|mean| mean.is_finite())
    }
}

/// Consecutive iterations.
#[derive(Clone, Debug, Default)]
pub struct Bin {
    /// Environment steps at the bin's end.
    pub steps: u64,
    means: [Mean; 10],
}

impl Bin {
    fn of(row: &Row) -> Self {
        let mut bin = Bin { steps: row.steps, ..Bin::default() };
        for (quantity, value) in [
            (Quantity::Return, row.training_return),
            (Quantity::EvalReturn, row.eval_return),
            (Quantity::Kl, row.kl),
            (Quantity::MaxKl, row.max_kl),
            (Quantity::KlLimit, row.kl_limit),
            (Quantity::Improvement, row.improvement),
            (Quantity::ExpectedImprovement, row.expected_improvement),
            (Quantity::Backtracks, row.backtracks.map(f64::from)),
            (Quantity::Entropy, row.entropy),
            // It has no lower bound, and one outlier would flatten the chart.
            (Quantity::ExplainedVariance, row.explained_variance.map(|share| share.max(-1.0))),
        ] {
            if let Some(value) = value {
                bin.means[quantity as usize].add(value);
            }
        }
        bin
    }

    fn merge(&mut self, later: &Bin) {
        self.steps = later.steps;
        self.means.iter_mut().zip(later.means).for_each(|(mean, other)| mean.merge(other));
    }

    pub fn joined(bins: &[Bin]) -> Bin {
        let mut joined = Bin::default();
        bins.iter().for_each(|bin| joined.merge(bin));
        joined
    }

    pub fn mean(&self, quantity: Quantity) -> Option<f64> {
        self.means[quantity as usize].get()
    }
}

/// Bins whose width doubles as the run grows, so that those of any two runs line up.
#[derive(Clone, Debug, Default)]
pub struct History {
    pub bins: Vec<Bin>,
    pub iterations: usize,
    doublings: u32,
}

impl History {
    /// Iterations in each bin but the last.
    pub fn width(&self) -> usize {
        1 << self.doublings
    }

    pub fn push(&mut self, row: &Row) {
        if self.iterations == MOST_BINS * self.width() {
            self.bins = self.bins.chunks(2).map(Bin::joined).collect();
            self.doublings += 1;
        }
        let starts_bin = self.iterations.is_multiple_of(self.width());
        match self.bins.last_mut() {
            Some(last) if !starts_bin => last.merge(&Bin::of(row)),
            _ => self.bins.push(Bin::of(row)),
        }
        self.iterations += 1;
    }

    /// The bins in which `quantity` was measured, as their means.
    pub fn values(&self, quantity: Quantity) -> Vec<f64> {
        self.bins.iter().filter_map(|bin| bin.mean(quantity)).collect()
    }
}
