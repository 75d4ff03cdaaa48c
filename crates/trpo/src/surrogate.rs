//! The surrogate objective L(θ) = mean of π_θ(a | s) / π_old(a | s) · A, and its gradient.

use std::borrow::Cow;
use std::sync::Arc;

use rand::Rng;
use trpo_graph::{ROWS, Reduction, trace};
use trpo_policy::Distribution;

use crate::advantage::standardize_rows;
use crate::engine::{Layout, Program, Reduced, Rows};
use crate::minibatch::for_each_minibatch;
use crate::objective::ObjectiveGraph;
use crate::{Batch, CompiledPolicy, Error, Estimator, Scalar, StepSettings, Terms, Vector};

/// The surrogate of one batch, around the policy's present parameters θ_old.
pub struct Surrogate<'a> {
    policy: &'a CompiledPolicy,
    programs: Arc<SurrogatePrograms>,
    batch: Batch<'a>,
    /// In place of the batch's own.
    advantages: Cow<'a, [f32]>,
    pub(crate) entropy_bonus: f64,
    /// The observations, the actions and the advantages.
    pub(crate) inputs: [Rows; 3],
    /// The old distributions. They are computed here, not taken from the rollout, so that the
    /// ratio at θ_old is one on any device.
    pub(crate) old: Rows,
    gradient: Vector,
    gradient_norm: f64,
    entropy: f64,
}

/// How some parameters θ compare with θ_old, over the whole batch.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Measurement {
    /// L(θ) − L(θ_old)
    pub improvement: f64,
    /// The mean over states of KL(old ‖ new).
    pub kl: f64,
    /// The largest KL(old ‖ new) of any state.
    pub max_kl: f64,
}

impl Measurement {
    /// Whether it holds neither NaN nor an infinity.
    pub fn is_finite(&self) -> bool {
        [self.improvement, self.kl, self.max_kl].iter().all(|value| value.is_finite())
    }
}

impl<'a> Surrogate<'a> {
    /// Checks the batch, moves it to the policy's engine, and computes the gradient. The advantages
    /// are taken as they are.
    pub fn new(policy: &'a CompiledPolicy, batch: &Batch<'a>) -> Result<Self, Error> {
        let plain = StepSettings { standardize_advantages: false, ..StepSettings::default() };
        Self::with_settings(policy, batch, &plain)
    }

    /// The same, with the settings' standardising and entropy bonus.
    pub(crate) fn with_settings(
        policy: &'a CompiledPolicy,
        batch: &Batch<'a>,
        settings: &StepSettings,
    ) -> Result<Self, Error> {
        batch.check(policy.family())?;
        let (rows, actions) = (batch.rows(), batch.estimator.actions());
        let entropy_bonus = settings.entropy_bonus;
        let advantages: Cow<[f32]> = match settings.standardize_advantages {
            true => standardize_rows(batch.advantages, actions, policy.engine.ranks()).0.into(),
            false => batch.advantages.into(),
        };
        let layout = policy.layout(rows);
        let inputs = [
            policy.observations(batch.observations, rows)?,
            layout.rows(batch.actions, None),
            layout.rows(&*advantages, None),
        ];
        let programs = SurrogatePrograms::of(policy, batch.estimator)?;
        let vectors = [&policy.theta, &coefficients(entropy_bonus)];
        let Reduced { totals: [gradient, entropy], rows, mut per_row } =
            programs.gradient.reduce([Reduction::Sum; 2], &vectors, &inputs.each_ref())?;
        let gradient = gradient.scaled(1.0 / rows as f64);
        let [squared_norm, entropy] = Scalar::read_all([&gradient.dot(&gradient), &entropy.element(0)])?;
        Ok(Self {
            policy,
            programs,
            batch: *batch,
            advantages,
            entropy_bonus,
            inputs,
            old: per_row.remove(0),
            gradient,
            gradient_norm: squared_norm.sqrt(),
            entropy: entropy / rows as f64,
        })
    }

