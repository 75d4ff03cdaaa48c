//! Runs compiled code on a few rows at a time, with no allocation and no other thread.

use std::sync::Arc;

use trpo_graph::{Error, Graph};

use crate::buffer::Buffer;
use crate::column::{fetch_tile, fill_tile, read_tile};
use crate::compile::{Code, compile};
use crate::instruction::{Bank, Memory};
use crate::{InstructionSet, LINE, WIDE};

/// A graph from one shared input and one per-row input to one per-row output, such as a network
/// that acts. Clones share their code and their shared input.
pub struct Evaluator {
    code: Arc<Code>,
    shared: Arc<Shared>,
    set: InstructionSet,
    tile: usize,
    memory: Memory,
    scratch: Buffer,
    input: Buffer,
    output: Buffer,
}

/// The shared input, and what has been computed from it.
struct Shared {
    input: Buffer,
    values: Buffer,
}

impl Evaluator {
    /// Compiles a graph for calls with about `rows` rows, and sets its shared input.
    ///
    /// # Panics
    ///
    /// If the graph does not have such inputs and output, or `shared` is of another size.
    pub fn compile(graph: &Graph, shared: &[f32], rows: usize, set: InstructionSet) -> Result<Self, Error> {
        // With one row to a tile, vectors run along features instead of rows.
        let tile = if rows < LINE / 2 { 1 } else { LINE };
        let code = compile(graph, tile)?;
        let per_row: Vec<bool> = code.inputs.iter().chain(&code.outputs).map(|port| port.per_row).collect();
        assert!(per_row == [false, true, true] && code.outputs.len() == 1, "a graph of another form");
        let shared = Shared::new(&code, shared, set);
        Ok(Self::assemble(Arc::new(code), Arc::new(shared), tile, set))
    }

    /// Replaces the shared input, for this evaluator and its later clones.
    ///
    /// # Panics
    ///
    /// If it is of another size.
    pub fn set_shared(&mut self, shared: &[f32]) {
        self.shared = Arc::new(Shared::new(&self.code, shared, self.set));
    }

    /// Computes the output for each row of `input`. Both are row-major.
    pub fn run(&mut self, input: &[f32], output: &mut [f32]) {
        let (code, memory) = (&*self.code, &mut self.memory);
        let (input_width, output_width) = (code.inputs[1].width, code.outputs[0].width);
        memory.bind(Bank::Constants, &code.constants);
        memory.bind(Bank::Shared, &self.shared.values);
        memory.bind(Bank::Port(0), &self.shared.input);
        memory.bind_mut(Bank::Scratch, &mut self.scratch);
        for (rows, results) in
            input.chunks(self.tile * input_width).zip(output.chunks_mut(self.tile * output_width))
        {
            if self.tile == 1 {
                self.input.copy_from_slice(rows);
            } else if input_width < WIDE {
                fill_tile(&mut self.input, self.tile, rows.chunks(input_width));
            } else {
                let read = |row: usize, start: usize, values: &mut [f32]| {
                    values.copy_from_slice(&rows[row * input_width + start..][..values.len()])
                };
                fetch_tile(&mut self.input, LINE, 0..rows.len() / input_width, read, self.set);
            }
            memory.bind(Bank::Port(1), &self.input);
            memory.bind_mut(Bank::Port(2), &mut self.output);
            // SAFETY: all banks are bound at full size but the totals, which such a graph lacks.
            unsafe { memory.run(&code.phases[1], self.tile, &[], self.set) };
            read_tile(&self.output, self.tile, results.chunks_mut(output_width));
        }
    }

    fn assemble(code: Arc<Code>, shared: Arc<Shared>, tile: usize, set: InstructionSet) -> Self {
        Self {
            memory: Memory::new(3),
            scratch: Buffer::zeros(code.scratch_length),
            input: Buffer::zeros(tile * code.inputs[1].width),
            output: Buffer::zeros(tile * code.outputs[0].width),
            code,
            shared,
            set,
            tile,
        }
    }
}

impl Clone for Evaluator {
    fn clone(&self) -> Self {
        Self::assemble(self.code.clone(), self.shared.clone(), self.tile, self.set)
    }
}

impl Shared {
    fn new(code: &Code, input: &[f32], set: InstructionSet) -> Self {
        assert_eq!(input.len(), code.inputs[0].width, "a shared input of another size");
        let mut shared = Self { input: Buffer::copy_of(input), values: Buffer::zeros(code.shared_length) };
        let mut memory = Memory::new(1);
        memory.bind(Bank::Constants, &code.constants);
        memory.bind(Bank::Port(0), &shared.input);
        memory.bind_mut(Bank::Shared, &mut shared.values);
        // SAFETY: the phase before the tiles uses only these three banks.
        unsafe { memory.run(&code.phases[0], 0, &[], set) };
        shared
    }
}
