//! Backpropagation as a function from graph to graph.

use burn::backend::capture::CaptureBackend;
use burn::backend::ops::FloatTensorOps;
use burn::backend::{Autodiff, AutodiffBackend};
use burn::tensor::FloatDType;

use crate::import::Origin;
use crate::replay::Kernels;
use crate::trace::record;
use crate::{Builder, Convolution, Error, Graph, Id, Op, ROWS};

/// Burn's autodiff over its recorder: the backward pass is recorded instead of run.
type Tape = Autodiff<CaptureBackend>;

impl Graph {
    /// For the graph of y = f(x), the graph of (x, u) ↦ Jᵀu, where J is the Jacobian in that input.
    ///
    /// The cotangents u, one for each output, follow the original inputs.
    pub fn pullback(&self, input: usize) -> Result<Graph, Error> {
        if self.scans().next().is_some() {
            self.pullback_through_time(input)
        } else {
            self.pullbacks(&[input])
        }
    }

    /// The same in several inputs at once, with an output for each, of a graph that has no scan.
    pub(crate) fn pullbacks(&self, varied: &[usize]) -> Result<Graph, Error> {
        let inputs = self.inputs().iter().map(Vec::as_slice);
        let shapes: Vec<_> = inputs.chain((0..self.outputs().len()).map(|i| self.output_shape(i))).collect();
        record(&shapes, Origin::Replay, |tensors, device| {
            let mut arguments: Vec<_> = tensors.into_iter().map(Tape::from_inner).collect();
            let cotangents = arguments.split_off(self.inputs().len());
            for &input in varied {
                arguments[input] = Tape::float_set_require_grad(arguments[input].clone(), true);
            }
            let leaves = Vec::from_iter(varied.iter().map(|&input| arguments[input].clone()));

            // The term ⟨x, 0⟩ gives an input that nothing depends on a gradient too.
            let zeros =
                |&input: &usize| Tape::float_zeros(shapes[input].to_vec().into(), device, FloatDType::F32);
            let idle = Vec::from_iter(leaves.iter().cloned().zip(varied.iter().map(zeros)));
            let kernels =
                Kernels { convolve: Convolution::compute_tracked::<CaptureBackend>, ..Kernels::default() };
            let outputs = self.replay_with::<Tape>(arguments, ROWS, device, &kernels);
            let pairs = idle.into_iter().chain(outputs.into_iter().zip(cotangents));
            let total = pairs.map(|(a, b)| Tape::float_sum(Tape::float_mul(a, b))).reduce(Tape::float_add);
            let gradients = total.map(Tape::backward);
            let gradients: Option<_> =
                leaves.iter().map(|leaf| Tape::grad(leaf, gradients.as_ref()?)).collect();
            gradients.ok_or(Error::Failed("Burn gave no gradient".into()))
        })
    }

    /// Backpropagation through time, for which Burn differentiates just one step, (x, c) ↦ (y, c′).
    ///
    /// The cotangent λ of c′ is that of c at the next step, so it is a scan in the other direction. Given λ, the
    /// gradient is a sum over steps that are independent.
    fn pullback_through_time(&self, input: usize) -> Result<Graph, Error> {
        let varies = self.depends_on(input);
        // Each with the place of its carry among the step's inputs.
        let carries = (self.inputs().len()..).zip(self.scans());
        let varying = Vec::from_iter(carries.filter(|&(_, (id, _))| varies[id]));
        let varied = Vec::from_iter([input].into_iter().chain(varying.iter().map(|&(place, _)| place)));
        // (x, every c, u, every λ) ↦ (the gradient, the cotangent of every c that varies)
        let back = self.one_step(&varies).pullbacks(&varied)?;

        let mut b = Builder::default();
        let mut arguments: Vec<Id> = self.inputs().iter().map(|shape| b.input(shape)).collect();
        let scans = Vec::from_iter(self.scans().map(|(id, _)| id));
        for both in b.call(&Graph::pruned(self.inputs().to_vec(), self.nodes(), &scans), &arguments) {
            arguments.push(b.slice(both, 1, 0..b.shape(both)[1] / 2));
        }
        arguments.extend((0..self.outputs().len()).map(|index| b.input(self.output_shape(index))));
        let first = arguments.len();
        arguments.extend(back.inputs()[first..].iter().map(|shape| b.full(0.0, shape)));
        // A scan reads only earlier ones, so its λ needs only those of later ones.
        for (index, &(_, (_, scan))) in varying.iter().enumerate().rev() {
            let step = back.only_output(1 + index);
            arguments[first + index] = b.scan(&step, &arguments, first + index, scan.steps, !scan.backward);
        }
        let gradient = b.call(&back.only_output(0), &arguments);
        Ok(b.finish(&gradient))
    }

    /// (x, the carry c of every scan) ↦ (y, the next carry of each scan that `varies`), with no scan left.
    fn one_step(&self, varies: &[bool]) -> Graph {
        let mut b = Builder::default();
        let inputs: Vec<Id> = self.inputs().iter().map(|shape| b.input(shape)).collect();
        let mut values: Vec<Id> = Vec::new();
        let mut next_carries = Vec::new();
        for (node, &varies) in self.nodes().iter().zip(varies) {
            values.push(match &node.op {
                &Op::Input(index) => inputs[index],
                Op::Scan(scan) => {
                    let carry = b.input(&scan.body.inputs()[0]);
                    let arguments = [carry].into_iter().chain(node.operands.iter().map(|&id| values[id]));
                    let next = b.call(&scan.body, &Vec::from_iter(arguments))[0];
                    next_carries.extend(varies.then_some(next));
                    b.concat(&[carry, next], 1)
                }
                _ => b.copy(node, &values),
            });
        }
        b.finish(&Vec::from_iter(self.outputs().iter().map(|&id| values[id]).chain(next_carries)))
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
