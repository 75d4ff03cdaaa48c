use std::path::PathBuf;

use super::Call;
use crate::error::usage;
use crate::settings::{Sources, parse_count};
use crate::{Choice, Error};
use clap::{Args, Parser, Subcommand, ValueHint};

/// Trust Region Policy Optimization. With no command, it trains CartPole.
#[derive(Parser)]
#[command(
    name = "trpo",
    version,
    after_help = "\
Examples:
  trpo train pendulum --steps 200k --set update.kl_limit=0.02 --out runs/swing
  trpo resume runs/swing --steps 400k
  trpo compare pendulum --vary update.method=trpo,ppo --seeds 5
  trpo eval runs/swing --episodes 100
  trpo play runs/swing --gif swing.gif
  trpo export runs/swing --onnx swing.onnx
  trpo report runs --out all.html"
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Train a policy, and keep the run in a folder
    #[command(after_help = "\
Examples:
  trpo train acrobot --seed 1 --set 'policy.hidden=[32,32]'
  trpo train cartpole --steps 1M --set eval.target_return=475
  trpo train --from runs/swing --set env.g=12
  trpo train --config runs/swing/config.toml")]
    Train(Train),
    /// Go on with a run, exactly where it stopped
    #[command(after_help = "\
Examples:
  trpo resume runs/swing
  trpo resume runs/swing --steps 1M --device cpu")]
    Resume(Resume),
    /// Train each value of a setting on several seeds, and compare their returns
    #[command(after_help = "\
The same command with the same --out goes on where it stopped, also with more seeds, values or steps.

Examples:
  trpo compare cartpole --vary update.method=trpo,natural,vanilla,ppo --seeds 10
  trpo compare pendulum --vary 'policy.hidden=[32,32],[64,64]' --vary update.kl_limit=0.01,0.03")]
    Compare(Compare),
    /// Play episodes with a trained policy
    #[command(after_help = "Example:\n  trpo eval runs/swing/best.safetensors --episodes 100")]
    Eval(Eval),
    /// Draw one episode of a trained policy
    #[command(after_help = "Example:\n  trpo play runs/swing --gif swing.gif --seed 3")]
    Play(Play),
    /// Write a trained policy as one file for other programs
    #[command(after_help = "Example:\n  trpo export runs/swing --onnx swing.onnx")]
    Export(Export),
    /// Draw runs as one HTML page, and say what looks wrong in them
    #[command(after_help = "Example:\n  trpo report runs/small-* runs/large-* --out sizes.html")]
    Report(Report),
    /// Verify the Fisher product and the step on each of this machine's devices
    ///
    /// It takes the options of `train`, so that any run can be checked first, and writes no files.
    Check(Train),
    /// List the built-in environments
    Envs,
    /// List every setting, with its default and its meaning
    Settings,
    /// Print the script that completes trpo's commands in a shell
    #[command(after_help = "Example:\n  source <(trpo completions bash)")]
    Completions {
        /// The shell that is to read it
        shell: clap_complete::Shell,
    },
}

#[derive(Args, Default)]
pub struct Train {
    #[command(flatten)]
    pub run: Run,
    /// The run folder [default: a new one under runs/]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub out: Option<PathBuf>,
}

#[derive(Args, Default)]
pub struct Run {
    /// The environment, as `trpo envs` lists them [default: CartPole-v1]
    env: Option<String>,
    /// A file of settings, such as an earlier run's config.toml
    #[arg(long, value_name = "FILE.toml")]
    config: Option<PathBuf>,
    /// Start from this saved policy, by default on its environment
    #[arg(long, value_name = "DIR|POLICY_FILE", value_hint = ValueHint::AnyPath)]
    from: Option<String>,
    /// Decides the initial weights and every random draw
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    seed: Option<String>,
    /// Leave out the environment's preset
    #[arg(long)]
    no_preset: bool,
    #[command(flatten)]
    pub options: TrainingOptions,
}

#[derive(Args)]
pub struct Compare {
    #[command(flatten)]
    pub run: Run,
    /// A setting and the values to compare; if repeated, every combination runs
    #[arg(long, value_name = "KEY=A,B,C", value_parser = variation)]
    pub vary: Vec<(String, Vec<String>)>,
    /// Runs for each value, with seeds that count up from --seed
    #[arg(long, value_name = "N", default_value = "5", value_parser = count, allow_negative_numbers = true)]
    pub seeds: u64,
    /// The folder for the runs and their report [default: a new one under runs/]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub out: Option<PathBuf>,
}

