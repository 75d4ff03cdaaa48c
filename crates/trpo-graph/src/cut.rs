use crate::{Builder, Graph, Id, Op};

/// A graph in two parts.
pub struct Cut {
    /// Takes the original inputs, and gives the values at the cut.
    pub before: Graph,
    /// Takes the original inputs and then the values at the cut, and gives the original outputs.
    pub after: Graph,
}

impl Graph {
    /// Cuts the graph at these nodes.
    pub fn cut(&self, at: &[Id]) -> Cut {
        let mut after = Builder::default();
        let inputs: Vec<Id> = self.inputs().iter().map(|shape| after.input(shape)).collect();
        let given: Vec<Id> = at.iter().map(|&id| after.input(&self.nodes()[id].shape)).collect();
        let mut values: Vec<Id> = Vec::new();
        for (id, node) in self.nodes().iter().enumerate() {
            values.push(match (&node.op, at.iter().position(|&cut| cut == id)) {
                (_, Some(index)) => given[index],
                (&Op::Input(index), _) => inputs[index],
                _ => after.copy(node, &values),
            });
        }
        let outputs: Vec<Id> = self.outputs().iter().map(|&id| values[id]).collect();
        Cut { before: Graph::pruned(self.inputs().to_vec(), self.nodes(), at), after: after.finish(&outputs) }
    }
}
