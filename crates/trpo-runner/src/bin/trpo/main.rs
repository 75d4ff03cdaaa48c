//! The `trpo` command. Results go to standard output, and everything else to standard error.

mod arguments;
mod compare;
mod completions;
mod inspect;
mod interrupt;
mod progress;
mod results;
mod train;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use arguments::{Arguments, Command, Train};
use clap::Parser;
use trpo_env::{Factory, Task};
use trpo_runner::Error;
use trpo_runner::settings::EnvSettings;

/// What a command prints, and its exit status.
struct Output {
    text: String,
    status: u8,
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        Self { text, status: 0 }
    }
}

fn main() -> ExitCode {
    let result = match Arguments::parse().command.unwrap_or_else(|| Command::Train(Train::default())) {
        Command::Train(arguments) => train::train(&arguments),
        Command::Resume(arguments) => train::resume(&arguments),
        Command::Compare(arguments) => compare::compare(&arguments),
        Command::Eval(arguments) => results::eval(&arguments),
        Command::Play(arguments) => results::play(&arguments),
        Command::Export(arguments) => results::export(&arguments),
        Command::Report(arguments) => results::report(&arguments),
        Command::Check(arguments) => inspect::check(&arguments.run),
        Command::Envs => Ok(inspect::envs()),
        Command::Settings => Ok(trpo_runner::settings::listing().into()),
        Command::Completions { shell } => Ok(completions::script(shell).into()),
    };
    match result {
        Ok(Output { text, status }) => {
            match text.lines().try_for_each(|line| writeln!(std::io::stdout(), "{line}")) {
                Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                    fail(1, format!("cannot write the result: {error}"))
                }
                _ => ExitCode::from(status),
            }
        }
        Err(error @ Error::Usage(_)) => fail(2, error),
        Err(error) => fail(1, error),
    }
}

/// The environment of a stored run or policy.
fn built_in(env: &EnvSettings) -> Result<Factory, Error> {
    match Task::find(&env.id).filter(|task| task.id == env.id) {
        Some(_) => env.built_in(),
        None => Err(Error::Usage(format!(
            "it was trained on `{}`, which is not built in, so only the program that has its code can run it",
            env.id
        ))),
    }
}

/// A line to paste into a shell. It names the program as it was called, which may not be on the PATH.
fn command_line(arguments: impl Iterator<Item = String>) -> String {
    let program = std::env::args_os().next().unwrap_or("trpo".into());
    let words = Vec::from_iter([program.to_string_lossy().into_owned()].into_iter().chain(arguments));
    // Only a NUL cannot be quoted, and no argument has one.
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}

fn fail(status: u8, cause: impl std::fmt::Display) -> ExitCode {
    say(format_args!("error: {cause}"));
    ExitCode::from(status)
}

/// Writes a message. A closed standard error is no reason to end a run.
fn say(message: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "{message}");
}
