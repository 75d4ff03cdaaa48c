use serde::{Deserialize, Serialize};

use crate::Op;
use crate::shape::width;

/// A node's position in its graph. Operands always come before the nodes that use them.
pub type Id = usize;

/// One operation and the shape of its result.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Node {
    /// What is computed.
    pub op: Op,
    /// What it is computed from.
    pub operands: Vec<Id>,
    /// The result's shape, where [`ROWS`](crate::ROWS) stands for the number of rows.
    pub shape: Vec<usize>,
}

/// A pure function from tensors to tensors, with no repeated and no unused node.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Graph {
    inputs: Vec<Vec<usize>>,
    nodes: Vec<Node>,
    outputs: Vec<Id>,
}

impl Graph {
    /// The multiply-adds of its matrix products and convolutions, for one row.
    pub fn multiply_adds(&self) -> usize {
        self.nodes.iter().map(|node| self.multiply_adds_of(node)).sum::<f64>() as usize
    }

    pub(crate) fn multiply_adds_of(&self, node: &Node) -> f64 {
        let for_each_result = match (&node.op, node.shape.last()) {
            (Op::Matmul, _) => width(&self.nodes[node.operands[0]].shape[1..]),
            (Op::Convolution(_), Some(filters)) => width(&self.nodes[node.operands[1]].shape) / filters,
            _ => 0,
        };
        width(&node.shape) as f64 * for_each_result as f64
    }

    /// The graph of those `nodes` that the outputs need.
    pub(crate) fn pruned(inputs: Vec<Vec<usize>>, nodes: &[Node], outputs: &[Id]) -> Self {
        let mut needed = vec![false; nodes.len()];
        outputs.iter().for_each(|&id| needed[id] = true);
        for (id, node) in nodes.iter().enumerate().rev() {
            if needed[id] {
                node.operands.iter().for_each(|&operand| needed[operand] = true);
            }
        }
        let mut renamed = vec![0; nodes.len()];
        let mut kept = Vec::new();
        for (id, node) in nodes.iter().enumerate().filter(|&(id, _)| needed[id]) {
            renamed[id] = kept.len();
            kept.push(Node {
                operands: node.operands.iter().map(|&id| renamed[id]).collect(),
                ..node.clone()
            });
        }
        Self { inputs, nodes: kept, outputs: outputs.iter().map(|&id| renamed[id]).collect() }
    }

    /// The shape of each input.
    pub fn inputs(&self) -> &[Vec<usize>] {
        &self.inputs
    }

    /// The nodes, in an order in which they can run.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The nodes whose values are the results.
    pub fn outputs(&self) -> &[Id] {
        &self.outputs
    }

    /// The shape of the output of this index.
    pub fn output_shape(&self, index: usize) -> &[usize] {
        &self.nodes[self.outputs[index]].shape
    }

    /// For each node, whether its value depends on this input.
    pub(crate) fn depends_on(&self, input: usize) -> Vec<bool> {
        let mut depends: Vec<bool> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            depends.push(node.op == Op::Input(input) || node.operands.iter().any(|&id| depends[id]));
        }
        depends
    }

    /// The graph of one of its outputs alone.
    pub(crate) fn only_output(&self, index: usize) -> Self {
        Self::pruned(self.inputs.clone(), &self.nodes, &[self.outputs[index]])
    }

    /// How often each node is read, by other nodes or as an output.
    pub fn use_counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.nodes.len()];
        for &id in self.nodes.iter().flat_map(|node| &node.operands).chain(&self.outputs) {
            counts[id] += 1;
        }
        counts
    }
}

impl std::fmt::Display for Graph {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for (id, Node { op, operands, shape }) in self.nodes.iter().enumerate() {
            match op {
                Op::Constant(_) => writeln!(f, "{id}: Constant {shape:?}")?,
                _ => writeln!(f, "{id}: {op:?} of {operands:?} {shape:?}")?,
            }
        }
        write!(f, "outputs {:?}", self.outputs)
    }
}
