//! One run of a comparison.

use std::ops::ControlFlow;
use std::path::PathBuf;

use trpo_env::Factory;

use crate::{Error, Metrics, Observer, Referee, RunFolder, Settings, StoredRun, Trainer};

pub(super) struct Run<'a> {
    pub(super) path: PathBuf,
    pub(super) settings: Settings,
    pub(super) environment: &'a Factory,
}

impl Run<'_> {
    /// What its folder holds already, which must be the start of this very run.
    pub(super) fn stored(&self) -> Result<Option<StoredRun>, Error> {
        if !RunFolder::holds_run(&self.path) {
            return RunFolder::check_unused(&self.path).map(|()| None);
        }
        let mut stored = StoredRun::open(&self.path)?;
        stored.settings = self.settings.clone();
        stored.settings.fill_in(self.environment);
        stored.check_changes("give the comparison another folder").map(|()| Some(stored))
    }

    /// Trains it to its end, and returns its score and its steps, unless it is stopped first.
    pub(super) fn finish(
        &self,
        stop: &(dyn Fn() -> bool + Sync),
        referee: &dyn Referee,
    ) -> Result<Option<(f64, u64)>, Error> {
        let (mut trainer, mut folder) = match self.stored()? {
            Some(stored) => stored.resume(self.environment)?,
            None => {
                let trainer = Trainer::new(self.environment, self.settings.clone())?;
                let folder = RunFolder::create(&self.path, &trainer)?;
                (trainer, folder)
            }
        };
        let score = match trainer.train(&mut [&mut folder, &mut StopWhen(stop)]) {
            Ok(_) if stop() => return Ok(None),
            trained => trained.and_then(|_| trainer.final_score()),
        };
        match score {
            Err(error) if !error.is_of_training() => Err(error),
            score => {
                referee.scored(&self.path, score.as_ref().copied());
                Ok(Some((score.unwrap_or(f64::NEG_INFINITY), trainer.summary().steps)))
            }
        }
    }
}

struct StopWhen<'a>(&'a (dyn Fn() -> bool + Sync));

impl Observer for StopWhen<'_> {
    fn iteration(&mut self, _: &Trainer, _: &Metrics) -> Result<ControlFlow<()>, Error> {
        Ok(if self.0() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }
}
