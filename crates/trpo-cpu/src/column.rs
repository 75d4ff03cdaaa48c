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
    /// The rows in a tile.
    pub(crate) lanes: usize,
    sequence_length: usize,
    /// Where its memory goes back to.
    lender: Option<Arc<Spares>>,
    /// In place of its tiles.
    pub(crate) source: Option<Source>,
}

/// The rows in a full tile, which holds whole sequences of this length.
pub fn full_tile(sequence_length: usize) -> usize {
    match sequence_length {
        1 => TILE,
        // A scan reads its weights once for each step of a tile, so more sequences should share that. With a
        // power of two of lanes, a value's features would crowd the same cache sets.
        length => (3 * TILE / length).max(1) * length,
    }
}

/// The rows in each tile of a batch of this many. For a few rows, most of a full tile would be padding.
fn tile_for(rows: usize, sequence_length: usize) -> usize {
    match sequence_length {
        1 if rows <= LINE => LINE,
        1 => TILE,
        length => full_tile(length).min(rows.max(1).next_multiple_of(length)),
    }
}

impl Column {
    /// The column of `rows` rows of `width` values, where `row(i)` gives each. No tile divides a sequence.
    pub fn from_rows<'a>(
        rows: usize,
        width: usize,
        sequence_length: usize,
        row: impl Fn(usize) -> &'a [f32] + Sync,
    ) -> Self {
        /// Below this many tiles, handing work to another thread takes longer than doing it.
        const TILES_PER_TASK: usize = 64;

        let mut column = Self::empty(rows, width, sequence_length);
        column.tiles = Buffer::zeros(column.padded_length());
        let lanes = column.lanes;
        let tiles = column.tiles.par_chunks_mut(width * lanes).with_min_len(TILES_PER_TASK);
        tiles.enumerate().for_each(|(index, tile)| {
            fill_tile(tile, lanes, (index * lanes..rows.min((index + 1) * lanes)).map(&row));
        });
        column
    }

    /// A column that takes no memory, since each tile is read from `source` when a program needs it.
    pub fn on_demand(rows: usize, width: usize, sequence_length: usize, source: Source) -> Self {
        let mut column = Self::empty(rows, width, sequence_length);
        column.source = Some(source);
        column
    }

    /// Whether it was made for sequences of this length.
    pub fn holds_sequences_of(&self, length: usize) -> bool {
        self.sequence_length == length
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
        let lanes = self.lanes;
        let values = |&row: &usize| {
            let first = (row - row % lanes) * self.width + row % lanes;
            self.tiles[first..].iter().step_by(lanes).take(self.width).copied()
        };
        let values = Vec::from_iter(picked.iter().flat_map(values));
        let row = |row: usize| &values[row * self.width..][..self.width];
        Self::from_rows(picked.len(), self.width, self.sequence_length, row)
    }

    /// Whether it is [read on demand](Self::on_demand).
    pub fn is_on_demand(&self) -> bool {
        self.source.is_some()
    }

    /// The values in row-major order.
    pub fn to_rows(&self) -> Vec<f32> {
        let mut values = vec![0.0; self.rows * self.width];
        let lanes = self.lanes;
        if let Some(source) = &self.source {
            values.chunks_mut(self.width).enumerate().for_each(|(row, values)| source(row, 0, values));
        }
        for (tile, rows) in self.tiles.chunks(self.width * lanes).zip(values.chunks_mut(self.width * lanes)) {
            read_tile(tile, lanes, rows.chunks_mut(self.width));
        }
        values
    }

    /// A column of the same rows that is yet to be filled, in memory from `spares`.
    pub(crate) fn sibling(&self, width: usize, spares: &Arc<Spares>) -> Self {
        let mut column = Self::empty(self.rows, width, self.sequence_length);
        column.tiles = spares.take(column.padded_length());
        column.lender = Some(spares.clone());
        column
    }

    fn empty(rows: usize, width: usize, sequence_length: usize) -> Self {
        let lanes = tile_for(rows, sequence_length);
        Self { tiles: Buffer::default(), rows, width, lanes, sequence_length, lender: None, source: None }
    }

    fn padded_length(&self) -> usize {
        self.rows.next_multiple_of(self.lanes) * self.width
    }
}

impl Drop for Column {
    fn drop(&mut self) {
        if let Some(lender) = &self.lender {
            lender.give_back(std::mem::take(&mut self.tiles));
        }
    }
}

/// Fills a tile of `lanes` lanes with these rows. It transposes by vectors, and reads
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

    assert!(rows.len() <= lanes);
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
                extent: [features, LINE.min(lanes - lane), 0],
                rows: LINE,
                upcoming: Default::default(),
            };
            // SAFETY: both hold `features` values of that many rows, and they do not overlap.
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
