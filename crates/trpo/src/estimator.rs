//! How samples estimate an expectation over a state's actions: by a single path, or by a vine.

use burn::tensor::Tensor;
use burn::tensor::activation::softmax;
use trpo_policy::Distribution;

/// What each row of a [`Batch`](crate::Batch) holds, and how it estimates Σₐ π(a | s) A(s, a).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Estimator {
    /// One action, drawn from the old policy: π(a) / π_old(a) · A
    #[default]
    SinglePath,
    /// Each of this many discrete choices, once: Σₖ π(aₖ) Q̂ₖ
    AllActions(usize),
    /// This many actions, drawn from the old policy: Σₖ wₖ Q̂ₖ / Σₖ wₖ, with wₖ = π(aₖ) / π_old(aₖ)
    SelfNormalized(usize),
}

impl Estimator {
    /// K, the number of actions in a row.
    pub fn actions(self) -> usize {
        match self {
            Self::SinglePath => 1,
            Self::AllActions(actions) | Self::SelfNormalized(actions) => actions,
        }
    }

    /// Each action's log(π / π_old), and its share of an expectation under π_old. Both are `[rows, K]`.
    pub(crate) fn weigh(self, old: &Distribution, new: &Distribution, actions: Tensor<2>) -> [Tensor<2>; 2] {
        let [old, new] = [old, new].map(|policy| {
            let each = actions.clone().chunk(self.actions(), 1).into_iter();
            Tensor::cat(each.map(|action| policy.log_prob(action)).collect(), 1)
        });
        match self {
            Self::AllActions(_) => {
                // A choice that the old policy rules out has no ratio, and adds nothing.
                let shares = old.clone().exp();
                [(new - old).mask_fill(shares.clone().equal_elem(0.0), 0.0), shares]
            }
            _ => [new - old.clone(), old.full_like(1.0 / self.actions() as f64)],
        }
    }

    /// The ratios that make Σ share · ratio · A the estimate.
    pub(crate) fn ratios(self, log_ratios: Tensor<2>) -> Tensor<2> {
        match self {
            Self::SelfNormalized(actions) => softmax(log_ratios, 1) * actions as f64,
            _ => log_ratios.exp(),
        }
    }
}
