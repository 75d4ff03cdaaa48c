use std::sync::Arc;

use rayon::prelude::*;

use crate::TILE;
use crate::buffer::{Buffer, Spares};

/// A value for each row of a batch, stored tile by tile and within a tile feature by feature.
pub struct Column {
    pub(crate) tiles: Buffer,
    pub(crate) rows: usize,
    pub(crate) width: usize,
    /// Where its memory goes back to.
    lender: Option<Arc<Spares>>,
}

impl Column {
    /// The column of `rows` rows of `width` values, where `row(i)` gives each.
    pub fn from_rows<'a>(rows: usize, width: usize, row: impl Fn(usize) -> &'a [f32] + Sync) -> Self {
        /// Below this many tiles, handing work to another thread takes longer than doing it.
        const TILES_PER_TASK: usize = 64;

        let mut column =
            Self { tiles: Buffer::zeros(rows.next_multiple_of(TILE) * width), rows, width, lender: None };
        let tiles = column.tiles.par_chunks_mut(width * TILE).with_min_len(TILES_PER_TASK);
        tiles.enumerate().for_each(|(index, tile)| {
            fill_tile(tile, TILE, (index * TILE..rows.min((index + 1) * TILE)).map(&row));
        });
        column
    }

    /// The values in row-major order.
    pub fn to_rows(&self) -> Vec<f32> {
        let mut values = vec![0.0; self.rows * self.width];
        for (tile, rows) in self.tiles.chunks(self.width * TILE).zip(values.chunks_mut(self.width * TILE)) {
            read_tile(tile, TILE, rows.chunks_mut(self.width));
        }
        values
    }

    /// A column that is yet to be filled, in memory from `spares`.
    pub(crate) fn borrowed(spares: &Arc<Spares>, rows: usize, width: usize) -> Self {
        Self {
            tiles: spares.take(rows.next_multiple_of(TILE) * width),
            rows,
            width,
            lender: Some(spares.clone()),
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
