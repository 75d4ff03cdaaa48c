/// Why an update could not be made. A step that finds no improvement is no error: its
/// [`StepReport`](crate::StepReport) says what happened.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The policy or the critic does something that the method cannot follow.
    #[error("this module cannot be trained: {0}")]
    Module(#[from] trpo_graph::Error),
    /// A method's [`Formula`](crate::Formula) does.
    #[error("this formula cannot be an objective: {0}")]
    Formula(trpo_graph::Error),
    /// A setting is out of its range.
    #[error("`{name}` must be {expected}, not {found}")]
    Setting {
        /// The setting's name.
        name: &'static str,
        /// The values that it accepts.
        expected: &'static str,
        /// The value given.
        found: f64,
    },
    /// Data has the wrong size, or values that are not allowed.
    #[error("the {what} are invalid: {reason}")]
    Data {
        /// Which data, such as "observations".
        what: &'static str,
        /// What is wrong with them.
        reason: String,
    },
    /// A device is missing, or has failed.
    #[error("{0}")]
    Device(String),
}
