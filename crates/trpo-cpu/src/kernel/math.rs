//! Vector forms of the transcendental functions that networks spend their time in.
//!
//! Each is within 5e-7 of the true value, relatively, and keeps NaN. The rational functions are
//! minimax fits, with errors below 3e-8 before rounding.

use pulp::Simd;

/// tanh x = x · P(x²) / Q(x²) up to |x| = 9, where it rounds to one.
#[inline(always)]
pub(super) fn tanh<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    const P: [f32; 5] = [1.335_469_25e-8, 2.060_910_6e-5, 3.495_589_8e-3, 0.133_810_27, 1.0];
    const Q: [f32; 5] = [7.776_571_4e-7, 3.285_637_4e-4, 2.587_698_8e-2, 0.467_143_42, 1.0];
    saturating_odd_rational(simd, x, 9.0, P, Q)
}

/// erf x = x · P(x²) / Q(x²) up to |x| = 4, where it rounds to one.
#[inline(always)]
pub(super) fn erf<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    use std::f32::consts::FRAC_2_SQRT_PI;
    const P: [f32; 6] =
        [1.986_782_8e-6, 2.845_666_6e-4, 3.883_364_4e-3, 5.310_180_8e-2, 0.193_545_49, FRAC_2_SQRT_PI];
    const Q: [f32; 6] = [3.742_022e-5, 1.185_576_7e-3, 1.520_729_1e-2, 0.115_350_19, 0.504_857_8, 1.0];
    saturating_odd_rational(simd, x, 4.0, P, Q)
}

/// eˣ = 2ⁿ · eʳ with |r| ≤ ½ ln 2. Results that would be subnormal are zero.
#[inline(always)]
pub(super) fn exp<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    const TAYLOR: [f32; 8] = [1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    // ln 2 in two parts, of which the first times any n is exact.
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;
    // Adding this rounds to a whole n, and leaves the exponent bits of 2ⁿ⁻¹ at the low end.
    const ROUNDER: f32 = 12_582_912.0 + 126.0;

    let lowest = simd.splat_f32s(-86.5);
    let bounded = clamp(simd, x, -86.5, 89.0);
    let rounded =
        simd.mul_add_e_f32s(bounded, simd.splat_f32s(std::f32::consts::LOG2_E), simd.splat_f32s(ROUNDER));
    let n = simd.sub_f32s(rounded, simd.splat_f32s(ROUNDER));
    let r = simd.mul_add_e_f32s(n, simd.splat_f32s(-LN_2_HIGH), bounded);
    let r = simd.mul_add_e_f32s(n, simd.splat_f32s(-LN_2_LOW), r);
    let half_power = bytemuck::cast(simd.wrapping_dyn_shl_u32s(bytemuck::cast(rounded), simd.splat_u32s(23)));
    let near_one = polynomial(simd, r, TAYLOR);
    let value = simd.mul_f32s(simd.add_f32s(near_one, near_one), half_power);
    simd.select_f32s(simd.less_than_f32s(x, lowest), simd.splat_f32s(0.0), value)
}

#[inline(always)]
pub(super) fn sigmoid<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    let one = simd.splat_f32s(1.0);
    simd.div_f32s(one, simd.add_f32s(one, exp(simd, simd.neg_f32s(x))))
}

#[inline(always)]
fn saturating_odd_rational<S: Simd, const N: usize>(
    simd: S,
    x: S::f32s,
    limit: f32,
    p: [f32; N],
    q: [f32; N],
) -> S::f32s {
    let square = simd.mul_f32s(x, x);
    let value = simd.div_f32s(simd.mul_f32s(x, polynomial(simd, square, p)), polynomial(simd, square, q));
    // Exactly ±1 beyond the limit and never more within it, so that 1 − y² is a true slope.
    let saturated = simd.greater_than_f32s(square, simd.splat_f32s(limit * limit));
    clamp(simd, simd.select_f32s(saturated, x, value), -1.0, 1.0)
}

/// By comparisons, since what `min` and `max` make of NaN differs between processors.
#[inline(always)]
fn clamp<S: Simd>(simd: S, x: S::f32s, low: f32, high: f32) -> S::f32s {
    let (low, high) = (simd.splat_f32s(low), simd.splat_f32s(high));
    let x = simd.select_f32s(simd.less_than_f32s(x, low), low, x);
    simd.select_f32s(simd.greater_than_f32s(x, high), high, x)
}

/// Horner's rule, with the highest power's coefficient first.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(simd: S, x: S::f32s, coefficients: [f32; N]) -> S::f32s {
    let mut sum = simd.splat_f32s(coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = simd.mul_add_e_f32s(sum, x, simd.splat_f32s(coefficient));
    }
    sum
}
