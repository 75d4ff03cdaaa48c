//! The table of primitive operations. Everything that Burn traces is lowered to these.
//!
//! Stored policies hold these names, so none may change its name or its meaning.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use burn::backend::Backend;
use burn::backend::ir::{self, OperationIr, TensorIr};
use burn::backend::tensor::FloatTensor;
use serde::{Deserialize, Serialize};

/// What a node computes. All values are `f32`; a truth value is 0 or 1.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    /// The graph's input of this index.
    Input(usize),
    /// One number, in a shape of ones.
    Scalar(Bits),
    /// Fixed values, in row-major order. They can be many, so they are stored apart.
    Constant(#[serde(skip)] Arc<[Bits]>),
    /// A function of each element.
    Unary(Unary),
    /// A function of each pair of elements. Axes of length one broadcast.
    Binary(Binary),
    /// Of three operands, the second where the first is true and the third elsewhere.
    Select,
    /// The product of two matrices.
    Matmul,
    /// A convolution, or one of its two derivatives.
    Convolution(crate::Convolution),
    /// Reduces an axis to length one.
    Reduce(Reduction, usize),
    /// The same elements in the node's shape.
    Reshape,
    /// Repeats axes of length one to fill the node's shape.
    Expand,
    /// Axis `i` of the result is axis `axes[i]` of the operand.
    Permute(Vec<usize>),
    /// A run along one axis, as long as the node's shape says.
    Slice {
        /// The axis that is cut.
        axis: usize,
        /// The first index kept.
        start: usize,
    },
    /// Joins the operands along an axis.
    Concat(usize),
    /// A recurrence along the rows. It is never stored, since a recurrent module is stored as its one step.
    #[serde(skip)]
    Scan(Arc<crate::Scan>),
}

/// How an axis is reduced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reduction {
    /// The sum.
    Sum,
    /// The largest element. No gradient flows through it.
    Max,
}

impl Reduction {
    /// The result for no elements.
    pub fn identity(self) -> f32 {
        match self {
            Self::Sum => 0.0,
            Self::Max => f32::NEG_INFINITY,
        }
    }

    /// Combines two partial results.
    #[inline(always)]
    pub fn apply(self, a: f32, b: f32) -> f32 {
        match self {
            Self::Sum => a + b,
            Self::Max => a.max(b),
        }
    }
}

/// Declares each function of one element with its meaning, and its name in Burn's trace and backend.
macro_rules! unary_functions {
    ($($name:ident: $group:ident::$traced:ident, $method:ident, $scalar:expr;)*) => {
        /// A function of one element.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Unary {
            $(#[doc = concat!("Burn's `", stringify!($method), "`.")] $name,)*
        }

        impl Unary {
            /// Every function, for tests that walk the table.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// The function's value at `x`.
            pub fn apply(self, x: f32) -> f32 {
                match self {
                    $(Self::$name => ($scalar)(x),)*
                }
            }

            pub(crate) fn replay<B: Backend>(self, x: FloatTensor<B>) -> FloatTensor<B> {
                match self {
                    $(Self::$name => B::$method(x),)*
                }
            }

            pub(crate) fn recognize(op: &OperationIr) -> Option<(Self, &TensorIr)> {
                match op {
                    $(traced!($group::$traced(o)) => Some((Self::$name, &o.input)),)*
                    _ => None,
                }
            }
        }
    };
}

macro_rules! traced {
    (Float::$name:ident($o:ident)) => {
        OperationIr::Float(_, ir::FloatOperationIr::$name($o))
    };
    (Numeric::$name:ident($o:ident)) => {
        OperationIr::NumericFloat(_, ir::NumericOperationIr::$name($o))
    };
    (Activation::$name:ident($o:ident)) => {
        OperationIr::Activation(ir::ActivationOperationIr::$name($o))
    };
}

unary_functions! {
    Neg: Numeric::Neg, float_neg, |x: f32| -x;
    Abs: Numeric::Abs, float_abs, f32::abs;
    Sign: Numeric::Sign, float_sign, |x: f32| if x == 0.0 { 0.0 } else { x.signum() };
    Recip: Float::Recip, float_recip, f32::recip;
    Sqrt: Float::Sqrt, float_sqrt, f32::sqrt;
    Exp: Float::Exp, float_exp, f32::exp;
    Log: Float::Log, float_log, f32::ln;
    Log1p: Float::Log1p, float_log1p, f32::ln_1p;
    Erf: Float::Erf, float_erf, libm::erff;
    Tanh: Float::Tanh, float_tanh, f32::tanh;
    Sigmoid: Activation::Sigmoid, sigmoid, |x: f32| (1.0 + (-x).exp()).recip();
    Sin: Float::Sin, float_sin, f32::sin;
    Cos: Float::Cos, float_cos, f32::cos;
    Tan: Float::Tan, float_tan, f32::tan;
    Sinh: Float::Sinh, float_sinh, f32::sinh;
    Cosh: Float::Cosh, float_cosh, f32::cosh;
    Asin: Float::ArcSin, float_asin, f32::asin;
    Acos: Float::ArcCos, float_acos, f32::acos;
    Atan: Float::ArcTan, float_atan, f32::atan;
    Asinh: Float::ArcSinh, float_asinh, f32::asinh;
    Atanh: Float::ArcTanh, float_atanh, f32::atanh;
    Floor: Float::Floor, float_floor, f32::floor;
    Ceil: Float::Ceil, float_ceil, f32::ceil;
    Round: Float::Round, float_round, f32::round_ties_even;
}

/// A function of two elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Binary {
    /// a + b
    Add,
    /// a − b
    Sub,
    /// a · b
    Mul,
    /// a / b
    Div,
    /// aᵇ
    Pow,
    /// a > b
    Greater,
    /// a ≥ b
    GreaterEqual,
    /// a = b
    Equal,
}

impl Binary {
    /// Every function, for tests that walk the table.
    pub const ALL: &[Self] = &[
        Self::Add,
        Self::Sub,
        Self::Mul,
        Self::Div,
        Self::Pow,
        Self::Greater,
        Self::GreaterEqual,
        Self::Equal,
    ];

    /// The function's value at `(a, b)`.
    pub fn apply(self, a: f32, b: f32) -> f32 {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Pow => a.powf(b),
            Self::Greater => f32::from(a > b),
            Self::GreaterEqual => f32::from(a >= b),
            Self::Equal => f32::from(a == b),
        }
    }

    pub(crate) fn is_comparison(self) -> bool {
        matches!(self, Self::Greater | Self::GreaterEqual | Self::Equal)
    }
}

/// An `f32` that compares and hashes by its bits, so that graphs can. It is stored as its bits too,
/// since JSON has no infinity.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(from = "u32", into = "u32")]
pub struct Bits(pub f32);

impl From<u32> for Bits {
    fn from(bits: u32) -> Self {
        Self(f32::from_bits(bits))
    }
}

impl From<Bits> for u32 {
    fn from(bits: Bits) -> Self {
        bits.0.to_bits()
    }
}

impl PartialEq for Bits {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_bits() == other.0.to_bits()
    }
}

impl Eq for Bits {}

impl Hash for Bits {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.to_bits().hash(state);
    }
}
