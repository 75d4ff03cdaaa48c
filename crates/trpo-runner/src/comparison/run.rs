//! One run of a comparison.

use std::ops::ControlFlow;
use std::path::PathBuf;

use trpo_env::Factory;

use crate::encoding::Encoding;
use crate::run_folder::Directory;
use crate::{Error, Metrics, Observer, Referee, RunFolder, Settings, StoredRun, Trainer};

pub(super) struct Run<'a> {
    pub(super) comparison: &'a Directory,
    pub(super) name: String,
    pub(super) settings: Settings,
    pub(super) environment: &'a Factory,
}

impl Run<'_> {
    /// Its folder, wherever the comparison's is now.
    pub(super) fn path(&self) -> Result<PathBuf, Error> {
        let gone = || {
            Error::in_file(self.comparison.path())("the comparison's folder was deleted, or taken by another")
        };
        Ok(self.comparison.locate().ok_or_else(gone)?.join(&self.name))
    }

    /// What its folder holds already, which must be the start of this very run.
    pub(super) fn stored(&self) -> Result<Option<StoredRun>, Error> {
        let path = self.path()?;
        if !RunFolder::holds_run(&path) {
            return RunFolder::check_unused(&path).map(|()| None);
        }
        let mut stored = StoredRun::open(path)?;
        stored.settings = self.settings.clone();
        stored.settings.fill_in(self.environment, &Encoding::of(self.environment.spec()));
        stored.check_changes("give the comparison another folder").map(|()| Some(stored))
    }

    /// Trains it to its end, and returns its score and its steps, unless it is stopped first.
    pub(super) fn finish(
        &self,
        stop: &(dyn Fn() -> bool + Sync),
        referee: &dyn Referee,
    ) -> Result<Option<(f64, u64)>, Error> {
        let (mut trainer, mut folder) = match self.stored()? {
            Some(stored) => {
                stored.losses().iter().for_each(|loss| referee.lost(loss));
                stored.resume(self.environment)?
            }
            None => {
                let trainer = Trainer::new(self.environment, self.settings.clone())?;
                let folder = RunFolder::create(self.path()?, &trainer)?;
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
                referee.scored(folder.path(), score.as_ref().copied());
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
