//! Runs compiled code over a batch, on all threads.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use trpo_graph::{Error, Graph};

use crate::buffer::{Buffer, Spares};
use crate::column::{fetch_tile, full_tile};
use crate::compile::{Code, compile};
use crate::instruction::{Bank, Memory};
use crate::{Column, InstructionSet, LINE, Source, WIDE};

/// A graph compiled for batches of any number of rows.
pub struct Program {
    graph: Graph,
    full: Tiled,
    /// For columns with other tiles, such as a short one. Each is compiled when one comes.
    others: Mutex<Vec<Arc<Tiled>>>,
}

/// The same, for tiles of one size.
struct Tiled {
    code: Code,
    tile: usize,
    set: InstructionSet,
    /// The wide per-row inputs, each with the length of its tiles.
    streamed: Vec<(Bank, usize)>,
    spare_totals: Spares,
    spare_shared: Spares,
    spare_outputs: Vec<Arc<Spares>>,
}

/// The inputs that are read on demand, each with its index.
type Sources<'a> = [(usize, &'a Source)];

/// A graph's results, each kind in the graph's order.
pub struct Outputs {
    /// The outputs without rows.
    pub shared: Vec<Vec<f32>>,
    /// The outputs with rows.
    pub columns: Vec<Column>,
}

impl Program {
    /// Compiles a graph for these instructions.
    pub fn compile(graph: &Graph, set: InstructionSet) -> Result<Self, Error> {
        let full = Tiled::compile(graph, full_tile(graph.sequence_length()), set)?;
        Ok(Self { graph: graph.clone(), full, others: Mutex::default() })
    }

    /// Runs the graph on its inputs without rows and those with rows, each kind in the graph's order.
    ///
    /// # Panics
    ///
    /// If the inputs do not have the graph's sizes, or the columns differ in length or divide its sequences.
    pub fn run(&self, shared: &[&[f32]], columns: &[&Column]) -> Outputs {
        match columns.first() {
            Some(column) if column.lanes != self.full.tile => self.tiled(column.lanes).run(shared, columns),
            _ => self.full.run(shared, columns),
        }
    }

    fn tiled(&self, tile: usize) -> Arc<Tiled> {
        let mut others = self.others.lock().unwrap_or_else(PoisonError::into_inner);
        others.iter().find(|other| other.tile == tile).cloned().unwrap_or_else(|| {
            let tiled =
                Tiled::compile(&self.graph, tile, self.full.set).expect("a graph that has compiled before");
            others.push_mut(Arc::new(tiled)).clone()
        })
    }
}

impl Tiled {
    fn compile(graph: &Graph, tile: usize, set: InstructionSet) -> Result<Self, Error> {
        let code = compile(graph, tile)?;
        let spare_outputs = code.outputs.iter().map(|_| Arc::default()).collect();
        let wide = code
            .inputs
            .iter()
            .enumerate()
            .filter(|(_, port)| port.per_row && (LINE..WIDE).contains(&port.width));
        let streamed = wide.map(|(index, port)| (Bank::Port(index), tile * port.width)).collect();
        Ok(Self {
            code,
            tile,
            set,
            streamed,
            spare_totals: Spares::default(),
            spare_shared: Spares::default(),
            spare_outputs,
        })
    }

    fn run(&self, shared: &[&[f32]], columns: &[&Column]) -> Outputs {
        let code = &self.code;
        let first = columns.first();
        let rows = first.map_or(0, |column| column.rows);
        let mut memory = Memory::new(code.inputs.len() + code.outputs.len());
        let (mut shared, mut columns, mut sources) = (shared.iter(), columns.iter(), Vec::new());
        for (index, port) in code.inputs.iter().enumerate() {
            let floats = if port.per_row {
                let column =
                    columns.next().filter(|c| (c.rows, c.width, c.lanes) == (rows, port.width, self.tile));
                sources.extend(
                    column
                        .and_then(|c| c.source.as_ref())
                        .filter(|_| code.reads(index))
                        .map(|source| (index, source)),
                );
                column.map(|c| &c.tiles[..])
            } else {
                shared.next().copied().filter(|values| values.len() == port.width)
            };
            memory.bind(Bank::Port(index), floats.expect("an input of the graph's size"));
        }
        let mut outputs = Outputs { shared: Vec::new(), columns: Vec::new() };
        for (index, port) in code.outputs.iter().enumerate() {
            let floats: &mut [f32] = if port.per_row {
                let column =
                    first.expect("an input with rows").sibling(port.width, &self.spare_outputs[index]);
                &mut outputs.columns.push_mut(column).tiles
            } else {
                outputs.shared.push_mut(vec![0.0; port.width])
            };
            memory.bind_mut(Bank::Port(code.inputs.len() + index), floats);
        }
        let mut shared_values = self.spare_shared.take(code.shared_length);
        memory.bind_mut(Bank::Shared, &mut shared_values);
        memory.bind(Bank::Constants, &code.constants);

        // SAFETY: this phase uses ports, constants and shared values, all bound above at full size.
        unsafe { memory.run(&code.phases[0], 0, &[], self.set) };
        let totals = self.sum_tiles(&memory, &sources, 0..rows.div_ceil(self.tile), rows);
        memory.bind(Bank::Totals, &totals);
        // SAFETY: as above, and it also reads the totals.
        unsafe { memory.run(&code.phases[2], 0, &[], self.set) };
        self.spare_totals.give_back(totals);
        self.spare_shared.give_back(shared_values);
        outputs
    }

