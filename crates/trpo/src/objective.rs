//! Objectives that are written in Burn code, one row at a time, and climbed in minibatches.

use std::sync::Arc;

use trpo_graph::{Builder, Graph, Id, ROWS, Reduction, trace};
use trpo_policy::Distribution;

use crate::advantage::standardize_rows;
use crate::engine::{Program, Reduced};
use crate::formula::verify;
use crate::minibatch::check_picks;
use crate::policy::PolicyGraphs;
use crate::{Error, Estimator, Formula, Surrogate, Terms, Vector};

/// The mean of a formula over some of a surrogate's rows, plus the surrogate's entropy bonus.
pub struct Objective<'a> {
    surrogate: &'a Surrogate<'a>,
    program: Arc<Program>,
    coefficients: Vector,
    standardize: bool,
}

impl<'a> Objective<'a> {
    /// The objective with this formula, and this number as its [`Terms::coefficient`].
    pub fn new(surrogate: &'a Surrogate<'a>, formula: Formula, coefficient: f64) -> Result<Self, Error> {
        let (policy, estimator) = (surrogate.policy(), surrogate.batch().estimator);
        let program = policy.objectives.get((formula as usize, estimator), || {
            verify(formula, policy.family(), estimator.actions(), coefficient).map_err(Error::Formula)?;
            let mut graph = ObjectiveGraph::new(&policy.graphs, estimator, formula)?;
            let old = graph.old_input();
            let gradient = graph.gradient(old)?;
            policy.engine.compile(&graph.builder.finish(&[gradient]))
        })?;
        let coefficients = policy.engine.vector(vec![coefficient as f32, surrogate.entropy_bonus as f32])?;
        Ok(Self { surrogate, program, coefficients, standardize: false })
    }

    /// Standardises each minibatch's advantages by their own mean and sample deviation, if `on`.
    pub fn standardizing(self, on: bool) -> Self {
        Self { standardize: on, ..self }
    }

    /// The gradient at θ, on the rows with these indices.
    pub fn gradient(&self, theta: &Vector, rows: &[usize]) -> Result<Vector, Error> {
        let (policy, batch) = (self.surrogate.policy(), self.surrogate.batch());
        policy.check_size(theta)?;
        check_picks(rows, self.surrogate.rows())?;
        let (layout, actions) = (self.surrogate.layout(), batch.estimator.actions());
        let advantages = if self.standardize {
            let steps = layout.steps_in(rows);
            let own = Vec::from_iter(
                steps.iter().flat_map(|step| &batch.advantages[step * actions..][..actions]).copied(),
            );
            let (standard, count) = standardize_rows(&own, actions, layout.ranks());
            let to_sample_deviation = (1.0 - 1.0 / count as f32).sqrt();
            // One step has no deviation.
            let own = if count > actions as f64 {
                standard.iter().map(|a| a * to_sample_deviation).collect()
            } else {
                own
            };
            policy.layout(own.len() / actions).rows(&own, None)
        } else {
            layout.pick(&self.surrogate.inputs[2], rows)
        };
        let [actions, old] =
            [&self.surrogate.inputs[1], &self.surrogate.old].map(|all| layout.pick(all, rows));
        let inputs = [&layout.rows(batch.observations, Some(rows)), &actions, &advantages, &old];
        let Reduced { totals: [total], rows, .. } =
            self.program.reduce([Reduction::Sum], &[theta, &self.coefficients], &inputs)?;
        Ok(total.scaled(1.0 / rows as f64))
    }
}

/// The start of a graph whose inputs are (θ, [coefficient, entropy bonus]; observations, actions, advantages).
pub(crate) struct ObjectiveGraph<'a> {
    pub(crate) builder: Builder,
    /// The distributions at θ.
    pub(crate) new: Id,
    policy: &'a PolicyGraphs,
    network_inputs: [Id; 2],
    /// (old, new, actions, advantages, coefficients) ↦ the formula in each row
    formula: Graph,
    formula_inputs: [Id; 3],
}

impl<'a> ObjectiveGraph<'a> {
    pub(crate) fn new(
        policy: &'a PolicyGraphs,
        estimator: Estimator,
        formula: Formula,
    ) -> Result<Self, Error> {
        let (family, count) = (&policy.family, estimator.actions());
        let parameters = [ROWS, family.parameter_size()];
        let shapes = [[ROWS, count * family.action_size()], [ROWS, count], [1, 2]];
        let formula = trace(&[&parameters, &parameters, &shapes[0], &shapes[1], &shapes[2]], |inputs| {
            let [old, new] = [0, 1].map(|index| Distribution::from_parameters(family, inputs.get(index)));
            let [log_ratios, shares] = estimator.weigh(&old, &new, inputs.get(2));
            let ratios = estimator.ratios(log_ratios);
            let [coefficient, bonus] = [0, 1].map(|index| inputs.get::<2>(4).narrow(1, index, 1));
            let bonus = (new.entropy() - old.entropy()) * bonus;
            let mut terms = Terms { old, new, ratios, advantages: inputs.get(3), coefficient, shares };
            if count > 1 {
                // A = Q̂ − V̂, where V̂ comes from the same rollouts.
                terms.advantages = terms.advantages.clone() - terms.expectation(terms.advantages.clone());
            }
            vec![formula(&terms) + bonus]
        })?;
        let (mut builder, network_inputs) = policy.builder();
        let formula_inputs = shapes.map(|shape| builder.input(&shape));
        let new = builder.call(policy.network.graph(), &network_inputs)[0];
        Ok(Self { builder, new, policy, network_inputs, formula, formula_inputs })
    }

    /// Declares the old distributions as the last input.
    pub(crate) fn old_input(&mut self) -> Id {
        self.builder.input(&[ROWS, self.policy.family.parameter_size()])
    }

    /// The formula in each row.
    pub(crate) fn value(&mut self, old: Id) -> Id {
        self.builder.call(&self.formula, &[&[old, self.new], &self.formula_inputs[..]].concat())[0]
    }

    /// Its gradient in θ, summed over the rows.
    pub(crate) fn gradient(&mut self, old: Id) -> Result<Id, Error> {
        let ones = self.builder.full(1.0, &[ROWS, 1]);
        let arguments = [&[old, self.new], &self.formula_inputs[..], &[ones]].concat();
        let slope = self.builder.call(&self.formula.pullback(1)?, &arguments)[0];
        let [theta, observations] = self.network_inputs;
        Ok(self.builder.call(&self.policy.pullback, &[theta, observations, slope])[0])
    }
}
