//! The surrogate objective L(θ) = mean of π_θ(a | s) / π_old(a | s) · A, and its gradient.

use trpo_graph::{ROWS, Reduction, trace};
use trpo_policy::Distribution;

use crate::batch::check_rows;
use crate::engine::{Program, Rows};
use crate::policy::PolicyGraphs;
use crate::{Batch, CompiledPolicy, Engine, Error, Vector};

/// The surrogate of one batch, around the policy's present parameters θ_old.
pub struct Surrogate<'a> {
    policy: &'a CompiledPolicy,
    rows: usize,
    pub(crate) observations: Rows,
    actions: Rows,
    advantages: Rows,
    /// The old distributions. They are computed here, not taken from the rollout, so that the
    /// ratio at θ_old is one on any device.
    old: Rows,
    gradient: Vector,
    entropy: Vector,
}

/// How some parameters θ compare with θ_old, over the whole batch.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Measurement {
    /// L(θ) − L(θ_old)
    pub improvement: f64,
    /// The mean over states of KL(old ‖ new).
    pub kl: f64,
    /// The largest KL(old ‖ new) of any state.
    pub max_kl: f64,
}

impl<'a> Surrogate<'a> {
    /// Checks the batch, moves it to the policy's engine, and computes the gradient.
    pub fn new(policy: &'a CompiledPolicy, batch: &Batch) -> Result<Self, Error> {
        let (rows, family) = (batch.advantages.len(), policy.family());
        check_rows("advantages", batch.advantages, rows, 1)?;
        check_rows("actions", batch.actions, rows, family.action_size())?;
        if let Some(action) = batch.actions.iter().find(|&&action| !family.allows(action)) {
            return Err(Error::Data {
                what: "actions",
                reason: format!("{action} is no action of a {family:?}"),
            });
        }
        let observations = policy.observations(batch.observations, rows)?;
        let actions = policy.engine.rows(batch.actions, family.action_size());
        let advantages = policy.engine.rows(batch.advantages, 1);
        let ([gradient, entropy], mut old) =
            policy.surrogate.gradient.run(&[&policy.theta], &[&observations, &actions, &advantages])?;
        let gradient = gradient.scaled(1.0 / rows as f64);
        Ok(Self { policy, rows, observations, actions, advantages, old: old.remove(0), gradient, entropy })
    }

    /// g = ∇L(θ_old), which is the policy gradient.
    pub fn gradient(&self) -> &Vector {
        &self.gradient
    }

    /// The old policy's mean entropy.
    pub fn entropy(&self) -> Result<f64, Error> {
        Ok(self.entropy.number()? / self.rows as f64)
    }

    /// The real surrogate and the real KL at θ.
    pub fn measure(&self, theta: &Vector) -> Result<Measurement, Error> {
        self.policy.check_size(theta)?;
        let rows = [&self.observations, &self.actions, &self.advantages, &self.old];
        let ([totals], _) = self.policy.surrogate.measure.run(&[theta], &rows)?;
        let totals = totals.values()?;
        let mean = |total: f32| f64::from(total) / self.rows as f64;
        Ok(Measurement { improvement: mean(totals[0]), kl: mean(totals[1]), max_kl: totals[2].into() })
    }
}

pub(crate) struct SurrogatePrograms {
    /// (θ; observations, actions, advantages) ↦ (Σ ∇gain, Σ entropy; distributions)
    gradient: Program,
    /// (θ; observations, actions, advantages, old distributions) ↦ [Σ gain, Σ KL, max KL]
    measure: Program,
}

impl SurrogatePrograms {
    pub(crate) fn compile(engine: &Engine, graphs: &PolicyGraphs) -> Result<Self, Error> {
        let (network, family) = (graphs.network.graph(), graphs.family);
        let (parameters, actions) = ([ROWS, family.parameter_size()], [ROWS, family.action_size()]);
        // (ratio − 1) · A sums to the improvement itself, not to two large numbers to subtract.
        let gain = trace(&[&parameters, &parameters, &actions, &[ROWS, 1]], |inputs| {
            let [old, new] = [0, 1].map(|index| Distribution::from_parameters(family, inputs.get(index)));
            let ratio = (new.log_prob(inputs.get(2)) - old.log_prob(inputs.get(2))).exp();
            vec![(ratio - 1.0) * inputs.get::<2>(3)]
        })?;
        let entropy = trace(&[&parameters], |inputs| {
            vec![Distribution::from_parameters(family, inputs.get(0)).entropy().sum()]
        })?;
        let start = || {
            let (mut b, [theta, observations]) = graphs.builder();
            let inputs = [theta, observations, b.input(&actions), b.input(&[ROWS, 1])];
            let new = b.call(network, &[theta, observations])[0];
            (b, inputs, new)
        };

        let (mut b, [theta, observations, actions, advantages], new) = start();
        let ones = b.full(1.0, &[ROWS, 1]);
        let slope = b.call(&gain.pullback(1)?, &[new, new, actions, advantages, ones])[0];
        let gradient = b.call(&graphs.pullback, &[theta, observations, slope])[0];
        let entropy = b.call(&entropy, &[new])[0];
        let gradient = engine.compile(&b.finish(&[gradient, entropy, new]))?;

        let (mut b, [_, _, actions, advantages], new) = start();
        let old = b.input(&parameters);
        let (gain, kl) =
            (b.call(&gain, &[old, new, actions, advantages])[0], b.call(&graphs.kl, &[old, new])[0]);
        let totals = [(Reduction::Sum, gain), (Reduction::Sum, kl), (Reduction::Max, kl)];
        let totals = totals.map(|(reduction, rows)| b.reduce(reduction, rows, 0));
        let totals = b.concat(&totals, 1);
        Ok(Self { gradient, measure: engine.compile(&b.finish(&[totals]))? })
    }
}
