//! Moves rows to an engine.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use trpo_cpu::Column;
use trpo_graph::TracedModule;

use super::Engine;
use super::tiles::Tiles;
use crate::observations::Values;
use crate::{Error, Observations, Ranks};

/// Pixels are uploaded to a GPU once up to this size as floats, and beyond it tile by tile for each use.
const UPLOADED_PIXEL_BYTES: usize = 1 << 30;

/// A value for each row of a batch, as an engine stores it. Clones share their memory.
#[derive(Clone)]
pub(crate) enum Rows {
    Cpu(Arc<Column>),
    Burn(Tiles),
}

impl Rows {
    /// The number of rows, and of values in each.
    pub(crate) fn size(&self) -> [usize; 2] {
        match self {
            Self::Cpu(column) => column.size(),
            Self::Burn(tiles) => [tiles.rows, tiles.width],
        }
    }

    fn is_for(&self, engine: &Engine, sequence_length: usize) -> bool {
        match self {
            Self::Cpu(column) => engine.device().is_none() && column.holds_sequences_of(sequence_length),
            Self::Burn(tiles) => engine.device().is_some_and(|device| tiles.suits(device)),
        }
    }

    pub(crate) fn is_on_demand(&self) -> bool {
        match self {
            Self::Cpu(column) => column.is_on_demand(),
            Self::Burn(tiles) => tiles.source.is_some(),
        }
    }

    /// The values in row-major order.
    pub(crate) fn to_vec(&self) -> Result<Vec<f32>, Error> {
        match self {
            Self::Cpu(column) => Ok(column.to_rows()),
            Self::Burn(tiles) => tiles.to_vec(),
        }
    }
}

impl std::fmt::Debug for Rows {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Rows").field(&self.size()).finish()
    }
}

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

    pub(crate) fn ranks(self) -> &'a dyn Ranks {
        self.engine.ranks()
    }

    pub(crate) fn sequences(self) -> usize {
        self.steps.div_ceil(self.length)
    }

    /// The sequences that hold about this many steps.
    pub(crate) fn sequences_for(self, steps: usize) -> usize {
        steps.div_ceil(self.length)
    }

    /// The picked sequences of some rows that are not read on demand.
    pub(crate) fn pick(self, rows: &Rows, picked: &[usize]) -> Rows {
        // Not the steps themselves: where those fill up the last sequence, they have another past.
        let picked = Vec::from_iter(picked.iter().flat_map(|&sequence| self.rows_of(sequence)));
        match rows {
            Rows::Cpu(column) => Rows::Cpu(Arc::new(column.pick(&picked))),
            Rows::Burn(tiles) => Rows::Burn(tiles.pick(&picked)),
        }
    }

    /// Some values for each step: of the picked sequences, or else of all.
    pub(crate) fn rows<'b>(self, values: impl Into<Observations<'b>>, picked: Option<&[usize]>) -> Rows {
        let values = values.into();
        let size = [self.sequences() * self.length, values.size() / self.steps];
        // They may have been placed for another network.
        let fits = |placed: &&Rows| placed.size() == size && placed.is_for(self.engine, self.length);
        match (values.placed.filter(fits), picked) {
            (Some(placed), None) => placed.clone(),
            (Some(placed @ Rows::Burn(_)), Some(picked)) if !placed.is_on_demand() => {
                self.pick(placed, picked)
            }
            // On the host, a row is quicker to fetch from where its values lie together.
            (_, Some(picked)) => self.rows_from_host(values, Some(&self.steps_in(picked))),
            _ if self.steps == size[0] => self.rows_from_host(values, None),
            _ => self.rows(values, Some(&Vec::from_iter(0..self.sequences()))),
        }
    }

    /// The steps of these sequences, in turn.
    pub(crate) fn steps_in(self, sequences: &[usize]) -> Cow<'_, [usize]> {
        match self.length {
            1 => sequences.into(),
            _ => sequences
                .iter()
                .flat_map(|&sequence| self.rows_of(sequence))
                .map(|row| row % self.steps)
                .collect(),
        }
    }

    fn rows_of(self, sequence: usize) -> Range<usize> {
        sequence * self.length..(sequence + 1) * self.length
    }

    fn rows_from_host(self, values: Observations, steps: Option<&[usize]>) -> Rows {
        let count = steps.map_or(self.steps, <[usize]>::len);
        let width = values.size() / self.steps;
        match values.values {
            Values::Floats(values) => {
                let row = |row: usize| &values[steps.map_or(row, |steps| steps[row]) * width..][..width];
                match self.engine.device() {
                    None => Rows::Cpu(Arc::new(Column::from_rows(count, width, self.length, row))),
                    Some(device) => Rows::Burn(Tiles::upload(
                        count,
                        width,
                        |index, values| values.copy_from_slice(row(index)),
                        device,
                    )),
                }
            }
            Values::Packed(packed) => {
                let packed = packed.clone();
                let steps = steps.map(<[usize]>::to_vec);
                let read = Arc::new(move |row: usize, start: usize, values: &mut [f32]| {
                    packed.read(steps.as_ref().map_or(row, |steps| steps[row]) * width + start, values);
                });
                match self.engine.device() {
                    None => Rows::Cpu(Arc::new(Column::on_demand(count, width, self.length, read))),
                    Some(device) if self.engine.is_gpu() && 4 * count * width <= UPLOADED_PIXEL_BYTES => {
                        Rows::Burn(Tiles::upload(count, width, |row, values| read(row, 0, values), device))
                    }
                    Some(_) => Rows::Burn(Tiles::on_demand(count, width, read)),
                }
            }
        }
    }
}
