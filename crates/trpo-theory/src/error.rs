//! What can be wrong with an MDP, a policy or a step.

/// An input that the theory does not apply to.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There are no states or no actions.
    #[error("at least one state and one action are needed")]
    Empty,
    /// The table of transitions would be too large.
    #[error("{states} states and {actions} actions are too many to tabulate")]
    TooLarge {
        /// The states asked for.
        states: usize,
        /// The actions asked for.
        actions: usize,
    },
    /// A table does not fit the numbers of states and actions.
    #[error("the {what} have length {found}, but must have length {expected}")]
    WrongLength {
        /// The table at fault.
        what: &'static str,
        /// The length needed.
        expected: usize,
        /// The length given.
        found: usize,
    },
    /// A policy has other states or actions than what it is used with.
    #[error("the policy's [states, actions] are {found:?}, but must be {expected:?}")]
    WrongShape {
        /// The shape needed.
        expected: [usize; 2],
        /// The shape given.
        found: [usize; 2],
    },
    /// A table holds NaN or an infinity.
    #[error("the {what} hold {value}, which is not finite")]
    NotFinite {
        /// The table at fault.
        what: &'static str,
        /// The value.
        value: f64,
    },
    /// A row of a table is not a probability distribution.
    #[error("row {row} of the {what} must be non-negative and sum to 1")]
    NotDistribution {
        /// The table at fault.
        what: &'static str,
        /// The row's index.
        row: usize,
    },
    /// The discount is outside [0, 1).
    #[error("γ must be at least 0 and less than 1, not {0}")]
    InvalidGamma(f64),
    /// The trust region's size is not a positive number.
    #[error("δ must be positive and finite, not {0}")]
    InvalidDelta(f64),
}

pub(crate) fn check_length(what: &'static str, table: &[f64], expected: usize) -> Result<(), Error> {
    let found = table.len();
    if found == expected { Ok(()) } else { Err(Error::WrongLength { what, expected, found }) }
}

pub(crate) fn check_finite(what: &'static str, table: &[f64]) -> Result<(), Error> {
    table
        .iter()
        .find(|value| !value.is_finite())
        .map_or(Ok(()), |&value| Err(Error::NotFinite { what, value }))
}
