//! Runs the drivers in `benchmarks/peers`, each at its best.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use clap::ValueEnum;

use super::process::{self, Outcome};
use crate::venv;

/// Variables that would hold a peer to older instructions, wrong cache sizes or fewer threads.
const HANDICAPS: [&str; 5] =
    ["OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Peer {
    Torch,
    Jax,
    Sb3,
}

impl Peer {
    pub fn name(self) -> &'static str {
        match self {
            Self::Torch => "torch",
            Self::Jax => "jax",
            Self::Sb3 => "sb3",
        }
    }
}

pub struct Peers {
    chosen: Vec<Peer>,
    /// The interpreter, or why there is none.
    python: Result<PathBuf, String>,
    drivers: PathBuf,
    /// The core for runs on one thread, where `taskset` can pin to it.
    core: Option<String>,
    /// The best multiply-adds per second of each round so far.
    matrix_rates: Vec<f64>,
}

impl Peers {
    /// Installs the peers if need be. If that fails, they are all skipped.
    pub fn find(root: &Path, chosen: &[Peer]) -> Self {
        let python = match chosen {
            [] => Err("--no-peers was given".to_owned()),
            _ => venv::interpreter(root).map_err(|error| format!("{error:#}")),
        };
        if let Err(reason) = &python {
            eprintln!("skipping the peers and the floor: {reason}");
        }
        let drivers = root.join("benchmarks/peers");
        Self { chosen: chosen.to_vec(), python, drivers, core: pinnable_core(), matrix_rates: Vec::new() }
    }

    pub fn python(&self) -> Option<&Path> {
        self.python.as_deref().ok()
    }

    pub fn has(&self, peer: Peer) -> bool {
        self.python.is_ok() && self.chosen.contains(&peer)
    }

    /// Why a peer does not run, if so.
    pub fn why_skipped(&self, peer: Peer) -> Option<String> {
        let reason = || self.python.clone().err().unwrap_or_else(|| "not in --peers".to_owned());
        (!self.has(peer)).then(reason)
    }

    /// Runs a driver on the CPU, freely and then on one core, which is often faster. Without Python,
    /// gives nothing.
    pub fn run(&self, driver: &str, arguments: &[String]) -> Result<Vec<Outcome>> {
        if self.python.is_err() {
            return Ok(Vec::new());
        }
        let mut free = self.command(None, driver, arguments)?;
        let mut single = self.command(self.core.as_deref(), driver, arguments)?;
        let commands = [&mut free, single.env("OMP_NUM_THREADS", "1")];
        commands.into_iter().map(|command| process::run(command.env("JAX_PLATFORMS", "cpu"))).collect()
    }

    /// Runs a driver once, on all cores, with the `trpo` package that this folder holds.
    pub fn run_with_package(&self, package: &Path, driver: &str, arguments: &[String]) -> Result<Outcome> {
        let mut command = self.command(None, driver, arguments)?;
        // An installed package has its bytecode, so this one must be able to keep its own.
        process::run(command.env("PYTHONPATH", package).env_remove("PYTHONDONTWRITEBYTECODE"))
    }

    /// Runs a driver once, with all cores and any GPU.
    pub fn run_freely(&self, driver: &str, arguments: &[impl AsRef<OsStr>]) -> Result<Outcome> {
        process::run(&mut self.command(None, driver, arguments)?)
    }

    fn command(&self, core: Option<&str>, driver: &str, arguments: &[impl AsRef<OsStr>]) -> Result<Command> {
        let python = self.python().context("there is no Python")?;
        let mut command = Command::new(python);
        if let Some(core) = core {
            command = Command::new("taskset");
            command.args(["-c", core]).arg(python);
        }
        command.arg(self.drivers.join(driver)).args(arguments);
        for name in HANDICAPS {
            command.env_remove(name);
        }
        Ok(command)
    }

    /// Measures the large-matrix rate, unless an earlier section has done so in this round.
    pub fn measure_matrix_rate(&mut self, round: usize) -> Result<()> {
        if self.python.is_ok() && self.matrix_rates.len() <= round {
            eprintln!("measuring the large-matrix rate");
            let mut best = 0.0;
            for outcome in self.run("matrix_rate.py", &[])? {
                best = outcome.number("multiply_adds_per_second")?.max(best);
            }
            self.matrix_rates.push(best);
        }
        Ok(())
    }

    /// The best multiply-adds per second seen, which gives the lowest floor.
    pub fn matrix_rate(&self) -> Option<f64> {
        self.matrix_rates.iter().copied().reduce(f64::max)
    }

    /// Says how a section's peers were run, and which were skipped.
    pub fn notes(&self, peers: &[Peer]) -> Vec<String> {
        let skipped: Vec<_> = peers.iter().filter(|&&peer| !self.has(peer)).map(|peer| peer.name()).collect();
        if let Err(reason) = &self.python {
            return vec![format!("Skipped {} and the floor: {reason}.", skipped.join(", "))];
        }
        let single =
            if self.core.is_some() { "pinned to one core" } else { "on one thread (no taskset to pin it)" };
        let mut notes =
            vec![format!("Each peer ran freely and {single}; its better time in each round counts.")];
        if let Some(rate) = self.matrix_rate() {
            let gflops = 2.0 * rate / 1e9;
            notes.push(format!(
                "The floor is the matrix arithmetic at the best rate seen, {gflops:.0} GFLOP/s."
            ));
        }
        if !skipped.is_empty() {
            notes.push(format!("Skipped {}: not in --peers.", skipped.join(", ")));
        }
        notes
    }
}

/// The first core that this process may use, which in a container need not be core 0.
fn pinnable_core() -> Option<String> {
    let allowed = process::status_field(std::process::id(), "Cpus_allowed_list");
    let core: String = allowed.as_deref().unwrap_or("0").chars().take_while(char::is_ascii_digit).collect();
    let probe = Command::new("taskset").args(["-c", &core, "true"]).output().ok()?;
    probe.status.success().then_some(core)
}
