//! Sorts a graph's nodes by their relation to the rows, which is what lets it run tile by tile.

use crate::shape::{counts_rows, row_axis, row_stride};
use crate::{Error, Graph, Node, Op, ROWS, Reduction};

/// When a node runs, if the rows are cut into tiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Once, before the tiles: it does not depend on the rows.
    Shared,
    /// In each tile: it has a value for each row.
    PerRow,
    /// In each tile, and then combined over the tiles: it reduces the rows.
    Total(Reduction),
    /// Once, after the tiles: it depends on a total.
    Final,
}

impl Graph {
    /// Refuses a graph in which one row's result can depend on another row.
    pub fn refuse_totals(&self) -> Result<(), Error> {
        match self.stages()?.iter().any(|stage| matches!(stage, Stage::Total(_))) {
            true => Err(Error::MixesRows("a statistic of the whole batch")),
            false => Ok(()),
        }
    }

    /// The stage of each node, or how the graph mixes rows in a way that tiles would change.
    pub fn stages(&self) -> Result<Vec<Stage>, Error> {
        let mut stages: Vec<Stage> = Vec::with_capacity(self.nodes().len());
        for node in self.nodes() {
            self.check_layout(node).map_err(Error::MixesRows)?;
            let reads = |wanted: fn(Stage) -> bool| node.operands.iter().any(|&id| wanted(stages[id]));
            let reads_rows = reads(|stage| stage == Stage::PerRow);
            let reads_total = reads(|stage| matches!(stage, Stage::Total(_) | Stage::Final));
            stages.push(match (row_axis(&node.shape), &node.op) {
                (Some(_), _) if reads_total => {
                    return Err(Error::MixesRows("a statistic of the whole batch"));
                }
                (Some(_), _) => Stage::PerRow,
                (None, &Op::Reduce(reduction, _)) if reads_rows => Stage::Total(reduction),
                (None, _) if reads_rows => Stage::Total(Reduction::Sum),
                (None, _) if reads_total => Stage::Final,
                (None, _) => Stage::Shared,
            });
        }
        Ok(stages)
    }

    fn check_layout(&self, node: &Node) -> Result<(), &'static str> {
        let operand = |index: usize| &self.nodes()[node.operands[index]].shape;
        let row_axes = node.shape.iter().filter(|&&length| counts_rows(length)).count();
        match node.op {
            _ if row_axes > 1 || node.shape.iter().any(|&length| counts_rows(length / ROWS)) => {
                Err("rows paired with each other")
            }
            Op::Constant(_) if row_axes > 0 => Err("a constant that differs from row to row"),
            Op::Slice { axis, .. } if counts_rows(operand(0)[axis]) => Err("a slice of the rows"),
            Op::Concat(axis) if (0..node.operands.len()).any(|i| counts_rows(operand(i)[axis])) => {
                Err("a concatenation along the rows")
            }
            Op::Slice { axis, .. } | Op::Concat(axis) if counts_rows(node.shape[axis]) => {
                Err("a length that 65,521 divides, which stands for the rows")
            }
            Op::Reshape if row_stride(operand(0)) != row_stride(&node.shape) => {
                Err("a reshape that moves the rows behind another axis")
            }
            _ => Ok(()),
        }
    }
}
