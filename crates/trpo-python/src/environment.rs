//! Python's environments, through the adapters of `trpo._environments`.

use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use rand::RngExt;
use trpo_env::{Error, Factory, Outcome, Purpose, Request, Stream, VectorEnvironment};
use trpo_runner::Registry;
use trpo_runner::settings::EnvSettings;

use crate::error::carry;

/// Gymnasium's registry.
pub(crate) struct Gymnasium;

impl Registry for Gymnasium {
    fn factory(&self, env: &EnvSettings) -> Result<Factory, trpo_runner::Error> {
        let settings = serde_json::json!(env).to_string();
        Python::attach(|py| {
            let source =
                py.import("trpo._sources").and_then(|module| module.call_method1("registered", (settings,)));
            source.and_then(|source| factory(&source)).map_err(|error| {
                match error.is_instance_of::<PyValueError>(py) {
                    true => trpo_runner::Error::Usage(error.value(py).to_string()),
                    false => trpo_runner::Error::Unavailable(carry(error)),
                }
            })
        })
    }
}

/// The factory for a `Source`.
pub(crate) fn factory(source: &Bound<PyAny>) -> PyResult<Factory> {
    let invalid = |cause: &dyn std::error::Error| PyValueError::new_err(cause.to_string());
    let spec = serde_json::from_str(&source.getattr("spec")?.extract::<String>()?)
        .map_err(|cause| invalid(&cause))?;
    let open = source.getattr("open")?.unbind();
    let make = move |Request { copies, purpose, seed, masked, .. }| {
        let arguments = (copies, purpose == Purpose::Evaluation, seed, masked);
        Python::attach(|py| Adapter::boxed(open.bind(py).call1(arguments)?)).map_err(carry)
    };
    let mut factory = Factory::on_request(&source.getattr("name")?.extract::<String>()?, spec, make)
        .map_err(|cause| invalid(&cause))?;
    if source.getattr("keeps_time_limit")?.is_truthy()? {
        factory = factory.keeping_its_time_limit();
    }
    if source.getattr("observes_mask")?.is_truthy()? {
        factory = factory.with_optional_mask();
    }
    Ok(match source.getattr("copies")?.extract()? {
        Some(copies) => factory.with_fixed_copies(copies),
        None => factory.on_the_calling_thread(),
    })
}

/// An adapter, and the arrays through which it is spoken to.
struct Adapter {
    object: Py<PyAny>,
    actions: PyBuffer<f32>,
    observations: PyBuffer<f32>,
    /// Reward, terminated and truncated, for each copy.
    outcomes: PyBuffer<f64>,
    scores: Report,
    lost_lives: Report,
    starts_late: Vec<bool>,
    /// Whether any wrapper can have state.
    learns: bool,
}

/// A number for each copy about its last step, which most adapters do not give.
struct Report {
    array: Option<PyBuffer<f64>>,
    latest: Vec<f64>,
}

impl Report {
    fn new(array: &Bound<PyAny>) -> PyResult<Self> {
        let array = (!array.is_none()).then(|| PyBuffer::get(array)).transpose()?;
        Ok(Self { latest: vec![0.0; array.as_ref().map_or(0, |array| array.item_count())], array })
    }

    fn read(&mut self, py: Python) -> PyResult<()> {
        self.array.as_ref().map_or(Ok(()), |array| array.copy_to_slice(py, &mut self.latest))
    }
}

impl Adapter {
    fn boxed(object: Bound<PyAny>) -> PyResult<Box<dyn VectorEnvironment>> {
        let outcomes = PyBuffer::get(&object.getattr("outcomes")?)?;
        Ok(Box::new(Self {
            actions: PyBuffer::get(&object.getattr("actions")?)?,
            observations: PyBuffer::get(&object.getattr("observations")?)?,
            scores: Report::new(&object.getattr("scores")?)?,
            lost_lives: Report::new(&object.getattr("lost_lives")?)?,
            starts_late: vec![false; outcomes.item_count() / 3],
            learns: object.getattr("learns")?.is_truthy()?,
            outcomes,
            object: object.unbind(),
        }))
    }

    fn call(&self, method: &str) -> Result<(), Error> {
        Python::attach(|py| self.object.call_method0(py, method).map(drop)).map_err(carry)
    }
}

impl Drop for Adapter {
    /// Closes the copies now. A traceback, which a notebook keeps, would otherwise hold them open.
    fn drop(&mut self) {
        Python::try_attach(|py| {
            // A model can be freed while an exception unwinds.
            let unwinding = PyErr::take(py);
            if let Err(error) = self.object.call_method0(py, "close") {
                error.write_unraisable(py, None);
            }
            if let Some(exception) = unwinding {
                exception.restore(py);
            }
        });
    }
}

impl VectorEnvironment for Adapter {
    fn reset(&mut self, index: usize, stream: &mut Stream, observation: &mut [f32]) -> Result<(), Error> {
        // Small enough for simulators that take a 32-bit seed, and add each copy's index to it.
        let seed = stream.random_range(0..1_u32 << 30);
        let reset = |py: Python| {
            self.starts_late[index] =
                self.object.call_method1(py, intern!(py, "reset"), (index, seed))?.is_truthy(py)?;
            // Copying all rows for each reset would take time in the square of the copies.
            // SAFETY: the adapter's array is private and outlives the slice, and no Python code runs meanwhile.
            let rows = self.observations.as_slice_ptr().map_or(&[][..], |rows| unsafe { rows.as_ref() });
            let row = rows.iter().skip(index * observation.len());
            observation.iter_mut().zip(row).for_each(|(to, &from)| *to = from);
            Ok(())
        };
        Python::attach(reset).map_err(carry)
    }

    fn starts_late(&self, index: usize) -> bool {
        self.starts_late[index]
    }

    fn step(
        &mut self,
        actions: &[f32],
        _: &mut [Stream],
        observations: &mut [f32],
        outcomes: &mut [Outcome],
    ) -> Result<(), Error> {
        let step = |py: Python| {
            self.actions.copy_from_slice(py, actions)?;
            self.object.call_method0(py, intern!(py, "step"))?;
            let found = self.outcomes.to_vec(py)?;
            for (outcome, &[reward, terminated, truncated]) in outcomes.iter_mut().zip(found.as_chunks().0) {
                *outcome = Outcome { reward, terminated: terminated != 0.0, truncated: truncated != 0.0 };
            }
            self.scores.read(py)?;
            self.lost_lives.read(py)?;
            self.observations.copy_to_slice(py, observations)
        };
        Python::attach(step).map_err(carry)
    }

    fn score(&self, index: usize) -> Option<f64> {
        self.scores.latest.get(index).copied()
    }

    fn ends_trajectory(&self, index: usize) -> bool {
        self.lost_lives.latest.get(index).is_some_and(|&lost| lost != 0.0)
    }

    fn enter(&mut self) -> Result<(), Error> {
        self.call("enter")
    }

    fn leave(&mut self) -> Result<(), Error> {
        self.call("leave")
    }

    fn learned(&self, index: usize) -> Result<Option<String>, Error> {
        if !self.learns {
            return Ok(None);
        }
        Python::attach(|py| self.object.call_method1(py, "learned", (index,))?.extract(py)).map_err(carry)
    }

    fn adopt(&mut self, index: usize, learned: &str) -> Result<(), Error> {
        Python::attach(|py| self.object.call_method1(py, "adopt", (index, learned)).map(drop)).map_err(carry)
    }
}
