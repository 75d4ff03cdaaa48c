//! Builds our programs and calls them.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::process::{self, Outcome};
use super::shape::Shape;
use super::workload::Workload;

pub struct Ours {
    runner: PathBuf,
    benchmarks: PathBuf,
}

impl Ours {
    /// Builds the dev profile, which is this workspace's optimised one.
    pub fn build(root: &Path) -> Result<Self> {
        let build = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
            .args(["build", "--package", "trpo-runner", "--package", "trpo-benchmarks"])
            .arg("--message-format=json-render-diagnostics")
            .arg("--manifest-path")
            .arg(root.join("Cargo.toml"))
            .stderr(Stdio::inherit())
            .output()
            .context("cannot start cargo")?;
        ensure!(build.status.success(), "the build failed");
        let messages = String::from_utf8_lossy(&build.stdout);
        Ok(Self {
            runner: executable(&messages, "trpo")?,
            benchmarks: executable(&messages, "trpo-benchmarks")?,
        })
    }

    pub fn fisher(&self, shape: &Shape) -> Result<Outcome> {
        process::run(Command::new(&self.benchmarks).arg("fisher").args(shape.arguments()))
    }

    pub fn train(&self, workload: &Workload, seed: usize) -> Result<Outcome> {
        let folder = self.run_folder();
        let mut train = self.train_command(&workload.env, workload.total_steps(), seed, &folder);
        // JAX's solver never stops early, so ours must not save products that way. No peer evaluates.
        train.args(["--no-preset", "--set", "update.cg_tolerance=0", "--set", "eval.every=0"]);
        for setting in &workload.settings {
            train.args(["--set", setting]);
        }
        process::run(&mut train)
    }

    /// Runs one of the benchmark program's measurements that need a scratch folder.
    pub fn in_folder(&self, measurement: &str) -> Result<Outcome> {
        let folder = self.run_folder();
        process::run(Command::new(&self.benchmarks).arg(measurement).arg(&folder.0))
    }

    /// Trains with the environment's preset, and gives the final policy's mean return.
    pub fn preset_return(&self, env: &str, steps: u64, episodes: u64, seed: usize) -> Result<f64> {
        let folder = self.run_folder();
        process::run(&mut self.train_command(env, steps, seed, &folder))?;
        let mut eval = Command::new(&self.runner);
        eval.arg("eval").arg(&folder.0);
        eval.args(["--episodes", &episodes.to_string(), "--seed", &seed.to_string(), "--json"]);
        process::run(&mut eval)?.number("mean_return")
    }

    fn train_command(&self, env: &str, steps: u64, seed: usize, folder: &RunFolder) -> Command {
        let mut train = Command::new(&self.runner);
        train.args(["train", env, "--device", "cpu", "--json"]);
        train.args(["--steps", &steps.to_string(), "--seed", &seed.to_string(), "--out"]).arg(&folder.0);
        train
    }

    fn run_folder(&self) -> RunFolder {
        let path = self.runner.with_file_name(format!("bench-run-{}", std::process::id()));
        // An interrupted benchmark with the same process id may have left one, and `trpo` never overwrites.
        let _ = fs::remove_dir_all(&path);
        RunFolder(path)
    }
}

/// Cargo's messages name the executables wherever the target folder is.
fn executable(messages: &str, name: &str) -> Result<PathBuf> {
    messages
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .filter(|message| message["target"]["name"] == name)
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .with_context(|| format!("the build made no executable `{name}`"))
}

/// A run folder that is removed when dropped.
struct RunFolder(PathBuf);

impl Drop for RunFolder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}
