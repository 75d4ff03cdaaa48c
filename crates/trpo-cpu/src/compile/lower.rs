//! Turns each node into a view, and the kernel calls that fill it.

use std::collections::HashMap;

use trpo_graph::shape::{row_axis, with_rows};
use trpo_graph::{Error, Graph, Node, Op, Reduction, Stage};

use super::fuse::{Fusion, fuse};
use super::view::{View, coalesce};
use crate::instruction::{Bank, Loop};
use crate::kernel::{Elementwise, Kernel};

/// Memory for one value, not yet placed in its bank.
pub(super) struct Region {
    pub(super) bank: Bank,
    pub(super) length: usize,
}

/// A kernel on views, the result first. It works on their last two axes and repeats over the others.
pub(super) struct Step {
    pub(super) kernel: Kernel,
    pub(super) views: Vec<View>,
    /// The index of the loop that it is in.
    pub(super) within: Option<usize>,
}

impl Step {
    /// The result's two lengths, and the length that is reduced away.
    pub(super) fn extent(&self) -> [usize; 3] {
        let (out, input) = (&self.views[0], &self.views[1]);
        let leading = out.rank() - 2;
        let depth = input.shape[leading + usize::from(matches!(self.kernel, Kernel::Matmul(_)))];
        [out.shape[leading], out.shape[leading + 1], depth]
    }
}

/// A loop whose window moves through a region of the scratch, from which its start counts.
pub(super) struct Sweep {
    pub(super) repeats: Loop,
    pub(super) records: usize,
    pub(super) window: usize,
}

#[derive(Default)]
pub(super) struct Lowered {
    /// What runs before the tiles, in each tile, and after the tiles.
    pub(super) phases: [Vec<Step>; 3],
    pub(super) regions: Vec<Region>,
    pub(super) constants: Vec<(usize, Vec<f32>)>,
    pub(super) totals: Vec<(usize, Reduction)>,
    pub(super) loops: Vec<Sweep>,
}

pub(super) struct Lowering {
    pub(super) lowered: Lowered,
    pub(super) tile: usize,
    /// The rows in each lane: one, but for a scan's body, which has one lane for all its rows.
    pub(super) rows: usize,
    /// The stage of the node at hand, which decides where its steps and its memory go.
    pub(super) stage: Stage,
    /// The loop that it is in.
    pub(super) within: Option<usize>,
    /// Tiles that were transposed, so that each is transposed once.
    pub(super) transposed: HashMap<View, View>,
}

pub(super) fn lower(graph: &Graph, tile: usize) -> Result<Lowered, Error> {
    let mut lowering = Lowering {
        lowered: Lowered::default(),
        tile,
        rows: 1,
        stage: Stage::Shared,
        within: None,
        transposed: HashMap::new(),
    };
    let ports = graph.inputs().iter().enumerate();
    let inputs = Vec::from_iter(
        ports.map(|(index, shape)| lowering.allocate_in(Bank::Port(index), &lowering.shape(shape))),
    );
    lowering.graph(graph, &inputs, &|lowering, index, view| {
        lowering.allocate_in(Bank::Port(inputs.len() + index), &view.shape)
    })?;
    Ok(lowering.lowered)
}

impl Lowering {
    /// Computes a graph from these inputs. `place` says where the output of an index goes.
    pub(super) fn graph(
        &mut self,
        graph: &Graph,
        inputs: &[View],
        place: &dyn Fn(&mut Self, usize, &View) -> View,
    ) -> Result<(), Error> {
        let stages = graph.stages()?;
        let fusions = fuse(graph, &stages);
        let mut views = HashMap::new();
        for (id, node) in graph.nodes().iter().enumerate() {
            let Some(fusion) = &fusions[id] else { continue };
            self.stage = stages[id];
            let shape = self.shape(&node.shape);
            let of = |ids: &[usize]| ids.iter().map(|id| &views[id]).cloned().collect::<Vec<View>>();
            let view = match (fusion, &node.op) {
                (Fusion::Convolution(kind, operands, addend), _) => self.convolution(
                    *kind,
                    operands.map(|id| &views[&id]),
                    addend.map(|id| &views[&id]),
                    &shape,
                ),
                (Fusion::Elementwise(function, operands), _) => {
                    self.elementwise(*function, &of(operands), &shape)
                }
                (Fusion::Product(product), _) => self.product(graph, product, &views, &shape),
                (Fusion::Plain, &Op::Input(index)) => inputs[index].clone(),
                (Fusion::Plain, Op::Scan(scan)) => self.scan(scan, &of(&node.operands))?,
                (Fusion::Plain, _) => self.plain(node, &of(&node.operands), &shape),
            };
            // Written out at once, so that its memory is free again early.
            for (index, _) in graph.outputs().iter().enumerate().filter(|&(_, &output)| output == id) {
                if matches!(self.stage, Stage::Total(_)) {
                    self.stage = Stage::Final;
                }
                let port = place(self, index, &view);
                self.copy(&port, &view);
            }
            views.insert(id, view);
        }
        Ok(())
    }