    /// Sums the tiles pairwise, in a tree that depends on the number of rows
    /// alone. So the thread count never changes a bit, and rounding errors grow only with log rows.
    fn sum_tiles(&self, memory: &Memory, sources: &Sources, tiles: Range<usize>, rows: usize) -> Buffer {
        // Enough leaves to keep many threads busy; long enough that adding them up costs little.
        let (count, wide) = (rows.div_ceil(self.tile), self.code.scratch_length >= self.tile * WIDE);
        let leaf = (rows / self.tile / 32).clamp(if wide || count <= 2 { 1 } else { 2 }, 16);
        if tiles.len() <= leaf {
            return self.run_tiles(memory.clone(), sources, tiles, rows);
        }
        let middle = tiles.start + tiles.len() / 2;
        let (mut left, right) = rayon::join(
            || self.sum_tiles(memory, sources, tiles.start..middle, rows),
            || self.sum_tiles(memory, sources, middle..tiles.end, rows),
        );
        self.set.0.dispatch(
            #[inline(always)]
            || {
                for (reduction, span) in &self.code.totals {
                    let pairs = left[span.clone()].iter_mut().zip(&right[span.clone()]);
                    pairs.for_each(|(a, &b)| *a = reduction.apply(*a, b));
                }
            },
        );
        self.spare_totals.give_back(right);
        left
    }

    fn run_tiles(&self, mut memory: Memory, sources: &Sources, tiles: Range<usize>, rows: usize) -> Buffer {
        thread_local!(static SCRATCH: RefCell<Buffer> = RefCell::default());

        let code = &self.code;
        let mut totals = self.spare_totals.take(code.totals_length);
        for (reduction, span) in &code.totals {
            totals[span.clone()].fill(reduction.identity());
        }
        memory.bind_mut(Bank::Totals, &mut totals);
        let skip = |memory: &mut Memory, tiles: usize| {
            let ports = code.inputs.iter().chain(&code.outputs).enumerate();
            for (index, port) in ports.filter(|(_, port)| port.per_row) {
                memory.advance(Bank::Port(index), tiles * self.tile * port.width);
            }
        };
        SCRATCH.with_borrow_mut(|scratch| {
            let tile_length = |input: usize| self.tile * code.inputs[input].width;
            let length =
                code.scratch_length + sources.iter().map(|&(input, _)| tile_length(input)).sum::<usize>();
            if scratch.len() < length {
                *scratch = Buffer::zeros(length);
            }
            let (scratch, fetched) = scratch.split_at_mut(code.scratch_length);
            memory.bind_mut(Bank::Scratch, scratch);
            skip(&mut memory, tiles.start);
            for tile in tiles {
                let mut rest = &mut *fetched;
                for &(input, source) in sources {
                    let place = rest.split_off_mut(..tile_length(input)).unwrap_or_default();
                    fetch_tile(
                        place,
                        self.tile,
                        tile * self.tile..rows.min((tile + 1) * self.tile),
                        &**source,
                        self.set,
                    );
                    memory.bind(Bank::Port(input), place);
                }
                // SAFETY: a tile writes this thread's scratch, this leaf's totals, and its own part
                // of the output columns, which are padded to whole tiles as the inputs are.
                unsafe {
                    memory.run(
                        &code.phases[1],
                        self.tile.min(rows - tile * self.tile),
                        &self.streamed,
                        self.set,
                    )
                };
                skip(&mut memory, 1);
            }
        });
        totals
    }
}
