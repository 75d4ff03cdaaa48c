//! Copies a run, for programs that train in one folder and save to another.

use std::fs;
use std::path::Path;

use super::tensorboard::PREFIX;
use super::{CHECKPOINT, FILES, Lock, METRICS, RunFolder, checkpoint};
use crate::error::usage;
use crate::{Error, whole_file};

impl RunFolder {
    /// Copies a run as of its last checkpoint. `to` must hold no run, or an earlier state of this very one.
    pub fn copy(from: impl AsRef<Path>, to: impl AsRef<Path>) -> Result<(), Error> {
        let (from, to) = (from.as_ref(), to.as_ref());
        let read = |name: &str| fs::read(from.join(name)).map_err(Error::in_file(&from.join(name)));
        // Read first and written last, so that the logs always reach at least as far.
        let checkpoint = read(CHECKPOINT)?;
        if to.canonicalize().ok() == from.canonicalize().ok() {
            return Ok(());
        }
        let check = || match Self::holds_run(to) {
            true if is_past_of(to, from)? => Ok(()),
            true => Err(usage(format!(
                "{} holds another run, or more of this one, which is never overwritten",
                to.display()
            ))),
            false => Self::check_unused(to),
        };
        check()?;
        fs::create_dir_all(to).map_err(Error::in_file(to))?;
        let _lock = Lock::take(to)?;
        check()?;
        let entries = from.read_dir().map_err(Error::in_file(from))?.flatten();
        let names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
        let names = Vec::from_iter(names.filter(|name| {
            name != CHECKPOINT && (FILES.contains(&name.as_str()) || name.starts_with(PREFIX))
        }));
        let written = names.iter().try_for_each(|name| whole_file::write(&to.join(name), &read(name)?));
        written.and_then(|()| whole_file::write(&to.join(CHECKPOINT), &checkpoint)).inspect_err(|_| {
            // Half a run would be in the way of the next try.
            names
                .iter()
                .filter(|_| !Self::holds_run(to))
                .for_each(|name| drop(fs::remove_file(to.join(name))));
        })
    }
}

/// Metrics hold times, so no two runs have a line in common.
fn is_past_of(past: &Path, present: &Path) -> Result<bool, Error> {
    let [before, now] = [past, present].map(|folder| checkpoint::read(&folder.join(CHECKPOINT)));
    let (before, now) = (before?, now?);
    let lines = |folder: &Path| {
        let text = fs::read_to_string(folder.join(METRICS)).map_err(Error::in_file(&folder.join(METRICS)))?;
        Ok::<_, Error>(Vec::from_iter(
            text.lines().take(before.summary.iterations as usize).map(String::from),
        ))
    };
    let same_start = before.summary.iterations > 0
        || before.settings.changes_to(&now.settings)?.iter().all(|change| change.key == "steps");
    Ok(same_start && before.summary.iterations <= now.summary.iterations && lines(past)? == lines(present)?)
}
