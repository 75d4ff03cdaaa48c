//! Takes up a run where its checkpoint left it.

use std::path::Path;

use trpo::Method;
use trpo_env::Factory;

use super::logs::Logs;
use super::recover::{Recovered, check_is_run, read_config, recover};
use super::snapshot::Snapshot;
use super::{CONFIG, Directory, RunFolder, RunRecord};
use crate::error::usage;
use crate::job::Job;
use crate::settings::{EnvSettings, EvalSettings};
use crate::trainer::TrainerState;
use crate::{Error, Settings, Summary, TrainedPolicy, Trainer};

/// The settings that a run may change on its way. The others made its past what it is.
const ADJUSTABLE: [&str; 7] =
    ["steps", "device", "threads", "checkpoint_seconds", "eval.every", "eval.target_return", "eval.deliver"];

/// A run folder that has been locked and read, and not yet changed.
pub struct StoredRun {
    /// The settings to go on with, at first those of its `config.toml`. Only `steps`, `device`,
    /// `threads`, `checkpoint_seconds`, `eval.every`, `eval.target_return` and `eval.deliver` may change.
    pub settings: Settings,
    state: TrainerState,
    claim: Claim,
    losses: Vec<String>,
    method: Option<Box<dyn Method>>,
}

/// The folder of a run that is being resumed.
pub(crate) struct Claim {
    directory: Directory,
    logs: Logs,
    /// The folder's own best policy, which its checkpoint need not hold.
    best: Option<TrainedPolicy>,
}

impl Claim {
    pub(crate) fn open(self, trainer: &mut Trainer) -> Result<RunFolder, Error> {
        self.best.map(|best| trainer.weigh_stored_best(best)).transpose()?;
        let snapshot = Snapshot::of(trainer)?.ok_or(Error::Unfinished)?;
        RunFolder::open(self.directory, RunRecord::new(snapshot, self.logs), false)
    }
}

impl StoredRun {
    /// Reads the newest whole state of the run in this folder.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        check_is_run(path)?;
        let directory = Directory::lock(path)?;
        let Recovered { state, best, logs, mut losses, is_ahead, .. } = recover(path)?;
        if is_ahead {
            let steps = state.summary.steps;
            losses.push(format!(
                "The iterations after the checkpoint, at {steps} steps, are lost and done again."
            ));
        }
        let settings = match path.join(CONFIG).exists() {
            true => read_config(path, &state.settings).map_err(advise_on_config)?,
            false => state.settings.clone(),
        };
        let best = best.map(|file| file.policy).or_else(|| state.best().cloned());
        Ok(Self { settings, state, claim: Claim { directory, logs, best }, losses, method: None })
    }

    /// What was missing or damaged in the folder, and what that costs.
    pub fn losses(&self) -> &[String] {
        &self.losses
    }

    /// The run up to its checkpoint.
    pub fn summary(&self) -> &Summary {
        &self.state.summary
    }

    /// Whether it goes on as if it had never stopped. If not, its environment cannot save its state,
    /// and starts new episodes.
    pub fn is_exact(&self) -> bool {
        self.state.is_exact()
    }

    /// If not, it goes on from its policy file.
    pub(crate) fn has_checkpoint(&self) -> bool {
        self.state.is_from_checkpoint()
    }

    /// Gives a run of your own method that method again. Resuming restores its state.
    pub fn with_method(self, method: impl Method + 'static) -> Self {
        Self { method: Some(Box::new(method)), ..self }
    }

    /// The trainer as it was, with its networks from the checkpoint, and the folder to observe it.
    pub fn resume(mut self, environment: &Factory) -> Result<(Trainer, RunFolder), Error> {
        let method = self.method.take();
        let (state, claim) = self.take_up(environment)?;
        let mut trainer = Trainer::from_state(&Job::default(), environment, state, method)?;
        let folder = claim.open(&mut trainer)?;
        Ok((trainer, folder))
    }

    /// The state to go on from, with the new settings in it.
    pub(crate) fn take_up(self, environment: &Factory) -> Result<(TrainerState, Claim), Error> {
        self.check_changes("start a new run from its policy with `--from`")?;
        let Self { mut settings, mut state, claim, .. } = self;
        let (old, new) = (&state.settings.eval, &mut settings.eval);
        if old.target_return.is_none() && new.target_return.is_some() && new.every == old.every {
            // A new target is checked as often as if the run had begun with it.
            new.every = new.every.filter(|&every| every <= EvalSettings::EVERY_WITH_TARGET);
        }
        state.settings = settings;
        // Such an environment is whatever the caller has wrapped it in, and only its spaces can be checked.
        if environment.is_local() && environment.name() != state.settings.env.id {
            state.settings.env = EnvSettings {
                id: environment.name().into(),
                max_episode_steps: None,
                arguments: Default::default(),
            };
        }
        if let Some(copies) = environment.fixed_copies() {
            state.share_among(copies);
            (state.settings.eval.every, state.settings.eval.target_return) = (Some(0), None);
        }
        Ok((state, claim))
    }

    /// Refuses settings that would make the past untrue.
    pub(crate) fn check_changes(&self, advice: &str) -> Result<(), Error> {
        let Self { settings, state, .. } = self;
        let path = self.claim.directory.path();
        let changes = state.settings.changes_to(settings)?;
        if let Some(change) = changes.iter().find(|change| !ADJUSTABLE.contains(&change.key.as_str())) {
            return Err(usage(format!(
                "{}: {change}, but a run can change only `{}`; for other settings, {advice}",
                path.display(),
                ADJUSTABLE.join("`, `")
            )));
        }
        let (done, batch) =
            (state.summary.steps, state.summary.steps.div_ceil(state.summary.iterations.max(1)));
        if settings.steps < state.settings.steps && settings.steps.saturating_add(batch) <= done {
            return Err(usage(format!(
                "{}: the run has taken {done} steps already, and `steps` is the new total, not {} more",
                path.display(),
                settings.steps
            )));
        }
        Ok(())
    }
}

fn advise_on_config(error: Error) -> Error {
    const ADVICE: &str =
        "mend it, or delete it if the checkpoint is this run's own, and resuming writes it anew";
    match error {
        Error::File { path, cause } => Error::in_file(&path)(format!("{cause}; {ADVICE}")),
        other => usage(format!("{}; {ADVICE}", other.to_string().trim_end())),
    }
}
