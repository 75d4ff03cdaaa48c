//! The probes on which a module's trace is checked.

use burn::module::Module;
use burn::tensor::{Device, Tensor};

use super::{Parameter, TracedModule, parameters};
use crate::{Error, Probe, Variable, catch_panic, scattered};

const PROBE_ROWS: usize = 6;

impl TracedModule {
    /// Refuses the trace unless, on a few rows, it gives the module's own values and gradient.
    pub fn verify<M: Module>(
        &self,
        theta: &[f32],
        module: &M,
        forward: impl Fn(&M, Tensor<2>) -> Tensor<2>,
    ) -> Result<(), Error> {
        self.verify_with_state(theta, module, 0, forward)
    }

    /// The same for rows that end in a state of this size, through which gradients pass to earlier steps.
    pub fn verify_with_state<M: Module>(
        &self,
        theta: &[f32],
        module: &M,
        state_size: usize,
        forward: impl Fn(&M, Tensor<2>) -> Tensor<2>,
    ) -> Result<(), Error> {
        let width = self.input_width();
        let parameter = |Parameter { name, range, .. }: &Parameter| Variable {
            name: name.clone(),
            input: 0,
            columns: range.clone(),
        };
        let state =
            Variable { name: "state".into(), input: 1, columns: width.saturating_sub(state_size)..width };
        let variables =
            Vec::from_iter(self.layout.iter().map(parameter).chain((state_size > 0).then_some(state)));

        // A weight of zero would hide whatever lies before it from the gradient.
        let awake = theta.iter().zip(scattered()).map(|(&x, u)| if x == 0.0 { 0.2 * (u - 0.5) } else { x });
        let theta = Vec::from_iter(awake);
        // Positive rows suit modules that take roots or logarithms; signed ones reach other branches.
        let probes = [0.0, -0.5].into_iter().map(|shift| {
            let rows = scattered().take(PROBE_ROWS * width).map(|x| x + shift).collect();
            Probe { rows: PROBE_ROWS, inputs: vec![theta.clone(), rows], rounding: 0.0 }
        });

        let training = catch_panic(|| module.valid().to_device(&Device::flex()).train())?;
        let code = |inputs: &[Tensor<2>]| {
            let theta = inputs[0].clone().reshape([theta.len()]);
            forward(&parameters::view_of(training.clone(), &self.layout, theta), inputs[1].clone())
        };
        self.graph.verify(&code, &variables, probes)
    }
}
