//! Checks a trace against its code, run eagerly with Burn's autodiff.
//!
//! A trace does not record `detach()`, nor what a module does only in training, such as dropout.

use std::ops::Range;

use burn::backend::ops::FloatTensorOps;
use burn::backend::{Dispatch, DispatchTensor};
use burn::tensor::{Device, Tensor, TensorData};

use crate::shape::{row_axis, width, with_rows};
use crate::{Error, Graph, catch_panic};

/// Made-up inputs, on which a trace and its code must agree.
pub struct Probe {
    /// How many rows they have, which is two at least.
    pub rows: usize,
    /// Each input's values, row after row.
    pub inputs: Vec<Vec<f32>>,
    /// By how much the results may differ, however small they are.
    pub rounding: f64,
}

/// Some of an input's values, in which the gradient must be Burn's.
pub struct Variable {
    /// What an error calls them.
    pub name: String,
    /// The input's index.
    pub input: usize,
    /// Their place in the input or, if it has rows, in each row.
    pub columns: Range<usize>,
}

/// The code of a graph with one output. It is given each input as a matrix, of one row if it has no rows.
type Code<'a> = &'a dyn Fn(&[Tensor<2>]) -> Tensor<2>;

impl Graph {
    /// Refuses the graph unless, on each probe, it gives the code's own values and gradient.
    pub fn verify(
        &self,
        code: Code,
        variables: &[Variable],
        probes: impl IntoIterator<Item = Probe>,
    ) -> Result<(), Error> {
        let mut varied = Vec::from_iter(variables.iter().map(|variable| variable.input));
        varied.dedup();
        let pullback = self.pullbacks(&varied)?;
        let device = Device::flex();
        let compare = |probe: Probe| {
            let trial = Trial { graph: self, code, probe: &probe, device: &device };
            let tracked = trial.compare_values(&varied)?;
            let gradients = trial.gradients(&pullback, tracked);
            // One that should be zero holds the rounding errors of the others.
            let rounding = 1e-6 * norm(gradients.iter().flat_map(|[expected, _]| expected).copied());
            let wrong = |Variable { input, columns, .. }: &&Variable| {
                let own = |all: &Vec<f32>| {
                    let rows = all.chunks(width(&self.inputs()[*input]));
                    Vec::from_iter(rows.flat_map(|row| &row[columns.clone()]).copied())
                };
                let mut pairs = varied.iter().zip(&gradients).filter(|&(index, _)| index == input);
                pairs.any(|(_, [expected, traced])| differ(&own(expected), &own(traced), rounding))
            };
            variables
                .iter()
                .find(wrong)
                .map_or(Ok(()), |variable| Err(Error::Detached(variable.name.clone())))
        };
        catch_panic(|| probes.into_iter().try_for_each(compare)).flatten()
    }
}

/// A graph and its code on one probe.
struct Trial<'a> {
    graph: &'a Graph,
    code: Code<'a>,
    probe: &'a Probe,
    device: &'a Device,
}

/// The code's result, and the inputs that Burn's autodiff has tracked it from.
struct Tracked {
    output: Tensor<2>,
    leaves: Vec<Tensor<2>>,
}

