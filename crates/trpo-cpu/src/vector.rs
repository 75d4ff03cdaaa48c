//! Arithmetic on whole vectors, for the work between runs of a program.

use rayon::prelude::*;

use crate::{InstructionSet, LINE};

/// Threads share longer vectors in pieces of this length, which is fixed so that their number changes no bit.
const PIECE: usize = 1 << 16;

/// Σ aᵢbᵢ, summed in `f64`, where no product of two `f32` overflows or vanishes.
pub fn dot(a: &[f32], b: &[f32]) -> f64 {
    if a.len() > PIECE {
        let pieces: Vec<f64> = a.par_chunks(PIECE).zip(b.par_chunks(PIECE)).map(|(a, b)| dot(a, b)).collect();
        return pieces.into_iter().sum();
    }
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
    if y.len() > PIECE {
        return y.par_chunks_mut(PIECE).zip(x.par_chunks(PIECE)).for_each(|(y, x)| add_scaled(y, scale, x));
    }
    InstructionSet::default().0.dispatch(
        #[inline(always)]
        || y.iter_mut().zip(x).for_each(|(y, x)| *y += scale * x),
    );
}
