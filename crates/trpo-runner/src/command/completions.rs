use clap::builder::PossibleValuesParser;
use clap::{Arg, CommandFactory};
use clap_complete::Shell;
use trpo_env::Task;

use super::arguments::Arguments;

/// The script for a shell. The parser takes names in any spelling, so only here are they listed.
pub(super) fn script(shell: Shell) -> String {
    let offer = |argument: Arg| match argument.get_id().as_str() {
        "env" => argument.value_parser(PossibleValuesParser::new(Task::all().map(|task| task.id))),
        "device" => argument.value_parser(["cpu", "ndarray", "flex", "wgpu", "cuda"]),
        _ => argument,
    };
    let mut command = Arguments::command().mut_subcommands(|command| command.mut_args(offer));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "trpo", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}
