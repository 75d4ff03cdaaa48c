use burn::module::Module;
use burn::tensor::Tensor;
use trpo_graph::{Builder, Graph, Reduction, TracedModule, trace};
use trpo_policy::{Distribution, Family, Policy};

use crate::batch::check_rows;
use crate::cache::Cache;
use crate::engine::{Layout, Program, Reduced, Rows};
use crate::fisher::{FisherPrograms, Metric};
use crate::forward::check_parameters;
use crate::surrogate::SurrogatePrograms;
use crate::{Engine, Error, Estimator, Observations, Vector};

/// A policy, traced, differentiated and compiled for one engine, with its parameters θ.
///
/// It is independent of the module that it was made from. [`store`](Self::store) writes θ back.
pub struct CompiledPolicy {
    pub(crate) engine: Engine,
    pub(crate) graphs: PolicyGraphs,
    pub(crate) theta: Vector,
    pub(crate) surrogates: Cache<Estimator, SurrogatePrograms>,
    pub(crate) fishers: Cache<Metric, FisherPrograms>,
    /// Gradients, by the address of their formula.
    pub(crate) objectives: Cache<(usize, Estimator), Program>,
    divergence: Program,
}

/// What every program of a policy is composed from.
pub(crate) struct PolicyGraphs {
    /// (θ, observations) ↦ the distribution's parameters
    pub(crate) network: TracedModule,
    /// (θ, observations, u) ↦ Jᵀu, where J is the network's Jacobian in θ
    pub(crate) pullback: Graph,
    pub(crate) family: Family,
    /// (old parameters, new parameters) ↦ KL(old ‖ new) in each row
    pub(crate) kl: Graph,
}

impl CompiledPolicy {
    /// Compiles a module that takes observations of this size.
    pub fn new(engine: &Engine, policy: &impl Policy, observation_size: usize) -> Result<Self, Error> {
        let (network, family, theta) = trace_policy(policy, observation_size)?;
        Self::from_traced(engine, network, family, theta)
    }

    /// Compiles a network that was traced before, such as a stored one.
    pub fn from_traced(
        engine: &Engine,
        network: TracedModule,
        family: Family,
        theta: Vec<f32>,
    ) -> Result<Self, Error> {
        check_rows("policy's parameters", &theta, 1, network.parameter_count())?;
        if network.output_width() != family.parameter_size() {
            let reason = format!("{} parameters do not describe a {family:?}", network.output_width());
            return Err(trpo_graph::Error::Failed(reason).into());
        }
        let parameters = network.graph().output_shape(0);
        let kl = trace(&[parameters, parameters], |inputs| {
            let [old, new] = [0, 1].map(|index| Distribution::from_parameters(&family, inputs.get(index)));
            vec![old.kl(&new)]
        })?;
        let graphs = PolicyGraphs { pullback: network.graph().pullback(0)?, network, family, kl };
        let policy = Self {
            engine: engine.clone(),
            theta: engine.vector(theta)?,
            surrogates: Cache::new(),
            fishers: Cache::new(),
            objectives: Cache::new(),
            divergence: engine.compile(&divergence_graph(&graphs))?,
            graphs,
        };
        // The usual programs are compiled now, so that a module that cannot be trained is refused at once.
        SurrogatePrograms::of(&policy, Estimator::SinglePath)?;
        FisherPrograms::of(&policy, Metric::Kl)?;
        Ok(policy)
    }

    /// Takes up whatever has changed in the module: its θ, and if need be its constants or its code.
    pub(crate) fn refresh(&mut self, policy: &impl Policy, observation_size: usize) -> Result<(), Error> {
        let (network, family, theta) = trace_policy(policy, observation_size)?;
        if (&network, &family) == (self.network(), self.family()) {
            self.theta = self.engine.vector(theta)?;
        } else {
            *self = Self::from_traced(&self.engine, network, family, theta)?;
        }
        Ok(())
    }

    /// Writes θ into a module of the same architecture.
    pub fn store(&self, policy: &mut impl Policy) -> Result<(), Error> {
        Ok(self.network().store(&self.theta.values()?, policy)?)
    }

