//! The `trpo` command, for the programs that offer it. It is the one part of this library that prints, exits
//! and handles signals. Results go to standard output, and everything else to standard error.

mod arguments;
mod compare;
mod completions;
mod inspect;
mod interrupt;
mod progress;
mod ranks;
mod results;
mod train;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};

use arguments::{Arguments, Command, Train};
use clap::Parser;
use ranks::Agreement;
use trpo::Ranks;

use crate::error::usage;
use crate::job::{Job, refuse_other_launchers};
use crate::{Error, Registry};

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

/// How the command was called.
struct Call<'a> {
    /// The program's name, and then its arguments.
    words: Vec<String>,
    registry: Option<&'a dyn Registry>,
    ranks: Agreement,
}

impl Call<'_> {
    /// A line to paste into a shell. It names the program as it was called, which may not be on the PATH.
    fn line<'a>(&'a self, arguments: impl Iterator<Item = &'a str>) -> String {
        // Only a NUL cannot be quoted, and no argument has one.
        shlex::try_join(self.words.iter().take(1).map(String::as_str).chain(arguments)).unwrap_or_default()
    }
}

/// Runs a command line, which begins with the program's name, and returns the exit status. Environments that
/// are not built in are looked up in the registry.
pub fn run(words: Vec<OsString>, registry: Option<&dyn Registry>) -> u8 {
    let command = Arguments::parse_from(&words).command.unwrap_or_else(|| Command::Train(Train::default()));
    let ranks = match Job::join() {
        Ok(job) => Agreement::among(job),
        Err(error) => return report(Err(error), ""),
    };
    let words = words.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let call = &Call { words, registry, ranks };
    call.ranks.conclude(execute(command, call), report)
}

fn execute(command: Command, call: &Call) -> Result<Output, Error> {
    if matches!(command, Command::Train(_) | Command::Resume(_) | Command::Compare(_)) {
        refuse_other_launchers()?;
    }
    match command {
        Command::Train(arguments) => train::train(&arguments, call),
        Command::Resume(arguments) => train::resume(&arguments, call),
        _ if call.ranks.job.count() > 1 => call
            .ranks
            .agree(Err(usage("only `train` and `resume` share their work among ranks; leave out `mpirun`"))),
        Command::Compare(arguments) => compare::compare(&arguments, call),
        Command::Eval(arguments) => results::eval(&arguments, call),
        Command::Play(arguments) => results::play(&arguments, call),
        Command::Export(arguments) => results::export(&arguments),
        Command::Report(arguments) => results::report(&arguments),
        Command::Check(arguments) => inspect::check(&arguments.run, call),
        Command::Envs => Ok(inspect::envs()),
        Command::Settings => Ok(crate::settings::listing().into()),
        Command::Completions { shell } => Ok(completions::script(shell).into()),
    }
}

fn report(result: Result<Output, Error>, prefix: &str) -> u8 {
    match result {
        Ok(Output { text, status }) => {
            match text.lines().try_for_each(|line| writeln!(std::io::stdout(), "{line}")) {
                Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                    fail(1, format!("cannot write the result: {error}"))
                }
                _ => status,
            }
        }
        Err(error @ Error::Usage(_)) => fail(2, format!("{prefix}{error}")),
        Err(error) => fail(1, format!("{prefix}{error}")),
    }
}

fn fail(status: u8, cause: impl std::fmt::Display) -> u8 {
    say(format_args!("error: {cause}"));
    status
}

/// Writes a message. A closed standard error is no reason to end a run.
fn say(message: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "{message}");
}
