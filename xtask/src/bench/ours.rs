//! Builds our programs and calls them.

use std::env::{self, consts::DLL_SUFFIX};
use std::ffi::OsString;
use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use super::features::Feature;
use super::metrics::Metrics;
use super::network::Network;
use super::process::{self, Outcome};
use super::shape::Shape;
use super::workload::Workload;
use crate::command::{cargo, output};

/// What the peers do whatever the workload and its method.
const AS_THE_PEERS: [&str; 8] = [
    "policy.initial_std=1",
    "policy.input_gain=1",
    "policy.noise_correlation=0",
    "policy.activation=tanh",
    "critic.activation=tanh",
    "critic.layer_norm=false",
    "critic.least_lambda=0",
    "eval.every=0",
];

pub struct Ours {
    runner: PathBuf,
    benchmarks: PathBuf,
    /// The Python package's sources, and its compiled part.
    python_sources: PathBuf,
    python_core: PathBuf,
    path: OsString,
}

impl Ours {
    /// Builds the dev profile, which is this workspace's optimised one.
    pub fn build(root: &Path, features: &[Feature]) -> Result<Self> {
        // The benchmark program's features turn on the runner's of the same names.
        let features =
            features.iter().map(|feature| format!("--features=trpo-benchmarks/{}", feature.name()));
        // From the caller's folder, to which CARGO_TARGET_DIR may be relative.
        let messages = output(
            cargo(Path::new("."))
                .args(["build", "--package", "trpo-runner", "--package", "trpo-benchmarks"])
                .args(["--package", "trpo-python"])
                .args(features)
                .arg("--message-format=json-render-diagnostics")
                .arg("--manifest-path")
                .arg(root.join("Cargo.toml")),
        )
        .context("the build failed")?;
        Ok(Self {
            runner: artifact(&messages, "trpo", None)?,
            benchmarks: artifact(&messages, "trpo-benchmarks", None)?,
            python_sources: root.join("python/trpo"),
            python_core: artifact(&messages, "trpo_python", Some(DLL_SUFFIX))?,
            path: env::var_os("PATH").unwrap_or_default(),
        })
    }

    pub fn fisher(&self, shape: &Shape) -> Result<Outcome> {
        process::run(Command::new(&self.benchmarks).arg("fisher").args(shape.arguments()))
    }

    pub fn network_fisher(&self, network: &Network) -> Result<Outcome> {
        process::run(Command::new(&self.benchmarks).arg("network").args(network.arguments()))
    }

    pub fn update(&self, shape: &Shape, device: &str) -> Result<Outcome> {
        process::run(Command::new(&self.benchmarks).args(["update", "--device", device]).args(shape.sizes()))
    }

    /// One iteration on this many stacked frames.
    pub fn frames(&self, rows: u64) -> Result<Outcome> {
        process::run(Command::new(&self.benchmarks).args(["frames", &rows.to_string()]))
    }

    /// A folder from which Python imports this build's `trpo`.
    pub fn python_package(&self) -> Result<PathBuf> {
        let folder = self.runner.with_file_name("bench-python");
        let package = folder.join("trpo");
        if package.exists() {
            fs::remove_dir_all(&package)?;
        }
        fs::create_dir_all(&package)?;
        for entry in fs::read_dir(&self.python_sources)? {
            let entry = entry?;
            if entry.path().extension().is_some_and(|extension| extension == "py") {
                fs::copy(entry.path(), package.join(entry.file_name()))?;
            }
        }
        fs::copy(&self.python_core, package.join(if cfg!(windows) { "_core.pyd" } else { "_core.abi3.so" }))?;
        Ok(folder)
    }

    pub fn train(&self, workload: &Workload, seed: usize) -> Result<Outcome> {
        let folder = self.run_folder();
        let mut train = self.train_command(&workload.env, workload.total_steps(), seed, &folder.0);
        process::run(train.arg("--no-preset").args(set_flags(workload)))
    }

    /// Trains with no preset on batches of `envs` × `each` rows, and reads the process's memory meanwhile.
    pub fn train_watched(
        &self,
        env: &str,
        steps: u64,
        [envs, each]: [u64; 2],
        settings: &[&str],
    ) -> Result<(Outcome, Metrics)> {
        let folder = self.run_folder();
        let mut train = self.train_command(env, steps, 0, &folder.0);
        train.args([
            "--no-preset",
            &format!("--set=rollout.envs={envs}"),
            &format!("--set=rollout.steps={each}"),
        ]);
        train.args(settings.iter().flat_map(|setting| ["--set", setting]));
        Ok((process::run_watched(&mut train)?, Metrics::read(&folder.0)?))
    }

    /// Trains with the environment's preset, on one thread in each rank or in one plain process.
    pub fn train_on_ranks(
        &self,
        env: &str,
        steps: u64,
        seed: usize,
        ranks: Option<usize>,
    ) -> Result<(Outcome, Metrics)> {
        let folder = self.run_folder();
        let mut train = self.train_command(env, steps, seed, &folder.0);
        if let Some(ranks) = ranks {
            let mut mpirun = self.command(Path::new("mpirun"));
            // Open MPI counts cores, and would refuse two ranks on one core's two hardware threads.
            mpirun.args(process::is_root().then_some("--allow-run-as-root")).arg("--oversubscribe");
            mpirun.args(["-n", &ranks.to_string()]).arg(train.get_program()).args(train.get_args());
            train = mpirun;
        }
        Ok((process::run(train.args(["--threads", "1"]))?, Metrics::read(&folder.0)?))
    }

