//! Takes up a run where its checkpoint left it.

use std::fs::ReadDir;
use std::path::{Path, PathBuf};

use trpo::Method;
use trpo_env::Factory;

use super::{CHECKPOINT, CONFIG, Lock, RunFolder, checkpoint};
use crate::error::usage;
use crate::job::Job;
use crate::settings::{EnvSettings, EvalSettings, Sources};
use crate::trainer::TrainerState;
use crate::{Error, Settings, Summary, Trainer};

/// The settings that a run may change on its way. The others made its past what it is.
const ADJUSTABLE: [&str; 6] =
    ["steps", "device", "threads", "checkpoint_seconds", "eval.every", "eval.target_return"];

/// A run folder that has been locked and read, and not yet changed.
pub struct StoredRun {
    /// The settings to go on with, at first those of its `config.toml`. Only `steps`, `device`,
    /// `threads`, `checkpoint_seconds`, `eval.every` and `eval.target_return` may change.
    pub settings: Settings,
    path: PathBuf,
    state: TrainerState,
    lock: Lock,
    method: Option<Box<dyn Method>>,
}

/// The folder of a run that is being resumed.
pub(crate) struct Claim {
    path: PathBuf,
    lock: Lock,
}

impl Claim {
    pub(crate) fn open(self, trainer: &Trainer) -> Result<RunFolder, Error> {
        RunFolder::open(&self.path, self.lock, trainer)
    }
}

impl StoredRun {
    /// Reads the run in this folder.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        if !RunFolder::holds_run(path) {
            let holds_runs =
                |entries: ReadDir| entries.flatten().any(|entry| RunFolder::holds_run(entry.path()));
            let cause = match path.is_dir() {
                true if path.read_dir().is_ok_and(holds_runs) => {
                    "it holds several runs; name one or, for a comparison, repeat its `trpo compare` command \
                     with this folder as `--out`"
                        .into()
                }
                true => format!("it holds no {CHECKPOINT}, so there is no run to resume"),
                false => "there is no such run folder".into(),
            };
            return Err(usage(format!("{}: {cause}", path.display())));
        }
        let lock = Lock::take(path)?;
        let state = checkpoint::read(&path.join(CHECKPOINT))?;
        let mut settings = state.settings.clone();
        // The first checkpoint is written before the settings are.
        if path.join(CONFIG).exists() {
            let mut config = Sources::default();
            config.file(&path.join(CONFIG))?;
            // The last key that every one of them has.
            if !config.has("eval.episodes") {
                return Err(Error::in_file(&path.join(CONFIG))(
                    "it is cut short; delete it, and resuming writes it anew",
                ));
            }
            settings = config.resolve_over(&settings)?;
        }
        Ok(Self { settings, path: path.to_owned(), state, lock, method: None })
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

    /// Gives a run of your own method that method again. Resuming restores its state.
    pub fn with_method(self, method: impl Method + 'static) -> Self {
        Self { method: Some(Box::new(method)), ..self }
    }

    /// The trainer as it was, with its networks from the checkpoint, and the folder to observe it.
    pub fn resume(mut self, environment: &Factory) -> Result<(Trainer, RunFolder), Error> {
        let method = self.method.take();
        let (state, claim) = self.take_up(environment)?;
        let trainer = Trainer::from_state(&Job::default(), environment, state, method)?;
        let folder = claim.open(&trainer)?;
        Ok((trainer, folder))
    }

    /// The state to go on from, with the new settings in it.
    pub(crate) fn take_up(self, environment: &Factory) -> Result<(TrainerState, Claim), Error> {
        self.check_changes("start a new run from its policy with `--from`")?;
        let Self { mut settings, path, mut state, lock, .. } = self;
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
        Ok((state, Claim { path, lock }))
    }

    /// Refuses settings that would make the past untrue.
    pub(crate) fn check_changes(&self, advice: &str) -> Result<(), Error> {
        let Self { settings, path, state, .. } = self;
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
