//! The limit on what a module may cost, so that a small file cannot ask for any amount of memory or time.

use crate::shape::width;
use crate::{Error, Graph, Node, Op};

/// The values that any module may read and write for one row.
const ALLOWANCE: f64 = (1 << 25) as f64;
/// And those for each of its parameters, constants and inputs.
const SHARE: f64 = 1024.0;
/// A file can claim any number of inputs, so no more than these earn a share.
const MOST_INPUTS: usize = 1 << 20;
/// The multiply-adds that count as one value.
const MULTIPLY_ADDS: f64 = 64.0;
/// The same for the values that it gives. They include a state, which would otherwise earn its own share.
const OUTPUT_ALLOWANCE: f64 = (1 << 16) as f64;
const OUTPUT_SHARE: f64 = 64.0;
/// Burn's layers have up to five axes, and lowering adds one.
pub(crate) const MOST_AXES: usize = 16;

impl Graph {
    /// Refuses a graph of (θ, rows) ↦ rows whose cost is out of proportion to what it holds and is given.
    pub(crate) fn check_proportion(&self) -> Result<(), Error> {
        let constants = self.nodes().iter().filter(|node| matches!(node.op, Op::Constant(_)));
        let held = size(&self.inputs()[0]) + constants.map(|node| size(&node.shape)).sum::<f64>();
        let inputs = width(&self.inputs()[1]);
        let axes = self.nodes().iter().map(|node| node.shape.len()).max().unwrap_or(0);
        let cost = inputs as f64 + self.nodes().iter().map(|node| self.cost(node)).sum::<f64>();
        let limits = [
            ("axes in one tensor", axes as f64, MOST_AXES as f64),
            ("outputs", size(self.output_shape(0)), OUTPUT_ALLOWANCE + OUTPUT_SHARE * held),
            ("values to read and write", cost, ALLOWANCE + SHARE * (held + inputs.min(MOST_INPUTS) as f64)),
        ];
        match limits.into_iter().find(|(_, found, limit)| found > limit) {
            Some((what, found, limit)) => {
                Err(Error::TooLarge { what, found: found as u64, limit: limit as u64 })
            }
            None => Ok(()),
        }
    }

    /// A view counts as if it were copied, since its reader may have to do that.
    fn cost(&self, node: &Node) -> f64 {
        let read = match node.op {
            Op::Slice { .. } => 0.0,
            _ => node.operands.iter().map(|&id| size(&self.nodes()[id].shape)).sum(),
        };
        size(&node.shape) + read + self.multiply_adds_of(node) / MULTIPLY_ADDS
    }
}

/// In `f64`, where no sum or product of sizes overflows.
fn size(shape: &[usize]) -> f64 {
    width(shape) as f64
}