    /// θ: every trainable parameter, as [`network`](Self::network) lays them out.
    pub fn parameters(&self) -> &Vector {
        &self.theta
    }

    /// Replaces θ.
    pub fn set_parameters(&mut self, theta: &Vector) -> Result<(), Error> {
        self.check_size(theta)?;
        self.theta = self.engine.vector(theta.to_vec()?)?;
        Ok(())
    }

    /// The traced module, from θ and observations to the distribution's parameters.
    pub fn network(&self) -> &TracedModule {
        &self.graphs.network
    }

    /// What computes its updates.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// The kind of distribution that it gives.
    pub fn family(&self) -> &Family {
        &self.graphs.family
    }

    /// The mean of KL(π(· | s) ‖ π_θ(· | s′)) over pairs of observations: how far the policy moves if observations
    /// are prepared in another way, and its parameters become θ.
    pub fn divergence(&self, old: &[f32], theta: &Vector, new: &[f32]) -> Result<f64, Error> {
        self.check_size(theta)?;
        let rows = old.len().div_ceil(self.network().input_width());
        self.engine.guard(|| {
            let (old, new) = (self.observations(old.into(), rows)?, self.observations(new.into(), rows)?);
            let Reduced { totals: [kl], rows, .. } =
                self.divergence.reduce([Reduction::Sum], &[&self.theta, theta], &[&old, &new])?;
            Ok(kl.element(0).read()?.max(0.0) / rows as f64)
        })
    }

    pub(crate) fn layout(&self, steps: usize) -> Layout<'_> {
        Layout::new(&self.engine, self.network(), steps)
    }

    pub(crate) fn observations(&self, values: Observations, rows: usize) -> Result<Rows, Error> {
        values.check(rows, self.network().input_width())?;
        Ok(self.layout(rows).rows(values, None))
    }

    pub(crate) fn check_size(&self, vector: &Vector) -> Result<(), Error> {
        check_parameters(vector, self.network())
    }
}

impl PolicyGraphs {
    /// A builder whose first two inputs are θ and the observations.
    pub(crate) fn builder(&self) -> (Builder, [usize; 2]) {
        let mut builder = Builder::default();
        let inputs = [0, 1].map(|index| builder.input(&self.network.graph().inputs()[index]));
        (builder, inputs)
    }
}

/// A policy's checked graph, its family and its θ, as [`CompiledPolicy::from_traced`] takes them.
pub fn trace_policy(
    policy: &impl Policy,
    observation_size: usize,
) -> Result<(TracedModule, Family, Vec<f32>), Error> {
    trace_distribution(policy, observation_size, 0, |policy, rows| (policy.forward(rows), None))
}

/// The same for any module that gives a distribution, and perhaps a state to put beside it.
pub(crate) fn trace_distribution<M: Module>(
    module: &M,
    observation_size: usize,
    state_size: usize,
    forward: impl Fn(&M, Tensor<2>) -> (Distribution, Option<Tensor<2>>),
) -> Result<(TracedModule, Family, Vec<f32>), Error> {
    let family = std::cell::OnceCell::new();
    let outputs = |module: &M, rows| {
        let (distribution, state) = forward(module, rows);
        family.get_or_init(|| distribution.family().clone());
        Tensor::cat([distribution.parameters()].into_iter().chain(state).collect(), 1)
    };
    let (network, theta) = TracedModule::new(module, observation_size + state_size, outputs)?;
    network.verify_with_state(&theta, module, state_size, outputs)?;
    Ok((network, family.into_inner().unwrap_or(Family::Joint(Vec::new())), theta))
}

fn divergence_graph(graphs: &PolicyGraphs) -> Graph {
    let (mut builder, old) = graphs.builder();
    let network = graphs.network.graph();
    let new = [0, 1].map(|index| builder.input(&network.inputs()[index]));
    let distributions = [old, new].map(|inputs| builder.call(network, &inputs)[0]);
    let kl = builder.call(&graphs.kl, &distributions)[0];
    let total = builder.reduce(Reduction::Sum, kl, 0);
    builder.finish(&[total])
}
