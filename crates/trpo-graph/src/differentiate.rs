//! Backpropagation as a function from graph to graph.

use burn::backend::capture::CaptureBackend;
use burn::backend::ops::FloatTensorOps;
use burn::backend::{Autodiff, AutodiffBackend};
use burn::tensor::FloatDType;

use crate::import::Origin;
use crate::replay::Kernels;
use crate::trace::record;
use crate::{Builder, Convolution, Error, Graph, ROWS};

/// Burn's autodiff over its recorder: the backward pass is recorded instead of run.
type Tape = Autodiff<CaptureBackend>;

impl Graph {
    /// For the graph of y = f(x), the graph of (x, u) ↦ Jᵀu, where J is the Jacobian in that input.
    ///
    /// The cotangents u, one for each output, follow the original inputs.
    pub fn pullback(&self, input: usize) -> Result<Graph, Error> {
        let inputs = self.inputs().iter().map(Vec::as_slice);
        let shapes: Vec<_> = inputs.chain((0..self.outputs().len()).map(|i| self.output_shape(i))).collect();
        record(&shapes, Origin::Replay, |tensors, device| {
            let mut arguments: Vec<_> = tensors.into_iter().map(Tape::from_inner).collect();
            let cotangents = arguments.split_off(self.inputs().len());
            let leaf = Tape::float_set_require_grad(arguments[input].clone(), true);
            arguments[input] = leaf.clone();

            // The term ⟨x, 0⟩ gives an input that nothing depends on a gradient too.
            let zeros = Tape::float_zeros(shapes[input].to_vec().into(), device, FloatDType::F32);
            let inner_product = |(a, b)| Tape::float_sum(Tape::float_mul(a, b));
            let pairs = self
                .replay_with::<Tape>(
                    arguments,
                    ROWS,
                    device,
                    Kernels {
                        convolve: Convolution::compute_tracked::<CaptureBackend>,
                        ..Kernels::default()
                    },
                )
                .into_iter()
                .zip(cotangents);
            let total = pairs.map(inner_product).fold(inner_product((leaf.clone(), zeros)), Tape::float_add);
            let gradient = Tape::grad(&leaf, &Tape::backward(total));
            gradient.map(|gradient| vec![gradient]).ok_or(Error::Failed("Burn gave no gradient".into()))
        })
    }

    /// For the graph of one output y = f(x), the graph of (x, v) ↦ Jv.
    ///
    /// Jᵀu is linear in u, so its own pullback in u is Jv: backprop of backprop.
    pub fn pushforward(&self, input: usize) -> Result<Graph, Error> {
        let twice = self.pullback(input)?.pullback(self.inputs().len())?;
        let mut builder = Builder::default();
        let mut arguments: Vec<_> = self.inputs().iter().map(|shape| builder.input(shape)).collect();
        arguments.push(builder.full(0.0, self.output_shape(0)));
        arguments.push(builder.input(&self.inputs()[input]));
        let outputs = builder.call(&twice, &arguments);
        Ok(builder.finish(&outputs))
    }
}
