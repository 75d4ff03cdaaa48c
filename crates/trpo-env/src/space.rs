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

mod bounds {
    use serde::{Deserialize, Deserializer, Serializer};

    use crate::bound::Bound;

    pub fn serialize<S: Serializer>(bounds: &[f32], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(bounds.iter().map(|&bound| Bound(bound.into())))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<f32>, D::Error> {
        Ok(Vec::<Bound>::deserialize(deserializer)?.into_iter().map(|bound| bound.0 as f32).collect())
    }
}