    /// Runs `trpo compare` over a key's values.
    pub fn compare(
        &self,
        env: &str,
        steps: u64,
        seeds: usize,
        (key, values): (&str, &[&str]),
        threads: Option<usize>,
    ) -> Result<Outcome> {
        let folder = self.run_folder();
        let mut compare = self.learning_command("compare", env, steps, &folder.0);
        compare.args(["--seeds", &seeds.to_string(), "--vary", &format!("{key}={}", values.join(","))]);
        process::run(compare.args(threads.map(|threads| format!("--threads={threads}"))))
    }

    /// One of the runs of a comparison, alone on one thread.
    pub fn train_variant(
        &self,
        env: &str,
        steps: u64,
        seed: usize,
        (key, value): (&str, &str),
    ) -> Result<Outcome> {
        let folder = self.run_folder();
        let mut train = self.train_command(env, steps, seed, &folder.0);
        process::run(train.args(["--threads", "1", "--set", &format!("{key}={value}")]))
    }

    /// Runs one of the benchmark program's measurements that need a scratch folder.
    pub fn in_folder(&self, measurement: &str) -> Result<Outcome> {
        let folder = self.run_folder();
        process::run(Command::new(&self.benchmarks).arg(measurement).arg(&folder.0))
    }

    /// Trains with the environment's preset, and times that and then its rollouts alone. The last
    /// function is given a file of those rollouts' episodes.
    pub fn preset_speed<T>(
        &self,
        env: &str,
        steps: u64,
        replay: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<(Outcome, Outcome, T)> {
        let folder = self.run_folder();
        let trained = process::run(&mut self.train_command(env, steps, 0, &folder.0))?;
        let episodes = folder.0.join("episodes.json");
        let rollouts =
            process::run(self.command(&self.benchmarks).arg("rollouts").arg(&folder.0).arg(&episodes))?;
        Ok((trained, rollouts, replay(&episodes)?))
    }

    pub fn runner(&self) -> Command {
        self.command(&self.runner)
    }

    pub fn benchmarks(&self) -> Command {
        self.command(&self.benchmarks)
    }

    /// A folder that lasts, and is another one for every other build of our programs and every other `identity`.
    pub fn folder_of_this_build(&self, purpose: &str, identity: &[u8]) -> Result<PathBuf> {
        let mut hasher = DefaultHasher::new();
        hasher.write(&fs::read(&self.benchmarks)?);
        hasher.write(identity);
        Ok(self.runner.with_file_name(purpose).join(format!("{:016x}", hasher.finish())))
    }

    /// Makes our programs find MuJoCo in this Python.
    pub fn with_python(self, python: Option<&Path>) -> Result<Self> {
        let first = python.and_then(Path::parent).map(Path::to_owned);
        Ok(Self { path: env::join_paths(first.into_iter().chain(env::split_paths(&self.path)))?, ..self })
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env("PATH", &self.path);
        command
    }

    fn learning_command(&self, verb: &str, env: &str, steps: u64, folder: &Path) -> Command {
        let mut command = self.command(&self.runner);
        command
            .args([verb, env, "--device", "cpu", "--json", "--steps", &steps.to_string(), "--out"])
            .arg(folder);
        command
    }

    fn train_command(&self, env: &str, steps: u64, seed: usize, folder: &Path) -> Command {
        let mut train = self.learning_command("train", env, steps, folder);
        train.args(["--seed", &seed.to_string()]);
        train
    }

    fn run_folder(&self) -> RunFolder {
        let path = self.runner.with_file_name(format!("bench-run-{}", std::process::id()));
        // An interrupted benchmark with the same process id may have left one, and `trpo` never overwrites.
        let _ = fs::remove_dir_all(&path);
        RunFolder(path)
    }
}

/// The `--set` flags that make us do a workload as the peers do it.
pub fn set_flags(workload: &Workload) -> impl Iterator<Item = &str> {
    let settings = AS_THE_PEERS.into_iter().chain(workload.settings.iter().map(String::as_str));
    settings.flat_map(|setting| ["--set", setting])
}

/// A target's executable, or its library with this suffix. Cargo's messages name them wherever the
/// target folder is.
fn artifact(messages: &str, name: &str, library_suffix: Option<&str>) -> Result<PathBuf> {
    let file = |message: Value| match library_suffix {
        None => message["executable"].as_str().map(PathBuf::from),
        Some(suffix) => {
            let mut files = message["filenames"].as_array()?.iter().filter_map(Value::as_str);
            files.find(|file| file.ends_with(suffix)).map(PathBuf::from)
        }
    };
    messages
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .filter(|message| message["target"]["name"] == name)
        .find_map(file)
        .with_context(|| format!("the build made no `{name}`"))
}

/// A run folder that is removed when dropped.
struct RunFolder(PathBuf);

impl Drop for RunFolder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}
