use std::sync::Arc;

use trpo_graph::TracedModule;

use crate::engine::{Layout, Program};
use crate::{Engine, Error, Observations, Vector};

/// A network's forward pass on one engine. Clones share their code.
#[derive(Clone)]
pub struct Forward {
    engine: Engine,
    network: Arc<TracedModule>,
    program: Arc<Program>,
}

impl Forward {
    /// Compiles a traced network.
    pub fn new(engine: &Engine, network: TracedModule) -> Result<Self, Error> {
        let program = Arc::new(engine.compile(network.graph())?);
        Ok(Self { engine: engine.clone(), network: Arc::new(network), program })
    }

    /// The outputs at θ, for observations given row after row.
    pub fn run<'a>(
        &self,
        theta: &Vector,
        observations: impl Into<Observations<'a>>,
    ) -> Result<Vec<f32>, Error> {
        let (observations, width) = (observations.into(), self.network.input_width());
        let steps = observations.size().div_ceil(width);
        observations.check(steps, width)?;
        check_parameters(theta, &self.network)?;
        let mut outputs = self.engine.guard(|| {
            let ([], outputs) =
                self.program.run(&[theta], &[&self.layout(steps).rows(observations, None)])?;
            outputs[0].to_vec()
        })?;
        outputs.truncate(steps * self.network.output_width());
        Ok(outputs)
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.engine
    }

    pub(crate) fn network(&self) -> &TracedModule {
        &self.network
    }

    pub(crate) fn layout(&self, steps: usize) -> Layout<'_> {
        Layout::new(&self.engine, &self.network, steps)
    }
}

pub(crate) fn check_parameters(vector: &Vector, network: &TracedModule) -> Result<(), Error> {
    let reason = match (vector.size(), network.parameter_count()) {
        (found, expected) if found == expected => return Ok(()),
        (found, expected) => format!("there are {found}, but the network has {expected} parameters"),
    };
    Err(Error::Data { what: "vector's elements", reason })
}
