//! Adam (Kingma and Ba, 2015), on any engine.

use std::sync::Arc;

use trpo_graph::{Graph, trace};

use crate::engine::Program;
use crate::{Engine, Error, Vector};

const BETA_1: f64 = 0.9;
const BETA_2: f64 = 0.999;

/// The optimiser's state for one vector of parameters, which is sized and compiled at its first step.
#[derive(Clone, Default)]
pub struct Adam {
    /// Running means of the gradient and of its square.
    moments: Option<[Vector; 2]>,
    steps: u64,
    program: Option<Arc<Program>>,
}

/// The size of Adam's steps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pace {
    /// α
    pub learning_rate: f64,
    /// ε
    pub epsilon: f64,
}

impl From<f64> for Pace {
    /// This learning rate, and the usual ε of 1e-8.
    fn from(learning_rate: f64) -> Self {
        Self { learning_rate, epsilon: 1e-8 }
    }
}

impl Adam {
    /// θ + α m̂ / (√v̂ + ε), where m̂ and v̂ are the running means with their bias taken out.
    pub fn ascend(
        &mut self,
        engine: &Engine,
        theta: &Vector,
        gradient: &Vector,
        pace: impl Into<Pace>,
    ) -> Result<Vector, Error> {
        let [mean, square] = self.moments.get_or_insert_with(|| [theta.zeros_like(), theta.zeros_like()]);
        if [gradient.size(), mean.size()] != [theta.size(); 2] {
            return Err(Error::Data { what: "optimiser's vectors", reason: "they differ in size".into() });
        }
        let program = match &self.program {
            Some(program) => program,
            None => self.program.insert(Arc::new(engine.compile(&graph(theta.size())?)?)),
        };
        self.steps += 1;
        let Pace { learning_rate, epsilon } = pace.into();
        let [first, second] = [BETA_1, BETA_2].map(|beta| 1.0 - beta.powf(self.steps as f64));
        let factors = [learning_rate * second.sqrt() / first, epsilon * second.sqrt()];
        let factors = Vector::from(factors.map(|factor| factor as f32).to_vec());
        let ([theta, mean, square], _) = program.run(&[theta, mean, square, gradient, &factors], &[])?;
        self.moments = Some([mean, square]);
        Ok(theta)
    }

    /// How many steps it has taken.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// Its state, for [`Method::save`](crate::Method::save): the count of steps, then both moments.
    pub fn save(&self) -> Result<Vec<f64>, Error> {
        let mut state = vec![self.steps as f64];
        for moment in self.moments.iter().flatten() {
            state.extend(moment.values()?.iter().map(|&value| f64::from(value)));
        }
        Ok(state)
    }

    /// The optimiser whose state was saved.
    pub fn restored(state: &[f64]) -> Result<Self, Error> {
        let Some((&steps, moments)) = state.split_first().filter(|(_, rest)| rest.len() % 2 == 0) else {
            return Err(Error::Data {
                what: "optimiser's saved values",
                reason: "they are not Adam's".into(),
            });
        };
        let halves: [&[f64]; 2] = moments.split_at(moments.len() / 2).into();
        let vectors = halves.map(|half| Vec::from_iter(half.iter().map(|&value| value as f32)).into());
        Ok(Self { moments: (!moments.is_empty()).then_some(vectors), steps: steps as u64, program: None })
    }
}

/// (θ, m, v, gradient, [α, ε]) ↦ (θ, m, v). The corrections of bias are folded into α and ε.
fn graph(size: usize) -> Result<Graph, Error> {
    let vector = &[size][..];
    Ok(trace(&[vector, vector, vector, vector, &[2]], |inputs| {
        let [theta, mean, square, gradient, factors] = [0, 1, 2, 3, 4].map(|index| inputs.get::<1>(index));
        let [rate, epsilon] = [0, 1].map(|index| factors.clone().narrow(0, index, 1));
        let mean = mean * BETA_1 + gradient.clone() * (1.0 - BETA_1);
        let square = square * BETA_2 + gradient.square() * (1.0 - BETA_2);
        vec![theta + mean.clone() / (square.clone().sqrt() + epsilon) * rate, mean, square]
    })?)
}
