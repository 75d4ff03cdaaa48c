//! How bounds are stored.

use serde::{Deserialize, Serialize};

/// A number that may be infinite. JSON has no infinity, so that is stored as `"inf"` or `"-inf"`.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
struct Bound(f64);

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

/// A lower and an upper bound.
pub(crate) mod pair {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::Bound;

    pub fn serialize<S: Serializer>(ends: &[f64; 2], serializer: S) -> Result<S::Ok, S::Error> {
        ends.map(Bound).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<[f64; 2], D::Error> {
        Ok(<[Bound; 2]>::deserialize(deserializer)?.map(|bound| bound.0))
    }
}

/// A bound for each element. An image's are all alike, and are stored as one with their count.
pub(crate) mod list {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::Bound;
    use crate::spec::MAX_SIZE;

    #[derive(Serialize, Deserialize)]
    #[serde(untagged, expecting = "a list must hold a bound for each element: a number, \"inf\" or \"-inf\"")]
    enum Stored {
        Each(Vec<Bound>),
        Alike { all: Bound, count: usize },
    }

    pub fn serialize<S: Serializer>(bounds: &[f32], serializer: S) -> Result<S::Ok, S::Error> {
        match bounds {
            [first, rest @ ..] if rest.len() >= 16 && rest.iter().all(|bound| bound == first) => {
                Stored::Alike { all: Bound((*first).into()), count: bounds.len() }
            }
            _ => Stored::Each(bounds.iter().map(|&bound| Bound(bound.into())).collect()),
        }
        .serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<f32>, D::Error> {
        match Stored::deserialize(deserializer)? {
            Stored::Each(bounds) => Ok(bounds.into_iter().map(|bound| bound.0 as f32).collect()),
            Stored::Alike { all, count } if count <= MAX_SIZE => Ok(vec![all.0 as f32; count]),
            Stored::Alike { count, .. } => {
                Err(D::Error::custom(format!("{count} elements are more than {MAX_SIZE}")))
            }
        }
    }
}
