//! Policy and value networks as Burn modules, and the distributions that policies output.
//!
//! To train a module of your own, implement [`Policy`] for it.

mod distribution;
mod mlp;
mod orthogonal;

use burn::module::Module;
use burn::tensor::Tensor;
pub use distribution::{Distribution, Family};
pub use mlp::{Activation, Mlp, MlpConfig, MlpCritic, MlpPolicy};

/// A module that gives, for each observation, a distribution over actions.
///
/// Each row's result must depend on that row alone, through tensor operations alone.
pub trait Policy: Module {
    /// # Shapes
    ///
    /// - observations: `[rows, observation size]`
    fn forward(&self, observations: Tensor<2>) -> Distribution;
}

/// A module that estimates the return from each observation, under the same rules as a [`Policy`].
pub trait Critic: Module {
    /// # Shapes
    ///
    /// - observations: `[rows, observation size]`
    /// - output: `[rows, 1]`
    fn forward(&self, observations: Tensor<2>) -> Tensor<2>;
}
