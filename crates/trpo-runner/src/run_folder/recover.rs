//! Reads all that is whole in a run folder, and says what is not. It changes nothing.

use std::fs;
use std::path::Path;

use super::checkpoint::{self, Checkpoint};
use super::logs::{Logs, Tally};
use super::{BEST, CHECKPOINT, CONFIG, EPISODES, LAST, METRICS, POLICY, RunFolder, SPARE};
use crate::error::usage;
use crate::settings::Sources;
use crate::trainer::TrainerState;
use crate::{Error, Settings, Summary, TrainedPolicy};

pub(super) struct Recovered {
    /// The newest whole state.
    pub(super) state: TrainerState,
    /// Its bytes, unless it is from a policy file.
    pub(super) checkpoint: Option<Vec<u8>>,
    /// The best policy's own file, if that is whole.
    pub(super) best: Option<PolicyFile>,
    pub(super) logs: Logs,
    /// What was missing or damaged, and what that costs.
    pub(super) losses: Vec<String>,
    /// Whether iterations were logged after the checkpoint.
    pub(super) is_ahead: bool,
}

pub(super) struct PolicyFile {
    pub(super) bytes: Vec<u8>,
    pub(super) policy: TrainedPolicy,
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
            let (state, source) = from_policy_file(folder, &tally).map_err(|cause| {
                Error::in_file(folder)(format!(
                    "the run cannot go on: {fault}; it has no whole {SPARE}; and {cause}"
                ))
            })?;
            losses.push(format!(
                "{fault}, and there is no whole spare. The run goes on from {source}, and its logs from {} steps. The \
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
    // A kill can leave the policy file a checkpoint behind, so only its damage is of interest.
    for name in [POLICY, LAST] {
        whole_policy(&folder.join(name), &mut losses);
    }
    let best = whole_policy(&folder.join(BEST), &mut losses);
    Ok(Recovered { state, checkpoint, best, logs, losses, is_ahead: tally.is_ahead })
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

/// The state of a run that has only its policy files, its settings and its logs, and the file that it is from.
fn from_policy_file(folder: &Path, logged: &Tally) -> Result<(TrainerState, &'static str), Error> {
    let best = TrainedPolicy::load(folder.join(BEST)).ok();
    let load = |name| TrainedPolicy::load(folder.join(name)).map(|policy| (policy, name));
    let (policy, source) =
        load(LAST).or_else(|_| load(POLICY)).or_else(|error| load(BEST).map_err(|_| error))?;
    let mut base = Settings { env: policy.env.clone(), ..Settings::plain() };
    policy.describe(&mut base);
    let mut summary = Summary::default();
    summary.iterations = logged.last.iteration;
    summary.steps = logged.last.steps;
    summary.seconds = logged.last.seconds;
    summary.episodes = logged.episodes;
    // The best policy's own score is lost, but it was no higher than this.
    let state =
        TrainerState::of_policy(read_config(folder, &base)?, summary, policy, best, logged.best_return);
    Ok((state, source))
}

/// A policy file, if it is there and whole.
fn whole_policy(path: &Path, losses: &mut Vec<String>) -> Option<PolicyFile> {
    let bytes = fs::read(path).ok()?;
    match TrainedPolicy::decode(&bytes) {
        Ok(policy) => Some(PolicyFile { bytes, policy }),
        Err(cause) => {
            losses.push(format!("{}: {cause}. The run does without it.", path.display()));
            None
        }
    }
}
