//! Checks the Python package: from the working tree, from a wheel and from git, each in a new
//! virtual environment.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::{Workspace, train, train_as_a_user};
use crate::command::output;
use crate::venv;

pub fn check(workspace: &Workspace, scratch: &Path) -> Result<()> {
    let pip = |venv: &Path| {
        let mut command = Command::new(venv::python(venv));
        command.args(["-m", "pip"]).current_dir(workspace.root);
        command.env("CARGO_TARGET_DIR", &workspace.target).env_remove("PYTHONPATH");
        command
    };
    let install_and_train = |name: &str, source: &OsStr| -> Result<_> {
        let venv = scratch.join(format!("pip-{name}"));
        venv::create(&venv)?;
        output(pip(&venv).arg("install").arg(source))?;
        let mut script = Command::new(venv::python(&venv));
        script.args(["-c", include_str!("train.py")]);
        let imported = train_as_a_user(&mut script, &scratch.join(format!("import-{name}")))?;
        let command = train(&venv::programs(&venv), &scratch.join(format!("command-{name}")))?;
        println!("By pip from the {name}: return {imported:.1} by import, and {command:.1} by the command");
        Ok(venv)
    };

    let first = install_and_train("folder", ".".as_ref())?;
    let wheels = scratch.join("wheels");
    output(pip(&first).args(["wheel", ".", "--no-deps", "--wheel-dir"]).arg(&wheels))?;
    let wheel = fs::read_dir(&wheels)?.next().context("pip built no wheel")??.path();
    install_and_train("wheel", wheel.as_ref())?;
    install_and_train("repository", format!("git+{}", workspace.url()).as_ref())?;
    Ok(())
}
