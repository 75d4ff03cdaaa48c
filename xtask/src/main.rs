//! Project chores, run as `cargo xtask`.

mod bench;
mod command;
mod install;
mod venv;

use std::path::Path;
use std::process::ExitCode;

use clap::Parser;

/// Project chores.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Chore {
    /// Time us and the peers alternately, and judge the results against the project's targets
    #[command(after_help = "The peers are installed into .venv on first use. \
        Set TRPO_BENCH_PYTHON to use an interpreter that already has them.")]
    Bench(bench::Options),
    /// Install trpo from git and from its packages, with Cargo and with pip, and train with each from an empty folder
    #[command(after_help = "The git installs take the last commit, and the packages take the working tree. \
        The first run builds Burn for each installer, under target/install-check.")]
    InstallCheck {
        /// One part; without it, both run
        part: Option<install::Part>,
    },
}

fn main() -> ExitCode {
    let manifest_folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let root = manifest_folder.parent().unwrap_or(manifest_folder);
    let outcome = match Chore::parse() {
        Chore::Bench(options) => bench::run(root, &options),
        Chore::InstallCheck { part } => install::run(root, part),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(if error.is::<bench::WrongCall>() { 2 } else { 1 })
        }
    }
}
