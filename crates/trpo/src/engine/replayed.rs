//! A graph on a Burn device, run tile by tile so that memory stays bounded.

use std::ops::Range;

use burn::backend::ops::FloatTensorOps;
use burn::backend::{Dispatch, DispatchTensor, TensorMetadata};
use burn::tensor::{Device, Tensor};
use trpo_graph::shape::{row_axis, width, with_rows};
use trpo_graph::{Cut, Graph, Op, Reduction, Stage};

use super::tiles::{Tiles, tile_rows};
use super::{Vector, is_gpu};
use crate::Error;

pub(crate) struct Replayed {
    /// Before the cut is a tile's work, which gives its totals and then its per-row outputs.
    parts: Cut,
    reductions: Vec<Reduction>,
    tile_rows: usize,
    device: Device,
}

impl Replayed {
    pub(super) fn new(graph: &Graph, device: &Device) -> Result<Self, Error> {
        let stages = graph.stages()?;
        let totals = stages.iter().enumerate().filter_map(|(id, stage)| match stage {
            Stage::Total(reduction) => Some((id, *reduction)),
            _ => None,
        });
        let (mut cut, reductions): (Vec<_>, _) = totals.unzip();
        cut.extend(graph.outputs().iter().filter(|&&id| stages[id] == Stage::PerRow));
        let per_row = graph.nodes().iter().filter(|node| row_axis(&node.shape).is_some());
        let widest = per_row.map(|node| width(&node.shape)).max().unwrap_or(1);
        let sequence = graph.sequence_length();
        Ok(Self {
            parts: graph.cut(&cut),
            reductions,
            tile_rows: (tile_rows(widest, device) / sequence).max(1) * sequence,
            device: device.clone(),
        })
    }

    pub(super) fn run(&self, vectors: &[&Vector], columns: &[&Tiles]) -> (Vec<Vector>, Vec<Tiles>) {
        let Cut { before, after } = &self.parts;
        let rows = columns.first().map_or(0, |column| column.rows);
        let vectors: Vec<_> = vectors.iter().map(|vector| vector.on(&self.device).into_dispatch()).collect();

        let (mut totals, mut first_tile) = (Vec::new(), Vec::new());
        let mut outputs = vec![Vec::new(); before.outputs().len() - self.reductions.len()];
        for start in (0..rows).step_by(self.tile_rows) {
            let tile = start..rows.min(start + self.tile_rows);
            let mut partial = self.replay(before, self.inputs(before, &vectors, columns, &tile), tile.len());
            let per_row = partial.split_off(self.reductions.len());
            for (index, (output, tensor)) in outputs.iter_mut().zip(&per_row).enumerate() {
                output.push(into_rows(
                    tensor.clone(),
                    before.output_shape(self.reductions.len() + index),
                    tile.len(),
                ));
            }
            (totals, first_tile) =
                if start == 0 { (partial, per_row) } else { (self.combine(totals, partial), first_tile) };
        }

        let first = 0..self.tile_rows.min(rows);
        let arguments = [self.inputs(after, &vectors, columns, &first), totals, first_tile].concat();
        let results = self.replay(after, arguments, first.len()).into_iter().enumerate();
        let shared = results.filter(|&(index, _)| row_axis(after.output_shape(index)).is_none());
        (
            shared.map(|(_, tensor)| flat(tensor).into()).collect(),
            outputs.into_iter().map(Tiles::of).collect(),
        )
    }

    /// The whole graph's inputs for one tile, as one part of it needs them.
    fn inputs(
        &self,
        part: &Graph,
        vectors: &[DispatchTensor],
        columns: &[&Tiles],
        tile: &Range<usize>,
    ) -> Vec<DispatchTensor> {
        let (mut vectors, mut columns) = (vectors.iter(), columns.iter());
        let input = |(index, shape): (usize, &Vec<usize>)| {
            Some(match row_axis(shape) {
                None => Dispatch::float_reshape(vectors.next()?.clone(), shape.clone().into()),
                Some(_) if part.nodes().iter().any(|node| node.op == Op::Input(index)) => {
                    from_rows(columns.next()?.range(tile.clone(), &self.device), shape)
                }
                // It is never read, so it is not fetched.
                Some(_) => columns.next().map(|_| Tensor::<1>::empty([1], &self.device).into_dispatch())?,
            })
        };
        self.parts.before.inputs().iter().enumerate().filter_map(input).collect()
    }

    fn replay(&self, part: &Graph, inputs: Vec<DispatchTensor>, rows: usize) -> Vec<DispatchTensor> {
        let replay =
            if is_gpu(&self.device) { Graph::replay_on_gpu::<Dispatch> } else { Graph::replay::<Dispatch> };
        replay(part, inputs, rows, self.device.as_dispatch())
    }

    fn combine(&self, totals: Vec<DispatchTensor>, partial: Vec<DispatchTensor>) -> Vec<DispatchTensor> {
        let combine = |((a, b), reduction): ((DispatchTensor, DispatchTensor), &Reduction)| match reduction {
            Reduction::Sum => Dispatch::float_add(a, b),
            Reduction::Max => {
                Dispatch::float_reshape(flat(a.clone()).max_pair(flat(b)).into_dispatch(), a.shape())
            }
        };
        totals.into_iter().zip(partial).zip(&self.reductions).map(combine).collect()
    }
}

/// A value of this shape as a matrix with its rows first, which any program can cut into tiles of its own.
fn into_rows(value: DispatchTensor, shape: &[usize], rows: usize) -> Tensor<2> {
    let value = rows_swapped_with_first_axis(value, shape);
    Tensor::from_dispatch(Dispatch::float_reshape(value, [rows, width(shape)].into()))
}

fn from_rows(rows: Tensor<2>, shape: &[usize]) -> DispatchTensor {
    let mut swapped = with_rows(shape, rows.dims()[0]);
    swapped.swap(0, row_axis(shape).unwrap_or(0));
    rows_swapped_with_first_axis(Dispatch::float_reshape(rows.into_dispatch(), swapped.into()), shape)
}

fn rows_swapped_with_first_axis(value: DispatchTensor, shape: &[usize]) -> DispatchTensor {
    match row_axis(shape) {
        Some(axis @ 1..) => Dispatch::float_swap_dims(value, 0, axis),
        _ => value,
    }
}

fn flat(tensor: DispatchTensor) -> Tensor<1> {
    let length = tensor.shape().num_elements();
    Tensor::from_dispatch(Dispatch::float_reshape(tensor, [length].into()))
}

#[cfg(test)]
mod tests {
    use trpo_graph::{ROWS, trace};

    use super::*;

    #[test]
    fn a_value_with_its_rows_last_passes_between_tiles_of_any_size() {
        let (device, values) = (Device::flex(), Vec::from_iter((0..30).map(|x| x as f32)));
        let transpose = |shape: [usize; 2], tile_rows, rows: &Tiles| {
            let graph = trace(&[&shape], |inputs| vec![inputs.get::<2>(0).transpose() + 1.0]).unwrap();
            Replayed { tile_rows, ..Replayed::new(&graph, &device).unwrap() }.run(&[], &[rows]).1.remove(0)
        };
        let rows = Tiles::upload(10, 3, |row, place| place.copy_from_slice(&values[3 * row..][..3]), &device);
        for [first, second] in [[2, 8], [8, 2]] {
            let back = transpose([3, ROWS], second, &transpose([ROWS, 3], first, &rows));
            assert_eq!(back.to_vec().unwrap(), Vec::from_iter(values.iter().map(|x| x + 2.0)));
        }
    }
}
