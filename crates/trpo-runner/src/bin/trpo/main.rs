//! The `trpo` command. Results go to standard output, and everything else to standard error.

mod arguments;
mod commands;
mod progress;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use arguments::{Arguments, Command, Train};
use clap::Parser;
use trpo_runner::Error;

fn main() -> ExitCode {
    let result = match Arguments::parse().command.unwrap_or_else(|| Command::Train(Train::default())) {
        Command::Train(arguments) => commands::train(&arguments),
        Command::Eval(arguments) => commands::eval(&arguments),
        Command::Check(arguments) => commands::check(&arguments.run),
        Command::Envs => commands::envs(),
        Command::Settings => Ok(trpo_runner::settings::listing().into()),
    };
    match result {
        Ok(output) => match writeln!(std::io::stdout(), "{}", output.text.trim_end()) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                fail(1, format!("cannot write the result: {error}"))
            }
            _ => ExitCode::from(u8::from(output.failed)),
        },
        Err(error @ Error::Usage(_)) => fail(2, error),
        Err(error) => fail(1, error),
    }
}

fn fail(status: u8, cause: impl std::fmt::Display) -> ExitCode {
    say(format_args!("error: {cause}"));
    ExitCode::from(status)
}

/// Writes a message. A closed standard error is no reason to end a run.
fn say(message: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "{message}");
}
