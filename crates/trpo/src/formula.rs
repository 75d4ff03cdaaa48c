//! An objective's Burn code for one row, and the check that a trace can follow it.

use burn::tensor::Tensor;
use trpo_graph::{Error, Probe, ROWS, Variable, scattered, trace};
use trpo_policy::{Distribution, Family};

/// A row's part of an objective, `[rows, 1]`. It is traced once, checked against Burn's own autodiff,
/// and compiled. So it must be a function of its row's terms alone, with no `detach()` that changes a gradient.
pub type Formula = fn(&Terms) -> Tensor<2>;

/// What a [`Formula`] is made of. Each row has K actions, and K is 1 unless the batch is a vine's.
#[non_exhaustive]
pub struct Terms {
    /// π_old, which gathered the batch.
    pub old: Distribution,
    /// π, at the θ in question.
    pub new: Distribution,
    /// π(a) / π_old(a), `[rows, K]`.
    pub ratios: Tensor<2>,
    /// A, `[rows, K]`.
    pub advantages: Tensor<2>,
    /// The number that [`Objective::new`](crate::Objective::new) was given, `[1, 1]`. Changing it compiles nothing.
    pub coefficient: Tensor<2>,
    pub(crate) shares: Tensor<2>,
}

impl Terms {
    /// The old policy's expectation of a value for each action: from `[rows, K]` to `[rows, 1]`.
    pub fn expectation(&self, values: Tensor<2>) -> Tensor<2> {
        (values * self.shares.clone()).sum_dim(1)
    }

    /// The row's part of L(θ) − L(θ_old).
    pub fn gain(&self) -> Tensor<2> {
        // (ratio − 1) · A sums to the improvement itself, not to two large numbers to subtract.
        self.expectation((self.ratios.clone() - 1.0) * self.advantages.clone())
    }
}

/// Refuses a formula unless its trace gives its own values and gradient, for rows of this many actions.
///
/// The terms are varied apart from each other, so the ratios reach both sides of any clip whatever the family.
pub(crate) fn verify(
    formula: Formula,
    family: &Family,
    actions: usize,
    coefficient: f64,
) -> Result<(), Error> {
    let size = family.parameter_size();
    let code = |inputs: &[Tensor<2>]| {
        let [old, new] = [0, 1].map(|index| Distribution::from_parameters(family, inputs[index].clone()));
        let [ratios, advantages, shares, coefficient] = [2, 3, 4, 5].map(|index| inputs[index].clone());
        formula(&Terms { old, new, ratios, advantages, coefficient, shares })
    };
    let (parameters, each) = (&[ROWS, size][..], &[ROWS, actions][..]);
    let shapes = [parameters, parameters, each, each, each, &[1, 1]];
    let graph = trace(&shapes, |inputs| vec![code(&[0, 1, 2, 3, 4, 5].map(|index| inputs.get(index)))])?;
    graph.refuse_totals()?;
    if graph.output_shape(0) != [ROWS, 1] {
        return Err(Error::Failed("its results must be [rows, 1]".into()));
    }

    let variables = [
        Variable { name: "new".into(), input: 1, columns: 0..size },
        Variable { name: "ratios".into(), input: 2, columns: 0..actions },
    ];
    // Positive advantages suit a formula that takes their logarithm. The coefficient may change, as from 0.
    let cases = [(0.0, coefficient as f32), (-0.5, coefficient as f32), (-0.5, 0.2)];
    graph.verify(
        &code,
        &variables,
        cases.map(|(shift, coefficient)| probe(size, actions, shift, coefficient)),
    )
}

/// Terms for distributions of this many parameters. From row to row, π moves further from π_old.
fn probe(size: usize, actions: usize, advantage_shift: f32, coefficient: f32) -> Probe {
    let rows = ((1 << 16) / size.max(actions)).clamp(8, 128);
    let mut numbers = scattered();
    let mut fill = |width: usize, value: &dyn Fn(f32, f32) -> f32| {
        let distances = (0..rows * width).map(|index| (index / width + 1) as f32 / rows as f32);
        Vec::from_iter(distances.zip(&mut numbers).map(|(distance, u)| value(distance, u)))
    };
    // Positive parameters are valid in every family.
    let old = fill(size, &|_, u| 1.0 + u);
    let moves = fill(size, &|distance, u| 2.0 * distance * (u - 0.5));
    let new = old.iter().zip(moves).map(|(old, change)| old + change).collect();
    let ratios = fill(actions, &|distance, u| (8.0 * distance * distance * (u - 0.5)).exp());
    let advantages = fill(actions, &|_, u| 4.0 * (u + advantage_shift));
    let shares = vec![1.0 / actions as f32; rows * actions];
    // A small KL is a difference of numbers near 1.
    Probe { rows, inputs: vec![old, new, ratios, advantages, shares, vec![coefficient]], rounding: 1e-4 }
}
