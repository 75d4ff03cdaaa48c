//! The sets that observations and actions are drawn from, as Gymnasium defines them.
//!
//! Every value is passed as a flat run of `f32`: arrays row-major, the parts of a dictionary or a
//! tuple in turn, and each choice as its index, counted from 0 whatever its start.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The values that an observation or an action can take.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Space {
    /// One of this many choices.
    Discrete(usize),
    /// An array of choices. With no axes, it is one choice that need not count from 0.
    MultiDiscrete {
        /// How many choices each element has.
        counts: Vec<usize>,
        /// The number that each element's first choice stands for.
        starts: Vec<i64>,
        /// The array's axes.
        shape: Vec<usize>,
        /// The type of those numbers.
        dtype: Dtype,
    },
    /// An array of this shape, of 0s and 1s.
    MultiBinary(Vec<usize>),
    /// An array with inclusive bounds on each element, which may be infinite.
    Box {
        /// The least value of each element.
        #[serde(with = "crate::bound::list")]
        low: Vec<f32>,
        /// The greatest value of each element.
        #[serde(with = "crate::bound::list")]
        high: Vec<f32>,
        /// The array's axes.
        shape: Vec<usize>,
        /// The elements' type. Unless it is a float, they are whole numbers.
        dtype: Dtype,
    },
    /// Named parts.
    Dict(Vec<(String, Space)>),
    /// Unnamed parts.
    Tuple(Vec<Space>),
}

/// A type of number, under NumPy's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum Dtype {
    Bool,
    Int8,
    Int16,
    Int32,
    Int64,
    Uint8,
    Uint16,
    Uint32,
    Uint64,
    Float16,
    Float32,
    Float64,
}

/// A space that has no parts, and its place in a flat value.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Leaf<'a> {
    /// The keys and indices that lead to it, each after a dot.
    pub path: String,
    /// The space.
    pub space: &'a Space,
    /// Its values.
    pub range: Range<usize>,
}

impl Dtype {
    /// Whether it holds only whole numbers.
    pub fn is_whole(self) -> bool {
        !matches!(self, Self::Float16 | Self::Float32 | Self::Float64)
    }
}

impl Space {
    /// A vector whose element `i` runs from `low[i]` to `high[i]`.
    pub fn bounded(low: Vec<f32>, high: Vec<f32>) -> Self {
        Self::Box { shape: vec![low.len()], low, high, dtype: Dtype::Float32 }
    }

    /// A vector of `size` elements, each from −∞ to ∞.
    pub fn unbounded(size: usize) -> Self {
        Self::symmetric(&vec![f32::INFINITY; size])
    }

    /// A vector whose element `i` runs from `-bounds[i]` to `bounds[i]`.
    pub fn symmetric(bounds: &[f32]) -> Self {
        Self::bounded(bounds.iter().map(|bound| -bound).collect(), bounds.to_vec())
    }

    /// Pixels from 0 to 255, with any channels first or last.
    pub fn image(shape: &[usize]) -> Self {
        let size = shape.iter().product();
        Self::Box {
            low: vec![0.0; size],
            high: vec![255.0; size],
            shape: shape.to_vec(),
            dtype: Dtype::Uint8,
        }
    }

    /// Several choices at once, each among its own count.
    pub fn multi_discrete(counts: &[usize]) -> Self {
        Self::MultiDiscrete {
            counts: counts.to_vec(),
            starts: vec![0; counts.len()],
            shape: vec![counts.len()],
            dtype: Dtype::Int64,
        }
    }

    /// How many `f32` one value takes: 1 for each choice, however many options it has.
    pub fn size(&self) -> usize {
        match self {
            Self::Dict(parts) => parts.iter().map(|(_, part)| part.size()).sum(),
            Self::Tuple(parts) => parts.iter().map(Self::size).sum(),
            _ => self.shape().iter().fold(1, |size, &length| length.saturating_mul(size)),
        }
    }

    /// The axes of an array. Anything else has none.
    pub fn shape(&self) -> &[usize] {
        match self {
            Self::MultiDiscrete { shape, .. } | Self::MultiBinary(shape) | Self::Box { shape, .. } => shape,
            _ => &[],
        }
    }

    /// How many options each of its choices has, in order.
    pub fn choices(&self) -> Vec<usize> {
        match self {
            Self::Discrete(count) => vec![*count],
            Self::MultiDiscrete { counts, .. } => counts.clone(),
            Self::MultiBinary(_) => vec![2; self.size()],
            Self::Box { .. } => Vec::new(),
            _ => self.leaves().iter().flat_map(|leaf| leaf.space.choices()).collect(),
        }
    }

    /// The spaces without parts that it is made of, in order.
    pub fn leaves(&self) -> Vec<Leaf<'_>> {
        let mut leaves = Vec::new();
        self.add_leaves(String::new(), &mut leaves);
        leaves
    }

    fn add_leaves<'a>(&'a self, path: String, leaves: &mut Vec<Leaf<'a>>) {
        match self {
            Self::Dict(parts) => {
                parts.iter().for_each(|(key, part)| part.add_leaves(format!("{path}.{key}"), leaves))
            }
            Self::Tuple(parts) => {
                (0..).zip(parts).for_each(|(index, part)| part.add_leaves(format!("{path}.{index}"), leaves))
            }
            space => {
                let start = leaves.last().map_or(0, |leaf| leaf.range.end);
                leaves.push(Leaf { path, space, range: start..start.saturating_add(space.size()) });
            }
        }
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let axes = Vec::from_iter(self.shape().iter().map(usize::to_string)).join("×");
        f.pad(&match self {
            Self::Discrete(choices) => format!("Discrete({choices})"),
            Self::MultiDiscrete { counts, .. } => format!("MultiDiscrete({counts:?})"),
            Self::MultiBinary(_) => format!("MultiBinary({axes})"),
            Self::Box { .. } => format!("Box({axes})"),
            Self::Dict(parts) => format!(
                "Dict({})",
                Vec::from_iter(parts.iter().map(|(key, part)| format!("{key}: {part}"))).join(", ")
            ),
            Self::Tuple(parts) => {
                format!("Tuple({})", Vec::from_iter(parts.iter().map(Self::to_string)).join(", "))
            }
        })
    }
}
