//! A batch's rows on a Burn device, in tensors that are small enough for any adapter.

use std::ops::Range;

use burn::tensor::{Device, Tensor};
use trpo_cpu::Source;

use super::is_gpu;
use super::transfer::{read, upload, upload_indices};
use crate::Error;

/// The most elements of one tensor: 64 MiB, which is half of what WebGPU promises for a buffer.
pub(super) const MOST_ELEMENTS: usize = 1 << 24;

/// The rows that a device works on at once. It is a power of two, so that tiles of any two programs nest.
pub(super) fn tile_rows(width: usize, device: &Device) -> usize {
    // Enough that each operation's fixed cost is small beside its work.
    let enough = if is_gpu(device) { 1 << 18 } else { 1 << 13 };
    rows_that_fit(width).min(enough)
}

fn rows_that_fit(width: usize) -> usize {
    (MOST_ELEMENTS / width.next_power_of_two()).max(1)
}

/// A value for each row. Clones share their memory.
#[derive(Clone)]
pub(crate) struct Tiles {
    /// Each has as many rows as the first, except the last.
    tensors: Vec<Tensor<2>>,
    /// In place of the tensors: where to read the rows on demand.
    pub(super) source: Option<Source>,
    pub(super) rows: usize,
    pub(super) width: usize,
}

impl Tiles {
    /// Uploads the rows that `write` gives.
    pub(super) fn upload(
        rows: usize,
        width: usize,
        write: impl Fn(usize, &mut [f32]),
        device: &Device,
    ) -> Self {
        let size = rows_that_fit(width);
        let tile = |start: usize| upload_rows(start..rows.min(start + size), width, &write, device);
        Self::of((0..rows).step_by(size).map(tile).collect())
    }

    pub(super) fn on_demand(rows: usize, width: usize, source: Source) -> Self {
        Self { tensors: Vec::new(), source: Some(source), rows, width }
    }

    pub(super) fn of(tensors: Vec<Tensor<2>>) -> Self {
        let (rows, width) = (tensors.iter().map(|tile| tile.dims()[0]).sum(), tensors[0].dims()[1]);
        Self { tensors, source: None, rows, width }
    }

    pub(super) fn suits(&self, device: &Device) -> bool {
        self.tensors.first().is_none_or(|tensor| tensor.device() == *device)
    }

    /// Some consecutive rows.
    pub(super) fn range(&self, rows: Range<usize>, device: &Device) -> Tensor<2> {
        if let Some(source) = &self.source {
            return upload_rows(rows, self.width, |row, values| source(row, 0, values), device);
        }
        let size = self.tensors[0].dims()[0];
        let part = |index: usize| {
            let (tile, first) = (self.tensors[index].clone(), index * size);
            let (start, end) = (rows.start.max(first), rows.end.min(first + size));
            if end - start == tile.dims()[0] { tile } else { tile.narrow(0, start - first, end - start) }
        };
        join((rows.start / size..rows.end.div_ceil(size)).map(part).collect())
    }

    /// The rows with these indices, gathered on the device.
    pub(super) fn pick(&self, picked: &[usize]) -> Self {
        let (size, device) = (self.tensors[0].dims()[0], &self.tensors[0].device());
        let select = |rows: &[usize]| {
            let indices = upload_indices(rows.iter().map(|row| row % size), device);
            self.tensors[rows[0] / size].clone().select(0, indices)
        };
        let tile = |rows: &[usize]| {
            if self.tensors.len() == 1 {
                return select(rows);
            }
            // Tensor by tensor, and then back into the order asked for.
            let mut sorted = rows.to_vec();
            sorted.sort_unstable();
            let gathered = join(sorted.chunk_by(|a, b| a / size == b / size).map(select).collect());
            let places = rows.iter().map(|row| sorted.partition_point(|other| other < row));
            gathered.select(0, upload_indices(places, device))
        };
        Self::of(picked.chunks(rows_that_fit(self.width)).map(tile).collect())
    }

    pub(super) fn to_vec(&self) -> Result<Vec<f32>, Error> {
        let together = (rows_that_fit(self.width) / self.tensors[0].dims()[0]).max(1);
        Ok(self
            .tensors
            .chunks(together)
            .map(|tensors| read(join(tensors.to_vec())))
            .collect::<Result<Vec<_>, _>>()?
            .concat())
    }
}

fn upload_rows(
    rows: Range<usize>,
    width: usize,
    write: impl Fn(usize, &mut [f32]),
    device: &Device,
) -> Tensor<2> {
    let (shape, mut values) = ([rows.len(), width], vec![0.0; rows.len() * width]);
    rows.zip(values.chunks_mut(width)).for_each(|(row, values)| write(row, values));
    upload(values, shape, device)
}

fn join(mut parts: Vec<Tensor<2>>) -> Tensor<2> {
    if parts.len() == 1 { parts.remove(0) } else { Tensor::cat(parts, 0) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_found_across_tensors() {
        let device = &Device::flex();
        let tile = |rows| upload_rows(rows, 2, |row, values| values.fill(row as f32), device);
        let tiles = Tiles::of(vec![tile(0..4), tile(4..8), tile(8..10)]);
        let twice = |rows: &[usize]| Vec::from_iter(rows.iter().flat_map(|&row| [row as f32; 2]));
        assert_eq!(read(tiles.range(3..9, device)).unwrap(), twice(&[3, 4, 5, 6, 7, 8]));
        let picked = [9, 0, 5, 9, 4, 1];
        assert_eq!(tiles.pick(&picked).to_vec().unwrap(), twice(&picked));
    }
}
