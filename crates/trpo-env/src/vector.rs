//! Several copies of an environment, stepped in one call.

use crate::slices::check_length;
use crate::{Environment, Error, Outcome, Scene, Stream};

/// Copies of one environment that step together. The caller says when a copy resets.
///
/// Any `Vec` of [`Environment`]s is one. Implement it directly where a batch is cheaper than its
/// steps one by one.
pub trait VectorEnvironment: Send {
    /// Starts an episode in copy `index` and writes that copy's first observation.
    fn reset(&mut self, index: usize, stream: &mut Stream, observation: &mut [f32]) -> Result<(), Error>;

    /// Whether a copy that was just reset gets its first observation only from the next step, which
    /// ignores its action. That is Gymnasium's next-step autoreset.
    fn starts_late(&self, _index: usize) -> bool {
        false
    }

    /// Steps every copy once. After an error, some copies may have stepped and others not.
    ///
    /// # Shapes
    ///
    /// - `actions`: `[copies, action size]`, row-major
    /// - `observations`: `[copies, observation size]`, row-major
    /// - `streams`, `outcomes`: `[copies]`
    fn step(
        &mut self,
        actions: &[f32],
        streams: &mut [Stream],
        observations: &mut [f32],
        outcomes: &mut [Outcome],
    ) -> Result<(), Error>;

    /// What the last step adds to a copy's reported return, if that is not the reward that is learned
    /// from, as when rewards are clipped or normalised.
    fn score(&self, _index: usize) -> Option<f64> {
        None
    }

    /// Whether learning takes the last step as terminal although the copy's episode goes on, as at
    /// a lost life in Atari.
    fn ends_trajectory(&self, _index: usize) -> bool {
        false
    }

    /// Called before a stretch of resets and steps, to put in place what the whole process shares, such
    /// as a global random generator.
    fn enter(&mut self) -> Result<(), Error> {
        Ok(())
    }

    /// Called after that stretch, even if it failed.
    fn leave(&mut self) -> Result<(), Error> {
        Ok(())
    }

    /// What a copy has learned that outlasts its episodes, such as a wrapper's running statistics, in a form of
    /// its own. A policy needs it to act as it was trained to, so it is stored with the policy.
    fn learned(&self, _index: usize) -> Result<Option<String>, Error> {
        Ok(None)
    }

    /// Takes over what another copy has [`learned`](Self::learned). A reset comes before this, and another after.
    fn adopt(&mut self, _index: usize, _learned: &str) -> Result<(), Error> {
        Ok(())
    }

    /// [`Environment::save`] for one copy. By default, [`Error::CannotSave`].
    fn save(&self, _index: usize) -> Result<Vec<f64>, Error> {
        Err(Error::CannotSave)
    }

    /// [`Environment::restore`] for one copy. By default, [`Error::CannotSave`].
    fn restore(&mut self, _index: usize, _state: &[f64]) -> Result<(), Error> {
        Err(Error::CannotSave)
    }

    /// [`Environment::draw`] for one copy. By default, [`Error::CannotDraw`].
    fn draw(&self, _index: usize) -> Result<Scene, Error> {
        Err(Error::CannotDraw)
    }
}

impl<E: Environment> VectorEnvironment for Vec<E> {
    fn reset(&mut self, index: usize, stream: &mut Stream, observation: &mut [f32]) -> Result<(), Error> {
        check_index(index, self.len())?;
        self[index].reset(stream, observation)
    }

    fn step(
        &mut self,
        actions: &[f32],
        streams: &mut [Stream],
        observations: &mut [f32],
        outcomes: &mut [Outcome],
    ) -> Result<(), Error> {
        let copies = self.len();
        check_length("stream buffer", streams, copies)?;
        check_length("outcome buffer", outcomes, copies)?;
        // The widths come from the buffers because `spec` allocates.
        let actions = actions.chunks_exact(row_width("action buffer", actions.len(), copies)?);
        let width = row_width("observation buffer", observations.len(), copies)?;
        for (index, (action, observation)) in actions.zip(observations.chunks_exact_mut(width)).enumerate() {
            outcomes[index] = self[index].step(action, &mut streams[index], observation)?;
        }
        Ok(())
    }

    fn save(&self, index: usize) -> Result<Vec<f64>, Error> {
        check_index(index, self.len())?;
        self[index].save()
    }

    fn restore(&mut self, index: usize, state: &[f64]) -> Result<(), Error> {
        check_index(index, self.len())?;
        self[index].restore(state)
    }

    fn draw(&self, index: usize) -> Result<Scene, Error> {
        check_index(index, self.len())?;
        self[index].draw()
    }
}

fn check_index(index: usize, copies: usize) -> Result<(), Error> {
    if index < copies { Ok(()) } else { Err(Error::NoSuchCopy { index, copies }) }
}

fn row_width(what: &'static str, length: usize, copies: usize) -> Result<usize, Error> {
    match length.checked_div(copies) {
        Some(width) if width > 0 && width * copies == length => Ok(width),
        _ => Err(Error::UnevenRows { what, length, copies }),
    }
}
