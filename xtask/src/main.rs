//! Project chores, run as `cargo xtask`.

mod bench;
mod install;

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
    /// Install trpo from git and from its packages, and train with each from an empty folder
    #[command(after_help = "The git install takes the last commit, and the packages take the working tree. \
        The first run builds Burn in release mode, under target/install-check.")]
    InstallCheck,
}

fn main() -> ExitCode {
    let manifest_folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let root = manifest_folder.parent().unwrap_or(manifest_folder);
    let outcome = match Chore::parse() {
        Chore::Bench(options) => bench::run(root, &options),
        Chore::InstallCheck => install::run(root),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(if error.is::<bench::WrongCall>() { 2 } else { 1 })
        }
    }
}
