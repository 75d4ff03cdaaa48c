//! Recurrence along the rows.
//!
//! A graph with a scan takes its rows in sequences of one length. Only what depends on the carry runs step by
//! step. All else runs on the steps of all sequences at once, as it would with no recurrence.

use std::sync::Arc;

use burn::backend::Backend;
use burn::backend::tensor::FloatTensor;
use burn::tensor::FloatDType;

use crate::long_axes::narrow;
use crate::replay::Kernels;
use crate::shape::{row_axis, width, with_rows};
use crate::{Builder, Graph, Id, Op, ROWS};

/// c₀ = 0, cₜ₊₁ = body(cₜ, operands at t), in each sequence. Its result at step t is cₜ beside cₜ₊₁.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scan {
    /// (carry, operands) ↦ the next carry, which is a matrix of rows. Its rows are one step of each sequence.
    pub body: Graph,
    /// The steps in a sequence.
    pub steps: usize,
    /// Whether it starts from a sequence's last step.
    pub backward: bool,
}

impl Graph {
    /// How many rows in a run its scans take as a sequence, or 1 if it has none.
    pub fn sequence_length(&self) -> usize {
        self.scans().next().map_or(1, |(_, scan)| scan.steps)
    }

    pub(crate) fn scans(&self) -> impl Iterator<Item = (Id, &Scan)> {
        self.nodes().iter().enumerate().filter_map(|(id, node)| match &node.op {
            Op::Scan(scan) => Some((id, &**scan)),
            _ => None,
        })
    }
}

impl Builder {
    /// The carry that arrives at each step in the [`Scan`] of `step`, whose output is the next value of its input
    /// `carry`. That one of the `arguments` is ignored. Whatever does not depend on it is computed before the scan.
    pub fn scan(&mut self, step: &Graph, arguments: &[Id], carry: usize, steps: usize, backward: bool) -> Id {
        let nodes = step.nodes();
        let varies = step.depends_on(carry);
        let mut outside = vec![0; nodes.len()];
        for (id, node) in nodes.iter().enumerate().filter(|&(id, _)| !varies[id]) {
            outside[id] = match node.op {
                Op::Input(index) => arguments[index],
                _ => self.copy(node, &outside),
            };
        }

        let mut needed = vec![false; nodes.len()];
        let readers = nodes.iter().zip(&varies).filter(|&(_, &varies)| varies);
        readers.flat_map(|(node, _)| &node.operands).chain(step.outputs()).for_each(|&id| needed[id] = true);

        let mut body = Builder::default();
        let arriving = body.input(&step.inputs()[carry]);
        let mut inside = vec![0; nodes.len()];
        let mut operands = Vec::new();
        for (id, node) in nodes.iter().enumerate().filter(|&(id, _)| needed[id]) {
            inside[id] = if node.op == Op::Input(carry) {
                arriving
            } else if varies[id] {
                body.copy(node, &inside)
            } else if let Some(value) = self.uniform(outside[id]) {
                body.full(value, &node.shape)
            } else {
                operands.push(outside[id]);
                body.input(&node.shape)
            };
        }
        let body = body.finish(&[inside[step.outputs()[0]]]);
        let both = self.intern_scan(&Arc::new(Scan { body, steps, backward }), &operands);
        self.slice(both, 1, 0..step.inputs()[carry][1])
    }

    /// The scan's node. From here on, whoever computes the next carry from the one that arrives is given the scan's.
    pub(crate) fn intern_scan(&mut self, scan: &Arc<Scan>, operands: &[Id]) -> Id {
        let body = &scan.body;
        let size = body.inputs()[0][1];
        let both = self.intern(Op::Scan(scan.clone()), operands, vec![ROWS, 2 * size]);
        if body.depends_on(0)[body.outputs()[0]] {
            let [arriving, leaving] = [0, size].map(|start| self.slice(both, 1, start..start + size));
            let next = self.call(body, &[&[arriving], operands].concat())[0];
            self.replace(next, leaving);
        }
        both
    }
}

impl Scan {
    /// The result for operands that have `rows` rows, which must be whole sequences.
    pub(crate) fn replay<B: Backend>(
        &self,
        operands: Vec<FloatTensor<B>>,
        rows: usize,
        device: &B::Device,
        kernels: &Kernels<B>,
    ) -> FloatTensor<B> {
        let sequences = rows / self.steps;
        let carry_shape = with_rows(&self.body.inputs()[0], sequences);
        let shapes = &self.body.inputs()[1..];
        let by_steps = |(operand, shape): (FloatTensor<B>, &Vec<usize>)| {
            let Some(axis) = row_axis(shape) else { return operand };
            let before = shape[..axis].iter().product::<usize>() * sequences;
            B::float_reshape(operand, [before, self.steps, width(&shape[axis..])].into())
        };
        let operands = Vec::from_iter(operands.into_iter().zip(shapes).map(by_steps));
        let at_step = |step: usize, operand: FloatTensor<B>, shape: &[usize]| match row_axis(shape) {
            Some(_) => {
                B::float_reshape(narrow::<B>(operand, 1, step..step + 1), with_rows(shape, sequences).into())
            }
            None => operand,
        };

        let mut carry = B::float_zeros(carry_shape.clone().into(), device, FloatDType::F32);
        let mut results = Vec::new();
        for done in 0..self.steps {
            let step = if self.backward { self.steps - 1 - done } else { done };
            let given = operands.iter().zip(shapes).map(|(x, shape)| at_step(step, x.clone(), shape));
            let inputs = [carry.clone()].into_iter().chain(given).collect();
            let next = self.body.replay_with::<B>(inputs, sequences, device, kernels).remove(0);
            results.push([std::mem::replace(&mut carry, next.clone()), next]);
        }
        if self.backward {
            results.reverse();
        }
        B::float_reshape(B::float_cat(results.into_flattened(), 1), [rows, 2 * carry_shape[1]].into())
    }
}
