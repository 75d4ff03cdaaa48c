//! Splits off the per-row work that stays the same while one input varies.

use crate::shape::{row_axis, width};
use crate::{Binary, Cut, Graph, Id, Node, Op, Unary};

impl Graph {
    /// Cuts the graph, for runs in which only input `varying` changes, at the values worth keeping.
    /// The part before the cut ignores that input, so it need run only once.
    pub fn hoist(&self, varying: usize) -> Cut {
        self.cut(&self.worth_keeping(varying))
    }

    /// The fixed per-row values that the varying part reads, less those that are cheaper to compute
    /// again from the others than to fetch from memory, such as 1 − y² beside y = tanh x.
    fn worth_keeping(&self, varying: usize) -> Vec<Id> {
        let nodes = self.nodes();
        let varies = self.depends_on(varying);
        let mut wanted = vec![false; nodes.len()];
        for (id, node) in nodes.iter().enumerate() {
            if varies[id] {
                node.operands.iter().for_each(|&id| wanted[id] = true);
            }
        }
        // A view costs nothing, so whoever wants one wants what it shows.
        for (id, node) in nodes.iter().enumerate().rev() {
            if wanted[id] && is_view(node) {
                wanted[node.operands[0]] = true;
            }
        }
        // How many passes over a row's values it takes to get each node from what is kept.
        let mut passes = vec![0_usize; nodes.len()];
        let mut kept = Vec::new();
        for (id, node) in nodes.iter().enumerate() {
            if varies[id] || row_axis(&node.shape).is_none() || matches!(node.op, Op::Input(_)) {
                continue;
            }
            passes[id] =
                node.operands.iter().fold(own_passes(node), |sum, &id| sum.saturating_add(passes[id]));
            let allowed = if width(&node.shape) >= WIDE { 3 } else { 0 };
            if wanted[id] && passes[id] > allowed {
                kept.push(id);
                passes[id] = 0;
            }
        }
        kept
    }
}

/// From this many values a row, memory traffic outweighs the overhead of a few more operations.
const WIDE: usize = 16;

fn is_view(node: &Node) -> bool {
    matches!(node.op, Op::Reshape | Op::Expand | Op::Permute(_) | Op::Slice { .. })
}

fn own_passes(node: &Node) -> usize {
    match node.op {
        _ if is_view(node) => 0,
        Op::Binary(Binary::Div | Binary::Pow) => usize::MAX,
        Op::Binary(_) | Op::Unary(Unary::Neg) | Op::Select | Op::Concat(_) => 1,
        _ => usize::MAX,
    }
}