#[derive(Args)]
pub struct Resume {
    /// The run folder
    #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub folder: PathBuf,
    #[command(flatten)]
    pub options: TrainingOptions,
}

/// The options of both `train` and `resume`.
#[derive(Args, Default)]
pub struct TrainingOptions {
    /// Environment steps to train for in all, such as 100000, 1e5 or 100k
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    steps: Option<String>,
    /// One setting, as `trpo settings` lists them; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// Where updates are computed
    #[arg(long, value_name = "cpu|ndarray|flex|wgpu|cuda")]
    device: Option<String>,
    /// Threads to use, or 0 for one on each core
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    threads: Option<String>,
    /// Print the result as one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Eval {
    #[command(flatten)]
    pub player: Player,
    /// Episodes to play
    #[arg(long, value_name = "N", default_value = "10", value_parser = count, allow_negative_numbers = true)]
    pub episodes: u64,
    /// Print the result as one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Play {
    #[command(flatten)]
    pub player: Player,
    /// The animation to write
    #[arg(long, value_name = "FILE")]
    pub gif: PathBuf,
}

/// The options of both `eval` and `play`.
#[derive(Args)]
pub struct Player {
    /// A run folder, or a policy file
    #[arg(value_name = "DIR|POLICY_FILE")]
    pub policy: PathBuf,
    /// Decides the episodes' random draws
    #[arg(long, value_name = "N", default_value = "0", value_parser = count, allow_negative_numbers = true)]
    pub seed: u64,
    /// Sample actions as in training, instead of taking the most likely
    #[arg(long)]
    stochastic: bool,
}

#[derive(Args)]
pub struct Export {
    /// A run folder, or a policy file
    #[arg(value_name = "DIR|POLICY_FILE")]
    pub policy: PathBuf,
    /// The model to write, from raw observations to the most likely actions
    #[arg(long, value_name = "FILE")]
    pub onnx: PathBuf,
}

#[derive(Args)]
pub struct Report {
    /// Run folders, or folders of them
    #[arg(value_name = "DIR", required = true, value_hint = ValueHint::DirPath)]
    pub folders: Vec<PathBuf>,
    /// The page to write, or an .svg for the learning curve alone [default: report.html, in DIR if there is only one]
    #[arg(long, value_name = "FILE.html")]
    pub out: Option<PathBuf>,
}

impl Run {
    pub(super) fn sources(&self, call: &Call) -> Result<Sources, Error> {
        let mut sources = Sources::default();
        if call.registry.is_some() {
            sources.allow_any_environment();
        }
        if self.no_preset {
            sources.skip_preset();
        }
        if let Some(path) = &self.config {
            sources.file(path)?;
            // As after a failed copy, or a file that was never saved. Training the defaults would hide that.
            if sources.is_empty() {
                return Err(usage(format!("{}: it is empty of settings", path.display())));
            }
        }
        self.options.add_to(&mut sources);
        self.seed.iter().for_each(|seed| sources.set("seed", seed));
        self.env.iter().for_each(|id| sources.set("env.id", id));
        self.from.iter().for_each(|path| sources.set_text("policy.from", path));
        Ok(sources)
    }
}

impl TrainingOptions {
    pub fn add_to(&self, sources: &mut Sources) {
        self.set.iter().for_each(|(key, value)| sources.set(key, value));
        for (key, value) in [("steps", &self.steps), ("device", &self.device), ("threads", &self.threads)] {
            value.iter().for_each(|value| sources.set(key, value));
        }
    }
}

impl Player {
    pub fn choice(&self) -> Choice {
        if self.stochastic { Choice::Sample } else { Choice::MostLikely }
    }
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE, such as update.kl_limit=0.02")?;
    Ok((key.to_owned(), value.to_owned()))
}

fn variation(text: &str) -> Result<(String, Vec<String>), &'static str> {
    const FORM: &str = "write it as KEY=A,B,C, such as update.kl_limit=0.01,0.03";
    let (key, values) = text.split_once('=').ok_or(FORM)?;
    // A comma inside brackets belongs to a list.
    let mut depth = 0;
    let values = values.split(|c| {
        depth += i32::from(c == '[') - i32::from(c == ']');
        c == ',' && depth == 0
    });
    let values = Vec::from_iter(values.map(str::trim).filter(|value| !value.is_empty()).map(String::from));
    if values.is_empty() { Err(FORM) } else { Ok((key.trim().to_owned(), values)) }
}

fn count(text: &str) -> Result<u64, &'static str> {
    parse_count(text).ok_or("it takes a count, such as 100, 1e3 or 1k")
}
