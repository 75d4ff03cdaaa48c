//! Burn's compound operations, written in primitives. Burn cannot differentiate the fused backward
//! operations of its layers, but it can differentiate these as often as we ask.

use std::f32::consts::FRAC_1_SQRT_2;
use std::ops::Range;

use crate::Binary::{Add, Div, Equal, Greater, GreaterEqual, Mul, Sub};
use crate::Reduction::{Max, Sum};
use crate::shape::{counts_rows, resized, row_axis};
use crate::{Builder, Error, Id, Unary};

impl Builder {
    /// A product of matrices with any leading batch axes.
    pub(crate) fn batched_matmul(&mut self, a: Id, b: Id) -> Id {
        let rank = self.shape(a).len().max(self.shape(b).len());
        let (a, b) = (self.unsqueeze(a, rank), self.unsqueeze(b, rank));
        if rank == 2 {
            return self.matmul(a, b);
        }
        let (left, right) = (self.shape(a).to_vec(), self.shape(b).to_vec());
        let (inner, columns) = (left[rank - 1], right[rank - 1]);
        let (leading, batch) = (&left[..rank - 1], &right[..rank - 2]);
        let rows_lead = row_axis(&left).is_some_and(|axis| left[..axis].iter().all(|&length| length == 1));
        if rows_lead && batch.iter().all(|&length| length == 1) {
            let a = self.reshape(a, &[leading.iter().product(), inner]);
            let b = self.reshape(b, &[inner, columns]);
            let product = self.matmul(a, b);
            return self.reshape(product, &[leading, &[columns]].concat());
        }
        // Each row has matrices of its own, as in attention: multiply out, then sum.
        let a = self.reshape(a, &[&left[..], &[1]].concat());
        let b = self.reshape(b, &[batch, &[1, inner, columns]].concat());
        let terms = self.binary(Mul, a, b);
        let sums = self.reduce(Sum, terms, rank - 1);
        self.reshape(sums, &[&self.shape(sums)[..rank - 1], &[columns]].concat())
    }

    /// x · scale + shift, where both lie along `axis` of x.
    pub(crate) fn affine(&mut self, mut x: Id, scale: Option<Id>, shift: Option<Id>, axis: usize) -> Id {
        for (function, vector) in [(Mul, scale), (Add, shift)] {
            if let Some(vector) = vector {
                let shape = resized(&vec![1; self.shape(x).len()], axis, self.shape(vector)[0]);
                let vector = self.reshape(vector, &shape);
                x = self.binary(function, x, vector);
            }
        }
        x
    }

    /// (x − mean) / √(variance + ε) along the last axis.
    pub(crate) fn standardize(&mut self, x: Id, epsilon: f32) -> Result<Id, Error> {
        let axis = self.shape(x).len() - 1;
        let mean = self.mean(x, axis)?;
        let centered = self.binary(Sub, x, mean);
        let squares = self.binary(Mul, centered, centered);
        let variance = self.mean(squares, axis)?;
        let scale = self.inverse_deviation(variance, epsilon);
        Ok(self.binary(Mul, centered, scale))
    }

    /// 1 / √(variance + ε)
    pub(crate) fn inverse_deviation(&mut self, variance: Id, epsilon: f32) -> Id {
        let padded = self.binary_scalar(Add, variance, epsilon);
        let deviation = self.unary(Unary::Sqrt, padded);
        self.unary(Unary::Recip, deviation)
    }

    pub(crate) fn mean(&mut self, x: Id, axis: usize) -> Result<Id, Error> {
        let length = self.shape(x)[axis];
        if counts_rows(length) {
            return Err(Error::MixesRows("a mean over rows"));
        }
        let sum = self.reduce(Sum, x, axis);
        Ok(self.binary_scalar(Div, sum, length as f32))
    }

    /// The maximum, with its gradient shared among the elements that reach it.
    pub(crate) fn differentiable_max(&mut self, x: Id, axis: usize) -> Id {
        let largest = self.reduce(Max, x, axis);
        let reached = self.binary(Equal, x, largest);
        let zero = self.scalar_like(0.0, x);
        let winners = self.select(reached, x, zero);
        let (total, count) = (self.reduce(Sum, winners, axis), self.reduce(Sum, reached, axis));
        self.binary(Div, total, count)
    }

    pub(crate) fn differentiable_min(&mut self, x: Id, axis: usize) -> Id {
        let flipped = self.unary(Unary::Neg, x);
        let largest = self.differentiable_max(flipped, axis);
        self.unary(Unary::Neg, largest)
    }

