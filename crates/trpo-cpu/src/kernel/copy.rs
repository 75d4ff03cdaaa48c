use pulp::Simd;

use super::{Body, Call, Matrix, load};
use crate::LINE;

/// Copies a matrix, by vectors where it is stored either as the result is or transposed.
pub(super) struct Copy;

impl Body for Copy {
    #[inline(always)]
    unsafe fn run<S: Simd>(self, simd: S, call: &Call) {
        let ([out, input, ..], [height, length, _]) = (call.operands, call.extent);
        let lanes = S::F32_LANES;
        // A last vector or square that would stick out overlaps the one before it instead.
        let starts = |end: usize| (0..end.div_ceil(lanes)).map(move |k| (k * lanes).min(end - lanes));
        let by_vectors = out.strides[1] == 1 && length >= lanes;
        if by_vectors && input.strides[1] <= 1 {
            for i in 0..height {
                for j in starts(length) {
                    out.store(simd, i, j, lanes, input.load(simd, i, j, lanes));
                }
            }
        } else if by_vectors && input.strides[0] == 1 && height >= lanes {
            for j in starts(length) {
                for i in starts(height) {
                    transpose_square(simd, out, input, i, j);
                }
            }
        } else {
            for i in 0..height {
                for j in 0..length {
                    *out.at(i, j) = *input.at(i, j);
                }
            }
        }
    }
}

/// Transposes n vectors of n lanes by interleaving their two halves log₂ n times.
#[inline(always)]
unsafe fn transpose_square<S: Simd>(simd: S, out: Matrix, input: Matrix, i: usize, j: usize) {
    let lanes = S::F32_LANES;
    // On x86, 8 lanes mean AVX2 and 16 mean AVX-512.
    #[cfg(target_arch = "x86_64")]
    if lanes == 8 {
        transpose_halves(out, input, i, j);
        return transpose_halves(out, input, i + 4, j);
    }
    let mut vectors = [simd.splat_f32s(0.0); LINE];
    for (k, vector) in vectors.iter_mut().enumerate().take(lanes) {
        *vector = load(simd, input.at(i, j + k), lanes);
    }
    for _ in 0..lanes.ilog2() {
        let before = vectors;
        for k in 0..lanes / 2 {
            [vectors[2 * k], vectors[2 * k + 1]] = interleave::<S>(before[k], before[k + lanes / 2]);
        }
    }
    for (k, &vector) in vectors.iter().enumerate().take(lanes) {
        out.store(simd, i + k, j, lanes, vector);
    }
}

/// Four lines of eight. AVX2 shuffles quickly only within a vector's halves, so each half is a square of its own.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn transpose_halves(out: Matrix, input: Matrix, i: usize, j: usize) {
    use std::arch::x86_64::*;

    let mut vectors = [_mm256_setzero_ps(); 4];
    for (k, vector) in vectors.iter_mut().enumerate() {
        *vector = _mm256_loadu2_m128(input.at(i, j + k + 4), input.at(i, j + k));
    }
    for _ in 0..2 {
        let [a, b, c, d] = vectors;
        vectors = [
            _mm256_unpacklo_ps(a, c),
            _mm256_unpackhi_ps(a, c),
            _mm256_unpacklo_ps(b, d),
            _mm256_unpackhi_ps(b, d),
        ];
    }
    for (k, &vector) in vectors.iter().enumerate() {
        _mm256_storeu_ps(out.at(i + k, j), vector);
    }
}

/// a₀ b₀ a₁ b₁ …, in two vectors.
#[inline(always)]
unsafe fn interleave<S: Simd>(a: S::f32s, b: S::f32s) -> [S::f32s; 2] {
    // `pulp` has no such shuffle.
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::*;

        use bytemuck::cast;
        if S::F32_LANES == 16 {
            let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
            let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
            let (a, b) = (cast(a), cast(b));
            return [cast(_mm512_permutex2var_ps(a, low, b)), cast(_mm512_permutex2var_ps(a, high, b))];
        }
    }
    let (halves, mut mixed) = ([a, b], [a, b]);
    let from: &[f32] = bytemuck::cast_slice(&halves);
    for (k, to) in bytemuck::cast_slice_mut::<_, f32>(&mut mixed).iter_mut().enumerate() {
        *to = from[k % 2 * S::F32_LANES + k / 2];
    }
    mixed
}
