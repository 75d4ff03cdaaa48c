//! Several processes that share one batch.

use std::fmt::Debug;
use std::ops::Range;

use trpo_graph::Reduction;

/// The processes of one job, such as MPI's, as one of them sees them.
///
/// Each holds the same parameters and some of the rows, and makes the same calls in the same order. Every sum
/// over rows is then completed across them, so all take the step of the whole batch. A reduction must give
/// each rank the same bits, and one that fails must end the job. Ranks that are threads of one process
/// each need a rayon pool of their own.
pub trait Ranks: Debug + Send + Sync {
    /// This process's number, from 0.
    fn rank(&self) -> usize;

    /// How many processes there are.
    fn count(&self) -> usize;

    /// Replaces each value by its sum or its maximum over the ranks.
    fn all_reduce(&self, reduction: Reduction, values: &mut [f32]);

    /// Replaces each value by its sum over the ranks.
    fn all_sum(&self, values: &mut [f64]);
}

impl dyn Ranks + '_ {
    /// This rank's part of so many things, shared out as evenly as can be.
    pub fn share(&self, total: usize) -> Range<usize> {
        let bound = |rank: usize| (total as u128 * rank as u128 / self.count() as u128) as usize;
        bound(self.rank())..bound(self.rank() + 1)
    }

    /// The sum of a count over the ranks.
    pub fn total(&self, own: usize) -> usize {
        let mut total = [own as f64];
        self.all_sum(&mut total);
        total[0] as usize
    }

    /// Where this rank's rows lie among all, and how many there are in all.
    pub(crate) fn place(&self, own: usize) -> (Range<usize>, usize) {
        let mut counts = vec![0.0; self.count()];
        counts[self.rank()] = own as f64;
        self.all_sum(&mut counts);
        let before = |rank: usize| counts[..rank].iter().sum::<f64>() as usize;
        (before(self.rank())..before(self.rank() + 1), before(self.count()))
    }
}

/// A job of one process.
#[derive(Debug)]
pub(crate) struct Alone;

impl Ranks for Alone {
    fn rank(&self) -> usize {
        0
    }

    fn count(&self) -> usize {
        1
    }

    fn all_reduce(&self, _: Reduction, _: &mut [f32]) {}

    fn all_sum(&self, _: &mut [f64]) {}
}
