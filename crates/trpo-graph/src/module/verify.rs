//! Checks a trace against the module itself, run eagerly with Burn's autodiff.
//!
//! A trace does not record `detach()`, nor what a module does only in training, such as dropout.

use burn::backend::Dispatch;
use burn::module::Module;
use burn::tensor::{Device, Tensor, TensorData};

use super::{TracedModule, parameters};
use crate::{Error, Graph, catch_panic};

const PROBE_ROWS: usize = 6;

impl TracedModule {
    /// Refuses the trace unless, on a few rows, it gives the module's own values and gradient.
    pub fn verify<M: Module>(
        &self,
        theta: &[f32],
        module: &M,
        forward: impl Fn(&M, Tensor<2>) -> Tensor<2>,
    ) -> Result<(), Error> {
        let pullback = self.graph.pullback(0)?;
        // Positive rows suit modules that take roots or logarithms; signed ones reach other branches.
        let compare = |shift| self.compare(&pullback, theta, module, &forward, shift);
        catch_panic(|| compare(0.0).and_then(|()| compare(-0.5))).flatten()
    }

    fn compare<M: Module>(
        &self,
        pullback: &Graph,
        theta: &[f32],
        module: &M,
        forward: impl Fn(&M, Tensor<2>) -> Tensor<2>,
        shift: f32,
    ) -> Result<(), Error> {
        let device = Device::flex();
        let matrix = |width: usize| {
            Tensor::<2>::from_data(
                TensorData::new(scattered().take(PROBE_ROWS * width).collect(), [PROBE_ROWS, width]),
                &device,
            )
        };
        // A weight of zero would hide whatever lies before it from the gradient.
        let awake = theta.iter().zip(scattered()).map(|(&x, u)| if x == 0.0 { 0.2 * (u - 0.5) } else { x });
        let theta = Tensor::<1>::from_data(TensorData::new(awake.collect(), [theta.len()]), &device);
        let (rows, cotangent) = (matrix(self.input_width()) + shift, matrix(self.output_width()));

        let leaf = Tensor::from_inner(theta.clone()).require_grad();
        let training =
            parameters::view_of(module.valid().to_device(&device).train(), &self.layout, leaf.clone());
        let eager = |rows: Tensor<2>| forward(&training, Tensor::from_inner(rows));
        let output = eager(rows.clone());
        let expected = values(output.clone());
        if differ(&expected, &values(eager(rows.clone())), 0.0) {
            return Err(Error::Random);
        }
        let halves = [0..PROBE_ROWS / 2, PROBE_ROWS / 2..PROBE_ROWS]
            .map(|half| values(eager(rows.clone().slice(half))));
        if differ(&expected, &halves.concat(), 0.0) {
            return Err(Error::MixesRows(
                "its result changes when the batch is split, as with unfrozen batch norm",
            ));
        }

        let arguments = [theta.into_dispatch(), rows.into_dispatch(), cotangent.clone().into_dispatch()];
        let replay = |graph: &Graph| {
            let arguments = arguments[..graph.inputs().len()].to_vec();
            graph.replay::<Dispatch>(arguments, PROBE_ROWS, device.as_dispatch()).remove(0)
        };
        if differ(&expected, &values(Tensor::<2>::from_dispatch(replay(&self.graph))), 0.0) {
            return Err(Error::ReadsValue);
        }
        let total = (output * Tensor::from_inner(cotangent)).sum() + (leaf.clone() * 0.0).sum();
        let expected = leaf.grad(&total.backward()).map(values).unwrap_or_default();
        let traced = values(Tensor::<1>::from_dispatch(replay(pullback)));
        let rounding = 1e-6 * norm(expected.iter().copied());
        let wrong = |range: &std::ops::Range<usize>| {
            differ(&expected[range.clone()], &traced[range.clone()], rounding)
        };
        match self.layout.iter().find(|parameter| wrong(&parameter.range)) {
            Some(parameter) => Err(Error::Detached(parameter.name.clone())),
            None => Ok(()),
        }
    }
}

/// Fixed numbers spread over (0, 1), which lies in the domain of most functions.
fn scattered() -> impl Iterator<Item = f32> {
    (1_u32..).map(|i| 0.05 + 0.9 * (f64::from(i).powi(2) * std::f64::consts::SQRT_2).fract() as f32)
}

fn values<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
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
