//! One environment, stepped one action at a time.

use crate::{Error, Scene, Spec};

/// One environment's random numbers. The caller owns it, so it can be seeded and checkpointed.
pub type Stream = rand::rngs::Xoshiro256PlusPlus;

/// What a step yields besides the next observation.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Outcome {
    /// The reward for the step.
    pub reward: f64,
    /// The episode reached a final state, after which no more reward can come.
    pub terminated: bool,
    /// The environment cut the episode short, in a state that still has a value.
    pub truncated: bool,
}

/// A task to learn.
///
/// Actions and observations have the [`size`](crate::Space::size) of their spaces, and an observation is
/// followed by its action mask if the spec [has one](Spec::masked). Runs repeat
/// exactly if all randomness comes from `stream`.
pub trait Environment: Send {
    /// The spaces and the time limit, which must never change.
    fn spec(&self) -> Spec;

    /// Starts an episode and writes its first observation.
    fn reset(&mut self, stream: &mut Stream, observation: &mut [f32]) -> Result<(), Error>;

    /// Takes `action` and writes the observation that follows, even if the episode has ended.
    /// After an end, the caller resets before it steps again.
    fn step(
        &mut self,
        action: &[f32],
        stream: &mut Stream,
        observation: &mut [f32],
    ) -> Result<Outcome, Error>;

    /// Everything that [`restore`](Self::restore) needs to carry on in the middle of an episode.
    /// By default, [`Error::CannotSave`].
    fn save(&self) -> Result<Vec<f64>, Error> {
        Err(Error::CannotSave)
    }

    /// Returns to a state from [`save`](Self::save). By default, [`Error::CannotSave`].
    fn restore(&mut self, _state: &[f64]) -> Result<(), Error> {
        Err(Error::CannotSave)
    }

    /// A picture of the present state. By default, [`Error::CannotDraw`].
    fn draw(&self) -> Result<Scene, Error> {
        Err(Error::CannotDraw)
    }
}
