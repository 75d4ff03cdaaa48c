//! The processes that share one run. There is one, unless `mpirun` has started several.

#[cfg(feature = "mpi")]
mod world;

use std::marker::PhantomData;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sysinfo::{CpuRefreshKind, RefreshKind, System};
use trpo::{Ranks, Reduction};

use crate::Error;
use crate::error::usage;

/// What a run needs of its ranks besides reductions.
trait Network: Ranks {
    /// On rank 0, the bytes of every rank in order. Elsewhere, nothing.
    fn gather(&self, bytes: &[u8]) -> Vec<Vec<u8>>;
    /// Replaces the bytes by those of rank 0.
    fn broadcast(&self, bytes: &mut Vec<u8>);
    /// How many messages this rank has taken part in, and the bytes of one rank's part in them.
    fn traffic(&self) -> [u64; 2];
    /// Waits for every rank to leave. A process that exits without this ends the whole job with an error.
    fn leave(&self);
}

/// All ranks must make the same calls of it, in the same order.
#[derive(Clone, Debug, Default)]
pub(crate) struct Job(Option<Arc<dyn Network>>);

/// A value from another rank, which is decoded only if it is wanted.
pub(crate) struct Sent<T>(Vec<u8>, PhantomData<T>);

impl Job {
    /// The job that this process was started in.
    pub(crate) fn join() -> Result<Self, Error> {
        // Starting MPI takes a while, so a process that is alone does without.
        if launcher_count("OMPI_COMM_WORLD_SIZE") == 1 {
            return Ok(Self::default());
        }
        #[cfg(feature = "mpi")]
        return Ok(Self(Some(Arc::new(world::World::join()?))));
        #[cfg(not(feature = "mpi"))]
        Err(usage("this build has no MPI, so its ranks would each train alone; build with `--features mpi`"))
    }

    pub(crate) fn leave(&self) {
        self.0.iter().for_each(|network| network.leave());
    }

    pub(crate) fn ranks(&self) -> &dyn Ranks {
        self
    }

    /// Whether this is rank 0, which speaks and writes for all.
    pub(crate) fn leads(&self) -> bool {
        self.rank() == 0
    }

    pub(crate) fn traffic(&self) -> [u64; 2] {
        self.0.as_ref().map_or([0; 2], |network| network.traffic())
    }

    /// How many ranks are on this machine.
    pub(crate) fn ranks_here(&self) -> usize {
        launcher_count("OMPI_COMM_WORLD_LOCAL_SIZE").min(self.count())
    }

    /// Of the cores that this rank may use, no more than its share of the machine.
    pub(crate) fn share_of_cores(&self, allowed: usize) -> usize {
        if self.count() == 1 {
            return allowed;
        }
        let system = System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
        (system.cpus().len() / self.ranks_here()).clamp(1, allowed)
    }

    /// Whether this holds on any rank.
    pub(crate) fn any(&self, holds: bool) -> bool {
        self.ranks().total(holds.into()) > 0
    }

    /// On rank 0, the values of all the other ranks in order. Elsewhere, nothing.
    pub(crate) fn gather<T: Serialize>(&self, value: &T) -> Vec<Sent<T>> {
        let Some(network) = &self.0 else { return Vec::new() };
        let own = if self.leads() { Vec::new() } else { encode(value) };
        network.gather(&own).into_iter().skip(1).map(|bytes| Sent(bytes, PhantomData)).collect()
    }

    /// The value that rank 0 gives. The other ranks give none.
    pub(crate) fn broadcast<T: Serialize + DeserializeOwned>(&self, value: Option<T>) -> Result<T, Error> {
        let mut bytes = Vec::new();
        if let Some(network) = &self.0 {
            bytes = value.as_ref().map(encode).unwrap_or_default();
            network.broadcast(&mut bytes);
        }
        value.map_or_else(|| Sent(bytes, PhantomData).open(), Ok)
    }
}

impl<T: DeserializeOwned> Sent<T> {
    pub(crate) fn open(&self) -> Result<T, Error> {
        ciborium::from_reader(&self.0[..])
            .map_err(|cause| usage(format!("the ranks do not run the same build of trpo: {cause}")))
    }
}

impl Ranks for Job {
    fn rank(&self) -> usize {
        self.0.as_ref().map_or(0, |network| network.rank())
    }

    fn count(&self) -> usize {
        self.0.as_ref().map_or(1, |network| network.count())
    }

    fn all_reduce(&self, reduction: Reduction, values: &mut [f32]) {
        self.0.iter().for_each(|network| network.all_reduce(reduction, values));
    }

    fn all_sum(&self, values: &mut [f64]) {
        self.0.iter().for_each(|network| network.all_sum(values));
    }
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    ciborium::into_writer(value, &mut bytes).expect("plain data, written to memory");
    bytes
}

/// A number of processes, as `mpirun` tells it.
fn launcher_count(variable: &str) -> usize {
    std::env::var(variable).ok().and_then(|count| count.parse().ok()).unwrap_or(1).max(1)
}
