//! How ranks that have set something up each for itself go on, or give up, together.

use std::cell::Cell;

use trpo::Ranks;

use super::{Output, say};
use crate::error::usage;
use crate::job::Job;
use crate::{Error, Trainer};

pub(super) struct Agreement {
    pub(super) job: Job,
    /// Whether all ranks know that the command has failed.
    given_up: Cell<bool>,
}

impl Agreement {
    pub(super) fn among(job: Job) -> Self {
        Self { job, given_up: Cell::new(false) }
    }

    /// An error on every rank if there is one on any. Rank 0 gets the first.
    pub(super) fn agree<T>(&self, result: Result<T, Error>) -> Result<T, Error> {
        if !self.job.any(result.is_err()) {
            return result;
        }
        self.given_up.set(true);
        let faults = self.job.gather(&result.as_ref().err().map(Error::to_string));
        result?;
        let first =
            (1..).zip(faults).find_map(|(rank, fault)| Some(format!("rank {rank}: {}", fault.open().ok()??)));
        Err(usage(first.unwrap_or_default()))
    }

    /// An error on every rank unless all have set up the same run.
    pub(super) fn meet(&self, trainer: &mut Trainer) -> Result<(), Error> {
        if self.job.count() == 1 {
            return Ok(());
        }
        self.agree(trainer.meet_ranks()?.map(usage).map_or(Ok(()), Err))
    }

    /// Says a thing once for all ranks.
    pub(super) fn announce(&self, message: impl std::fmt::Display) {
        if self.job.leads() {
            say(message);
        }
    }

    /// Has `report` tell the result, unless rank 0 tells it, and returns the exit status. After an error that only this
    /// rank knows of, the others are still waiting for it, so it exits without leaving, and MPI ends them.
    pub(super) fn conclude(
        &self,
        result: Result<Output, Error>,
        report: impl FnOnce(Result<Output, Error>, &str) -> u8,
    ) -> u8 {
        if result.is_err() && !self.given_up.get() && self.job.count() > 1 {
            return report(result, &format!("rank {}: ", self.job.rank()));
        }
        let status = if self.job.leads() { report(result, "") } else { 0 };
        self.job.leave();
        status
    }
}
