//! Finds MuJoCo's library and headers, and Gymnasium's models.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Error;

const LIBRARY_VARIABLE: &str = "TRPO_MUJOCO_LIBRARY";
const MODELS_VARIABLE: &str = "TRPO_MUJOCO_MODELS";

/// Prints a package's folder without importing it. The working folder is left out of the search.
const FIND_PACKAGE: &str = "import sys; sys.path[:] = filter(None, sys.path); import importlib.util; \
    print(*importlib.util.find_spec(sys.argv[1]).submodule_search_locations, sep='\\n')";

/// The error for this cause, with its fix.
pub(super) fn unusable(cause: impl std::fmt::Display) -> Error {
    let install = "pip install --upgrade mujoco gymnasium";
    let set = Vec::from_iter(
        [LIBRARY_VARIABLE, MODELS_VARIABLE].into_iter().filter(|name| variable(name).is_some()),
    );
    Error::NoMujoco(match &set[..] {
        [] => format!("{cause}. Activate a Python environment that has it, or run: {install}"),
        _ => format!("{cause}. Correct {}, or do without and run: {install}", set.join(" or ")),
    })
}

pub(super) fn library() -> Result<PathBuf, String> {
    if let Some(path) = variable(LIBRARY_VARIABLE) {
        return library_in(&path)
            .ok_or(format!("{LIBRARY_VARIABLE} is {}, which is no MuJoCo library", path.display()));
    }
    let found = package_folders("mujoco").find_map(|folder| library_in(&folder));
    found.ok_or(format!(
        "no python3 or python on the PATH has a `mujoco` package, and {LIBRARY_VARIABLE} is not set"
    ))
}

/// The headers lie beside the library in the Python package, and one level up in a release.
pub(super) fn headers(library: &Path) -> Result<String, String> {
    let mut folders = library.ancestors().skip(1).take(2).map(|folder| folder.join("include/mujoco"));
    let folder = folders.find(|folder| folder.is_dir());
    let folder = folder.ok_or(format!("there is no include/mujoco beside {}", library.display()))?;
    let read = || -> std::io::Result<String> {
        let paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
        paths
            .iter()
            .filter(|path| path.extension().is_some_and(|e| e == "h"))
            .map(std::fs::read_to_string)
            .collect()
    };
    read().map_err(|cause| format!("{}: {cause}", folder.display()))
}

pub(super) fn models() -> Result<PathBuf, String> {
    let folder = variable(MODELS_VARIABLE).or_else(|| {
        package_folders("gymnasium")
            .map(|folder| folder.join("envs/mujoco/assets"))
            .find(|folder| folder.is_dir())
    });
    let folder = folder.ok_or(format!(
        "no python3 or python on the PATH has a `gymnasium` package, and {MODELS_VARIABLE} is not set"
    ))?;
    // This model came with the v5 tasks, in Gymnasium 1.0.
    match folder.join("walker2d_v5.xml").is_file() {
        true => Ok(folder),
        false => {
            Err(format!("{} lacks walker2d_v5.xml, a model of Gymnasium 1.0 or later", folder.display()))
        }
    }
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The file itself, or the library in a folder: `libmujoco.so.4.2.0`, `libmujoco.4.2.0.dylib` or `mujoco.dll`.
fn library_in(path: &Path) -> Option<PathBuf> {
    let is_library = |file: &PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("libmujoco.") || name == "mujoco.dll"
    };
    let file = match path.read_dir() {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).filter(is_library).max()?,
        Err(_) => path.to_owned(),
    };
    file.canonicalize().ok()
}

fn package_folders(package: &str) -> impl Iterator<Item = PathBuf> {
    ["python3", "python"].into_iter().flat_map(move |python| {
        let output = Command::new(python).args(["-X", "utf8", "-c", FIND_PACKAGE, package]).output();
        let printed = output.map(|output| output.stdout).unwrap_or_default();
        String::from_utf8_lossy(&printed).lines().map(PathBuf::from).collect::<Vec<_>>()
    })
}
