//! The runner as a library and as a command, and the whole stack against PyTorch.

mod command_line;
mod fixtures;
mod pytorch;
mod rollouts;
mod settings;
mod stored;
