//! A graph on a Burn device, run tile by tile so that memory stays bounded.

use std::ops::Range;

use burn::backend::ops::FloatTensorOps;
use burn::backend::{Dispatch, DispatchTensor, TensorMetadata};
use burn::tensor::{Device, Tensor, TensorData};
use trpo_cpu::Source;
use trpo_graph::shape::{row_axis, width, with_rows};
use trpo_graph::{Cut, Graph, Op, Reduction, Stage};

use super::Vector;
use crate::Error;

/// Rows in a tile: enough that each operation's fixed cost is small beside its work.
pub(super) const TILE: usize = 8192;

/// The most elements of one value. A graph with wide rows works on a piece of a tile at a time.
pub(super) const MOST_ELEMENTS: usize = 1 << 24;

/// A value for each row, as one tensor for each tile.
#[derive(Clone)]
pub(crate) struct Tiles {
    tensors: Vec<DispatchTensor>,
    /// In place of the tensors: where to read the rows on demand, and their width.
    pub(super) source: Option<(Source, usize)>,
    rows: usize,
}

impl Tiles {
    pub(super) fn from_rows<'a>(
        rows: usize,
        width: usize,
        row: impl Fn(usize) -> &'a [f32],
        device: &Device,
    ) -> Self {
        let tile = |start: usize| {
            let tile: Vec<&[f32]> = (start..rows.min(start + TILE)).map(&row).collect();
            Tensor::<2>::from_data(TensorData::new(tile.concat(), [tile.len(), width]), device)
                .into_dispatch()
        };
        Self { tensors: (0..rows).step_by(TILE).map(tile).collect(), source: None, rows }
    }

    pub(super) fn on_demand(rows: usize, width: usize, source: Source) -> Self {
        Self { tensors: Vec::new(), source: Some((source, width)), rows }
    }

    /// Some rows of one tile.
    fn piece(&self, rows: Range<usize>, device: &Device) -> Tensor<2> {
        let Some((source, width)) = &self.source else {
            let tile = Tensor::<2>::from_dispatch(self.tensors[rows.start / TILE].clone());
            return if tile.dims()[0] == rows.len() {
                tile
            } else {
                tile.narrow(0, rows.start % TILE, rows.len())
            };
        };
        let mut values = vec![0.0; rows.len() * width];
        rows.clone().zip(values.chunks_mut(*width)).for_each(|(row, values)| source(row, 0, values));
        Tensor::from_data(TensorData::new(values, [rows.len(), *width]), device)
    }

    pub(super) fn to_vec(&self) -> Result<Vec<f32>, Error> {
        let tiles = self.tensors.iter().map(|tile| Vector::from(flat(tile.clone())).to_vec());
        Ok(tiles.collect::<Result<Vec<_>, _>>()?.concat())
    }
}

pub(crate) struct Replayed {
    /// Before the cut is a tile's work, which gives its totals and then its per-row outputs.
    parts: Cut,
    reductions: Vec<Reduction>,
    /// The rows in a piece, which divides a tile.
    piece: usize,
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
        let piece = (MOST_ELEMENTS / widest.next_power_of_two()).clamp(1, TILE);
        Ok(Self { parts: graph.cut(&cut), reductions, piece, device: device.clone().without_autodiff() })
    }

    pub(super) fn run(&self, vectors: &[&Vector], columns: &[&Tiles]) -> (Vec<Vector>, Vec<Tiles>) {
        let (Cut { before, after }, device) = (&self.parts, self.device.as_dispatch());
        let rows = columns.first().map_or(0, |column| column.rows);
        let vectors: Vec<_> = vectors.iter().map(|vector| vector.on(&self.device).into_dispatch()).collect();
        let inputs = |graph: &Graph, piece: Range<usize>| -> Vec<DispatchTensor> {
            let (mut vectors, mut columns) = (vectors.iter(), columns.iter());
            let input = |(index, shape): (usize, &Vec<usize>)| {
                let value = match row_axis(shape) {
                    None => vectors.next()?.clone(),
                    Some(_) if graph.nodes().iter().any(|node| node.op == Op::Input(index)) => {
                        columns.next()?.piece(piece.clone(), &self.device).into_dispatch()
                    }
                    // It is never read, so it is not fetched.
                    Some(_) => {
                        return columns.next().map(|_| Tensor::<1>::empty([1], &self.device).into_dispatch());
                    }
                };
                Some(Dispatch::float_reshape(value, with_rows(shape, piece.len()).into()))
            };
            before.inputs().iter().enumerate().filter_map(input).collect()
        };

        let (mut totals, mut first_pieces) = (Vec::new(), Vec::new());
        let mut pieces = vec![Vec::new(); before.outputs().len() - self.reductions.len()];
        for start in (0..rows).step_by(self.piece) {
            let piece = start..rows.min(start + self.piece);
            let mut partial = before.replay::<Dispatch>(inputs(before, piece.clone()), piece.len(), device);
            let per_row = partial.split_off(self.reductions.len());
            for (output, tensor) in pieces.iter_mut().zip(&per_row) {
                output.push(flat(tensor.clone()).reshape([piece.len() as isize, -1]));
            }
            (totals, first_pieces) =
                if start == 0 { (partial, per_row) } else { (self.combine(totals, partial), first_pieces) };
        }
        let tile = |pieces: &[Tensor<2>]| {
            if let [only] = pieces { only.clone() } else { Tensor::cat(pieces.to_vec(), 0) }.into_dispatch()
        };
        let tiles = |pieces: &Vec<_>| Tiles {
            tensors: pieces.chunks(TILE / self.piece).map(tile).collect(),
            source: None,
            rows,
        };
        let outputs = pieces.iter().map(tiles).collect();

        let first = self.piece.min(rows);
        let arguments = inputs(after, 0..first).into_iter().chain(totals).chain(first_pieces).collect();
        let results = after.replay::<Dispatch>(arguments, first, device).into_iter().enumerate();
        let shared = results.filter(|&(index, _)| row_axis(after.output_shape(index)).is_none());
        (shared.map(|(_, tensor)| flat(tensor).into()).collect(), outputs)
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

fn flat(tensor: DispatchTensor) -> Tensor<1> {
    let length = tensor.shape().num_elements();
    Tensor::from_dispatch(Dispatch::float_reshape(tensor, [length].into()))
}
