//! Moves rows to an engine.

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

    fn is_for(&self, engine: &Engine) -> bool {
        match self {
            Self::Cpu(_) => engine.device().is_none(),
            Self::Burn(tiles) => engine.device().is_some_and(|device| tiles.suits(device)),
        }
    }

    pub(crate) fn is_on_demand(&self) -> bool {
        match self {
            Self::Cpu(column) => column.is_on_demand(),
            Self::Burn(tiles) => tiles.source.is_some(),
        }
    }

    /// The rows with these indices, of some that are not read on demand.
    pub(crate) fn pick(&self, picked: &[usize]) -> Self {
        match self {
            Self::Cpu(column) => Self::Cpu(Arc::new(column.pick(picked))),
            Self::Burn(tiles) => Self::Burn(tiles.pick(picked)),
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
        // They may have been placed for another network.
        let fits = |placed: &&Rows| placed.size() == [self.sequences(), width] && placed.is_for(self.engine);
        match (values.placed.filter(fits), picked) {
            (Some(placed), None) => placed.clone(),
            (Some(placed @ Rows::Burn(_)), Some(picked)) if !placed.is_on_demand() => placed.pick(picked),
            // On the host, a row is quicker to fetch from where its values lie together.
            _ => self.rows_from_host(values.values, picked, count, width),
        }
    }

    fn rows_from_host(self, values: Values, picked: Option<&[usize]>, count: usize, width: usize) -> Rows {
        match values {
            Values::Floats(values) => {
                let (whole, rest) = values.split_at(values.len() - values.len() % width);
                let last = Vec::from_iter(
                    rest.iter().chain(values.iter().cycle()).take(width * rest.len().min(1)).copied(),
                );
                let row = |row: usize| {
                    let start = picked.map_or(row, |picked| picked[row]) * width;
                    whole.get(start..start + width).unwrap_or(&last)
                };
                match self.engine.device() {
                    None => Rows::Cpu(Arc::new(Column::from_rows(count, width, row))),
                    Some(device) => Rows::Burn(Tiles::upload(
                        count,
                        width,
                        |index, values| values.copy_from_slice(row(index)),
                        device,
                    )),
                }
            }
            Values::Packed(packed) => {
                let (packed, picked) = (packed.clone(), picked.map(<[usize]>::to_vec));
                let read = Arc::new(move |row: usize, start: usize, values: &mut [f32]| {
                    packed.read(picked.as_ref().map_or(row, |picked| picked[row]) * width + start, values);
                });
                match self.engine.device() {
                    None => Rows::Cpu(Arc::new(Column::on_demand(count, width, read))),
                    Some(device) if self.engine.is_gpu() && 4 * count * width <= UPLOADED_PIXEL_BYTES => {
                        Rows::Burn(Tiles::upload(count, width, |row, values| read(row, 0, values), device))
                    }
                    Some(_) => Rows::Burn(Tiles::on_demand(count, width, read)),
                }
            }
        }
    }
}
