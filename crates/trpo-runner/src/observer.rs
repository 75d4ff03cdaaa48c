use std::ops::ControlFlow;

use crate::{Error, Metrics, Trainer};

/// Watches a run. The progress bar and the run folder are observers, and so is any
/// `FnMut(&Metrics)`.
pub trait Observer: Send {
    /// Called after each iteration. A break or an error ends the run, once every observer has seen
    /// the iteration.
    fn iteration(&mut self, trainer: &Trainer, metrics: &Metrics) -> Result<ControlFlow<()>, Error>;

    /// Called when the run ends, for whatever reason.
    fn finish(&mut self, _trainer: &Trainer) -> Result<(), Error> {
        Ok(())
    }
}

impl<F: FnMut(&Metrics) + Send> Observer for F {
    fn iteration(&mut self, _trainer: &Trainer, metrics: &Metrics) -> Result<ControlFlow<()>, Error> {
        self(metrics);
        Ok(ControlFlow::Continue(()))
    }
}
