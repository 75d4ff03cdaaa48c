//! What can go wrong in making or running an environment.

use crate::Argument;

/// A failure to make, step, save, restore or draw an environment.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A [`Spec`](crate::Spec) describes something that cannot be trained on.
    #[error("the environment's {part} is invalid: {reason}")]
    InvalidSpec {
        /// The part of the spec at fault.
        part: &'static str,
        /// What is wrong with it.
        reason: String,
    },
    /// A task was given an argument that it does not take.
    #[error("{task} has no argument `{name}`; it takes {}", list(known))]
    UnknownArgument {
        /// The task's id.
        task: &'static str,
        /// The name given.
        name: String,
        /// The names that the task takes.
        known: Vec<&'static str>,
    },
    /// A task's argument has the wrong type or is not finite.
    #[error("the argument `{name}` must be {expected}, not {found}")]
    InvalidArgument {
        /// The argument's name.
        name: &'static str,
        /// The values that it accepts.
        expected: &'static str,
        /// The value given.
        found: Argument,
    },
    /// A discrete action is not one of the choices.
    #[error("the action must be a whole number from 0 to {}, not {action}", choices.saturating_sub(1))]
    InvalidChoice {
        /// The action given.
        action: f32,
        /// How many choices there are.
        choices: usize,
    },
    /// A continuous action or a saved state holds NaN or an infinity.
    #[error("the {what} holds {value}, which is not finite")]
    NotFinite {
        /// Where the value was found.
        what: &'static str,
        /// The value.
        value: f64,
    },
    /// A slice does not have the length that the environment needs.
    #[error("the {what} has length {found}, but must have length {expected}")]
    WrongLength {
        /// The slice at fault.
        what: &'static str,
        /// The length needed.
        expected: usize,
        /// The length given.
        found: usize,
    },
    /// A row-major buffer does not hold one row for each copy.
    #[error("the {what} has length {length}, which does not make {copies} equal, non-empty rows")]
    UnevenRows {
        /// The buffer at fault.
        what: &'static str,
        /// Its length.
        length: usize,
        /// How many copies there are.
        copies: usize,
    },
    /// An index names a copy that does not exist.
    #[error("there is no environment {index} among {copies} copies")]
    NoSuchCopy {
        /// The index given.
        index: usize,
        /// How many copies there are.
        copies: usize,
    },
    /// A factory was asked for no copies.
    #[error("at least one copy of the environment is needed")]
    NoCopies,
    /// The environment does not implement `save` and `restore`.
    #[error("this environment cannot save or restore its state")]
    CannotSave,
    /// The environment does not implement `draw`.
    #[error("this environment cannot draw itself")]
    CannotDraw,
    /// MuJoCo's library or Gymnasium's models are missing, too old or unreadable. It says how to fix that.
    #[error("MuJoCo cannot be used: {0}")]
    NoMujoco(String),
    /// MuJoCo met a huge or NaN value, or ran out of room for contacts, so its result means nothing.
    #[error("the simulation is unstable")]
    Unstable,
    /// The environment failed for a reason of its own.
    #[error(transparent)]
    Failed(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    /// Wraps an environment's own error, or a message, in [`Error::Failed`].
    pub fn failed(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Failed(cause.into())
    }
}

fn list(names: &[&str]) -> String {
    if names.is_empty() { "none".to_owned() } else { format!("`{}`", names.join("`, `")) }
}
