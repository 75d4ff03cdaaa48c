//! Builds graphs, simplifying as it goes.
//!
//! Each constructor applies the rewrite rules for its operation, and equal nodes are made once, so
//! the `tanh` that every backward pass computes again is merged with the forward one.

mod arithmetic;
mod layout;

use std::collections::HashMap;

use crate::{Bits, Graph, Id, Node, Op};

/// A graph under construction.
#[derive(Default)]
pub struct Builder {
    inputs: Vec<Vec<usize>>,
    nodes: Vec<Node>,
    known: HashMap<Node, Id>,
}

impl Builder {
    /// Declares the next input.
    pub fn input(&mut self, shape: &[usize]) -> Id {
        self.inputs.push(shape.to_vec());
        self.intern(Op::Input(self.inputs.len() - 1), &[], shape.to_vec())
    }

    /// Applies another graph to values of this one, and returns its outputs.
    ///
    /// # Panics
    ///
    /// If the arguments' shapes are not those of the graph's inputs.
    pub fn call(&mut self, graph: &Graph, arguments: &[Id]) -> Vec<Id> {
        assert!(arguments.iter().map(|&id| self.shape(id)).eq(graph.inputs()), "arguments of other shapes");
        let mut values: Vec<Id> = Vec::with_capacity(graph.nodes().len());
        for node in graph.nodes() {
            values.push(match node.op {
                Op::Input(index) => arguments[index],
                _ => self.copy(node, &values),
            });
        }
        graph.outputs().iter().map(|&id| values[id]).collect()
    }

    /// The graph that computes `outputs` from the declared inputs.
    pub fn finish(self, outputs: &[Id]) -> Graph {
        Graph::pruned(self.inputs, &self.nodes, outputs)
    }

    /// The shape of a value.
    pub fn shape(&self, id: Id) -> &[usize] {
        &self.nodes[id].shape
    }

    /// One number throughout `shape`.
    pub fn full(&mut self, value: f32, shape: &[usize]) -> Id {
        let scalar = self.intern(Op::Scalar(Bits(value)), &[], vec![1; shape.len()]);
        self.expand(scalar, shape)
    }

    /// Fixed values, in row-major order.
    pub fn constant(&mut self, values: &[f32], shape: &[usize]) -> Id {
        match values {
            [first, rest @ ..] if rest.iter().all(|value| value == first) => self.full(*first, shape),
            _ => self.intern(Op::Constant(values.iter().copied().map(Bits).collect()), &[], shape.to_vec()),
        }
    }

    /// Adds a node of another graph, whose earlier nodes have become `values` here.
    pub(crate) fn copy(&mut self, node: &Node, values: &[Id]) -> Id {
        let x: Vec<Id> = node.operands.iter().map(|&id| values[id]).collect();
        match node.op {
            Op::Input(_) => self.input(&node.shape),
            Op::Scalar(_) | Op::Constant(_) | Op::Convolution(_) => {
                self.intern(node.op.clone(), &x, node.shape.clone())
            }
            Op::Unary(function) => self.unary(function, x[0]),
            Op::Binary(function) => self.binary(function, x[0], x[1]),
            Op::Select => self.select(x[0], x[1], x[2]),
            Op::Matmul => self.matmul(x[0], x[1]),
            Op::Reduce(reduction, axis) => self.reduce(reduction, x[0], axis),
            Op::Reshape => self.reshape(x[0], &node.shape),
            Op::Expand => self.expand(x[0], &node.shape),
            Op::Permute(ref axes) => self.permute(x[0], axes),
            Op::Slice { axis, start } => self.slice(x[0], axis, start..start + node.shape[axis]),
            Op::Concat(axis) => self.concat(&x, axis),
            Op::Scan(ref scan) => self.intern_scan(scan, &x),
        }
    }

    /// The elements of a value that is known already.
    pub(crate) fn known_values(&self, id: Id) -> Option<Vec<f32>> {
        match &self.nodes[id].op {
            Op::Constant(values) => Some(values.iter().map(|bits| bits.0).collect()),
            _ => self.uniform(id).map(|value| vec![value; self.shape(id).iter().product()]),
        }
    }

    /// The number that fills a value, if one does.
    pub(crate) fn uniform(&self, id: Id) -> Option<f32> {
        match self.nodes[self.unexpanded(id)].op {
            Op::Scalar(Bits(value)) => Some(value),
            _ => None,
        }
    }

    fn unexpanded(&self, id: Id) -> Id {
        self.operand_of(&Op::Expand, id).unwrap_or(id)
    }

    /// The first operand of `id`, if `id` is an `op`.
    fn operand_of(&self, op: &Op, id: Id) -> Option<Id> {
        (self.nodes[id].op == *op).then(|| self.nodes[id].operands[0])
    }

    /// Makes whoever builds `old` again get `new`, which has the same value.
    pub(crate) fn replace(&mut self, old: Id, new: Id) {
        self.known.insert(self.nodes[old].clone(), new);
    }

    pub(crate) fn intern(&mut self, op: Op, operands: &[Id], shape: Vec<usize>) -> Id {
        *self.known.entry(Node { op, operands: operands.to_vec(), shape }).or_insert_with_key(|node| {
            self.nodes.push(node.clone());
            self.nodes.len() - 1
        })
    }
}
