//! A graph on a Burn device, run tile by tile so that memory stays bounded.

use burn::backend::ops::FloatTensorOps;
use burn::backend::{Dispatch, DispatchTensor, TensorMetadata};
use burn::tensor::{Device, Tensor, TensorData};
use trpo_graph::shape::row_axis;
use trpo_graph::{Cut, Graph, Reduction, Stage};

use super::Vector;
use crate::Error;

/// Rows in a tile: enough that each operation's fixed cost is small beside its work.
pub(super) const TILE: usize = 8192;

/// A value for each row, as one tensor for each tile.
#[derive(Clone)]
pub(crate) struct Tiles {
    tensors: Vec<DispatchTensor>,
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
        Self { tensors: (0..rows).step_by(TILE).map(tile).collect(), rows }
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
        Ok(Self { parts: graph.cut(&cut), reductions, device: device.clone().without_autodiff() })
    }

    pub(super) fn run(&self, vectors: &[&Vector], columns: &[&Tiles]) -> (Vec<Vector>, Vec<Tiles>) {
        let (Cut { before, after }, device) = (&self.parts, self.device.as_dispatch());
        let rows = columns.first().map_or(0, |column| column.rows);
        let vectors: Vec<_> = vectors.iter().map(|vector| vector.on(&self.device).into_dispatch()).collect();
        let inputs = |tile: usize| -> Vec<DispatchTensor> {
            let (mut vectors, mut columns) = (vectors.iter(), columns.iter());
            let input = |shape: &Vec<usize>| match row_axis(shape) {
                Some(_) => Some(columns.next()?.tensors[tile].clone()),
                None => Some(Dispatch::float_reshape(vectors.next()?.clone(), shape.clone().into())),
            };
            before.inputs().iter().filter_map(input).collect()
        };

        let mut totals: Vec<DispatchTensor> = Vec::new();
        let mut outputs =
            vec![Tiles { tensors: Vec::new(), rows }; before.outputs().len() - self.reductions.len()];
        for tile in 0..rows.div_ceil(TILE) {
            let mut partial = before.replay::<Dispatch>(inputs(tile), TILE.min(rows - tile * TILE), device);
            for (output, tensor) in outputs.iter_mut().zip(partial.split_off(self.reductions.len())) {
                output.tensors.push(tensor);
            }
            totals = if tile == 0 { partial } else { self.combine(totals, partial) };
        }

        let first_tiles = outputs.iter().map(|output| output.tensors[0].clone());
        let arguments = inputs(0).into_iter().chain(totals).chain(first_tiles).collect();
        let results = after.replay::<Dispatch>(arguments, TILE.min(rows), device).into_iter().enumerate();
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
