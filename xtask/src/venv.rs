//! Finds or makes a Python interpreter that has the peers, and makes virtual environments.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};

pub fn interpreter(root: &Path) -> Result<PathBuf> {
    if let Some(given) = env::var_os("TRPO_BENCH_PYTHON").filter(|given| !given.is_empty()) {
        let given = PathBuf::from(given);
        ensure!(is_recent(&given), "TRPO_BENCH_PYTHON ({}) is not Python 3.11 or later", given.display());
        return Ok(given);
    }

    let venv = root.join(".venv");
    let python = python(&venv);
    let requirements = root.join("benchmarks/peers/requirements.txt");
    let wanted =
        fs::read(&requirements).with_context(|| format!("cannot read {}", requirements.display()))?;
    let receipt = venv.join("installed-requirements.txt");
    if fs::read(&receipt).is_ok_and(|installed| installed == wanted) && is_recent(&python) {
        return Ok(python);
    }

    eprintln!("installing the peers into {}", venv.display());
    // The receipt goes first and comes back last, so that a failed or interrupted install is tried again.
    if receipt.exists() {
        fs::remove_file(&receipt).with_context(|| format!("cannot remove {}", receipt.display()))?;
    }
    create(&venv)?;
    install_step(Command::new(&python).args(["-m", "pip", "install", "--requirement"]).arg(&requirements))?;
    fs::write(&receipt, wanted).with_context(|| format!("cannot write {}", receipt.display()))?;
    Ok(python)
}

/// Makes a virtual environment from the system's Python.
pub fn create(venv: &Path) -> Result<()> {
    let system = ["python3", "python"].map(Path::new).into_iter().find(|name| is_recent(name));
    let system = system.context("no Python 3.11 or later was found")?;
    install_step(Command::new(system).args(["-m", "venv"]).arg(venv))
}

/// The folder of a virtual environment's programs.
pub fn programs(venv: &Path) -> PathBuf {
    venv.join(if cfg!(windows) { "Scripts" } else { "bin" })
}

pub fn python(venv: &Path) -> PathBuf {
    programs(venv).join("python").with_extension(env::consts::EXE_EXTENSION)
}

/// The drivers read TOML, which came with Python 3.11.
fn is_recent(python: &Path) -> bool {
    let probe =
        Command::new(python).args(["-c", "import sys; sys.exit(sys.version_info < (3, 11))"]).output();
    probe.is_ok_and(|probe| probe.status.success())
}

fn install_step(command: &mut Command) -> Result<()> {
    let status =
        command.stdout(io::stderr()).status().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(status.success(), "the install failed at {command:?}");
    Ok(())
}
