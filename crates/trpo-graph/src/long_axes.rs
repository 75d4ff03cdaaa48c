//! Sums over a long axis, in stages, for GPUs.
//!
//! Burn gives each element of a result to one of a GPU's threads. A gradient has few elements and each is a sum
//! over all rows, so most of the GPU would stand idle. Summing runs of rows first makes work for all of it, and
//! unlike atomic additions it gives the same bits every time.

use std::ops::Range;

use burn::backend::tensor::FloatTensor;
use burn::backend::{Backend, Slice, TensorMetadata};

use crate::Reduction;

/// A result of this many elements keeps a large GPU busy.
const ENOUGH: usize = 1 << 20;

/// Values that one thread reduces in one stage.
const RUN: usize = 64;

impl Reduction {
    pub(crate) fn at_once<B: Backend>(self, x: FloatTensor<B>, axis: usize) -> FloatTensor<B> {
        match self {
            Self::Sum => B::float_sum_dim(x, axis),
            Self::Max => B::float_max_dim(x, axis),
        }
    }

    /// Reduces one axis to length one.
    pub fn in_stages<B: Backend>(self, x: FloatTensor<B>, axis: usize) -> FloatTensor<B> {
        let mut shape = x.shape().to_vec();
        let (length, runs) = (shape[axis], shape[axis] / RUN);
        if runs < 8 || shape.iter().product::<usize>() / length >= ENOUGH / RUN {
            return self.at_once::<B>(x, axis);
        }
        shape[axis] = runs;
        let split = [&shape[..axis], &[RUN], &shape[axis..]].concat();
        let whole = B::float_reshape(narrow::<B>(x.clone(), axis, 0..runs * RUN), split.into());
        let mut partial = B::float_reshape(self.at_once::<B>(whole, axis), shape.into());
        if runs * RUN < length {
            partial = B::float_cat(vec![partial, narrow::<B>(x, axis, runs * RUN..length)], axis);
        }
        self.in_stages::<B>(partial, axis)
    }
}

/// a · b, as the sum of a batch of products over blocks of the inner axis.
pub(crate) fn matmul_in_stages<B: Backend>(a: FloatTensor<B>, b: FloatTensor<B>) -> FloatTensor<B> {
    let (&[m, k], &[_, n]) = (&a.shape().to_vec()[..], &b.shape().to_vec()[..]) else {
        return B::float_matmul(a, b);
    };
    let block = (k * m * n / ENOUGH).max(4 * RUN).next_power_of_two();
    let blocks = k / block;
    if blocks < 4 {
        return B::float_matmul(a, b);
    }
    // A long inner axis is the rows, which lie first in the memory of both.
    let (a, used) = (B::float_swap_dims(a, 0, 1), blocks * block);
    let [left, right] = [(&a, m), (&b, n)].map(|(x, width)| {
        B::float_reshape(narrow::<B>(x.clone(), 0, 0..used), [blocks, block, width].into())
    });
    let products = B::float_matmul(B::float_swap_dims(left, 1, 2), right);
    let sum = B::float_reshape(Reduction::Sum.in_stages::<B>(products, 0), [m, n].into());
    if used == k {
        return sum;
    }
    let [left, right] = [a, b].map(|x| narrow::<B>(x, 0, used..k));
    B::float_add(sum, matmul_in_stages::<B>(B::float_swap_dims(left, 0, 1), right))
}

pub(crate) fn narrow<B: Backend>(x: FloatTensor<B>, axis: usize, range: Range<usize>) -> FloatTensor<B> {
    let mut slices: Vec<Slice> = x.shape().iter().map(|&length| (0..length).into()).collect();
    slices[axis] = range.into();
    B::float_slice(x, &slices)
}
