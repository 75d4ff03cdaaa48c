//! Operations that only move elements, and their rewrite rules.

use std::ops::Range;

use super::Builder;
use crate::shape::{counts_rows, resized};
use crate::{Id, Node, Op};

/// Concatenations are taken apart up to this many pieces, or a few nodes could multiply them without bound.
const MOST_PIECES: usize = 1024;

impl Builder {
    /// The same elements in another shape.
    pub fn reshape(&mut self, x: Id, shape: &[usize]) -> Id {
        let x = self.operand_of(&Op::Reshape, x).unwrap_or(x);
        match self.uniform(x) {
            _ if self.shape(x) == shape => x,
            Some(value) => self.full(value, shape),
            None if matches!(self.nodes[x].op, Op::Constant(_)) => {
                self.intern(self.nodes[x].op.clone(), &[], shape.to_vec())
            }
            None => self.intern(Op::Reshape, &[x], shape.to_vec()),
        }
    }

    /// Repeats axes of length one, and adds leading axes, to fill `shape`.
    pub fn expand(&mut self, x: Id, shape: &[usize]) -> Id {
        if self.shape(x) == shape {
            return x;
        }
        let x = self.unsqueeze(self.unexpanded(x), shape.len());
        if self.shape(x) == shape { x } else { self.intern(Op::Expand, &[x], shape.to_vec()) }
    }

    /// Adds leading axes of length one up to `rank`.
    pub fn unsqueeze(&mut self, x: Id, rank: usize) -> Id {
        let shape = [&vec![1; rank - self.shape(x).len()], self.shape(x)].concat();
        self.reshape(x, &shape)
    }

    /// Reorders the axes.
    pub fn permute(&mut self, x: Id, axes: &[usize]) -> Id {
        let shape: Vec<usize> = axes.iter().map(|&axis| self.shape(x)[axis]).collect();
        if axes.is_sorted() {
            x
        } else if let Some(value) = self.uniform(x) {
            self.full(value, &shape)
        } else if let Op::Permute(earlier) = &self.nodes[x].op {
            let combined: Vec<usize> = axes.iter().map(|&axis| earlier[axis]).collect();
            self.permute(self.nodes[x].operands[0], &combined)
        } else {
            self.intern(Op::Permute(axes.to_vec()), &[x], shape)
        }
    }

    /// A run along one axis.
    pub fn slice(&mut self, x: Id, axis: usize, range: Range<usize>) -> Id {
        let Node { op, operands, shape: whole } = self.nodes[x].clone();
        let shape = resized(&whole, axis, range.len());
        match op {
            _ if shape == whole => x,
            Op::Expand if self.shape(operands[0])[axis] == 1 => self.expand(operands[0], &shape),
            Op::Constant(values) if whole.len() == 1 && !counts_rows(whole[0]) => {
                self.intern(Op::Constant(values[range].into()), &[], shape)
            }
            Op::Slice { axis: earlier, start } if earlier == axis => {
                self.slice(operands[0], axis, start + range.start..start + range.end)
            }
            Op::Concat(joined) if joined == axis && !range.is_empty() && operands.len() <= MOST_PIECES => {
                let mut parts = Vec::new();
                for (part, span) in self.parts(x, axis) {
                    let (start, end) = (range.start.max(span.start), range.end.min(span.end));
                    if start < end {
                        parts.push(self.slice(part, axis, start - span.start..end - span.start));
                    }
                }
                self.concat(&parts, axis)
            }
            _ => self.intern(Op::Slice { axis, start: range.start }, &[x], shape),
        }
    }

    /// Joins values along an axis.
    pub fn concat(&mut self, values: &[Id], axis: usize) -> Id {
        let pieces = values.iter().flat_map(|&value| self.parts(value, axis)).map(|(part, _)| part);
        let mut parts: Vec<Id> = pieces.take(MOST_PIECES + 1).collect();
        if parts.len() > MOST_PIECES {
            parts = values.to_vec();
        }
        parts.retain(|&part| self.shape(part)[axis] > 0);
        match parts[..] {
            [] => values[0],
            [only] => only,
            _ => {
                let length = parts.iter().map(|&part| self.shape(part)[axis]).sum();
                self.intern(Op::Concat(axis), &parts, resized(self.shape(parts[0]), axis, length))
            }
        }
    }

    /// a + b as one concatenation, if at every place one of them is a block of zeros. The gradients
    /// of slices arrive in this form, such as those of the tensors in a flat parameter vector.
    pub(super) fn merge_disjoint(&mut self, a: Id, b: Id) -> Option<Id> {
        let Op::Concat(axis) = self.nodes[a].op else { return None };
        if self.nodes[b].op != Op::Concat(axis) || self.shape(a) != self.shape(b) {
            return None;
        }
        let mut merged = Vec::new();
        for (left, left_span) in self.parts(a, axis) {
            for (right, right_span) in self.parts(b, axis) {
                let overlap = left_span.start.max(right_span.start)..left_span.end.min(right_span.end);
                match (self.uniform(left), self.uniform(right)) {
                    _ if overlap.is_empty() => {}
                    (Some(0.0), _) => merged.push((b, overlap)),
                    (_, Some(0.0)) => merged.push((a, overlap)),
                    _ => return None,
                }
            }
        }
        let parts: Vec<Id> =
            merged.into_iter().map(|(source, span)| self.slice(source, axis, span)).collect();
        Some(self.concat(&parts, axis))
    }

    /// The pieces that `x` was joined from along `axis`, each with the span that it covers.
    fn parts(&self, x: Id, axis: usize) -> Vec<(Id, Range<usize>)> {
        let node = &self.nodes[x];
        let joined = node.op == Op::Concat(axis) && node.operands.len() <= MOST_PIECES;
        let parts = if joined { &node.operands[..] } else { &[x] };
        let mut end = 0;
        let span = |&part: &Id| {
            let start = end;
            end += self.shape(part)[axis];
            (part, start..end)
        };
        parts.iter().map(span).collect()
    }
}
