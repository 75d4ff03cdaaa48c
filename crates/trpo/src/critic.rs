//! The value network, and its fit by Adam on the squared error.

use std::sync::Arc;

use burn::module::Module;
use burn::tensor::Tensor;
use rand::Rng;
use serde::{Deserialize, Serialize};
use trpo_graph::{Builder, Graph, Reduction, TracedModule, trace};
use trpo_policy::Critic;

use crate::batch::check_rows;
use crate::engine::{Layout, Program, Reduced};
use crate::forward::check_parameters;
use crate::minibatch::{check_picks, for_each_minibatch};
use crate::{Adam, Engine, Error, FitSettings, Forward, Observations, Pace, Vector};

/// A critic, traced and compiled for one engine, with its parameters and its optimiser's state.
#[derive(Clone)]
pub struct CompiledCritic {
    forward: Forward,
    gradient: Arc<Program>,
    theta: Vector,
    adam: Adam,
}

/// A critic, and what it is to learn.
#[non_exhaustive]
pub struct Fit<'a> {
    /// The critic.
    pub critic: &'a mut CompiledCritic,
    /// The return that it should give for each row.
    pub targets: &'a [f32],
}

/// A critic's parameters and its optimiser's state, on the host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CriticState {
    theta: Vec<f32>,
    adam: Vec<f64>,
}

impl CompiledCritic {
    /// Compiles a module that takes observations of this size.
    pub fn new<C: Critic>(engine: &Engine, critic: &C, observation_size: usize) -> Result<Self, Error> {
        let (network, theta) = trace_critic(critic, observation_size)?;
        Self::from_traced(engine, network, theta)
    }

    /// Compiles a network that was traced before, such as a stored one.
    pub fn from_traced(engine: &Engine, network: TracedModule, theta: Vec<f32>) -> Result<Self, Error> {
        check_rows("critic's parameters", &theta, 1, network.parameter_count())?;
        check_outputs(&network, 1)?;

        Ok(Self {
            gradient: Arc::new(engine.compile(&gradient_graph(network.graph())?)?),
            theta: engine.vector(theta)?,
            adam: Adam::default(),
            forward: Forward::new(engine, network)?,
        })
    }

    /// The traced module, from its parameters and observations to values.
    pub fn network(&self) -> &TracedModule {
        self.forward.network()
    }

