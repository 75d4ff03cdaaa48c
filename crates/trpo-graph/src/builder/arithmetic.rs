//! Operations that compute, and their rewrite rules.
//!
//! Elementwise operations work on their operands as they were before any expansion, so a value
//! that is the same in all rows is computed once. No rule hides a NaN: x · 0 stays as it is.

use super::Builder;
use crate::shape::{broadcast, resized};
use crate::{Binary, Id, Op, Reduction, Unary};

impl Builder {
    /// A function of each element.
    pub fn unary(&mut self, function: Unary, x: Id) -> Id {
        let shape = self.shape(x).to_vec();
        let x = self.unexpanded(x);
        let result = match (function, self.uniform(x), self.negated(x)) {
            (_, Some(value), _) => self.full(function.apply(value), &shape),
            (Unary::Neg, _, Some(original)) => original,
            _ => self.intern(Op::Unary(function), &[x], self.shape(x).to_vec()),
        };
        self.expand(result, &shape)
    }

    /// A function of each pair of elements.
    pub fn binary(&mut self, function: Binary, a: Id, b: Id) -> Id {
        let shape = broadcast(self.shape(a), self.shape(b));
        let (mut a, mut b) = (self.unexpanded(a), self.unexpanded(b));
        let order = |id| (self.uniform(id).is_some(), id);
        if matches!(function, Binary::Add | Binary::Mul) && order(a) > order(b) {
            (a, b) = (b, a);
        }
        let result = self.rewrite_binary(function, a, b).unwrap_or_else(|| {
            self.intern(Op::Binary(function), &[a, b], broadcast(self.shape(a), self.shape(b)))
        });
        self.expand(result, &shape)
    }

    /// A function of each element and one number.
    pub fn binary_scalar(&mut self, function: Binary, a: Id, b: f32) -> Id {
        let b = self.scalar_like(b, a);
        self.binary(function, a, b)
    }

    /// One number, of a rank that broadcasts with `other`.
    pub(crate) fn scalar_like(&mut self, value: f32, other: Id) -> Id {
        self.full(value, &vec![1; self.shape(other).len()])
    }

    /// `then` where `condition` holds, `otherwise` elsewhere.
    pub fn select(&mut self, condition: Id, then: Id, otherwise: Id) -> Id {
        let joint = |builder: &Self, [a, b, c]: [Id; 3]| {
            broadcast(&broadcast(builder.shape(a), builder.shape(b)), builder.shape(c))
        };
        let operands = [condition, then, otherwise];
        let compact = operands.map(|id| self.unexpanded(id));
        let result = self.intern(Op::Select, &compact, joint(self, compact));
        self.expand(result, &joint(self, operands))
    }

    /// The product of two matrices.
    ///
    /// # Panics
    ///
    /// If they are not matrices, or their inner lengths differ.
    pub fn matmul(&mut self, a: Id, b: Id) -> Id {
        assert!(
            matches!((self.shape(a), self.shape(b)), ([_, m], [n, _]) if m == n),
            "factors that do not fit"
        );
        self.intern(Op::Matmul, &[a, b], vec![self.shape(a)[0], self.shape(b)[1]])
    }

    /// Reduces an axis to length one.
    pub fn reduce(&mut self, reduction: Reduction, x: Id, axis: usize) -> Id {
        match self.shape(x)[axis] {
            1 => x,
            _ => self.intern(Op::Reduce(reduction, axis), &[x], resized(self.shape(x), axis, 1)),
        }
    }

    fn rewrite_binary(&mut self, function: Binary, a: Id, b: Id) -> Option<Id> {
        use Binary::{Add, Div, Greater, Mul, Pow, Sub};
        Some(match (function, self.uniform(a), self.uniform(b)) {
            (_, Some(x), Some(y)) => self.scalar_like(function.apply(x, y), a),
            (Add | Sub, _, Some(0.0)) | (Mul | Pow, _, Some(1.0)) => a,
            (_, _, Some(y)) if let Some(values) = self.known_values(a) => {
                let (values, shape) = (values.iter().map(|&x| function.apply(x, y)), self.shape(a).to_vec());
                self.constant(&values.collect::<Vec<_>>(), &shape)
            }
            (Div, _, Some(divisor)) if divisor.recip().is_normal() => {
                self.binary_scalar(Mul, a, divisor.recip())
            }
            (Pow, _, Some(exponent)) => self.power(a, exponent)?,
            // Replay turns truth values into Burn's booleans by this comparison.
            (Greater, _, Some(0.5)) if matches!(self.nodes[a].op, Op::Binary(f) if f.is_comparison()) => a,
            (Add, ..) => match (self.negated(a), self.negated(b)) {
                (_, Some(b)) => self.binary(Sub, a, b),
                (Some(a), _) => self.binary(Sub, b, a),
                _ => self.merge_disjoint(a, b)?,
            },
            _ => return None,
        })
    }

    /// Small whole powers by multiplication, which is faster and holds for negative bases too.
    fn power(&mut self, x: Id, exponent: f32) -> Option<Id> {
        Some(if exponent < 0.0 {
            let positive = self.binary_scalar(Binary::Pow, x, -exponent);
            self.unary(Unary::Recip, positive)
        } else if exponent == 0.5 {
            self.unary(Unary::Sqrt, x)
        } else if (2.0..=8.0).contains(&exponent) && exponent.fract() == 0.0 {
            let lower = self.binary_scalar(Binary::Pow, x, exponent - 1.0);
            self.binary(Binary::Mul, lower, x)
        } else {
            return None;
        })
    }

    fn negated(&self, id: Id) -> Option<Id> {
        self.operand_of(&Op::Unary(Unary::Neg), id)
    }
}
