//! The processes that share one run. There is one, unless `mpirun` has started several.

mod launcher;
#[cfg(feature = "mpi")]
mod world;

use std::marker::PhantomData;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sysinfo::{CpuRefreshKind, RefreshKind, System};
use trpo::{Ranks, Reduction};

use crate::Error;
use crate::cgroup::Cgroups;
use crate::error::usage;
pub(crate) use launcher::refuse_other_launchers;

/// MPI counts the elements of a message in 31 bits, so more than this go in several.
const MOST_ELEMENTS: usize = i32::MAX as usize;

/// What a run needs of its ranks besides reductions.
trait Network: Ranks {
    /// On rank 0, the bytes of every rank end to end. Elsewhere, nothing. All ranks know the `lengths`.
    fn gather(&self, bytes: &[u8], lengths: &[usize]) -> Vec<u8>;
    /// Replaces the bytes by as many of rank 0.
    fn broadcast(&self, bytes: &mut [u8]);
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
        if launcher::ranks() == 1 {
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
        launcher::ranks_here().min(self.count())
    }

    /// Of the cores that this rank may use, no more than its share of the machine or of the job.
    pub(crate) fn share_of_cores(&self, allowed: usize) -> usize {
        if self.count() == 1 {
            return allowed;
        }
        let system = System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
        let of_machine = system.map_or(allowed, |system| system.cpus().len());
        let cores = of_machine.min(Cgroups::of_this_process().cores().unwrap_or(usize::MAX));
        (cores / self.ranks_here()).clamp(1, allowed)
    }

    /// Whether this holds on any rank.
    pub(crate) fn any(&self, holds: bool) -> bool {
        self.ranks().total(holds.into()) > 0
    }

    /// On rank 0, the values of all the other ranks in order. Elsewhere, nothing.
    pub(crate) fn gather<T: Serialize>(&self, value: &T) -> Vec<Sent<T>> {
        let Some(network) = &self.0 else { return Vec::new() };
        let own = if self.leads() { Vec::new() } else { encode(value) };
        gather_in_parts(&**network, &own, MOST_ELEMENTS)
            .into_iter()
            .skip(1)
            .map(|bytes| Sent(bytes, PhantomData))
            .collect()
    }

    /// The value that rank 0 gives. The other ranks give none.
    pub(crate) fn broadcast<T: Serialize + DeserializeOwned>(&self, value: Option<T>) -> Result<T, Error> {
        let mut bytes = Vec::new();
        if let Some(network) = &self.0 {
            bytes = value.as_ref().map(encode).unwrap_or_default();
            bytes.resize(self.ranks().total(bytes.len()), 0);
            bytes.chunks_mut(MOST_ELEMENTS).for_each(|part| network.broadcast(part));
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
        if let Some(network) = &self.0 {
            values.chunks_mut(MOST_ELEMENTS).for_each(|part| network.all_reduce(reduction, part));
        }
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

/// On rank 0, each rank's bytes. No message holds more than `most` bytes in all.
fn gather_in_parts(network: &dyn Network, mut own: &[u8], most: usize) -> Vec<Vec<u8>> {
    let mut lengths = vec![0.0; network.count()];
    lengths[network.rank()] = own.len() as f64;
    network.all_sum(&mut lengths);
    let mut left = Vec::from_iter(lengths.into_iter().map(|length| length as usize));
    let mut gathered = vec![Vec::new(); if network.rank() == 0 { network.count() } else { 0 }];
    while left.iter().any(|&length| length > 0) {
        let lengths = Vec::from_iter(left.iter().map(|&length| length.min(most / network.count())));
        let message = network.gather(own.split_off(..lengths[network.rank()]).unwrap_or_default(), &lengths);
        let mut parts = &message[..];
        for (bytes, &length) in gathered.iter_mut().zip(&lengths) {
            bytes.extend(parts.split_off(..length).unwrap_or_default());
        }
        left.iter_mut().zip(lengths).for_each(|(left, length)| *left -= length);
    }
    gathered
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;

    const MOST: usize = 12;

    /// Rank 0, with what the other ranks have yet to send.
    #[derive(Debug)]
    struct Leader(Mutex<Vec<Vec<u8>>>);

    impl Ranks for Leader {
        fn rank(&self) -> usize {
            0
        }

        fn count(&self) -> usize {
            self.0.lock().unwrap().len()
        }

        fn all_reduce(&self, _: Reduction, _: &mut [f32]) {}

        fn all_sum(&self, lengths: &mut [f64]) {
            lengths
                .iter_mut()
                .zip(&*self.0.lock().unwrap())
                .for_each(|(sum, bytes)| *sum += bytes.len() as f64);
        }
    }

    impl Network for Leader {
        fn gather(&self, _: &[u8], lengths: &[usize]) -> Vec<u8> {
            assert!(lengths.iter().sum::<usize>() <= MOST);
            let mut unsent = self.0.lock().unwrap();
            unsent.iter_mut().zip(lengths).flat_map(|(bytes, &length)| bytes.drain(..length)).collect()
        }

        fn broadcast(&self, _: &mut [u8]) {}

        fn traffic(&self) -> [u64; 2] {
            [0; 2]
        }

        fn leave(&self) {}
    }

    #[test]
    fn more_than_a_message_holds_is_gathered_whole() {
        let all = vec![Vec::new(), Vec::from_iter(0..31), vec![7; 3], Vec::from_iter(100..114)];
        assert_eq!(gather_in_parts(&Leader(Mutex::new(all.clone())), &[], MOST), all);
    }
}
