//! Runs a graph on a Burn backend, one operation at a time. Evaluation on a device and
//! differentiation both go through this one interpreter.

use burn::backend::tensor::{BoolTensor, FloatTensor};
use burn::backend::{Backend, BackendTypes, get_or_init_device_settings};
use burn::tensor::{BoolDType, FloatDType, TensorData};

use crate::long_axes::{matmul_in_stages, narrow};
use crate::shape::with_rows;
use crate::{Binary, Bits, Convolution, Graph, Node, Op, Reduction, Unary};

impl Graph {
    /// The outputs for `inputs` that have `rows` rows.
    pub fn replay<B: Backend>(
        &self,
        inputs: Vec<FloatTensor<B>>,
        rows: usize,
        device: &B::Device,
    ) -> Vec<FloatTensor<B>> {
        self.replay_with::<B>(inputs, rows, device, &Kernels::default())
    }

    /// The same, in the operations that suit a GPU.
    pub fn replay_on_gpu<B: Backend>(
        &self,
        inputs: Vec<FloatTensor<B>>,
        rows: usize,
        device: &B::Device,
    ) -> Vec<FloatTensor<B>> {
        let kernels = Kernels {
            matmul: matmul_in_stages::<B>,
            reduce: Reduction::in_stages::<B>,
            ..Kernels::default()
        };
        self.replay_with::<B>(inputs, rows, device, &kernels)
    }

    pub(crate) fn replay_with<B: Backend>(
        &self,
        inputs: Vec<FloatTensor<B>>,
        rows: usize,
        device: &B::Device,
        kernels: &Kernels<B>,
    ) -> Vec<FloatTensor<B>> {
        let values = Vec::with_capacity(self.nodes().len());
        let mut replay =
            Replay::<B> { graph: self, inputs, rows, device, kernels, values, reads_left: self.use_counts() };
        for node in self.nodes() {
            // Most scalars are passed as numbers and never become tensors.
            let value = (!matches!(node.op, Op::Scalar(_))).then(|| replay.compute(node));
            replay.values.push(value);
        }
        self.outputs().iter().map(|&id| replay.read(id)).collect()
    }
}

type Convolve<B> =
    fn(Convolution, [FloatTensor<B>; 2], &[usize], &<B as BackendTypes>::Device) -> FloatTensor<B>;

/// The operations that can be done in more than one way.
pub(crate) struct Kernels<B: Backend> {
    pub(crate) convolve: Convolve<B>,
    pub(crate) matmul: fn(FloatTensor<B>, FloatTensor<B>) -> FloatTensor<B>,
    pub(crate) reduce: fn(Reduction, FloatTensor<B>, usize) -> FloatTensor<B>,
}

impl<B: Backend> Default for Kernels<B> {
    fn default() -> Self {
        Self { convolve: Convolution::compute::<B>, matmul: B::float_matmul, reduce: Reduction::at_once::<B> }
    }
}

struct Replay<'a, B: Backend> {
    graph: &'a Graph,
    inputs: Vec<FloatTensor<B>>,
    rows: usize,
    device: &'a B::Device,
    kernels: &'a Kernels<B>,
    values: Vec<Option<FloatTensor<B>>>,
    reads_left: Vec<usize>,
}

