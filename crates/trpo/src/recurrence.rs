//! A recurrent module, unrolled so that gradients and Fisher products run through time.
//!
//! A batch stays a list of steps. Each step's row holds the state that it was taken in, and a link,
//! which is 1 if the row before is its past. A scan through each T rows carries its own state along the
//! links. Where a link is 0, and at its first row, it takes the stored state. With every step's state
//! known, the module runs on all steps at once, so nothing grows with T.

use std::ops::Range;

use burn::tensor::Tensor;
use trpo_graph::{Binary, Builder, Id, ROWS, TracedModule};
use trpo_policy::{Family, RecurrentCritic, RecurrentPolicy};

use crate::Error;
use crate::critic::trace_values;
use crate::policy::trace_distribution;

/// Where a module finds its inputs in a step's row.
#[derive(Clone, Debug, PartialEq)]
pub struct StepLayout {
    /// The values in a row. Those that are not named here are ignored.
    pub width: usize,
    /// The observation.
    pub observation: Range<usize>,
    /// The state before this step, which is empty for a module with no memory.
    pub state: Range<usize>,
    /// The link.
    pub link: usize,
}

impl StepLayout {
    /// From a graph of [observation, state] ↦ [outputs, next state], the graph of `steps` rows in a
    /// run ↦ their outputs.
    pub fn unroll(&self, cell: &TracedModule, steps: usize) -> Result<TracedModule, Error> {
        if steps == 0 {
            return Err(Error::Setting { name: "steps", expected: "at least 1", found: 0.0 });
        }
        let (outputs, mut b, theta) = self.start(cell)?;
        let rows = b.input(&[ROWS, self.width]);
        let carried = (!self.state.is_empty()).then(|| self.carry(&mut b, cell, theta, rows, steps));
        let results = self.step(&mut b, cell, theta, rows, carried);
        let results = b.slice(results, 1, 0..outputs);
        Ok(cell.with_graph_of_sequences(b.finish(&[results]), steps)?)
    }

    /// The graph of one row ↦ these of the cell's results, for acting.
    pub fn single(&self, cell: &TracedModule, results: Range<usize>) -> Result<TracedModule, Error> {
        let (_, mut b, theta) = self.start(cell)?;
        let row = b.input(&[ROWS, self.width]);
        let result = self.step(&mut b, cell, theta, row, None);
        let result = b.slice(result, 1, results);
        Ok(cell.with_graph(b.finish(&[result]))?)
    }

    /// The number of outputs beside the state, and a builder with θ.
    fn start(&self, cell: &TracedModule) -> Result<(usize, Builder, Id), Error> {
        let inside = self.observation.end.max(self.state.end).max(self.link + 1) <= self.width;
        let (inputs, outputs) =
            (self.observation.len() + self.state.len(), cell.output_width().saturating_sub(self.state.len()));
        if !inside || inputs != cell.input_width() || outputs == 0 {
            return Err(Error::Data { what: "steps' rows", reason: "they do not fit the module".into() });
        }
        let mut b = Builder::default();
        let theta = b.input(&[cell.parameter_count()]);
        Ok((outputs, b, theta))
    }

    fn carry(&self, b: &mut Builder, cell: &TracedModule, theta: Id, rows: Id, steps: usize) -> Carried {
        // A carry of 1 arrives at every step but the first.
        let mut mark = Builder::default();
        mark.input(&[ROWS, 1]);
        let one = mark.full(1.0, &[ROWS, 1]);
        let link = b.slice(rows, 1, self.link..self.link + 1);
        let has_past = b.scan(&mark.finish(&[one]), &[link], 0, steps, false);
        let linked = b.binary(Binary::Mul, link, has_past);

        let stored = b.slice(rows, 1, self.state.clone());
        let arguments = [theta, rows, linked, stored];
        let mut step = Builder::default();
        let inputs = arguments.map(|argument| step.input(b.shape(argument)));
        let carried = Carried { linked: inputs[2], state: inputs[3] };
        let results = self.step(&mut step, cell, inputs[0], inputs[1], Some(carried));
        let next = step.slice(results, 1, cell.output_width() - self.state.len()..cell.output_width());
        Carried { linked, state: b.scan(&step.finish(&[next]), &arguments, 3, steps, false) }
    }

    fn step(&self, b: &mut Builder, cell: &TracedModule, theta: Id, row: Id, carried: Option<Carried>) -> Id {
        let observation = b.slice(row, 1, self.observation.clone());
        let stored = b.slice(row, 1, self.state.clone());
        let state = carried.map_or(stored, |Carried { linked, state }| b.select(linked, state, stored));
        let input = b.concat(&[observation, state], 1);
        b.call(cell.graph(), &[theta, input])[0]
    }
}

/// The state that the row before left, and whether it takes the place of the stored one.
struct Carried {
    state: Id,
    linked: Id,
}

/// As [`trace_policy`](crate::trace_policy), for [observation, state] ↦ [distribution, next state].
pub fn trace_recurrent_policy(
    policy: &impl RecurrentPolicy,
    observation_size: usize,
) -> Result<(TracedModule, Family, Vec<f32>), Error> {
    let size = check_size(policy.state_size())?;
    trace_distribution(policy, observation_size, size, |policy, rows| {
        let (distribution, state) =
            policy.step(rows.clone().narrow(1, 0, observation_size), rows.narrow(1, observation_size, size));
        (distribution, Some(same_size(state, size)))
    })
}

/// As [`trace_critic`](crate::trace_critic), for [observation, state] ↦ [value, next state].
pub fn trace_recurrent_critic(
    critic: &impl RecurrentCritic,
    observation_size: usize,
) -> Result<(TracedModule, Vec<f32>), Error> {
    let size = check_size(critic.state_size())?;
    trace_values(critic, observation_size, size, |critic, rows| {
        let (values, state) =
            critic.step(rows.clone().narrow(1, 0, observation_size), rows.narrow(1, observation_size, size));
        Tensor::cat(vec![values, same_size(state, size)], 1)
    })
}

fn check_size(size: usize) -> Result<usize, Error> {
    if size == 0 { Err(trpo_graph::Error::Failed("its state is empty".into()).into()) } else { Ok(size) }
}

/// Tracing turns the panic of a state of another size into an error.
fn same_size(state: Tensor<2>, size: usize) -> Tensor<2> {
    let rows = state.dims()[0];
    state.reshape([rows, size])
}