    /// V(s) for observations given row after row.
    pub fn values<'a>(&self, observations: impl Into<Observations<'a>>) -> Result<Vec<f32>, Error> {
        self.forward.run(&self.theta, observations)
    }

    /// Moves V(s) toward the targets, in minibatches that `rng` shuffles.
    pub fn fit<'a>(
        &mut self,
        observations: impl Into<Observations<'a>>,
        targets: &[f32],
        settings: &FitSettings,
        rng: &mut (impl Rng + Send),
    ) -> Result<(), Error> {
        settings.validate()?;
        check_rows("critic's targets", targets, targets.len(), 1)?;
        let (observations, forward) = (observations.into(), self.forward.clone());
        observations.check(targets.len(), self.network().input_width())?;
        let (layout, engine) = (forward.layout(targets.len()), forward.engine());
        engine.enter(|| {
            let uploaded = engine.device().map(|_| layout.rows(observations, None));
            let observations = uploaded.as_ref().map_or(observations, |rows| observations.placed_in(rows));
            for_each_minibatch(layout, settings.batch, settings.epochs, rng, |rows, progress| {
                let share = if settings.anneal { 1.0 - progress } else { 1.0 };
                self.ascend(&self.gradient(observations, targets, rows)?, share * settings.learning_rate)
            })
        })
    }

    /// The gradient of −(V(s) − target)², averaged over the rows with these indices.
    pub fn gradient(
        &self,
        observations: Observations,
        targets: &[f32],
        rows: &[usize],
    ) -> Result<Vector, Error> {
        let layout = self.layout(targets.len());
        check_picks(rows, layout.sequences())?;
        if observations.size() != targets.len() * self.network().input_width() {
            return Err(Error::Data {
                what: "critic's targets",
                reason: "there must be one for each observation".into(),
            });
        }
        let inputs = [observations, targets.into()].map(|values| layout.rows(values, Some(rows)));
        let Reduced { totals: [total], rows, .. } =
            self.gradient.reduce([Reduction::Sum], &[&self.theta], &inputs.each_ref())?;
        Ok(total.scaled(-1.0 / rows as f64))
    }

    /// Takes one step of Adam along such a gradient.
    pub fn ascend(&mut self, gradient: &Vector, pace: impl Into<Pace>) -> Result<(), Error> {
        self.adam.ascend(self.forward.engine(), &self.theta, gradient, pace).map(|theta| self.theta = theta)
    }

    /// How many steps of Adam it has taken.
    pub fn steps(&self) -> u64 {
        self.adam.steps()
    }

    /// Every trainable parameter, as [`network`](Self::network) lays them out.
    pub fn parameters(&self) -> &Vector {
        &self.theta
    }

    /// Replaces them. The optimiser keeps its state.
    pub fn set_parameters(&mut self, theta: &Vector) -> Result<(), Error> {
        check_parameters(theta, self.network())?;
        self.theta = self.forward.engine().vector(theta.to_vec()?)?;
        Ok(())
    }

    /// Writes the parameters into a module of the same architecture.
    pub fn store(&self, critic: &mut impl Critic) -> Result<(), Error> {
        Ok(self.network().store(&self.theta.values()?, critic)?)
    }

    pub(crate) fn layout(&self, steps: usize) -> Layout<'_> {
        self.forward.layout(steps)
    }

    pub(crate) fn state(&self) -> Result<CriticState, Error> {
        Ok(CriticState { theta: self.theta.to_vec()?, adam: self.adam.save()? })
    }

    pub(crate) fn restore(&mut self, CriticState { theta, adam }: CriticState) -> Result<(), Error> {
        if theta.len() != self.network().parameter_count() {
            return Err(Error::Data {
                what: "critic's saved values",
                reason: "they are of another network".into(),
            });
        }
        (self.theta, self.adam) = (self.forward.engine().vector(theta)?, Adam::restored(&adam)?);
        Ok(())
    }
}

/// A critic's checked graph and its parameters, as [`CompiledCritic::from_traced`] takes them.
pub fn trace_critic<C: Critic>(
    critic: &C,
    observation_size: usize,
) -> Result<(TracedModule, Vec<f32>), Error> {
    trace_values(critic, observation_size, 0, C::forward)
}

/// The same for any module that gives a value, and beside it a state of this size.
pub(crate) fn trace_values<M: Module>(
    module: &M,
    observation_size: usize,
    state_size: usize,
    forward: impl Fn(&M, Tensor<2>) -> Tensor<2>,
) -> Result<(TracedModule, Vec<f32>), Error> {
    let (network, theta) = TracedModule::new(module, observation_size + state_size, &forward)?;
    check_outputs(&network, 1 + state_size)?;
    network.verify_with_state(&theta, module, state_size, forward)?;
    Ok((network, theta))
}

fn check_outputs(network: &TracedModule, outputs: usize) -> Result<(), Error> {
    match (network.output_width() + 1).saturating_sub(outputs) {
        1 => Ok(()),
        values => {
            Err(trpo_graph::Error::Failed(format!("a critic gives one value for each row, not {values}"))
                .into())
        }
    }
}

/// (θ; observations, targets) ↦ Σ ∇(V(s) − target)²
fn gradient_graph(network: &Graph) -> Result<Graph, Error> {
    let column = network.output_shape(0);
    let loss = trace(&[column, column], |inputs| vec![(inputs.get::<2>(0) - inputs.get::<2>(1)).square()])?;
    let mut b = Builder::default();
    let [theta, observations, targets] =
        [&network.inputs()[0][..], &network.inputs()[1], column].map(|shape| b.input(shape));
    let (values, ones) = (b.call(network, &[theta, observations])[0], b.full(1.0, column));
    let slope = b.call(&loss.pullback(0)?, &[values, targets, ones])[0];
    let gradient = b.call(&network.pullback(0)?, &[theta, observations, slope]);
    Ok(b.finish(&gradient))
}