    pub(super) fn shape(&self, shape: &[usize]) -> Vec<usize> {
        [with_rows(shape, self.rows), vec![if row_axis(shape).is_some() { self.tile } else { 1 }]].concat()
    }

    fn plain(&mut self, node: &Node, x: &[View], shape: &[usize]) -> View {
        match node.op {
            Op::Scalar(value) => self.constant(vec![value.0], shape),
            Op::Constant(ref values) => self.constant(values.iter().map(|bits| bits.0).collect(), shape),
            Op::Expand => x[0].broadcast(shape),
            Op::Permute(ref axes) => x[0].axes(&[axes, &[axes.len()][..]].concat()),
            Op::Slice { axis, start } => x[0].slice(axis, start..start + shape[axis]),
            Op::Reshape => {
                x[0].reshape(shape).unwrap_or_else(|| View::contiguous(self.compact(&x[0]).region, shape))
            }
            Op::Concat(axis) => {
                let (out, mut start) = (self.allocate(shape), 0);
                for part in x {
                    self.copy(&out.slice(axis, start..start + part.shape[axis]), part);
                    start += part.shape[axis];
                }
                out
            }
            Op::Reduce(reduction, _) if matches!(self.stage, Stage::Total(_)) => {
                let out = self.allocate_total(reduction, shape);
                self.emit(Kernel::ReduceRows(reduction), vec![out.broadcast(&x[0].shape), x[0].clone()]);
                out
            }
            Op::Reduce(reduction, axis) => self.reduce(reduction, &x[0], axis, shape),
            Op::Input(_)
            | Op::Scan(_)
            | Op::Unary(_)
            | Op::Binary(_)
            | Op::Select
            | Op::Matmul
            | Op::Convolution(_) => {
                unreachable!("it has a lowering of its own")
            }
        }
    }

    fn elementwise(&mut self, function: Elementwise, inputs: &[View], shape: &[usize]) -> View {
        let out = self.allocate(shape);
        let mut views = vec![out.clone()];
        for input in inputs {
            views.push(self.vectorizable(input, vector_axis(shape)).broadcast(shape));
        }
        self.emit(Kernel::Elementwise(function), coalesce(&views, 2));
        out
    }

    fn reduce(&mut self, reduction: Reduction, input: &View, axis: usize, shape: &[usize]) -> View {
        let lanes = shape.len() - 1;
        let (input, out) = (self.vectorizable(input, lanes), self.allocate(shape));
        let order: Vec<usize> = (0..lanes).filter(|&other| other != axis).chain([axis, lanes]).collect();
        self.emit(Kernel::Reduce(reduction), vec![out.axes(&order), input.axes(&order)]);
        out
    }

    /// `view`, or a copy of it if kernels cannot read it by vectors along `axis`.
    pub(super) fn vectorizable(&mut self, view: &View, axis: usize) -> View {
        if view.runs_along(axis) { view.clone() } else { self.compact(view) }
    }

    /// A contiguous copy.
    pub(super) fn compact(&mut self, view: &View) -> View {
        let out = self.allocate(&view.shape);
        self.copy(&out, view);
        out
    }

    pub(super) fn copy(&mut self, to: &View, from: &View) {
        self.emit(Kernel::Copy, coalesce(&[to.clone(), from.clone()], 2));
    }

    pub(super) fn emit(&mut self, kernel: Kernel, views: Vec<View>) {
        let phase = match self.stage {
            Stage::Shared => 0,
            Stage::PerRow | Stage::Total(_) => 1,
            Stage::Final => 2,
        };
        self.lowered.phases[phase].push(Step { kernel, views, within: self.within.filter(|_| phase == 1) });
    }

    pub(super) fn allocate(&mut self, shape: &[usize]) -> View {
        let in_tile = matches!(self.stage, Stage::PerRow | Stage::Total(_));
        self.allocate_in(if in_tile { Bank::Scratch } else { Bank::Shared }, shape)
    }

    pub(super) fn allocate_total(&mut self, reduction: Reduction, shape: &[usize]) -> View {
        let view = self.allocate_in(Bank::Totals, shape);
        self.lowered.totals.push((view.region, reduction));
        view
    }

    pub(super) fn constant(&mut self, values: Vec<f32>, shape: &[usize]) -> View {
        let view = self.allocate_in(Bank::Constants, shape);
        self.lowered.constants.push((view.region, values));
        view
    }

    pub(super) fn allocate_in(&mut self, bank: Bank, shape: &[usize]) -> View {
        self.lowered.regions.push(Region { bank, length: shape.iter().product() });
        View::contiguous(self.lowered.regions.len() - 1, shape)
    }
}

/// The axis that vectors run along in a contiguous value: the lanes, unless there is only one.
fn vector_axis(shape: &[usize]) -> usize {
    shape.iter().rposition(|&length| length != 1).unwrap_or(0)
}
