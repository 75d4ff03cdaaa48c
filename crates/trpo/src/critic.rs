//! The value network, and its fit by Adam on the squared error.

use std::sync::Arc;

use rand::Rng;
use serde::{Deserialize, Serialize};
use trpo_graph::{Builder, Graph, ROWS, TracedModule, trace};
use trpo_policy::Critic;

use crate::batch::check_rows;
use crate::engine::Program;
use crate::minibatch::check_picks;
use crate::{Adam, Engine, Error, FitSettings, Pace, Vector, for_each_minibatch};

/// A critic, traced and compiled for one engine, with its parameters and its optimiser's state.
#[derive(Clone)]
pub struct CompiledCritic {
    engine: Engine,
    network: TracedModule,
    values: Arc<Program>,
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
        if network.output_width() != 1 {
            let reason = format!("a critic gives one value for each row, not {}", network.output_width());
            return Err(trpo_graph::Error::Failed(reason).into());
        }

        Ok(Self {
            engine: engine.clone(),
            values: Arc::new(engine.compile(network.graph())?),
            gradient: Arc::new(engine.compile(&gradient_graph(network.graph())?)?),
            theta: engine.vector(theta),
            adam: Adam::default(),
            network,
        })
    }

    /// The traced module, from its parameters and observations to values.
    pub fn network(&self) -> &TracedModule {
        &self.network
    }

    /// V(s) for observations given row after row.
    pub fn values(&self, observations: &[f32]) -> Result<Vec<f32>, Error> {
        let width = self.network.input_width();
        check_rows("observations", observations, observations.len().div_ceil(width), width)?;
        let ([], values) = self.values.run(&[&self.theta], &[&self.engine.rows(observations, width)])?;
        values[0].to_vec()
    }

    /// Moves V(s) toward the targets, in minibatches that `rng` shuffles.
    pub fn fit(
        &mut self,
        observations: &[f32],
        targets: &[f32],
        settings: &FitSettings,
        rng: &mut impl Rng,
    ) -> Result<(), Error> {
        settings.validate()?;
        check_rows("critic's targets", targets, targets.len(), 1)?;
        check_rows("observations", observations, targets.len(), self.network.input_width())?;
        for_each_minibatch(targets.len(), settings.batch, settings.epochs, rng, |rows| {
            self.ascend(&self.gradient(observations, targets, rows)?, settings.learning_rate)
        })
    }

    /// The gradient of −(V(s) − target)², averaged over the rows with these indices.
    pub fn gradient(&self, observations: &[f32], targets: &[f32], rows: &[usize]) -> Result<Vector, Error> {
        let width = self.network.input_width();
        check_picks(rows, targets.len().min(observations.len() / width))?;
        let inputs =
            [self.engine.picked_rows(observations, width, rows), self.engine.picked_rows(targets, 1, rows)];
        let ([total], _) = self.gradient.run(&[&self.theta], &inputs.each_ref())?;
        Ok(total.scaled(-1.0 / rows.len() as f64))
    }

    /// Takes one step of Adam along such a gradient.
    pub fn ascend(&mut self, gradient: &Vector, pace: impl Into<Pace>) -> Result<(), Error> {
        self.adam.ascend(&self.engine, &self.theta, gradient, pace).map(|theta| self.theta = theta)
    }

    /// How many steps of Adam it has taken.
    pub fn steps(&self) -> u64 {
        self.adam.steps()
    }

    /// Every trainable parameter, as [`network`](Self::network) lays them out.
    pub fn parameters(&self) -> &Vector {
        &self.theta
    }

    /// Writes the parameters into a module of the same architecture.
    pub fn store(&self, critic: &mut impl Critic) -> Result<(), Error> {
        Ok(self.network.store(&self.theta.values()?, critic)?)
    }

    pub(crate) fn state(&self) -> Result<CriticState, Error> {
        Ok(CriticState { theta: self.theta.to_vec()?, adam: self.adam.save()? })
    }

    pub(crate) fn restore(&mut self, CriticState { theta, adam }: CriticState) -> Result<(), Error> {
        if theta.len() != self.network.parameter_count() {
            return Err(Error::Data {
                what: "critic's saved values",
                reason: "they are of another network".into(),
            });
        }
        (self.theta, self.adam) = (self.engine.vector(theta), Adam::restored(&adam)?);
        Ok(())
    }
}

/// A critic's checked graph and its parameters, as [`CompiledCritic::from_traced`] takes them.
pub fn trace_critic<C: Critic>(
    critic: &C,
    observation_size: usize,
) -> Result<(TracedModule, Vec<f32>), Error> {
    let (network, theta) = TracedModule::new(critic, observation_size, C::forward)?;
    network.verify(&theta, critic, C::forward)?;
    Ok((network, theta))
}

/// (θ; observations, targets) ↦ Σ ∇(V(s) − target)²
fn gradient_graph(network: &Graph) -> Result<Graph, Error> {
    let column = &[ROWS, 1][..];
    let loss = trace(&[column, column], |inputs| vec![(inputs.get::<2>(0) - inputs.get::<2>(1)).square()])?;
    let mut b = Builder::default();
    let [theta, observations, targets] =
        [&network.inputs()[0][..], &network.inputs()[1], column].map(|shape| b.input(shape));
    let (values, ones) = (b.call(network, &[theta, observations])[0], b.full(1.0, column));
    let slope = b.call(&loss.pullback(0)?, &[values, targets, ones])[0];
    let gradient = b.call(&network.pullback(0)?, &[theta, observations, slope]);
    Ok(b.finish(&gradient))
}
