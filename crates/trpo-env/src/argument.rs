//! The values that configure a built-in task.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Error;

/// The value of one keyword argument, as `gymnasium.make` would take it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "an environment's argument must be true, false, a number or two")]
pub enum Argument {
    /// A switch.
    Flag(bool),
    /// A quantity.
    Number(f64),
    /// A lower and an upper bound, which may be infinite.
    Range(#[serde(with = "crate::bound::pair")] [f64; 2]),
}

/// A task's arguments by name.
pub type Arguments = BTreeMap<String, Argument>;

impl fmt::Display for Argument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag(flag) => flag.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Range([low, high]) => write!(f, "[{low}, {high}]"),
        }
    }
}

/// An argument's name and default.
pub(crate) type Parameter = (&'static str, Argument);

pub(crate) fn flag(arguments: &Arguments, (name, default): Parameter) -> Result<bool, Error> {
    match *arguments.get(name).unwrap_or(&default) {
        Argument::Flag(flag) => Ok(flag),
        found => Err(Error::InvalidArgument { name, expected: "true or false", found }),
    }
}

pub(crate) fn number(arguments: &Arguments, (name, default): Parameter) -> Result<f64, Error> {
    match *arguments.get(name).unwrap_or(&default) {
        Argument::Number(number) if number.is_finite() => Ok(number),
        found => Err(Error::InvalidArgument { name, expected: "a finite number", found }),
    }
}

pub(crate) fn range(arguments: &Arguments, (name, default): Parameter) -> Result<[f64; 2], Error> {
    match *arguments.get(name).unwrap_or(&default) {
        Argument::Range([low, high]) if low <= high && low < f64::INFINITY && high > f64::NEG_INFINITY => {
            Ok([low, high])
        }
        found => Err(Error::InvalidArgument { name, expected: "a lower and then an upper bound", found }),
    }
}
