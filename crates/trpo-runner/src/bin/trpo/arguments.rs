use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use trpo_runner::settings::{Sources, parse_count};
use trpo_runner::{Error, Settings};

/// Trust Region Policy Optimization. With no command, it trains CartPole.
#[derive(Parser)]
#[command(
    name = "trpo",
    version,
    after_help = "\
Examples:
  trpo train pendulum --steps 200k --set update.kl_limit=0.02 --out runs/swing
  trpo eval runs/swing --episodes 100"
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Train a policy, and keep the run in a folder
    Train(Train),
    /// Play episodes with a trained policy
    Eval(Eval),
    /// Verify the Fisher product and the step on each of this machine's devices
    ///
    /// It takes the options of `train`, so that any run can be checked first, and writes no files.
    Check(Train),
    /// List the built-in environments
    Envs,
    /// List every setting, with its default and its meaning
    Settings,
}

#[derive(Args, Default)]
pub struct Train {
    #[command(flatten)]
    pub run: Run,
    /// The run folder [default: a new one under runs/]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

#[derive(Args, Default)]
pub struct Run {
    /// The environment, as `trpo envs` lists them [default: CartPole-v1]
    env: Option<String>,
    /// A file of settings, such as an earlier run's config.toml
    #[arg(long, value_name = "FILE.toml")]
    config: Option<PathBuf>,
    /// One setting, as `trpo settings` lists them; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// Environment steps to train for, such as 100000, 1e5 or 100k
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    steps: Option<String>,
    /// Decides the initial weights and every random draw
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    seed: Option<String>,
    /// Leave out the environment's preset
    #[arg(long)]
    no_preset: bool,
    /// Where updates are computed
    #[arg(long, value_name = "cpu|ndarray|flex|wgpu")]
    device: Option<String>,
    /// Threads to use [default: one on each core]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    threads: Option<String>,
    /// Print the result as one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Eval {
    /// A run folder, or a policy file
    #[arg(value_name = "DIR|POLICY_FILE")]
    pub policy: PathBuf,
    /// Episodes to play
    #[arg(long, value_name = "N", default_value = "10", value_parser = count, allow_negative_numbers = true)]
    pub episodes: u64,
    /// Decides the episodes' random draws
    #[arg(long, value_name = "N", default_value = "0", value_parser = count, allow_negative_numbers = true)]
    pub seed: u64,
    /// Sample actions as in training, instead of taking the most likely
    #[arg(long)]
    pub stochastic: bool,
    /// Print the result as one JSON object
    #[arg(long)]
    pub json: bool,
}

impl Run {
    pub fn settings(&self) -> Result<Settings, Error> {
        let mut sources = Sources::default();
        if self.no_preset {
            sources.skip_preset();
        }
        if let Some(path) = &self.config {
            sources.file(path)?;
        }
        self.set.iter().for_each(|(key, value)| sources.set(key, value));
        let flags = [&self.env, &self.steps, &self.seed, &self.device, &self.threads];
        for (key, value) in ["env.id", "steps", "seed", "device", "threads"].into_iter().zip(flags) {
            value.iter().for_each(|value| sources.set(key, value));
        }
        sources.resolve()
    }
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE, such as update.kl_limit=0.02")?;
    Ok((key.to_owned(), value.to_owned()))
}

fn count(text: &str) -> Result<u64, &'static str> {
    parse_count(text).ok_or("it takes a count, such as 100, 1e3 or 1k")
}