    /// The policy, whose parameters are θ_old.
    pub fn policy(&self) -> &'a CompiledPolicy {
        self.policy
    }

    /// The batch, with the advantages that are in use.
    pub fn batch(&self) -> Batch<'_> {
        Batch {
            observations: self.batch.observations.placed_in(&self.inputs[0]),
            advantages: &self.advantages,
            ..self.batch
        }
    }

    /// How many rows this rank draws minibatches from: the batch's own or, for a recurrent policy, their sequences.
    pub fn rows(&self) -> usize {
        self.layout().sequences()
    }

    /// Passes over the rows `settings.epochs` times, each time in a new order, and hands `visit` the indices of about
    /// `settings.batch` steps' rows at a time.
    pub fn for_each_minibatch(
        &self,
        settings: &StepSettings,
        rng: &mut (impl Rng + ?Sized),
        mut visit: impl FnMut(&[usize]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        for_each_minibatch(self.layout(), settings.batch, settings.epochs, rng, |rows, _| visit(rows))
    }

    pub(crate) fn layout(&self) -> Layout<'a> {
        self.policy.layout(self.batch.rows())
    }

    /// g = ∇L(θ_old), which is the policy gradient.
    pub fn gradient(&self) -> &Vector {
        &self.gradient
    }

    /// ‖g‖
    pub fn gradient_norm(&self) -> f64 {
        self.gradient_norm
    }

    /// Whether g is zero, or too small to give a direction, as when all advantages are equal.
    pub fn is_flat(&self) -> bool {
        (self.gradient_norm as f32) < f32::MIN_POSITIVE
    }

    /// The old policy's mean entropy.
    pub fn entropy(&self) -> f64 {
        self.entropy
    }

    /// The real surrogate and the real KL at θ.
    pub fn measure(&self, theta: &Vector) -> Result<Measurement, Error> {
        self.policy.check_size(theta)?;
        let [observations, actions, advantages] = &self.inputs;
        let rows = [observations, actions, advantages, &self.old];
        let (vectors, reductions) =
            ([theta, &coefficients(self.entropy_bonus)], [Reduction::Sum, Reduction::Max]);
        let Reduced { totals: [sums, max], rows, .. } =
            self.programs.measure.reduce(reductions, &vectors, &rows)?;
        let [gain, kl, max_kl] = Scalar::read_all([&sums.element(0), &sums.element(1), &max.element(0)])?;
        Ok(Measurement { improvement: gain / rows as f64, kl: kl / rows as f64, max_kl })
    }
}

fn coefficients(entropy_bonus: f64) -> Vector {
    vec![0.0, entropy_bonus as f32].into()
}

pub(crate) struct SurrogatePrograms {
    /// An objective's inputs ↦ (Σ ∇gain, Σ entropy; distributions)
    gradient: Program,
    /// An objective's inputs and the old distributions ↦ ([Σ gain, Σ KL], max KL)
    measure: Program,
}

impl SurrogatePrograms {
    pub(crate) fn of(policy: &CompiledPolicy, estimator: Estimator) -> Result<Arc<Self>, Error> {
        policy.surrogates.get(estimator, || Self::compile(policy, estimator))
    }

    fn compile(
        CompiledPolicy { engine, graphs, .. }: &CompiledPolicy,
        estimator: Estimator,
    ) -> Result<Self, Error> {
        let entropy = trace(&[&[ROWS, graphs.family.parameter_size()]], |inputs| {
            vec![Distribution::from_parameters(&graphs.family, inputs.get(0)).entropy().sum()]
        })?;
        let mut graph = ObjectiveGraph::new(graphs, estimator, Terms::gain)?;
        let (gradient, entropy) = (graph.gradient(graph.new)?, graph.builder.call(&entropy, &[graph.new])[0]);
        let gradient = engine.compile(&graph.builder.finish(&[gradient, entropy, graph.new]))?;

        let mut graph = ObjectiveGraph::new(graphs, estimator, Terms::gain)?;
        let old = graph.old_input();
        let (gain, ObjectiveGraph { builder: mut b, new, .. }) = (graph.value(old), graph);
        let kl = b.call(&graphs.kl, &[old, new])[0];
        let sums = [gain, kl].map(|rows| b.reduce(Reduction::Sum, rows, 0));
        let totals = [b.concat(&sums, 1), b.reduce(Reduction::Max, kl, 0)];
        Ok(Self { gradient, measure: engine.compile(&b.finish(&totals))? })
    }
}