impl<B: Backend> Replay<'_, B> {
    /// A node's value. Its last reader takes it, so that the backend can work in place.
    fn read(&mut self, id: usize) -> FloatTensor<B> {
        self.reads_left[id] -= 1;
        let value = if self.reads_left[id] == 0 { self.values[id].take() } else { self.values[id].clone() };
        value.unwrap_or_else(|| self.compute(&self.graph.nodes()[id]))
    }

    /// A value through which no gradient flows. Burn's `detach` would leave a leaf tracked.
    fn untracked(&mut self, id: usize) -> FloatTensor<B> {
        B::float_set_require_grad(self.read(id), false)
    }

    fn scalar(&self, id: usize) -> Option<f32> {
        match self.graph.nodes()[id].op {
            Op::Scalar(Bits(value)) => Some(value),
            _ => None,
        }
    }

    fn compute(&mut self, node: &Node) -> FloatTensor<B> {
        let (x, shape) = (&node.operands, with_rows(&node.shape, self.rows));
        match node.op {
            Op::Input(index) => self.inputs[index].clone(),
            Op::Scalar(Bits(value)) => {
                B::float_full(shape.into(), value.into(), self.device, FloatDType::F32)
            }
            Op::Constant(ref values) => B::float_from_data(
                TensorData::new(values.iter().map(|bits| bits.0).collect(), shape),
                self.device,
            ),
            // Untracked, because Burn would pass on the gradient times zero.
            Op::Unary(Unary::Sign) => B::float_sign(self.untracked(x[0])),
            Op::Unary(function) => function.replay::<B>(self.read(x[0])),
            Op::Binary(function) => self.binary(function, x[0], x[1], &shape),
            Op::Select => {
                let [condition, then, otherwise] = [0, 1, 2].map(|i| self.expanded(x[i], &shape));
                B::float_mask_where(
                    otherwise,
                    B::float_greater_elem(condition, 0.5.into(), self.truth()),
                    then,
                )
            }
            Op::Matmul => (self.kernels.matmul)(self.read(x[0]), self.read(x[1])),
            Op::Convolution(kind) => {
                (self.kernels.convolve)(kind, [self.read(x[0]), self.read(x[1])], &shape, self.device)
            }
            Op::Reduce(Reduction::Sum, axis) => (self.kernels.reduce)(Reduction::Sum, self.read(x[0]), axis),
            Op::Reduce(Reduction::Max, axis) => {
                (self.kernels.reduce)(Reduction::Max, self.untracked(x[0]), axis)
            }
            Op::Reshape => B::float_reshape(self.read(x[0]), shape.into()),
            Op::Expand => self.expanded(x[0], &shape),
            Op::Permute(ref axes) => B::float_permute(self.read(x[0]), axes),
            Op::Slice { axis, start } => narrow::<B>(self.read(x[0]), axis, start..start + shape[axis]),
            Op::Concat(axis) => B::float_cat(x.iter().map(|&id| self.read(id)).collect(), axis),
            Op::Scan(ref scan) => {
                let operands = x.iter().map(|&id| self.read(id)).collect();
                scan.replay::<B>(operands, self.rows, self.device, self.kernels)
            }
        }
    }

    fn binary(&mut self, function: Binary, a: usize, b: usize, shape: &[usize]) -> FloatTensor<B> {
        match (function, self.scalar(b)) {
            (Binary::Add, Some(b)) => B::float_add_scalar(self.read(a), b.into()),
            (Binary::Sub, Some(b)) => B::float_sub_scalar(self.read(a), b.into()),
            (Binary::Mul, Some(b)) => B::float_mul_scalar(self.read(a), b.into()),
            (Binary::Pow, Some(b)) => B::float_powf_scalar(self.read(a), b.into()),
            (Binary::Add, _) => B::float_add(self.read(a), self.read(b)),
            (Binary::Sub, _) => B::float_sub(self.read(a), self.read(b)),
            (Binary::Mul, _) => B::float_mul(self.read(a), self.read(b)),
            (Binary::Div, _) => B::float_div(self.read(a), self.read(b)),
            (Binary::Pow, _) => B::float_powf(self.expanded(a, shape), self.expanded(b, shape)),
            (Binary::Greater, _) => self.compare(B::float_greater, a, b, shape),
            (Binary::GreaterEqual, _) => self.compare(B::float_greater_equal, a, b, shape),
            (Binary::Equal, _) => self.compare(B::float_equal, a, b, shape),
        }
    }

    fn compare(
        &mut self,
        comparison: fn(FloatTensor<B>, FloatTensor<B>, BoolDType) -> BoolTensor<B>,
        a: usize,
        b: usize,
        shape: &[usize],
    ) -> FloatTensor<B> {
        let holds = comparison(self.expanded(a, shape), self.expanded(b, shape), self.truth());
        B::bool_into_float(holds, FloatDType::F32)
    }

    fn expanded(&mut self, id: usize, shape: &[usize]) -> FloatTensor<B> {
        let value = self.read(id);
        let fits = with_rows(&self.graph.nodes()[id].shape, self.rows) == shape;
        if fits { value } else { B::float_expand(value, shape.to_vec().into()) }
    }

    fn truth(&self) -> BoolDType {
        get_or_init_device_settings::<B>(self.device).bool_dtype
    }
}
