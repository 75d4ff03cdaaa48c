//! Arithmetic on whole vectors, for the work between runs of a program.

use crate::{InstructionSet, LINE};

/// Σ aᵢbᵢ, summed in `f64`, where no product of two `f32` overflows or vanishes.
pub fn dot(a: &[f32], b: &[f32]) -> f64 {
    InstructionSet::default().0.dispatch(
        #[inline(always)]
        || {
            let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<{ 2 * LINE }>(), b.as_chunks::<{ 2 * LINE }>());
            let mut sums = [0.0; 2 * LINE];
            for (a, b) in a.iter().zip(b) {
                for lane in 0..2 * LINE {
                    sums[lane] += f64::from(a[lane]) * f64::from(b[lane]);
                }
            }
            let rest = a_rest.iter().zip(b_rest).map(|(&a, &b)| f64::from(a) * f64::from(b));
            sums.into_iter().chain(rest).sum()
        },
    )
}

/// y ← y + scale · x
pub fn add_scaled(y: &mut [f32], scale: f32, x: &[f32]) {
    InstructionSet::default().0.dispatch(
        #[inline(always)]
        || y.iter_mut().zip(x).for_each(|(y, x)| *y += scale * x),
    );
}
