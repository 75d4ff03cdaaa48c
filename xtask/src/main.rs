//! Project chores, run as `cargo xtask`.

mod bench;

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
}

fn main() -> ExitCode {
    let manifest_folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let root = manifest_folder.parent().unwrap_or(manifest_folder);
    let Chore::Bench(options) = Chore::parse();
    match bench::run(root, &options) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(if error.is::<bench::WrongCall>() { 2 } else { 1 })
        }
    }
}
