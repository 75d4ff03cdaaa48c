//! Moves rows to an engine.

use std::sync::Arc;

use trpo_cpu::Column;
use trpo_graph::TracedModule;

use super::replayed::Tiles;
use super::{Engine, Rows};
use crate::Observations;

/// Lays the steps of a batch out for one network, which takes them singly or, if it is recurrent, in
/// sequences. The last sequence is filled up with the batch's first steps.
#[derive(Clone, Copy)]
pub(crate) struct Layout<'a> {
    engine: &'a Engine,
    /// Steps in a sequence.
    length: usize,
    steps: usize,
}

impl<'a> Layout<'a> {
    pub(crate) fn new(engine: &'a Engine, network: &TracedModule, steps: usize) -> Self {
        Self { engine, length: network.sequence_length(), steps }
    }

    pub(crate) fn sequences(self) -> usize {
        self.steps.div_ceil(self.length)
    }

    /// The steps in this many sequences, which sums over them are divided by.
    pub(crate) fn steps_in(self, sequences: usize) -> f64 {
        (sequences * self.length) as f64
    }

    /// The sequences that hold about this many steps.
    pub(crate) fn sequences_for(self, steps: usize) -> usize {
        steps.div_ceil(self.length)
    }

    /// The steps of one sequence.
    pub(crate) fn steps_of(self, sequence: usize) -> impl Iterator<Item = usize> {
        (sequence * self.length..(sequence + 1) * self.length).map(move |step| step % self.steps)
    }

    /// Some values for each step: of the picked sequences, or else of all.
    pub(crate) fn rows<'b>(self, values: impl Into<Observations<'b>>, picked: Option<&[usize]>) -> Rows {
        let (values, count) = (values.into(), picked.map_or(self.sequences(), <[usize]>::len));
        let width = values.size() / self.steps * self.length;
        match values {
            Observations::Floats(values) => {
                let (whole, rest) = values.split_at(values.len() - values.len() % width);
                let last = Vec::from_iter(
                    rest.iter().chain(values.iter().cycle()).take(width * rest.len().min(1)).copied(),
                );
                let row = |row: usize| {
                    let start = picked.map_or(row, |picked| picked[row]) * width;
                    whole.get(start..start + width).unwrap_or(&last)
                };
                match self.engine {
                    Engine::Cpu(_) => Rows::Cpu(Arc::new(Column::from_rows(count, width, row))),
                    Engine::Burn(device) => Rows::Burn(Tiles::from_rows(count, width, row, device)),
                }
            }
            Observations::Packed(packed) => {
                let (packed, picked) = (packed.clone(), picked.map(<[usize]>::to_vec));
                let read = Arc::new(move |row: usize, start: usize, values: &mut [f32]| {
                    packed.read(picked.as_ref().map_or(row, |picked| picked[row]) * width + start, values);
                });
                match self.engine {
                    Engine::Cpu(_) => Rows::Cpu(Arc::new(Column::on_demand(count, width, read))),
                    Engine::Burn(_) => Rows::Burn(Tiles::on_demand(count, width, read)),
                }
            }
        }
    }
}
