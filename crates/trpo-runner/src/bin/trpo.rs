//! The `trpo` command, with the built-in environments.

fn main() -> std::process::ExitCode {
    trpo_runner::command::run(std::env::args_os().collect(), None).into()
}
