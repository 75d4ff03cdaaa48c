//! Runs the drivers in `benchmarks/peers`, each at its best.

use std::fs;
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

    /// Runs a driver freely and then on one core, which is often faster. Without Python, gives nothing.
    pub fn run(&self, driver: &str, arguments: &[String]) -> Result<Vec<Outcome>> {
        let Ok(python) = &self.python else { return Ok(Vec::new()) };
        let (mut free, mut single) = (Command::new(python), Command::new(python));
        if let Some(core) = &self.core {
            single = Command::new("taskset");
            single.args(["-c", core]).arg(python);
        }
        for command in [&mut free, &mut single] {
            command.arg(self.drivers.join(driver)).args(arguments).env("JAX_PLATFORMS", "cpu");
            for name in HANDICAPS {
                command.env_remove(name);
            }
        }
        single.env("OMP_NUM_THREADS", "1");
        Ok(vec![process::run(&mut free)?, process::run(&mut single)?])
    }

    /// Runs a driver once, on all cores, with the `trpo` package that this folder holds.
    pub fn run_with_package(&self, package: &Path, driver: &str, arguments: &[String]) -> Result<Outcome> {
        let mut command = Command::new(self.python().context("there is no Python")?);
        command.arg(self.drivers.join(driver)).args(arguments).env("PYTHONPATH", package);
        // An installed package has its bytecode, so this one must be able to keep its own.
        process::run(command.env_remove("PYTHONDONTWRITEBYTECODE"))
    }

    /// Runs a driver once, on all cores.
    pub fn run_freely(&self, driver: &str, arguments: &[&Path]) -> Result<Option<Outcome>> {
        self.python()
            .map(|python| process::run(Command::new(python).arg(self.drivers.join(driver)).args(arguments)))
            .transpose()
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
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let allowed = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap_or("0");
    let core: String = allowed.trim().chars().take_while(char::is_ascii_digit).collect();
    let probe = Command::new("taskset").args(["-c", &core, "true"]).output().ok()?;
    probe.status.success().then_some(core)
}
