//! From a graph to instructions: fuse, lower to kernels on views, then place the views in memory.

mod check;
mod convolution;
mod fuse;
mod lower;
mod place;
mod product;
mod scan;
mod view;

use std::ops::Range;

use trpo_graph::shape::{row_axis, width};
use trpo_graph::{Error, Graph, Reduction};

use crate::buffer::Buffer;
use crate::instruction::{Bank, Block};

/// A graph compiled for tiles of one size.
pub(crate) struct Code {
    /// What runs before the tiles, in each tile, and after the tiles.
    pub(crate) phases: [Vec<Block>; 3],
    pub(crate) constants: Buffer,
    pub(crate) scratch_length: usize,
    pub(crate) shared_length: usize,
    pub(crate) totals_length: usize,
    /// How each part of the totals combines across tiles.
    pub(crate) totals: Vec<(Reduction, Range<usize>)>,
    pub(crate) inputs: Vec<Port>,
    pub(crate) outputs: Vec<Port>,
}

impl Code {
    /// Whether a tile's work reads this input.
    pub(crate) fn reads(&self, input: usize) -> bool {
        let instructions = self.phases[1].iter().flat_map(|block| &block.instructions);
        let mut operands = instructions.flat_map(|instruction| &instruction.operands);
        operands.any(|operand| operand.bank == Bank::Port(input).index())
    }
}

/// An input or an output of the graph.
#[derive(Clone, Copy)]
pub(crate) struct Port {
    pub(crate) per_row: bool,
    /// Its number of values, in one row if it is per row.
    pub(crate) width: usize,
}

impl Port {
    fn of(shape: &[usize]) -> Self {
        Self { per_row: row_axis(shape).is_some(), width: width(shape) }
    }
}

pub(crate) fn compile(graph: &Graph, tile: usize) -> Result<Code, Error> {
    let lowered = lower::lower(graph, tile)?;
    let inputs = graph.inputs().iter().map(|shape| Port::of(shape)).collect();
    let outputs = (0..graph.outputs().len()).map(|index| Port::of(graph.output_shape(index))).collect();
    Ok(place::place(lowered, inputs, outputs))
}
