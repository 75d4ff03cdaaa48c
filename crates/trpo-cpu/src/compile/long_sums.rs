//! Finds totals that are only added to each other, such as a recurrent weight's gradient at each step.
//! They can all collect in one place.

use std::collections::HashMap;

use trpo_graph::{Binary, Graph, Id, Op, Reduction, Stage};

/// Shorter sums are not worth it.
const LEAST_TERMS: usize = 3;

/// For each term of a long sum, and each addition in it, the last addition.
pub(super) fn long_sums(graph: &Graph, stages: &[Stage]) -> HashMap<Id, Id> {
    let (nodes, uses) = (graph.nodes(), graph.use_counts());
    // Terms that are computed alike lie alike in memory.
    let recipe =
        |id: Id| (&nodes[id].op, Vec::from_iter(nodes[id].operands.iter().map(|&id| &nodes[id].shape)));
    // Each sum's first term, and its number of terms.
    let mut sums: Vec<Option<(Id, usize)>> = Vec::new();
    for (id, node) in nodes.iter().enumerate() {
        let part = |index: usize| sums[node.operands[index]].filter(|_| uses[node.operands[index]] == 1);
        sums.push(match node.op {
            _ if stages[id] == Stage::Total(Reduction::Sum) => Some((id, 1)),
            Op::Binary(Binary::Add) => part(0)
                .zip(part(1))
                .filter(|(a, b)| recipe(a.0) == recipe(b.0))
                .map(|(a, b)| (a.0, a.1 + b.1)),
            _ => None,
        });
    }
    let mut last = HashMap::new();
    for (id, sum) in sums.iter().enumerate().rev() {
        if sum.is_some_and(|(_, terms)| terms >= LEAST_TERMS || terms > 1 && last.contains_key(&id)) {
            let root = *last.entry(id).or_insert(id);
            last.extend(nodes[id].operands.iter().map(|&operand| (operand, root)));
        }
    }
    last
}
