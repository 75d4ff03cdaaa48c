//! Fisher-vector products by double backprop. F is the Hessian of the mean KL(old ‖ new) at
//! θ = θ_old, and is never formed.

use std::sync::Arc;

use trpo_graph::shape::width;
use trpo_graph::{Builder, Graph, Id, ROWS, Reduction, trace};
use trpo_policy::Distribution;

use crate::engine::{Program, Reduced, Rows};
use crate::policy::PolicyGraphs;
use crate::{CompiledPolicy, Error, Estimator, Observations, Vector};

/// v ↦ (F + damping · I) v, for a policy's present parameters and some observations.
pub struct Fisher<'a> {
    policy: &'a CompiledPolicy,
    programs: Arc<FisherPrograms>,
    keeps: bool,
    /// The observations, any actions, then whatever is kept.
    inputs: Vec<Rows>,
    damping: f64,
}

impl<'a> Fisher<'a> {
    /// Activations are kept from one product to the next up to this size, and computed anew beyond it.
    #[doc(hidden)]
    pub const KEPT_BYTES: usize = 1 << 30;

    /// Does all the work that is the same for every v. The observations are row after row.
    pub fn new<'b>(
        policy: &'a CompiledPolicy,
        observations: impl Into<Observations<'b>>,
        damping: f64,
    ) -> Result<Self, Error> {
        let observations = observations.into();
        let rows = observations.size().div_ceil(policy.network().input_width());
        Self::on_rows(policy, Metric::Kl, vec![policy.observations(observations, rows)?], damping)
    }

    pub(crate) fn on_rows(
        policy: &'a CompiledPolicy,
        metric: Metric,
        mut inputs: Vec<Rows>,
        damping: f64,
    ) -> Result<Self, Error> {
        let programs = FisherPrograms::of(policy, metric)?;
        // Rows that were packed to save memory get less of it.
        let budget = if inputs[0].is_on_demand() { Self::KEPT_BYTES / 4 } else { Self::KEPT_BYTES };
        let keeps = inputs[0].size()[0] * programs.kept_width * size_of::<f32>() <= budget;
        if keeps {
            // This part ignores v, so any vector of the right size stands in for it.
            let ([], kept) = programs.once.run(&[&policy.theta, &policy.theta], &Vec::from_iter(&inputs))?;
            inputs.extend(kept);
        }
        Ok(Self { policy, programs, keeps, inputs, damping })
    }

    /// The product in its factored form JᵀM(Jv), which training uses. J is the network's Jacobian,
    /// and M the Hessian of KL in the distribution's parameters.
    pub fn product(&self, v: &Vector) -> Result<Vector, Error> {
        self.run(if self.keeps { &self.programs.each } else { &self.programs.whole }, &self.inputs, v)
    }

    /// The same product straight from the definition, ∇(∇KL · v). It is a reference to check
    /// against: slower, and compiled anew in each call.
    pub fn literal_product(&self, v: &Vector) -> Result<Vector, Error> {
        self.run(&self.policy.engine.compile(&literal(&self.policy.graphs)?)?, &self.inputs[..1], v)
    }

    fn run(&self, program: &Program, inputs: &[Rows], v: &Vector) -> Result<Vector, Error> {
        self.policy.check_size(v)?;
        let Reduced { totals: [total], rows, .. } =
            program.reduce([Reduction::Sum], &[&self.policy.theta, v], &Vec::from_iter(inputs))?;
        let mut product = total.scaled(1.0 / rows as f64);
        product.add_scaled(&self.damping.into(), v);
        Ok(product)
    }
}

/// Where M comes from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Metric {
    /// The Hessian of KL, which integrates over the actions.
    Kl,
    /// The mean of ∇log π ∇log πᵀ over the actions that were taken.
    Gradients(Estimator),
}

/// (θ, v; observations, actions if the metric needs them) ↦ Σ over rows of Fv, whole and in two parts.
pub(crate) struct FisherPrograms {
    whole: Program,
    once: Program,
    each: Program,
    kept_width: usize,
}

impl FisherPrograms {
    pub(crate) fn of(policy: &CompiledPolicy, metric: Metric) -> Result<Arc<Self>, Error> {
        policy.fishers.get(metric, || Self::compile(policy, metric))
    }

    fn compile(
        CompiledPolicy { engine, graphs, .. }: &CompiledPolicy,
        metric: Metric,
    ) -> Result<Self, Error> {
        let network = graphs.network.graph();
        let (mut b, [theta, observations]) = graphs.builder();
        let v = b.input(&network.inputs()[0]);
        let old = b.call(network, &[theta, observations])[0];
        let jv = b.call(&network.pushforward(0)?, &[theta, observations, v])[0];
        let mjv = match metric {
            Metric::Kl => hessian_product(&mut b, &graphs.kl, 1, &[old, old], jv)?,
            Metric::Gradients(estimator) => {
                let distance = squared_log_ratio(graphs, estimator)?;
                let actions = b.input(&distance.inputs()[2]);
                hessian_product(&mut b, &distance, 1, &[old, old, actions], jv)?
            }
        };
        let product = b.call(&graphs.pullback, &[theta, observations, mjv]);
        let whole = b.finish(&product);

        let parts = whole.hoist(2);
        Ok(Self {
            whole: engine.compile(&whole)?,
            once: engine.compile(&parts.before)?,
            each: engine.compile(&parts.after)?,
            kept_width: (0..parts.before.outputs().len()).map(|i| width(parts.before.output_shape(i))).sum(),
        })
    }
}

/// (old, new, actions) ↦ ½ (log π_new − log π_old)², whose Hessian at new = old is ∇log π ∇log πᵀ.
fn squared_log_ratio(graphs: &PolicyGraphs, estimator: Estimator) -> Result<Graph, Error> {
    let family = &graphs.family;
    let parameters = [ROWS, family.parameter_size()];
    let actions = [ROWS, estimator.actions() * family.action_size()];
    Ok(trace(&[&parameters, &parameters, &actions], |inputs| {
        let [old, new] = [0, 1].map(|index| Distribution::from_parameters(family, inputs.get(index)));
        let [log_ratios, shares] = estimator.weigh(&old, &new, inputs.get(2));
        vec![(log_ratios.square() * shares).sum_dim(1) * 0.5]
    })?)
}

fn literal(graphs: &PolicyGraphs) -> Result<Graph, Error> {
    let network = graphs.network.graph();
    let (mut b, [theta, observations]) = graphs.builder();
    let (old, new) = (b.input(network.output_shape(0)), b.call(network, &[theta, observations])[0]);
    let kl = b.call(&graphs.kl, &[old, new]);
    let kl = b.finish(&kl);

    let (mut b, [theta, observations]) = graphs.builder();
    let (v, old) = (b.input(&network.inputs()[0]), b.call(network, &[theta, observations])[0]);
    let product = hessian_product(&mut b, &kl, 0, &[theta, observations, old], v)?;
    Ok(b.finish(&[product]))
}

/// ∇(∇f · v) in one of f's arguments, with f summed over rows: backprop, and backprop of that.
fn hessian_product(
    b: &mut Builder,
    f: &Graph,
    argument: usize,
    arguments: &[Id],
    v: Id,
) -> Result<Id, Error> {
    let ones = b.full(1.0, f.output_shape(0));
    Ok(b.call(&f.pullback(argument)?.pullback(argument)?, &[arguments, &[ones, v]].concat())[0])
}
