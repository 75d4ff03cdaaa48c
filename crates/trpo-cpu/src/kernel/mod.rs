//! The loops that do the arithmetic. Each is written once, generic over the instruction set.
//!
//! # Safety
//!
//! Every `unsafe fn` in here asks the same: that each operand of the [`Call`] is valid over its
//! extent, and that the result overlaps an input only where it is that very same matrix.
#![allow(unsafe_op_in_unsafe_fn)]

mod copy;
mod elementwise;
mod math;
mod matmul;
mod prefetch;
mod reduce;

use std::cell::Cell;

use pulp::{Simd, WithSimd};
use trpo_graph::Reduction;

use crate::InstructionSet;
pub(crate) use elementwise::Elementwise;
pub(crate) use matmul::{Matmul, RowAxis};
pub(crate) use prefetch::Upcoming;

pub(crate) const MAX_OPERANDS: usize = 5;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Kernel {
    /// Copies between any strides.
    Copy,
    Elementwise(Elementwise),
    Matmul(Matmul),
    /// Reduces the operand's first axis.
    Reduce(Reduction),
    /// Reduces the real rows along the operand's second axis, into what the result already holds.
    ReduceRows(Reduction),
}

/// The arguments of one run of a kernel.
pub(crate) struct Call {
    /// The result, then the inputs.
    pub(crate) operands: [Matrix; MAX_OPERANDS],
    /// The result's two lengths, and the length that is reduced away.
    pub(crate) extent: [usize; 3],
    /// How many of the tile's lanes are real rows. Padding never reaches a total.
    pub(crate) rows: usize,
    pub(crate) upcoming: Cell<Upcoming>,
}

#[derive(Clone, Copy)]
pub(crate) struct Matrix {
    pub(crate) start: *mut f32,
    pub(crate) strides: [usize; 2],
}

impl Matrix {
    #[inline(always)]
    unsafe fn at(self, i: usize, j: usize) -> *mut f32 {
        self.start.add(i * self.strides[0] + j * self.strides[1])
    }

    /// `count` elements from (i, j) on, where the second stride is one, or zero to repeat an element.
    #[inline(always)]
    unsafe fn load<S: Simd>(self, simd: S, i: usize, j: usize, count: usize) -> S::f32s {
        let line = self.start.add(i * self.strides[0]);
        if self.strides[1] == 0 { simd.splat_f32s(*line) } else { load(simd, line.add(j), count) }
    }

    /// Writes `count` elements from (i, j) on, where the second stride is one.
    #[inline(always)]
    unsafe fn store<S: Simd>(self, simd: S, i: usize, j: usize, count: usize, values: S::f32s) {
        let to = self.start.add(i * self.strides[0] + j);
        if count == S::F32_LANES {
            to.cast::<S::f32s>().write_unaligned(values);
        } else {
            simd.partial_store_f32s(std::slice::from_raw_parts_mut(to, count), values);
        }
    }
}

#[inline(always)]
unsafe fn load<S: Simd>(simd: S, from: *const f32, count: usize) -> S::f32s {
    if count == S::F32_LANES {
        from.cast::<S::f32s>().read_unaligned()
    } else {
        simd.partial_load_f32s(std::slice::from_raw_parts(from, count))
    }
}

/// A kernel's body, which is compiled once for each instruction set.
trait Body {
    unsafe fn run<S: Simd>(self, simd: S, call: &Call);
}

impl Kernel {
    #[inline(always)]
    pub(crate) unsafe fn run(self, call: &Call, set: InstructionSet) {
        match self {
            Self::Copy => set.0.dispatch(Bound(copy::Copy, call)),
            Self::Elementwise(function) => set.0.dispatch(Bound(function, call)),
            Self::Matmul(product) => set.0.dispatch(Bound(product, call)),
            Self::Reduce(reduction) => set.0.dispatch(Bound(reduce::Across(reduction), call)),
            Self::ReduceRows(reduction) => set.0.dispatch(Bound(reduce::Rows(reduction), call)),
        }
    }
}

struct Bound<'a, B>(B, &'a Call);

impl<B: Body> WithSimd for Bound<'_, B> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        // SAFETY: only `Kernel::run` makes a `Bound`, and its caller vouches for the call.
        unsafe { self.0.run(simd, self.1) }
    }
}
