use serde::{Deserialize, Serialize};

/// A number that may be infinite. JSON has no infinity, so that is stored as `"inf"` or `"-inf"`.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub(crate) struct Bound(pub(crate) f64);

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "a bound must be a number, \"inf\" or \"-inf\"")]
enum Stored {
    Finite(f64),
    Named(String),
}

impl From<Bound> for Stored {
    fn from(Bound(value): Bound) -> Self {
        if value.is_finite() { Self::Finite(value) } else { Self::Named(value.to_string()) }
    }
}

impl TryFrom<Stored> for Bound {
    type Error = String;

    fn try_from(stored: Stored) -> Result<Self, String> {
        match stored {
            Stored::Finite(value) => Ok(Self(value)),
            Stored::Named(name) => name.parse().map(Self).map_err(|_| format!("{name:?} is not a bound")),
        }
    }
}
