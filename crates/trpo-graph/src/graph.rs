use serde::{Deserialize, Serialize};

use crate::Op;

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
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Graph {
    inputs: Vec<Vec<usize>>,
    nodes: Vec<Node>,
    outputs: Vec<Id>,
}

impl Graph {
    /// The multiply-adds of its matrix products and convolutions, for one row.
    pub fn multiply_adds(&self) -> usize {
        let size = |shape: &[usize]| crate::shape::with_rows(shape, 1).iter().product::<usize>();
        let of_node = |node: &Node| match (&node.op, node.shape.last()) {
            (Op::Matmul, _) => size(&node.shape) * self.nodes[node.operands[0]].shape.last().unwrap_or(&1),
            (Op::Convolution(_), Some(channels)) => {
                size(&node.shape) / channels * size(&self.nodes[node.operands[1]].shape)
            }
            _ => 0,
        };
        self.nodes.iter().map(of_node).sum()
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
