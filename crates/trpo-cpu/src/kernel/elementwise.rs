use pulp::Simd;
use trpo_graph::{Binary, Unary};

use super::{Body, Call, math};

/// A function of matching elements. Each input's second stride is one or zero.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Elementwise {
    Unary(Unary),
    Binary(Binary),
    Select,
    /// a · b + c
    MulAdd,
    /// a · (1 − b²)
    MulOneMinusSquare,
}

/// Applies an expression of the named inputs to every element, a vector at a time.
macro_rules! map {
    ($simd:ident, $call:ident, |$($input:ident),+| $value:expr) => {{
        let [out, $($input,)+ ..] = $call.operands;
        let [height, length, _] = $call.extent;
        let whole = length - length % S::F32_LANES;
        for i in 0..height {
            for vector in 0..length / S::F32_LANES {
                let j = vector * S::F32_LANES;
                $(let $input = $input.load($simd, i, j, S::F32_LANES);)+
                out.store($simd, i, j, S::F32_LANES, $value);
            }
            if whole < length {
                $(let $input = $input.load($simd, i, whole, length - whole);)+
                out.store($simd, i, whole, length - whole, $value);
            }
        }
    }};
}

impl Body for Elementwise {
    #[inline(always)]
    unsafe fn run<S: Simd>(self, simd: S, call: &Call) {
        let (zero, one) = (simd.splat_f32s(0.0), simd.splat_f32s(1.0));
        match self {
            Self::Unary(Unary::Neg) => map!(simd, call, |x| simd.neg_f32s(x)),
            Self::Unary(Unary::Abs) => map!(simd, call, |x| simd.abs_f32s(x)),
            Self::Unary(Unary::Recip) => map!(simd, call, |x| simd.div_f32s(one, x)),
            Self::Unary(Unary::Sqrt) => map!(simd, call, |x| simd.sqrt_f32s(x)),
            Self::Unary(Unary::Exp) => map!(simd, call, |x| math::exp(simd, x)),
            Self::Unary(Unary::Erf) => map!(simd, call, |x| math::erf(simd, x)),
            Self::Unary(Unary::Tanh) => map!(simd, call, |x| math::tanh(simd, x)),
            Self::Unary(Unary::Sigmoid) => map!(simd, call, |x| math::sigmoid(simd, x)),
            Self::Unary(function) => one_by_one(call, &|x, _| function.apply(x)),
            Self::Binary(Binary::Add) => map!(simd, call, |a, b| simd.add_f32s(a, b)),
            Self::Binary(Binary::Sub) => map!(simd, call, |a, b| simd.sub_f32s(a, b)),
            Self::Binary(Binary::Mul) => map!(simd, call, |a, b| simd.mul_f32s(a, b)),
            Self::Binary(Binary::Div) => map!(simd, call, |a, b| simd.div_f32s(a, b)),
            Self::Binary(Binary::Greater) => {
                map!(simd, call, |a, b| simd.select_f32s(simd.greater_than_f32s(a, b), one, zero))
            }
            Self::Binary(Binary::GreaterEqual) => {
                map!(simd, call, |a, b| simd.select_f32s(simd.greater_than_or_equal_f32s(a, b), one, zero))
            }
            Self::Binary(Binary::Equal) => {
                map!(simd, call, |a, b| simd.select_f32s(simd.equal_f32s(a, b), one, zero))
            }
            Self::Binary(function) => one_by_one(call, &|a, b| function.apply(a, b)),
            Self::Select => {
                map!(simd, call, |holds, a, b| simd.select_f32s(simd.equal_f32s(holds, zero), b, a))
            }
            Self::MulAdd => map!(simd, call, |a, b, c| simd.mul_add_e_f32s(a, b, c)),
            Self::MulOneMinusSquare => map!(simd, call, |a, b| mul_one_minus_square(simd, a, b)),
        }
    }
}

#[inline(always)]
pub(super) fn mul_one_minus_square<S: Simd>(simd: S, a: S::f32s, b: S::f32s) -> S::f32s {
    simd.mul_f32s(a, simd.negate_mul_add_e_f32s(b, b, simd.splat_f32s(1.0)))
}

/// For functions with no vector form of their own.
unsafe fn one_by_one(call: &Call, function: &dyn Fn(f32, f32) -> f32) {
    let [out, a, b, ..] = call.operands;
    for i in 0..call.extent[0] {
        for j in 0..call.extent[1] {
            *out.at(i, j) = function(*a.at(i, j), *b.at(i, j));
        }
    }
}
