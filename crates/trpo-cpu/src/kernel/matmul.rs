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

/// Columns of the result computed before moving on, so that their part of `b` stays in the L1 cache.
const STRIP: usize = 128;

impl Body for Matmul {
    #[inline(always)]
    unsafe fn run<S: Simd>(self, simd: S, call: &Call) {
        let [height, mut length, _] = call.extent;
        if self.rows == Some(RowAxis::Columns) {
            length = length.min(call.rows.next_multiple_of(S::F32_LANES));
        }
        for start in (0..length).step_by(STRIP) {
            let (mut i, columns) = (0, [start, length.min(start + STRIP)]);
            while i < height {
                // Too few lines leave the arithmetic units waiting, so the last eight go as four and four.
                i += match height - i {
                    1 => self.lines::<S, 1>(simd, call, i, columns),
                    2 => self.lines::<S, 2>(simd, call, i, columns),
                    3 => self.lines::<S, 3>(simd, call, i, columns),
                    4 | 7 | 8 => self.lines::<S, 4>(simd, call, i, columns),
                    5 => self.lines::<S, 5>(simd, call, i, columns),
                    _ => self.lines::<S, HEIGHT>(simd, call, i, columns),
                };
            }
        }
    }
}

impl Matmul {
    /// Some columns of `H` lines from line `i` on, in the widest blocks that the registers hold. Returns `H`.
    #[inline(always)]
    unsafe fn lines<S: Simd, const H: usize>(
        self,
        simd: S,
        call: &Call,
        i: usize,
        [mut j, end]: [usize; 2],
    ) -> usize {
        let lanes = S::F32_LANES;
        macro_rules! blocks_of {
            ($($vectors:literal),*) => {$(
                while (H == 1 || (H + 1) * $vectors + 2 <= S::REGISTER_COUNT) && j + $vectors * lanes <= end {
                    self.block::<S, H, $vectors>(simd, call, i, j, lanes);
                    j += $vectors * lanes;
                }
            )*};
        }
        blocks_of!(8, 4, 3, 2);
        while j < end {
            self.block::<S, H, 1>(simd, call, i, j, lanes.min(end - j));
            j += lanes;
        }
        H
    }

    /// `H` lines of `V` vectors, with `count` lanes of each in use, summed in registers.
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    unsafe fn block<S: Simd, const H: usize, const V: usize>(
        self,
        simd: S,
        call: &Call,
        i: usize,
        j: usize,
        count: usize,
    ) {
        let [out, a, b, c, d] = call.operands;
        let (lanes, zero) = (S::F32_LANES, simd.splat_f32s(0.0));
        let mut sums = [[zero; V]; H];
        let mut upcoming = call.upcoming.get();
        let (mut left, mut right) = (a.at(i, 0), b.start.add(j));
        let depth = if self.rows == Some(RowAxis::Inner) { call.rows } else { call.extent[2] };
        macro_rules! step {
            () => {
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
            };
        }
        if depth % 2 == 1 {
            step!();
        }
        for _ in 0..depth / 2 {
            upcoming.fetch_some();
            step!();
            step!();
        }
        call.upcoming.set(upcoming);

        // Each line is stored before the next is begun, since no register is free.
        macro_rules! finish {
            ($($h:literal),*) => {$(
                if $h < H {
                    let mut line = sums[$h % H];
                    if self.add {
                        for v in 0..V {
                            line[v] = simd.add_f32s(line[v], c.load(simd, i + $h, j + v * lanes, count));
                        }
                    }
                    if self.mul_one_minus_square {
                        for v in 0..V {
                            line[v] = mul_one_minus_square(simd, line[v], d.load(simd, i + $h, j + v * lanes, count));
                        }
                    }
                    for v in 0..V {
                        out.store(simd, i + $h, j + v * lanes, count, line[v]);
                    }
                }
            )*};
        }
        finish!(0, 1, 2, 3, 4, 5);
    }
}