impl Trial<'_> {
    fn compare_values(&self, varied: &[usize]) -> Result<Tracked, Error> {
        let Probe { rows, rounding, .. } = *self.probe;
        let tracked = self.eager(0..rows, varied);
        let expected = values(tracked.output.clone());
        let on = |rows: Range<usize>| values(self.eager(rows, varied).output);
        if differ(&expected, &on(0..rows), 0.0) {
            return Err(Error::Random);
        }
        if differ(&expected, &[on(0..rows / 2), on(rows / 2..rows)].concat(), rounding) {
            return Err(Error::MixesRows(
                "its result changes when the batch is split, as with unfrozen batch norm",
            ));
        }
        if differ(&expected, &self.replay(self.graph)[0], rounding) {
            return Err(Error::ReadsValue);
        }
        Ok(tracked)
    }

    /// For each varied input, Burn's gradient and the graph's.
    fn gradients(&self, pullback: &Graph, Tracked { output, leaves }: Tracked) -> Vec<[Vec<f32>; 2]> {
        let cotangent = Tensor::from_inner(self.matrix(&self.cotangent(), self.probe.rows));
        let total =
            leaves.iter().fold((output * cotangent).sum(), |sum, leaf| sum + (leaf.clone() * 0.0).sum());
        let gradients = total.backward();
        let expected = leaves.iter().map(|leaf| leaf.grad(&gradients).map(values).unwrap_or_default());
        expected.zip(self.replay(pullback)).map(<[_; 2]>::from).collect()
    }

    fn eager(&self, rows: Range<usize>, varied: &[usize]) -> Tracked {
        let input = |(values, shape): (&Vec<f32>, &Vec<usize>)| {
            Tensor::from_inner(match row_axis(shape) {
                Some(_) => {
                    self.matrix(&values[rows.start * width(shape)..rows.end * width(shape)], rows.len())
                }
                None => self.matrix(values, 1),
            })
        };
        let mut inputs = Vec::from_iter(self.probe.inputs.iter().zip(self.graph.inputs()).map(input));
        let mut leaves = Vec::new();
        for &index in varied {
            let leaf = leaves.push_mut(inputs[index].clone().require_grad());
            // The code is given a result, as it is in use. Burn treats a leaf in other ways.
            inputs[index] = leaf.clone() * 1.0;
        }
        Tracked { output: (self.code)(&inputs), leaves }
    }

    /// The outputs of the graph, or of its pullback.
    fn replay(&self, graph: &Graph) -> Vec<Vec<f32>> {
        let rows = self.probe.rows;
        let device = self.device.as_dispatch();
        let cotangent = self.cotangent();
        let tensor = |(values, shape): (&Vec<f32>, &Vec<usize>)| {
            Dispatch::float_from_data(TensorData::new(values.clone(), with_rows(shape, rows)), device)
        };
        let inputs = self.probe.inputs.iter().chain([&cotangent]).zip(graph.inputs()).map(tensor).collect();
        let read = |(index, output): (usize, DispatchTensor)| {
            let size = with_rows(graph.output_shape(index), rows).iter().product();
            values(Tensor::from_dispatch(Dispatch::float_reshape(output, [1, size].into())))
        };
        graph.replay::<Dispatch>(inputs, rows, device).into_iter().enumerate().map(read).collect()
    }

    fn cotangent(&self) -> Vec<f32> {
        scattered().take(self.probe.rows * width(self.graph.output_shape(0))).collect()
    }

    fn matrix(&self, values: &[f32], rows: usize) -> Tensor<2> {
        Tensor::from_data(TensorData::new(values.to_vec(), [rows, values.len() / rows]), self.device)
    }
}

/// Fixed numbers spread over (0, 1), which lies in the domain of most functions.
pub fn scattered() -> impl Iterator<Item = f32> {
    (1_u32..).map(|i| 0.05 + 0.9 * (f64::from(i).powi(2) * std::f64::consts::SQRT_2).fract() as f32)
}

fn values(tensor: Tensor<2>) -> Vec<f32> {
    tensor.into_data().iter().collect()
}

fn norm(values: impl Iterator<Item = f32>) -> f64 {
    values.filter(|x| x.is_finite()).map(|x| f64::from(x).powi(2)).sum::<f64>().sqrt()
}

fn differ(expected: &[f32], found: &[f32], rounding: f64) -> bool {
    let error = norm(expected.iter().zip(found).map(|(a, b)| a - b));
    let lost = expected.iter().zip(found).any(|(a, b)| a.is_finite() && !b.is_finite());
    lost || expected.len() != found.len() || error > 1e-3 * norm(expected.iter().copied()) + rounding
}
