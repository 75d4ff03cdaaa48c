//! The value network, and its fit by Adam (Kingma and Ba, 2015) on the squared error.

use rand::Rng;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};
use trpo_graph::{Builder, Graph, ROWS, TracedModule, trace};
use trpo_policy::Critic;

use crate::batch::check_rows;
use crate::engine::Program;
use crate::{Engine, Error, FitSettings, Vector};

const BETA_1: f64 = 0.9;
const BETA_2: f64 = 0.999;
const EPSILON: f64 = 1e-8;

/// A critic, traced and compiled for one engine, with its parameters and its optimiser's state.
pub struct CompiledCritic {
    engine: Engine,
    network: TracedModule,
    values: Program,
    descend: Program,
    /// The parameters, and Adam's running means of the gradient and of its square.
    state: [Vector; 3],
    steps: u64,
}

/// A critic's parameters and its optimiser's state, on the host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CriticState {
    theta: Vec<f32>,
    mean: Vec<f32>,
    square: Vec<f32>,
    steps: u64,
}

/// What one fit did.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct FitReport {
    /// How many steps Adam took.
    pub steps: usize,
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
        let zeros = vec![0.0; theta.len()];
        Ok(Self {
            engine: engine.clone(),
            values: engine.compile(network.graph())?,
            descend: engine.compile(&descent_graph(network.graph())?)?,
            state: [theta, zeros.clone(), zeros].map(|values| engine.vector(values)),
            steps: 0,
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
        let ([], values) = self.values.run(&[&self.state[0]], &[&self.engine.rows(observations, width)])?;
        values[0].to_vec()
    }

    /// Moves V(s) toward the targets, in minibatches that `rng` shuffles.
    pub fn fit(
        &mut self,
        observations: &[f32],
        targets: &[f32],
        settings: &FitSettings,
        rng: &mut impl Rng,
    ) -> Result<FitReport, Error> {
        let (width, steps_before) = (self.network.input_width(), self.steps);
        settings.validate()?;
        check_rows("critic's targets", targets, targets.len(), 1)?;
        check_rows("observations", observations, targets.len(), width)?;
        let mut order: Vec<usize> = (0..targets.len()).collect();
        for _ in 0..settings.epochs {
            order.shuffle(rng);
            for picked in order.chunks(settings.batch) {
                self.steps += 1;
                let [first, second] = [BETA_1, BETA_2].map(|beta| 1.0 - beta.powf(self.steps as f64));
                let rate = settings.learning_rate * second.sqrt() / first;
                let factors = [1.0 / picked.len() as f64, rate, EPSILON * second.sqrt()];
                let factors = Vector::from(factors.map(|factor| factor as f32).to_vec());
                let observations = self.engine.picked_rows(observations, width, picked);
                let targets = self.engine.picked_rows(targets, 1, picked);
                let [theta, mean, square] = &self.state;
                self.state =
                    self.descend.run(&[theta, mean, square, &factors], &[&observations, &targets])?.0;
            }
        }
        Ok(FitReport { steps: (self.steps - steps_before) as usize })
    }

    /// Writes the parameters into a module of the same architecture.
    pub fn store(&self, critic: &mut impl Critic) -> Result<(), Error> {
        Ok(self.network.store(&self.state[0].values()?, critic)?)
    }

    pub(crate) fn state(&self) -> Result<CriticState, Error> {
        let [theta, mean, square] = self.state.each_ref().map(Vector::to_vec);
        Ok(CriticState { theta: theta?, mean: mean?, square: square?, steps: self.steps })
    }

    pub(crate) fn restore(
        &mut self,
        CriticState { theta, mean, square, steps }: CriticState,
    ) -> Result<(), Error> {
        let state = [theta, mean, square];
        if state.iter().any(|values| values.len() != self.network.parameter_count()) {
            return Err(Error::Data {
                what: "critic's saved values",
                reason: "they are of another network".into(),
            });
        }
        (self.state, self.steps) = (state.map(|values| self.engine.vector(values)), steps);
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

/// One step of Adam: (θ, m, v, [1/rows, rate, ε]; observations, targets) ↦ (θ, m, v).
/// Adam's bias corrections are folded into the rate and ε.
fn descent_graph(network: &Graph) -> Result<Graph, Error> {
    let (vector, column) = (&network.inputs()[0][..], &[ROWS, 1][..]);
    let loss = trace(&[column, column], |inputs| vec![(inputs.get::<2>(0) - inputs.get::<2>(1)).square()])?;
    let adam = trace(&[vector, vector, vector, &[3], vector], |inputs| {
        let [theta, mean, square, factors, total] = [0, 1, 2, 3, 4].map(|index| inputs.get::<1>(index));
        let [share, rate, epsilon] = [0, 1, 2].map(|index| factors.clone().narrow(0, index, 1));
        let mean = mean * BETA_1 + total.clone() * (share.clone() * (1.0 - BETA_1));
        let square = square * BETA_2 + total.square() * (share.square() * (1.0 - BETA_2));
        vec![theta + mean.clone() / (square.clone().sqrt() + epsilon) * -rate, mean, square]
    })?;

    let mut b = Builder::default();
    let [theta, mean, square, factors, observations, targets] =
        [vector, vector, vector, &[3], &network.inputs()[1], column].map(|shape| b.input(shape));
    let (values, ones) = (b.call(network, &[theta, observations])[0], b.full(1.0, column));
    let slope = b.call(&loss.pullback(0)?, &[values, targets, ones])[0];
    let gradient = b.call(&network.pullback(0)?, &[theta, observations, slope])[0];
    let state = b.call(&adam, &[theta, mean, square, factors, gradient]);
    Ok(b.finish(&state))
}
