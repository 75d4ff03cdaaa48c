//! Policy and value networks as Burn modules, and the distributions that policies output.
//!
//! To train a module of your own, implement [`Policy`] for it.

mod cnn;
mod distribution;
mod mlp;
mod network;
mod orthogonal;

use burn::module::Module;
use burn::tensor::Tensor;
pub use cnn::{Cnn, CnnConfig, ConvLayer, Image};
pub use distribution::{Distribution, Family};
pub use mlp::{Activation, Mlp, MlpConfig};
pub use network::{PolicyNetwork, Senses, ValueNetwork};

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

/// A policy with a memory. Its state is zero at the start of an episode.
pub trait RecurrentPolicy: Module {
    /// Values in its state.
    fn state_size(&self) -> usize;

    /// The distribution over actions, and the next state.
    ///
    /// # Shapes
    ///
    /// - observations: `[rows, observation size]`
    /// - state, next state: `[rows, state size]`
    fn step(&self, observations: Tensor<2>, state: Tensor<2>) -> (Distribution, Tensor<2>);
}

/// A critic with a memory of its own, as a [`RecurrentPolicy`] has.
pub trait RecurrentCritic: Module {
    /// Values in its state.
    fn state_size(&self) -> usize;

    /// The values, `[rows, 1]`, and the next state.
    fn step(&self, observations: Tensor<2>, state: Tensor<2>) -> (Tensor<2>, Tensor<2>);
}
