//! Reads all that is whole in a run folder, and says what is not. It changes nothing.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use super::checkpoint::{self, Checkpoint};
use super::logs::{Logs, Tally};
use super::snapshot::Snapshot;
use super::{BEST, CHECKPOINT, CONFIG, EPISODES, METRICS, POLICY, RunFolder, SPARE};
use crate::error::usage;
use crate::settings::Sources;
use crate::trainer::TrainerState;
use crate::{Error, Settings, Summary, TrainedPolicy};

pub(super) struct Recovered {
    /// The newest whole state.
    pub(super) state: TrainerState,
    pub(super) snapshot: Snapshot,
    pub(super) logs: Logs,
    /// What was missing or damaged, and what that costs.
    pub(super) losses: Vec<String>,
}

pub(super) fn recover(folder: &Path) -> Result<Recovered, Error> {
    // The checkpoint before the logs, so that even in a live run they reach at least as far.
    let (checkpoint, fault) = checkpoint::read(folder)?;
    let (logs, tally) = Logs::read(folder, checkpoint.as_ref().map(|checkpoint| &checkpoint.state.summary))?;
    let mut losses = Vec::new();
    let (state, checkpoint) = match checkpoint {
        Some(Checkpoint { state, bytes }) => {
            let steps = state.summary.steps;
            losses.extend(
                fault.map(|fault| format!("{fault}. Its spare holds the run's first {steps} steps.")),
            );
            (state, Some(bytes))
        }
        None => {
            let fault = fault.unwrap_or_default();
            let state = from_policy_file(folder, &tally).map_err(|cause| {
                Error::in_file(folder)(format!(
                    "the run cannot go on: {fault}; it has no whole {SPARE}; and {cause}"
                ))
            })?;
            losses.push(format!(
                "{fault}, and there is no whole spare. The run goes on from its policy file, at {} steps. The \
                 critic, the optimisers' state and the episodes in progress are lost.",
                state.summary.steps
            ));
            (state, None)
        }
    };

    let Summary { iterations, episodes, .. } = state.summary;
    for (name, found, all, things) in [
        (METRICS, tally.iterations, iterations, "iterations"),
        (EPISODES, tally.episodes, episodes, "episodes"),
    ] {
        if found < all {
            let (path, lost) = (folder.join(name), all - found);
            losses.push(format!(
                "{}: the lines of {lost} of {all} {things} are missing or damaged.",
                path.display()
            ));
        }
    }
    let policy = policy_bytes(&folder.join(POLICY), Some(state.policy()), &mut losses)?.unwrap_or_default();
    let best = policy_bytes(&folder.join(BEST), state.best(), &mut losses)?;
    let config = match fs::read(folder.join(CONFIG)) {
        Err(error) if error.kind() == ErrorKind::NotFound => state.settings.to_toml()?.into_bytes(),
        read => read.map_err(Error::in_file(&folder.join(CONFIG)))?,
    };
    let snapshot = Snapshot {
        settings: state.settings.clone(),
        summary: state.summary.clone(),
        config,
        checkpoint,
        policy,
        best,
    };
    Ok(Recovered { state, snapshot, logs, losses })
}

/// The folder's settings laid over these.
pub(super) fn read_config(folder: &Path, base: &Settings) -> Result<Settings, Error> {
    let mut config = Sources::default();
    config.file(&folder.join(CONFIG))?;
    // The last key that every one of them has.
    if !config.has("eval.episodes") {
        return Err(Error::in_file(&folder.join(CONFIG))("it is cut short"));
    }
    config.resolve_over(base)
}

/// Refuses a path that holds no run, and says what it holds.
pub(super) fn check_is_run(path: &Path) -> Result<(), Error> {
    if RunFolder::holds_run(path) {
        return Ok(());
    }
    let cause = match path
        .read_dir()
        .map(|entries| entries.flatten().any(|entry| RunFolder::holds_run(entry.path())))
    {
        Ok(true) => {
            "it holds several runs; name one or, for a comparison, repeat its `trpo compare` command with \
                     this folder as `--out`"
                .into()
        }
        Ok(false) => format!("it holds no {CHECKPOINT}, so there is no run to resume"),
        Err(_) => "there is no such run folder".into(),
    };
    Err(usage(format!("{}: {cause}", path.display())))
}

/// The state of a run that has only its policy, its settings and its logs.
fn from_policy_file(folder: &Path, logged: &Tally) -> Result<TrainerState, Error> {
    let load = |name: &str| TrainedPolicy::load(folder.join(name));
    let policy = load(POLICY).or_else(|error| load(BEST).map_err(|_| error))?;
    let mut base = Settings { env: policy.env.clone(), ..Settings::default() };
    policy.describe(&mut base);
    let mut summary = Summary::default();
    summary.iterations = logged.last.iteration;
    summary.steps = logged.last.steps;
    summary.seconds = logged.last.seconds;
    summary.episodes = logged.episodes;
    Ok(TrainerState::of_policy(read_config(folder, &base)?, summary, policy))
}

/// A policy file if it is whole, and otherwise the checkpoint's copy of it.
fn policy_bytes(
    path: &Path,
    copy: Option<&TrainedPolicy>,
    losses: &mut Vec<String>,
) -> Result<Option<Vec<u8>>, Error> {
    if let Ok(bytes) = fs::read(path) {
        let Err(cause) = TrainedPolicy::decode(&bytes) else { return Ok(Some(bytes)) };
        let outcome = if copy.is_some() { "The run has a whole one in its place" } else { "It is lost" };
        losses.push(format!("{}: {cause}. {outcome}.", path.display()));
    }
    copy.map(TrainedPolicy::encode).transpose().map_err(Error::in_file(path))
}
