//! A scan as a loop over the steps of the sequences that a tile holds.
//!
//! At any one step there may be a single sequence, which would leave all other lanes empty. So the body's vectors
//! run along features. Each step's carry and operands are copied into a record, and the body's instructions see
//! three records through a window that moves: the one before, its own, and the one after.

use trpo_graph::shape::row_axis;
use trpo_graph::{Error, Scan, Stage};

use super::lower::{Lowering, Sweep};
use super::view::View;
use crate::LINE;
use crate::instruction::{Bank, Loop};
use crate::kernel::Kernel;

/// Where a value of the body lies in a record.
struct Slot {
    /// Its axis of rows.
    axis: usize,
    /// Its shape for one row.
    shape: Vec<usize>,
    offset: usize,
}

impl Lowering {
    pub(super) fn scan(&mut self, scan: &Scan, operands: &[View]) -> Result<View, Error> {
        let Scan { ref body, steps, backward } = *scan;
        let tile = self.tile;
        assert!(tile.is_multiple_of(steps), "a tile that divides a sequence");
        let sequences = tile / steps;
        let size = body.inputs()[0][1];
        let result = self.allocate(&[1, 2 * size, tile]);
        let [arriving, leaving] = [0, size].map(|start| result.slice(1, start..start + size));

        let mut end = 0;
        let slot = |(shape, view): (&Vec<usize>, &View)| {
            let slot =
                Slot { axis: row_axis(shape)?, shape: view.shape[..shape.len()].to_vec(), offset: end };
            end += (sequences * slot.shape.iter().product::<usize>()).next_multiple_of(LINE);
            Some(slot)
        };
        let values = Vec::from_iter([&arriving].into_iter().chain(operands));
        let slots = Vec::from_iter(body.inputs().iter().zip(values.iter().copied()).map(slot));
        // An odd number of cache lines keeps the records out of each other's cache sets.
        let stride = ((end / LINE) | 1) * LINE;
        // With a spare record at each end, which takes the last step's carry.
        let records = self.allocate(&[(steps + 2) * stride]).region;
        let window = self.allocate_in(Bank::Window, &[3 * stride]).region;

        let mut inputs = Vec::new();
        for (slot, view) in slots.iter().zip(values) {
            inputs.push(match slot {
                Some(slot) => slot.at_one_step(sequences, window, stride),
                None => self.dense_before_tiles(view),
            });
        }
        for (slot, operand) in slots[1..].iter().zip(operands) {
            let Some(slot) = slot else { continue };
            self.copy_steps(&slot.at_all_steps(sequences, steps, records, stride), &by_steps(operand, steps));
        }
        let carry = slots[0].as_ref().expect("a carry with rows");
        let first = carry.at_one_step(sequences, records, stride * if backward { steps } else { 1 });
        let zero = self.constant(vec![0.0], &vec![1; first.rank()]);
        self.copy(&first, &zero.broadcast(&first.shape));

        let repeats = Loop { start: 0, stride, times: steps, backward };
        self.within = Some(self.lowered.loops.len());
        self.lowered.loops.push(Sweep { repeats, records, window });
        (self.tile, self.rows) = (1, sequences);
        let next_record = if backward { 0 } else { 2 * stride };
        let next = carry.at_one_step(sequences, window, next_record);
        self.graph(body, &inputs, &|_, _, _| next.clone())?;
        (self.tile, self.rows) = (tile, 1);
        self.within = None;

        let carries = carry.at_all_steps(sequences, steps, records, stride);
        for (half, record) in [(arriving, stride), (leaving, next_record)] {
            self.copy_steps(
                &by_steps(&half, steps),
                &View { offset: record + carry.offset, ..carries.clone() },
            );
        }
        Ok(result)
    }

    /// A shared value that the body can read by vectors, so that no step has to transpose it.
    fn dense_before_tiles(&mut self, view: &View) -> View {
        let stage = std::mem::replace(&mut self.stage, Stage::Shared);
        let dense = self.vectorizable(view, view.rank() - 2);
        self.stage = stage;
        dense
    }

    /// Copies between a tile and the records. The last two axes of both views are features and steps.
    fn copy_steps(&mut self, to: &View, from: &View) {
        let mut order = Vec::from_iter(0..to.rank());
        // The kernel stores vectors along the last axis.
        if to.strides[to.rank() - 1] != 1 {
            order.swap(to.rank() - 2, to.rank() - 1);
        }
        self.emit(Kernel::Copy, vec![to.axes(&order), from.axes(&order)]);
    }
}

impl Slot {
    /// The value as the body has it, in the record that starts at `record`.
    fn at_one_step(&self, sequences: usize, region: usize, record: usize) -> View {
        let mut shape = [&self.shape[..], &[1]].concat();
        shape[self.axis] *= sequences;
        View { offset: record + self.offset, ..View::contiguous(region, &shape) }
    }

    /// The value in all records, with the axes of [`by_steps`].
    fn at_all_steps(&self, sequences: usize, steps: usize, records: usize, stride: usize) -> View {
        let one = self.at_one_step(sequences, records, stride);
        let between_sequences = one.strides[self.axis] * self.shape[self.axis];
        View {
            shape: [&[sequences], &self.shape[..], &[steps]].concat(),
            strides: [&[between_sequences], &one.strides[..self.shape.len()], &[stride]].concat(),
            ..one
        }
    }
}

/// A tile's value with its lanes in two axes: sequences first, and steps last.
fn by_steps(view: &View, steps: usize) -> View {
    let lanes = view.rank() - 1;
    View {
        shape: [&[view.shape[lanes] / steps], &view.shape[..lanes], &[steps]].concat(),
        strides: [&[view.strides[lanes] * steps], &view.strides[..]].concat(),
        ..*view
    }
}

#[cfg(test)]
mod tests {
    use trpo_graph::{Binary, Builder, Graph, ROWS, Unary};

    use crate::column::full_tile;
    use crate::compile::compile;

    /// The gradient in W of c′ = tanh(c · W + x).
    fn gradient(steps: usize) -> Graph {
        let shapes = [[32, 32], [ROWS, 32], [ROWS, 32]];
        let mut step = Builder::default();
        let [weights, x, carry] = shapes.map(|shape| step.input(&shape));
        let product = step.matmul(carry, weights);
        let sum = step.binary(Binary::Add, product, x);
        let next = step.unary(Unary::Tanh, sum);

        let mut b = Builder::default();
        let [weights, x] = [0, 1].map(|index| b.input(&shapes[index]));
        let carries = b.scan(&step.finish(&[next]), &[weights, x, x], 2, steps, false);
        b.finish(&[carries]).pullback(0).unwrap()
    }

    #[test]
    fn longer_sequences_take_no_more_code_and_no_more_memory_for_each_row() {
        let [short, longer @ ..] = [16, 64, 256].map(|steps| {
            let code = compile(&gradient(steps), full_tile(steps)).unwrap();
            let instructions = code.phases.iter().flatten().flat_map(|block| &block.instructions);
            let calls: usize = instructions.map(|instruction| instruction.starts.len()).sum();
            (calls, code.scratch_length / full_tile(steps))
        });
        for (calls, floats) in longer {
            assert!(calls <= short.0 && 4 * floats <= 5 * short.1, "{calls} and {floats} against {short:?}");
        }
    }
}
