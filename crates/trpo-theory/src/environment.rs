//! A finite MDP as something to sample from.

use std::sync::Arc;

use rand::RngExt;
use trpo_env::{Environment, Error, Outcome, Space, Spec, Stream};

use crate::Mdp;

/// An [`Mdp`] with one-hot observations and discrete actions. Only the time limit ends an episode.
///
/// Each reset and each step takes exactly one number from the stream, so rollouts that share a stream
/// stay aligned whatever their actions.
#[derive(Clone, Debug)]
pub struct MdpEnvironment {
    mdp: Arc<Mdp>,
    time_limit: usize,
    state: usize,
}

impl Mdp {
    /// This MDP as an environment whose episodes are truncated after `time_limit` steps.
    pub fn environment(&self, time_limit: usize) -> MdpEnvironment {
        MdpEnvironment { mdp: Arc::new(self.clone()), time_limit, state: 0 }
    }
}

impl Environment for MdpEnvironment {
    fn spec(&self) -> Spec {
        let states = self.mdp.states();
        Spec::new(
            Space::bounded(vec![0.0; states], vec![1.0; states]),
            Space::Discrete(self.mdp.actions()),
            self.time_limit,
        )
    }

    fn reset(&mut self, stream: &mut Stream, observation: &mut [f32]) -> Result<(), Error> {
        self.state = draw_state(self.mdp.start(), stream, observation)?;
        Ok(())
    }

    fn step(
        &mut self,
        action: &[f32],
        stream: &mut Stream,
        observation: &mut [f32],
    ) -> Result<Outcome, Error> {
        let (action, choices) = (only("action", action)?, self.mdp.actions());
        let action = index(action.into(), choices).ok_or(Error::InvalidChoice { action, choices })?;
        let (reward, next) = self.mdp.effect(self.state, action);
        self.state = draw_state(next, stream, observation)?;
        Ok(Outcome { reward, ..Outcome::default() })
    }

    fn save(&self) -> Result<Vec<f64>, Error> {
        Ok(vec![self.state as f64])
    }

    fn restore(&mut self, state: &[f64]) -> Result<(), Error> {
        let (state, last) = (only("saved state", state)?, self.mdp.states() - 1);
        self.state = index(state, self.mdp.states()).ok_or_else(|| {
            Error::failed(format!("the saved state must be a whole number from 0 to {last}, not {state}"))
        })?;
        Ok(())
    }
}

/// Draws a state by inverting the cumulative distribution, and writes it one-hot.
fn draw_state(distribution: &[f64], stream: &mut Stream, observation: &mut [f32]) -> Result<usize, Error> {
    let (expected, found) = (distribution.len(), observation.len());
    if found != expected {
        return Err(Error::WrongLength { what: "observation", expected, found });
    }
    let (mut left, mut state) = (stream.random::<f64>(), 0);
    // If rounding leaves some of the draw over, it goes to the last state that is possible.
    for (candidate, probability) in distribution.iter().enumerate().filter(|(_, p)| **p > 0.0) {
        state = candidate;
        left -= probability;
        if left < 0.0 {
            break;
        }
    }
    observation.fill(0.0);
    observation[state] = 1.0;
    Ok(state)
}

fn only<T: Copy>(what: &'static str, values: &[T]) -> Result<T, Error> {
    match values {
        &[value] => Ok(value),
        _ => Err(Error::WrongLength { what, expected: 1, found: values.len() }),
    }
}

fn index(value: f64, count: usize) -> Option<usize> {
    // The cast saturates and drops fractions, so only a valid index survives the way back.
    Some(value as usize).filter(|&index| index as f64 == value && index < count)
}