    pub(crate) fn softmax(&mut self, x: Id, axis: usize) -> Id {
        let (_, powers, total) = self.softmax_terms(x, axis);
        self.binary(Div, powers, total)
    }

    pub(crate) fn log_softmax(&mut self, x: Id, axis: usize) -> Id {
        let (shifted, _, total) = self.softmax_terms(x, axis);
        let log_total = self.unary(Unary::Log, total);
        self.binary(Sub, shifted, log_total)
    }

    /// z = x − max x, eᶻ and Σ eᶻ.
    fn softmax_terms(&mut self, x: Id, axis: usize) -> (Id, Id, Id) {
        let largest = self.reduce(Max, x, axis);
        let shifted = self.binary(Sub, x, largest);
        let powers = self.unary(Unary::Exp, shifted);
        (shifted, powers, self.reduce(Sum, powers, axis))
    }

    /// x · Φ(x). Burn's own derivative of GELU is an approximation on some devices; that of erf is not.
    pub(crate) fn gelu(&mut self, x: Id) -> Id {
        let scaled = self.binary_scalar(Mul, x, FRAC_1_SQRT_2);
        let erf = self.unary(Unary::Erf, scaled);
        let half = self.binary_scalar(Mul, erf, 0.5);
        let probability = self.binary_scalar(Add, half, 0.5);
        self.binary(Mul, x, probability)
    }

    pub(crate) fn relu(&mut self, x: Id) -> Id {
        let zero = self.scalar_like(0.0, x);
        let off = self.binary(GreaterEqual, zero, x);
        self.select(off, zero, x)
    }

    pub(crate) fn leaky_relu(&mut self, x: Id, slope: Id) -> Id {
        let zero = self.scalar_like(0.0, x);
        let negative = self.binary(Greater, zero, x);
        let leaked = self.binary(Mul, x, slope);
        self.select(negative, leaked, x)
    }

    /// min(x, 0) − log(1 + e^−|x|), with both terms taking the same side at zero.
    pub(crate) fn log_sigmoid(&mut self, x: Id) -> Id {
        let zero = self.scalar_like(0.0, x);
        let (negative, flipped) = (self.binary(Greater, zero, x), self.unary(Unary::Neg, x));
        let (lower, exponent) = (self.select(negative, x, zero), self.select(negative, x, flipped));
        let power = self.unary(Unary::Exp, exponent);
        let softened = self.unary(Unary::Log1p, power);
        self.binary(Sub, lower, softened)
    }

    /// The sigmoid's slope y · (1 − y), from its output y.
    pub(crate) fn sigmoid_slope(&mut self, y: Id) -> Id {
        let complement = self.complement(y);
        self.binary(Mul, y, complement)
    }

    /// 1 − x, which negates a truth value.
    pub(crate) fn complement(&mut self, x: Id) -> Id {
        let one = self.scalar_like(1.0, x);
        self.binary(Sub, one, x)
    }

    pub(crate) fn clamp(&mut self, mut x: Id, low: Option<f32>, high: Option<f32>) -> Id {
        if let Some(low) = low.map(|low| self.scalar_like(low, x)) {
            let below = self.binary(Greater, low, x);
            x = self.select(below, low, x);
        }
        if let Some(high) = high.map(|high| self.scalar_like(high, x)) {
            let above = self.binary(Greater, x, high);
            x = self.select(above, high, x);
        }
        x
    }

    /// The elements at fixed indices along an axis.
    pub(crate) fn take(&mut self, x: Id, axis: usize, indices: &[usize]) -> Result<Id, Error> {
        let length = self.shape(x)[axis];
        if counts_rows(length) {
            return Err(Error::MixesRows("rows picked or reordered"));
        }
        if indices.is_empty() || indices.iter().any(|&index| index >= length) {
            return Err(Error::Failed(format!(
                "indices {indices:?} do not lie in an axis of length {length}"
            )));
        }
        let runs = indices.chunk_by(|a, b| a + 1 == *b);
        let parts: Vec<Id> = runs.map(|run| self.slice(x, axis, run[0]..run[0] + run.len())).collect();
        Ok(self.concat(&parts, axis))
    }

    /// `x` with `value` written over the block that `ranges` give, from `axis` on.
    pub(crate) fn overwrite(&mut self, x: Id, ranges: &[Range<usize>], value: Id, axis: usize) -> Id {
        let Some(range) = ranges.get(axis) else { return value };
        let block = self.slice(x, axis, range.clone());
        let parts = [
            self.slice(x, axis, 0..range.start),
            self.overwrite(block, ranges, value, axis + 1),
            self.slice(x, axis, range.end..self.shape(x)[axis]),
        ];
        self.concat(&parts, axis)
    }
}
