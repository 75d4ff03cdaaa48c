//! Trained policies, and acting with them.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use rand::SeedableRng;
use trpo_env::Stream;
use trpo_runner::{Choice, TrainedPolicy};

use crate::error::raise;

#[pyclass(frozen, module = "trpo._core")]
pub(crate) struct Policy(pub(crate) TrainedPolicy);

#[pymethods]
impl Policy {
    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Self> {
        TrainedPolicy::load(path).map(Self).map_err(raise)
    }

    /// As JSON.
    fn spec(&self) -> String {
        serde_json::json!(self.0.spec()).to_string()
    }

    fn export_onnx(&self, path: PathBuf) -> PyResult<()> {
        self.0.export_onnx(path).map_err(raise)
    }

    fn actor(&self, deterministic: bool, seed: u64) -> PyResult<Actor> {
        let actor = self
            .0
            .actor_for(if deterministic { Choice::MostLikely } else { Choice::Sample })
            .map_err(raise)?;
        Ok(Actor { state_size: actor.state_size(), acting: Mutex::new((actor, Stream::seed_from_u64(seed))) })
    }
}

#[pyclass(frozen, module = "trpo._core")]
pub(crate) struct Actor {
    #[pyo3(get)]
    state_size: usize,
    acting: Mutex<(trpo_runner::Actor, Stream)>,
}

#[pymethods]
impl Actor {
    /// Writes an action for each observation, and renews the states.
    fn act(
        &self,
        py: Python,
        observations: PyBuffer<f32>,
        states: Option<PyBuffer<f32>>,
        actions: PyBuffer<f32>,
    ) -> PyResult<()> {
        let mut memory = states.as_ref().map_or(Ok(Vec::new()), |states| states.to_vec(py))?;
        let (actor, rng) = &mut *self.acting.lock().unwrap_or_else(PoisonError::into_inner);
        actions.copy_from_slice(
            py,
            actor.act_on_each(&observations.to_vec(py)?, &mut memory, rng).map_err(raise)?,
        )?;
        states.map_or(Ok(()), |states| states.copy_from_slice(py, &memory))
    }
}
