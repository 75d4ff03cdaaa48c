//! Our side of `cargo xtask bench`. Each command takes one measurement, and prints it as JSON.

mod acting;
mod fisher;
mod frames;
mod networks;
mod plants;
mod residual;
mod rollouts;
mod stopwatch;
mod storage;
mod update;

use std::error::Error;
use std::ffi::OsString;
use std::path::PathBuf;

use clap::Parser;

type Figures = Result<serde_json::Value, Box<dyn Error + Send + Sync>>;

#[derive(Parser)]
enum Command {
    /// One Fisher-vector product of a Gaussian policy
    Fisher(fisher::Options),
    /// One Fisher-vector product of a convolutional or recurrent policy
    Network(networks::Options),
    /// One whole update of a Gaussian policy and its critic
    Update(update::Options),
    /// One iteration of the Pong preset on this many stacked frames
    Frames { rows: usize },
    /// The share of a ten-second run that goes to its folder
    Folder { scratch: PathBuf },
    /// A report of 100 runs of 10,000 iterations
    Report { scratch: PathBuf },
    /// One action of a loaded 64×64 policy
    Acting { scratch: PathBuf },
    /// The rollouts of a run that starts from this one's policy, whose episodes it also writes to a file
    Rollouts { run: PathBuf, episodes: PathBuf },
    /// The `trpo` command, which here also takes the plants
    Trpo {
        #[arg(allow_hyphen_values = true)]
        words: Vec<OsString>,
    },
    /// The mean return on a plant of a run's policy, or else of the classical controller
    Plant { name: String, episodes: u64, policy: Option<PathBuf> },
}

fn main() -> Result<(), Box<dyn Error + Send + Sync>> {
    let figures = match Command::parse() {
        Command::Fisher(options) => fisher::measure(options),
        Command::Network(options) => networks::measure(options),
        Command::Update(options) => update::measure(options),
        Command::Frames { rows } => frames::measure(rows),
        Command::Folder { scratch } => storage::folder(&scratch),
        Command::Report { scratch } => storage::report(&scratch),
        Command::Acting { scratch } => acting::measure(&scratch),
        Command::Rollouts { run, episodes } => rollouts::measure(&run, &episodes),
        Command::Trpo { words } => {
            let status =
                trpo_runner::command::run([vec!["trpo".into()], words].concat(), Some(&plants::Plants));
            std::process::exit(status.into())
        }
        Command::Plant { name, episodes, policy } => plants::measure(&name, episodes, policy.as_deref()),
    };
    println!("{}", figures?);
    Ok(())
}
