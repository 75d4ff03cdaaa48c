//! The ranks of an MPI job. MPI itself ends the job if a message fails.

use std::mem::ManuallyDrop;
use std::sync::{Mutex, MutexGuard, PoisonError};

use mpi::collective::SystemOperation;
use mpi::datatype::PartitionMut;
use mpi::environment::Universe;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Equivalence, Root};
use mpi::{Count, Threading};
use trpo::{Ranks, Reduction};

use super::Network;
use crate::Error;
use crate::error::usage;

pub(super) struct World {
    rank: usize,
    count: usize,
    /// Locked for each message, since MPI was promised one thread at a time.
    line: Mutex<Line>,
}

struct Line {
    /// Dropping it waits for all ranks, which after an error may never come.
    universe: Option<ManuallyDrop<Universe>>,
    traffic: [u64; 2],
}

impl World {
    pub(super) fn join() -> Result<Self, Error> {
        let (universe, _) = mpi::initialize_with_threading(Threading::Serialized)
            .filter(|&(_, threading)| threading >= Threading::Serialized)
            .ok_or_else(|| usage("MPI was started before, or does not allow threads"))?;
        let (rank, count) = (universe.world().rank() as usize, universe.world().size() as usize);
        let line = Line { universe: Some(ManuallyDrop::new(universe)), traffic: [0; 2] };
        Ok(Self { rank, count, line: Mutex::new(line) })
    }

    fn line(&self) -> MutexGuard<'_, Line> {
        self.line.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn message(&self, bytes: usize, exchange: impl FnOnce(SimpleCommunicator)) {
        let mut line = self.line();
        line.traffic = [line.traffic[0] + 1, line.traffic[1] + bytes as u64];
        exchange(SimpleCommunicator::world());
    }

    fn reduce<T: Equivalence + Clone>(&self, operation: SystemOperation, values: &mut [T]) {
        let own = values.to_vec();
        self.message(size_of_val(values), |world| world.all_reduce_into(&own[..], values, operation));
    }
}

impl Ranks for World {
    fn rank(&self) -> usize {
        self.rank
    }

    fn count(&self) -> usize {
        self.count
    }

    fn all_reduce(&self, reduction: Reduction, values: &mut [f32]) {
        match reduction {
            Reduction::Sum => self.reduce(SystemOperation::sum(), values),
            Reduction::Max => self.reduce(SystemOperation::max(), values),
        }
    }

    fn all_sum(&self, values: &mut [f64]) {
        self.reduce(SystemOperation::sum(), values);
    }
}

impl Network for World {
    fn gather(&self, bytes: &[u8], lengths: &[usize]) -> Vec<u8> {
        if self.rank != 0 {
            self.message(bytes.len(), |world| world.process_at_rank(0).gather_varcount_into(bytes));
            return Vec::new();
        }
        let mut all = vec![0; lengths.iter().sum()];
        let lengths = Vec::from_iter(lengths.iter().map(|&length| length as Count));
        let starts =
            Vec::from_iter(lengths.iter().scan(0, |end, length| Some(std::mem::replace(end, *end + length))));
        self.message(all.len() / (self.count - 1).max(1), |world| {
            let mut parts = PartitionMut::new(&mut all[..], &lengths[..], &starts[..]);
            world.this_process().gather_varcount_into_root(bytes, &mut parts);
        });
        all
    }

    fn broadcast(&self, bytes: &mut [u8]) {
        self.message(bytes.len(), |world| world.process_at_rank(0).broadcast_into(bytes));
    }

    fn traffic(&self) -> [u64; 2] {
        self.line().traffic
    }

    fn leave(&self) {
        drop(self.line().universe.take().map(ManuallyDrop::into_inner));
    }
}

impl std::fmt::Debug for World {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "rank {} of {}", self.rank, self.count)
    }
}
