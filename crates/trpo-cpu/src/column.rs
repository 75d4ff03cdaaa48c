use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use crate::buffer::{Buffer, Spares};
use crate::kernel::{Call, Kernel, Matrix};
use crate::{InstructionSet, LINE, TILE};

/// Writes some values of one row, given the row and the index of the first of them.
pub type Source = Arc<dyn Fn(usize, usize, &mut [f32]) + Send + Sync>;

/// A value for each row of a batch, stored tile by tile and within a tile feature by feature.
pub struct Column {
    pub(crate) tiles: Buffer,
    pub(crate) rows: usize,
    pub(crate) width: usize,
    /// Where its memory goes back to.
    lender: Option<Arc<Spares>>,
    /// In place of its tiles.
    pub(crate) source: Option<Source>,
}

/// The rows in each tile of a batch of this many. Most of a full tile would be padding for a few rows, such as
/// a recurrent network's minibatch of sequences.
pub(crate) fn tile_for(rows: usize) -> usize {
    if rows <= LINE { LINE } else { TILE }
}

impl Column {
    /// The column of `rows` rows of `width` values, where `row(i)` gives each.
    pub fn from_rows<'a>(rows: usize, width: usize, row: impl Fn(usize) -> &'a [f32] + Sync) -> Self {
        /// Below this many tiles, handing work to another thread takes longer than doing it.
        const TILES_PER_TASK: usize = 64;

        let lanes = tile_for(rows);
        let mut column = Self {
            tiles: Buffer::zeros(rows.next_multiple_of(lanes) * width),
            rows,
            width,
            lender: None,
            source: None,
        };
        let tiles = column.tiles.par_chunks_mut(width * lanes).with_min_len(TILES_PER_TASK);
        tiles.enumerate().for_each(|(index, tile)| {
            fill_tile(tile, lanes, (index * lanes..rows.min((index + 1) * lanes)).map(&row));
        });
        column
    }

    /// A column that takes no memory, since each tile is read from `source` when a program needs it.
    pub fn on_demand(rows: usize, width: usize, source: Source) -> Self {
        Self { tiles: Buffer::default(), rows, width, lender: None, source: Some(source) }
    }

    /// The number of rows, and of values in each.
    pub fn size(&self) -> [usize; 2] {
        [self.rows, self.width]
    }

    /// The column of the rows with these indices.
    ///
    /// # Panics
    ///
    /// If it is read on demand, or has no such rows.
    pub fn pick(&self, picked: &[usize]) -> Self {
        let lanes = tile_for(self.rows);
        let values = |&row: &usize| {
            let first = (row - row % lanes) * self.width + row % lanes;
            self.tiles[first..].iter().step_by(lanes).take(self.width).copied()
        };
        let values = Vec::from_iter(picked.iter().flat_map(values));
        Self::from_rows(picked.len(), self.width, |row| &values[row * self.width..][..self.width])
    }

    /// Whether it is [read on demand](Self::on_demand).
    pub fn is_on_demand(&self) -> bool {
        self.source.is_some()
    }

    /// The values in row-major order.
    pub fn to_rows(&self) -> Vec<f32> {
        let (mut values, lanes) = (vec![0.0; self.rows * self.width], tile_for(self.rows));
        if let Some(source) = &self.source {
            values.chunks_mut(self.width).enumerate().for_each(|(row, values)| source(row, 0, values));
        }
        for (tile, rows) in self.tiles.chunks(self.width * lanes).zip(values.chunks_mut(self.width * lanes)) {
            read_tile(tile, lanes, rows.chunks_mut(self.width));
        }
        values
    }

    /// A column that is yet to be filled, in memory from `spares`.
    pub(crate) fn borrowed(spares: &Arc<Spares>, rows: usize, width: usize) -> Self {
        Self {
            tiles: spares.take(rows.next_multiple_of(tile_for(rows)) * width),
            rows,
            width,
            lender: Some(spares.clone()),
            source: None,
        }
    }
}

impl Drop for Column {
    fn drop(&mut self) {
        if let Some(lender) = &self.lender {
            lender.give_back(std::mem::take(&mut self.tiles));
        }
    }
}

/// Fills a tile of `lanes` lanes, a multiple of a cache line, with these rows. It transposes by vectors, and reads
/// few enough rows at a time that the processor sees each as a stream to fetch ahead.
pub(crate) fn fetch_tile(
    tile: &mut [f32],
    lanes: usize,
    rows: Range<usize>,
    source: impl Fn(usize, usize, &mut [f32]),
    set: InstructionSet,
) {
    /// An odd number of cache lines, so that a block's rows fall into different cache sets.
    const BLOCK: usize = 31 * LINE;

    assert!(lanes.is_multiple_of(LINE) && rows.len() <= lanes);
    let mut block = [[0.0; BLOCK]; LINE];
    for lane in (0..rows.len()).step_by(LINE) {
        for (index, part) in tile.chunks_mut(BLOCK * lanes).enumerate() {
            let features = part.len() / lanes;
            rows.clone()
                .skip(lane)
                .zip(&mut block)
                .for_each(|(row, values)| source(row, index * BLOCK, &mut values[..features]));
            let (to, from) = (
                Matrix { start: part[lane..].as_mut_ptr(), strides: [lanes, 1] },
                Matrix { start: block.as_mut_ptr().cast(), strides: [1, BLOCK] },
            );
            let call = Call {
                operands: [to, from, to, to, to],
                extent: [features, LINE, 0],
                rows: LINE,
                upcoming: Default::default(),
            };
            // SAFETY: both hold `features` values of a line of rows, and they do not overlap.
            unsafe { Kernel::Copy.run(&call, set) };
        }
    }
}

pub(crate) fn fill_tile<'a>(tile: &mut [f32], lanes: usize, rows: impl Iterator<Item = &'a [f32]>) {
    for (lane, row) in rows.enumerate() {
        row.iter().enumerate().for_each(|(feature, &value)| tile[feature * lanes + lane] = value);
    }
}

pub(crate) fn read_tile<'a>(tile: &[f32], lanes: usize, rows: impl Iterator<Item = &'a mut [f32]>) {
    for (lane, row) in rows.enumerate() {
        row.iter_mut().enumerate().for_each(|(feature, value)| *value = tile[feature * lanes + lane]);
    }
}
