//! A recurrent module, unrolled so that gradients and Fisher products run through time.
//!
//! A batch stays a list of steps. Each step's row holds the state that it was taken in, and a link,
//! which is 1 if the row before is its past. The unrolled graph takes T rows at once, and carries its
//! own state along the links. Where a link is 0, and at its first row, it takes the stored state.

use std::ops::Range;

use burn::tensor::Tensor;
use trpo_graph::{Builder, Id, ROWS, TracedModule};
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
        let (outputs, mut b, theta) = self.start(cell)?;
        let rows = b.input(&[ROWS * steps, self.width]);
        let rows = b.reshape(rows, &[ROWS, steps * self.width]);
        let (mut results, mut carried) = (Vec::new(), None);
        for t in 0..steps {
            let row = b.slice(rows, 1, t * self.width..(t + 1) * self.width);
            let result = self.step(&mut b, cell, theta, row, carried);
            results.push(b.slice(result, 1, 0..outputs));
            carried = (!self.state.is_empty()).then(|| b.slice(result, 1, outputs..cell.output_width()));
        }
        let results = b.concat(&results, 1);
        let results = b.reshape(results, &[ROWS * steps, outputs]);
        Ok(cell.with_graph(b.finish(&[results]))?)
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

    fn step(&self, b: &mut Builder, cell: &TracedModule, theta: Id, row: Id, carried: Option<Id>) -> Id {
        let [observation, stored, link] =
            [self.observation.clone(), self.state.clone(), self.link..self.link + 1]
                .map(|range| b.slice(row, 1, range));
        let state = carried.map_or(stored, |carried| b.select(link, carried, stored));
        let input = b.concat(&[observation, state], 1);
        b.call(cell.graph(), &[theta, input])[0]
    }
}

/// As [`trace_policy`](crate::trace_policy), for [observation, state] ↦ [distribution, next state].
pub fn trace_recurrent_policy(
    policy: &impl RecurrentPolicy,
    observation_size: usize,
) -> Result<(TracedModule, Family, Vec<f32>), Error> {
    let size = check_size(policy.state_size())?;
    trace_distribution(policy, observation_size + size, |policy, rows| {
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
    trace_values(critic, observation_size + size, 1 + size, |critic, rows| {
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
