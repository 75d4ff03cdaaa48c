//! Reads a Burn trace into a [`Graph`].

use std::collections::HashMap;

use burn::backend::ir::{
    ActivationOperationIr as Activation, BaseOperationIr as Base, BinaryOpIr, BoolOperationIr as Logic,
    FloatOperationIr as Float, IntOperationIr as Int, ModuleOperationIr as Layer,
    NumericOperationIr as Numeric, OperationIr, ScalarIr, ScalarOpIr, TensorId, TensorIr,
};
use burn::tensor::CapturedGraph;

use crate::Binary::{Add, Div, Equal, Greater, GreaterEqual, Mul, Pow, Sub};
use crate::ConvolutionPart::{Filter, Image, Output};
use crate::Reduction::{Max, Sum};
use crate::{Binary, Builder, Convolution, Error, Graph, Id, Unary};

/// Whose operations a trace holds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    /// Arbitrary Burn code.
    Code,
    /// One of our graphs, where a maximum is known to carry no gradient.
    Replay,
}

/// The graph from the tensors `inputs`, of the given shapes, to `outputs`.
pub(crate) fn import(
    trace: &CapturedGraph,
    inputs: &[(TensorId, Vec<usize>)],
    outputs: &[TensorId],
    origin: Origin,
) -> Result<Graph, Error> {
    let mut builder = Builder::default();
    let mut values: HashMap<_, _> = inputs.iter().map(|(id, shape)| (*id, builder.input(shape))).collect();
    for (id, data) in &trace.values {
        values.insert(*id, builder.constant(&data.iter::<f32>().collect::<Vec<_>>(), data.shape()));
    }
    for op in &trace.graph.operations {
        let Some(out) = op.outputs().next().filter(|out| !values.contains_key(&out.id)) else { continue };
        if let Some(unknown) = op.inputs().find(|tensor| !values.contains_key(&tensor.id)) {
            // Of an operation with several results, such as a maximum and its index, we keep the first.
            let maker = trace.graph.operations.iter().find(|op| op.outputs().any(|out| out.id == unknown.id));
            return Err(
                maker.map_or(Error::Failed("it uses a tensor from an earlier call".into()), unsupported)
            );
        }
        let mut lowering = Lowering { builder: &mut builder, values: Values(&values), op, out, origin };
        let value = lowering.operation()?;
        values.insert(out.id, value);
    }
    let outputs: Option<Vec<Id>> = outputs.iter().map(|id| values.get(id).copied()).collect();
    Ok(builder.finish(&outputs.ok_or(Error::Failed("its result is not from this call".into()))?))
}

#[derive(Clone, Copy)]
struct Values<'a>(&'a HashMap<TensorId, Id>);

impl Values<'_> {
    fn of(self, tensor: &TensorIr) -> Id {
        self.0[&tensor.id]
    }
}

/// One traced operation on its way into the builder.
struct Lowering<'a> {
    builder: &'a mut Builder,
    values: Values<'a>,
    op: &'a OperationIr,
    out: &'a TensorIr,
    origin: Origin,
}

