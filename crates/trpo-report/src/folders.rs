//! Finds the runs that the caller's folders stand for, and names them.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::{CONFIG, Error, METRICS, text};

/// A run's folder, and what the report calls it.
pub struct Folder {
    pub path: PathBuf,
    pub name: String,
}

/// Every run in `given`, once each and in order.
pub fn find(given: &[impl AsRef<Path>]) -> Result<Vec<Folder>, Error> {
    let (mut seen, mut folders) = (HashSet::new(), Vec::new());
    let mut uses = HashMap::<String, usize>::new();
    // A shell's `runs/*` also names files, such as an earlier report. Files alone are a wrong call.
    let only_files = given.iter().all(|path| path.as_ref().is_file());
    for folder in given.iter().filter(|path| only_files || !path.as_ref().is_file()) {
        for path in runs_in(folder.as_ref())? {
            let real = path.canonicalize().map_err(|cause| Error::file(&path, cause))?;
            let name = path.file_name().or(real.file_name()).unwrap_or(path.as_os_str());
            let name = text::printable(&name.to_string_lossy());
            if seen.insert(real) {
                *uses.entry(name.clone()).or_default() += 1;
                folders.push(Folder { path, name });
            }
        }
    }
    for folder in &mut folders {
        if uses[&folder.name] > 1 {
            folder.name = text::printable(&folder.path.to_string_lossy());
        }
    }
    Ok(folders)
}

fn runs_in(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    // The metrics mark a run, since other programs also call a file config.toml.
    let is_run = |path: &Path| path.join(METRICS).exists();
    if is_run(folder) {
        return Ok(vec![folder.to_owned()]);
    }
    if !folder.is_dir() {
        return Err(Error::NoRun(folder.to_owned()));
    }
    let entries = folder.read_dir().map_err(|cause| Error::file(folder, cause))?;
    let mut runs: Vec<_> = entries.flatten().map(|entry| entry.path()).filter(|path| is_run(path)).collect();
    runs.sort_by_cached_key(|path| counting_order(path));
    match runs.is_empty() {
        false => Ok(runs),
        // A run that lost its metrics: reading it names the missing file.
        true if folder.join(CONFIG).exists() => Ok(vec![folder.to_owned()]),
        true => Err(Error::NoRun(folder.to_owned())),
    }
}

/// Sorts `run-2` before `run-10`.
fn counting_order(path: &Path) -> (String, usize, PathBuf) {
    let name = path.to_string_lossy();
    (name.trim_end_matches(|c: char| c.is_ascii_digit()).to_owned(), name.len(), path.to_owned())
}
