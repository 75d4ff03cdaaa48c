//! Matrix products on operands as they lie. A tile is small enough that packing it first, as a
//! general library must, costs more than it saves.

use pulp::Simd;

use super::elementwise::mul_one_minus_square;
use super::{Body, Call, load};

/// out = (a · b + c) · (1 − d²), where the last two terms are optional.
///
/// `a` may have any strides; `b` and `out` are contiguous along their second axis.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Matmul {
    pub(crate) add: bool,
    pub(crate) mul_one_minus_square: bool,
    /// Which axis is the tile's rows, if any, so that padding is left out.
    pub(crate) rows: Option<RowAxis>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum RowAxis {
    /// The axis that is summed.
    Inner,
    /// The result's second axis.
    Columns,
}

/// Lines of the result computed together. Six lines of four vectors fill 24 of 32 registers, and
/// of two vectors 12 of 16.
const HEIGHT: usize = 6;

impl Body for Matmul {
    #[inline(always)]
    unsafe fn run<S: Simd>(self, simd: S, call: &Call) {
        let (lanes, mut length) = (S::F32_LANES, call.extent[1]);
        if self.rows == Some(RowAxis::Columns) {
            length = length.min(call.rows.next_multiple_of(lanes));
        }
        let mut j = 0;
        while S::REGISTER_COUNT >= 32 && j + 4 * lanes <= length {
            self.panel::<S, 4>(simd, call, j, lanes);
            j += 4 * lanes;
        }
        if S::REGISTER_COUNT >= 32 && j + 3 * lanes <= length {
            self.panel::<S, 3>(simd, call, j, lanes);
            j += 3 * lanes;
        }
        while j + 2 * lanes <= length {
            self.panel::<S, 2>(simd, call, j, lanes);
            j += 2 * lanes;
        }
        while j < length {
            self.panel::<S, 1>(simd, call, j, lanes.min(length - j));
            j += lanes;
        }
    }
}

impl Matmul {
    /// `V` vectors of every line of the result from column `j` on, with `count` lanes of each in use.
    #[inline(always)]
    unsafe fn panel<S: Simd, const V: usize>(self, simd: S, call: &Call, j: usize, count: usize) {
        let height = call.extent[0];
        let mut i = 0;
        while i < height {
            // Too few lines leave the arithmetic units waiting, so the last eight go as four and four.
            i += match height - i {
                1 => self.block::<S, 1, V>(simd, call, i, j, count),
                2 => self.block::<S, 2, V>(simd, call, i, j, count),
                3 => self.block::<S, 3, V>(simd, call, i, j, count),
                4 | 7 | 8 => self.block::<S, 4, V>(simd, call, i, j, count),
                5 => self.block::<S, 5, V>(simd, call, i, j, count),
                _ => self.block::<S, HEIGHT, V>(simd, call, i, j, count),
            };
        }
    }

    /// `H` lines of `V` vectors, summed in registers. Returns `H`.
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    unsafe fn block<S: Simd, const H: usize, const V: usize>(
        self,
        simd: S,
        call: &Call,
        i: usize,
        j: usize,
        count: usize,
    ) -> usize {
        let [out, a, b, c, d] = call.operands;
        let (lanes, zero) = (S::F32_LANES, simd.splat_f32s(0.0));
        let mut sums = [[zero; V]; H];
        let mut upcoming = call.upcoming.get();
        let (mut left, mut right) = (a.at(i, 0), b.start.add(j));
        for _ in 0..if self.rows == Some(RowAxis::Inner) { call.rows } else { call.extent[2] } {
            upcoming.fetch_some();
            let mut vectors = [zero; V];
            for v in 0..V {
                vectors[v] = load(simd, right.add(v * lanes), count);
            }
            for h in 0..H {
                let factor = simd.splat_f32s(*left.add(h * a.strides[0]));
                for v in 0..V {
                    sums[h][v] = simd.mul_add_e_f32s(factor, vectors[v], sums[h][v]);
                }
            }
            (left, right) = (left.wrapping_add(a.strides[1]), right.wrapping_add(b.strides[0]));
        }

        call.upcoming.set(upcoming);

        macro_rules! each_sum {
            (|$sum:ident, $i:ident, $j:ident| $body:expr) => {
                for h in 0..H {
                    for v in 0..V {
                        let ($sum, $i, $j) = (&mut sums[h][v], i + h, j + v * lanes);
                        $body;
                    }
                }
            };
        }
        if self.add {
            each_sum!(|sum, i, j| *sum = simd.add_f32s(*sum, c.load(simd, i, j, count)));
        }
        if self.mul_one_minus_square {
            each_sum!(|sum, i, j| *sum = mul_one_minus_square(simd, *sum, d.load(simd, i, j, count)));
        }
        each_sum!(|sum, i, j| out.store(simd, i, j, count, *sum));
        H
    }
}