impl Lowering<'_> {
    fn operation(&mut self) -> Result<Id, Error> {
        let v = self.values;
        if let Some((function, input)) = Unary::recognize(self.op) {
            return Ok(self.builder.unary(function, v.of(input)));
        }
        Ok(match self.op {
            OperationIr::BaseFloat(op) | OperationIr::BaseInt(op) | OperationIr::BaseBool(op) => {
                self.base(op)?
            }
            OperationIr::NumericFloat(_, op) => self.numeric(op)?,
            OperationIr::Activation(op) => self.activation(op)?,
            OperationIr::Module(op) => self.layer(op)?,
            OperationIr::Float(_, Float::Matmul(o)) => {
                self.builder.batched_matmul(v.of(&o.lhs), v.of(&o.rhs))
            }
            OperationIr::Float(_, Float::Powf(o)) => self.pair(Pow, o),
            OperationIr::Float(_, Float::PowfScalar(o)) => self.with_scalar(Pow, o),
            OperationIr::Float(_, Float::Random(_)) | OperationIr::NumericInt(_, Numeric::IntRandom(_)) => {
                return Err(Error::Random);
            }
            // Small integers are exact as floats, until they are divided.
            OperationIr::NumericInt(_, op) if !divides(op) => self.numeric(op)?,
            OperationIr::Int(Int::IntoFloat(o))
            | OperationIr::Bool(Logic::IntoFloat(o) | Logic::IntoInt(o)) => v.of(&o.input),
            OperationIr::Bool(Logic::Not(o)) => self.builder.complement(v.of(&o.input)),
            OperationIr::Bool(Logic::And(o)) => self.pair(Mul, o),
            OperationIr::Bool(Logic::Or(o)) => {
                let count = self.pair(Add, o);
                self.builder.binary_scalar(Greater, count, 0.0)
            }
            _ => return Err(unsupported(self.op)),
        })
    }

    fn base(&mut self, op: &Base) -> Result<Id, Error> {
        let (v, b, shape) = (self.values, &mut *self.builder, &self.out.shape);
        Ok(match op {
            Base::Zeros(_) | Base::Empty(_) => b.full(0.0, shape),
            Base::Ones(_) => b.full(1.0, shape),
            Base::Cast(o) => v.of(&o.input),
            Base::Reshape(o) => b.reshape(v.of(&o.input), shape),
            Base::Expand(o) => b.expand(v.of(&o.input), shape),
            Base::Permute(o) => b.permute(v.of(&o.input), &o.axes),
            Base::SwapDims(o) => {
                let mut axes: Vec<usize> = (0..shape.len()).collect();
                axes.swap(o.dim1, o.dim2);
                b.permute(v.of(&o.input), &axes)
            }
            Base::Cat(o) => b.concat(&o.tensors.iter().map(|part| v.of(part)).collect::<Vec<_>>(), o.dim),
            Base::RepeatDim(o) if o.tensor.shape[o.dim] == 1 => b.expand(v.of(&o.tensor), shape),
            Base::RepeatDim(o) => b.concat(&vec![v.of(&o.tensor); o.times], o.dim),
            Base::Flip(o) => o.axes.iter().try_fold(v.of(&o.input), |x, &axis| {
                b.take(x, axis, &(0..shape[axis]).rev().collect::<Vec<_>>())
            })?,
            Base::Slice(o) => o.ranges.iter().enumerate().try_fold(v.of(&o.tensor), |x, (axis, slice)| {
                let (range, step) = (slice.to_range(o.tensor.shape[axis]), slice.step.unsigned_abs());
                match slice.step {
                    1 => Ok(b.slice(x, axis, range)),
                    0.. => b.take(x, axis, &range.step_by(step).collect::<Vec<_>>()),
                    _ => b.take(x, axis, &range.rev().step_by(step).collect::<Vec<_>>()),
                }
            })?,
            Base::SliceAssign(o) if o.ranges.iter().all(|slice| slice.step == 1) => {
                let ranges = o.ranges.iter().zip(shape.iter()).map(|(slice, &length)| slice.to_range(length));
                b.overwrite(v.of(&o.tensor), &ranges.collect::<Vec<_>>(), v.of(&o.value), 0)
            }
            Base::Select(o) if let Some(indices) = b.known_values(v.of(&o.indices)) => {
                let indices: Vec<usize> = indices.iter().map(|&index| index as isize as usize).collect();
                b.take(v.of(&o.tensor), o.dim, &indices)?
            }
            Base::MaskWhere(o) => b.select(v.of(&o.mask), v.of(&o.value), v.of(&o.tensor)),
            Base::MaskFill(o) => {
                let value = b.scalar_like(number(o.value), v.of(&o.tensor));
                b.select(v.of(&o.mask), value, v.of(&o.tensor))
            }
            Base::Equal(o) => self.pair(Equal, o),
            Base::EqualElem(o) => self.with_scalar(Equal, o),
            Base::NotEqual(o) => {
                let equal = self.pair(Equal, o);
                self.builder.complement(equal)
            }
            Base::NotEqualElem(o) => {
                let equal = self.with_scalar(Equal, o);
                self.builder.complement(equal)
            }
            _ => return Err(unsupported(self.op)),
        })
    }

    fn numeric(&mut self, op: &Numeric) -> Result<Id, Error> {
        let (v, b, shape) = (self.values, &mut *self.builder, &self.out.shape);
        Ok(match op {
            Numeric::Full(o) => b.full(number(o.value), shape),
            Numeric::Add(o) => self.pair(Add, o),
            Numeric::Sub(o) => self.pair(Sub, o),
            Numeric::Mul(o) => self.pair(Mul, o),
            Numeric::Div(o) => self.pair(Div, o),
            Numeric::Greater(o) => self.pair(Greater, o),
            Numeric::GreaterEqual(o) => self.pair(GreaterEqual, o),
            Numeric::Lower(o) => b.binary(Greater, v.of(&o.rhs), v.of(&o.lhs)),
            Numeric::LowerEqual(o) => b.binary(GreaterEqual, v.of(&o.rhs), v.of(&o.lhs)),
            Numeric::AddScalar(o) => self.with_scalar(Add, o),
            Numeric::SubScalar(o) => self.with_scalar(Sub, o),
            Numeric::MulScalar(o) => self.with_scalar(Mul, o),
            Numeric::DivScalar(o) => self.with_scalar(Div, o),
            Numeric::PowiScalar(o) => self.with_scalar(Pow, o),
            Numeric::GreaterElem(o) => self.with_scalar(Greater, o),
            Numeric::GreaterEqualElem(o) => self.with_scalar(GreaterEqual, o),
            Numeric::LowerElem(o) => self.scalar_first(Greater, o),
            Numeric::LowerEqualElem(o) => self.scalar_first(GreaterEqual, o),
            Numeric::Clamp(o) => b.clamp(v.of(&o.tensor), Some(number(o.min)), Some(number(o.max))),
            Numeric::ClampMin(o) => b.clamp(v.of(&o.lhs), Some(number(o.rhs)), None),
            Numeric::ClampMax(o) => b.clamp(v.of(&o.lhs), None, Some(number(o.rhs))),
            Numeric::SumDim(o) => b.reduce(Sum, v.of(&o.input), o.axis),
            Numeric::SumDims(o) => o.axes.iter().fold(v.of(&o.input), |x, &axis| b.reduce(Sum, x, axis)),
            Numeric::MeanDim(o) => b.mean(v.of(&o.input), o.axis)?,
            Numeric::MaxDim(o) => self.max(v.of(&o.input), o.axis),
            Numeric::MaxDimWithIndices(o) => self.max(v.of(&o.tensor), o.dim),
            Numeric::MinDim(o) => b.differentiable_min(v.of(&o.input), o.axis),
            Numeric::MinDimWithIndices(o) => b.differentiable_min(v.of(&o.tensor), o.dim),
            Numeric::Sum(o) => self.over_all_axes(&o.input, |b, x, axis| Ok(b.reduce(Sum, x, axis)))?,
            Numeric::Mean(o) => self.over_all_axes(&o.input, Builder::mean)?,
            Numeric::Max(o) => {
                self.over_all_axes(&o.input, |b, x, axis| Ok(b.differentiable_max(x, axis)))?
            }
            _ => return Err(unsupported(self.op)),
        })
    }

    fn activation(&mut self, op: &Activation) -> Result<Id, Error> {
        let (v, b) = (self.values, &mut *self.builder);
        Ok(match op {
            Activation::Relu(o) => b.relu(v.of(&o.input)),
            Activation::Gelu(o) => b.gelu(v.of(&o.input)),
            Activation::LogSigmoid(o) => b.log_sigmoid(v.of(&o.input)),
            Activation::Softmax(o) => b.softmax(v.of(&o.input), o.axis),
            Activation::LogSoftmax(o) => b.log_softmax(v.of(&o.input), o.axis),
            Activation::PRelu(o) => b.leaky_relu(v.of(&o.lhs), v.of(&o.rhs)),
            Activation::LeakyRelu(o) => {
                let slope = b.scalar_like(number(o.rhs), v.of(&o.lhs));
                b.leaky_relu(v.of(&o.lhs), slope)
            }
            Activation::HardSigmoid(o) => {
                let scaled = b.binary_scalar(Mul, v.of(&o.tensor), number(o.alpha));
                let shifted = b.binary_scalar(Add, scaled, number(o.beta));
                b.clamp(shifted, Some(0.0), Some(1.0))
            }
            Activation::SigmoidBackward(o) => {
                let slope = b.sigmoid_slope(v.of(&o.lhs));
                b.binary(Mul, slope, v.of(&o.rhs))
            }
            _ => return Err(unsupported(self.op)),
        })
    }

    fn layer(&mut self, op: &Layer) -> Result<Id, Error> {
        let (v, b, last) = (self.values, &mut *self.builder, self.out.shape.len() - 1);
        Ok(match op {
            Layer::Linear(o) => {
                let product = b.batched_matmul(v.of(&o.x), v.of(&o.weight));
                let product = b.reshape(product, &self.out.shape);
                b.affine(product, None, o.bias.as_ref().map(|bias| v.of(bias)), last)
            }
            Layer::Conv2d(o) if o.options.dilation != [1; 2] || o.options.groups != 1 => {
                return Err(Error::Unsupported("Conv2d with dilation or groups".into()));
            }
            Layer::Conv2d(o) => {
                let (image, kind) = (
                    b.pad_image(v.of(&o.x), o.options.padding),
                    Convolution { part: Output, stride: o.options.stride },
                );
                let output = b.convolution(kind, [image, v.of(&o.weight)], &self.out.shape)?;
                b.add_to_channels(output, o.bias.as_ref().map(|bias| v.of(bias)))
            }
            Layer::Conv2dXBackward(o) if self.origin == Origin::Replay => b.convolution(
                Convolution { part: Image, stride: o.options.stride },
                [v.of(&o.weight), v.of(&o.output_grad)],
                &self.out.shape,
            )?,
            Layer::Conv2dWeightBackward(o) if self.origin == Origin::Replay => b.convolution(
                Convolution { part: Filter, stride: o.options.stride },
                [v.of(&o.x), v.of(&o.output_grad)],
                &self.out.shape,
            )?,
            Layer::LayerNorm(o) => {
                let standard = b.standardize(v.of(&o.input), number(o.epsilon))?;
                b.affine(standard, Some(v.of(&o.gamma)), o.beta.as_ref().map(|beta| v.of(beta)), last)
            }
            // With stored statistics; those of the batch arrive as means over rows.
            Layer::BatchNorm(o) => {
                let shift = b.unary(Unary::Neg, v.of(&o.mean));
                let centered = b.affine(v.of(&o.x), None, Some(shift), 1);
                let scale = b.inverse_deviation(v.of(&o.variance), number(o.epsilon));
                let scale = b.binary(Mul, scale, v.of(&o.gamma));
                b.affine(centered, Some(scale), Some(v.of(&o.beta)), 1)
            }
            _ => return Err(unsupported(self.op)),
        })
    }

    fn max(&mut self, x: Id, axis: usize) -> Id {
        match self.origin {
            Origin::Code => self.builder.differentiable_max(x, axis),
            Origin::Replay => self.builder.reduce(Max, x, axis),
        }
    }

    fn pair(&mut self, function: Binary, o: &BinaryOpIr) -> Id {
        self.builder.binary(function, self.values.of(&o.lhs), self.values.of(&o.rhs))
    }

    fn with_scalar(&mut self, function: Binary, o: &ScalarOpIr) -> Id {
        self.builder.binary_scalar(function, self.values.of(&o.lhs), number(o.rhs))
    }

    fn scalar_first(&mut self, function: Binary, o: &ScalarOpIr) -> Id {
        let tensor = self.values.of(&o.lhs);
        let scalar = self.builder.scalar_like(number(o.rhs), tensor);
        self.builder.binary(function, scalar, tensor)
    }

    fn over_all_axes(
        &mut self,
        input: &TensorIr,
        reduce: impl Fn(&mut Builder, Id, usize) -> Result<Id, Error>,
    ) -> Result<Id, Error> {
        let mut axes = (0..input.shape.len()).rev();
        let reduced = axes.try_fold(self.values.of(input), |x, axis| reduce(self.builder, x, axis))?;
        Ok(self.builder.reshape(reduced, &self.out.shape))
    }
}

fn divides(op: &Numeric) -> bool {
    matches!(op, Numeric::Div(_) | Numeric::DivScalar(_) | Numeric::Mean(_) | Numeric::MeanDim(_))
}

fn unsupported(op: &OperationIr) -> Error {
    // Burn's operations have no name but their debug form: `Float(F32, Cross(CrossOpIr { … }))`.
    let debug = format!("{op:?}");
    let head = debug.split('{').next().unwrap_or_default();
    let name = head.rsplit('(').nth(1).and_then(|part| part.rsplit(' ').next());
    let kind = if matches!(op, OperationIr::NumericInt(..)) { " on integers" } else { "" };
    Error::Unsupported(format!("{}{kind}", name.unwrap_or(head)))
}

fn number(scalar: ScalarIr) -> f32 {
    scalar.elem()
}
