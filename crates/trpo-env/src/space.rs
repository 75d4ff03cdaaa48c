//! The sets that observations and actions are drawn from.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The values that an observation or an action can take.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Space {
    /// One of this many choices, passed as its index in a single `f32`.
    Discrete(usize),
    /// A vector with inclusive bounds on each element, which may be infinite.
    Box {
        /// The least value of each element.
        #[serde(with = "bounds")]
        low: Vec<f32>,
        /// The greatest value of each element.
        #[serde(with = "bounds")]
        high: Vec<f32>,
    },
}

impl Space {
    /// A box of `size` elements, each from −∞ to ∞.
    pub fn unbounded(size: usize) -> Self {
        Self::symmetric(&vec![f32::INFINITY; size])
    }

    /// A box whose element `i` runs from `-bounds[i]` to `bounds[i]`.
    pub fn symmetric(bounds: &[f32]) -> Self {
        Self::Box { low: bounds.iter().map(|bound| -bound).collect(), high: bounds.to_vec() }
    }

    /// How many `f32` one value takes: 1 for a discrete space, however many choices it has.
    pub fn size(&self) -> usize {
        match self {
            Self::Discrete(_) => 1,
            Self::Box { low, .. } => low.len(),
        }
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match self {
            Self::Discrete(choices) => format!("Discrete({choices})"),
            Self::Box { .. } => format!("Box({})", self.size()),
        })
    }
}

/// JSON has no infinity, so infinite bounds are stored as the strings `"inf"` and `"-inf"`.
mod bounds {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Serialize, Deserialize)]
    #[serde(untagged, expecting = "a bound must be a number, \"inf\" or \"-inf\"")]
    enum Bound {
        // Untagged numbers are read as f64, so writing f64 avoids rounding twice.
        Finite(f64),
        Named(String),
    }

    pub fn serialize<S: Serializer>(bounds: &[f32], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(bounds.iter().map(|&bound| {
            if bound.is_finite() { Bound::Finite(bound.into()) } else { Bound::Named(bound.to_string()) }
        }))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<f32>, D::Error> {
        let read = |bound| match bound {
            Bound::Finite(value) => Ok(value as f32),
            Bound::Named(name) => name.parse().map_err(|_| Error::custom(format!("{name:?} is not a bound"))),
        };
        Vec::<Bound>::deserialize(deserializer)?.into_iter().map(read).collect()
    }
}
