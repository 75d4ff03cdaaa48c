//! The built-in networks: multilayer perceptrons.

use burn::module::{Module, Param};
use burn::nn::Linear;
use burn::tensor::{Device, Tensor, TensorData, activation};
use rand::Rng;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::orthogonal::orthogonal;
use crate::{Critic, Distribution, Family, Policy};

/// The function between a perceptron's layers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Activation {
    Tanh,
    Relu,
    Gelu,
    Silu,
    Sigmoid,
}

/// The architecture of a perceptron.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MlpConfig {
    /// Width of each hidden layer.
    pub hidden: Vec<usize>,
    /// Function after each hidden layer.
    pub activation: Activation,
}

impl Default for MlpConfig {
    fn default() -> Self {
        Self { hidden: vec![64, 64], activation: Activation::Tanh }
    }
}

impl MlpConfig {
    /// A perceptron with orthogonal weights and zero biases. The last layer's weights have length
    /// `output_gain`, and the others √2.
    pub fn init(
        &self,
        inputs: usize,
        outputs: usize,
        output_gain: f64,
        rng: &mut impl Rng,
        device: &Device,
    ) -> Mlp {
        let sizes = [&[inputs], &self.hidden[..], &[outputs]].concat();
        let layer = |(index, &[inputs, outputs]): (usize, &[usize; 2])| {
            let gain = if index == self.hidden.len() { output_gain } else { std::f64::consts::SQRT_2 };
            let weight = TensorData::new(orthogonal(inputs, outputs, gain, rng), [inputs, outputs]);
            let bias = Param::from_tensor(Tensor::zeros([outputs], device));
            Linear { weight: Param::from_data(weight, device), bias: Some(bias) }
        };
        Mlp { layers: sizes.array_windows().enumerate().map(layer).collect(), activation: self.activation }
    }

    /// A policy that starts out nearly the same in every state: uniform, or normal with σ = 1.
    pub fn init_policy(
        &self,
        inputs: usize,
        family: Family,
        rng: &mut impl Rng,
        device: &Device,
    ) -> MlpPolicy {
        let (outputs, log_std) = match family {
            Family::Categorical { choices } => (choices, None),
            Family::Gaussian { dimensions } => {
                (dimensions, Some(Param::from_tensor(Tensor::zeros([dimensions], device))))
            }
        };
        MlpPolicy { network: self.init(inputs, outputs, 0.01, rng, device), log_std }
    }

    /// A value network.
    pub fn init_critic(&self, inputs: usize, rng: &mut impl Rng, device: &Device) -> MlpCritic {
        MlpCritic { network: self.init(inputs, 1, 1.0, rng, device) }
    }
}

/// A multilayer perceptron with a linear output. Make one with [`MlpConfig::init`].
#[derive(Module, Debug)]
pub struct Mlp {
    layers: Vec<Linear>,
    #[module(skip)]
    activation: Activation,
}

impl Mlp {
    /// # Shapes
    ///
    /// - input: `[rows, inputs]`
    /// - output: `[rows, outputs]`
    pub fn forward(&self, input: Tensor<2>) -> Tensor<2> {
        let activate = match self.activation {
            Activation::Tanh => activation::tanh,
            Activation::Relu => activation::relu,
            Activation::Gelu => activation::gelu,
            Activation::Silu => activation::silu,
            Activation::Sigmoid => activation::sigmoid,
        };
        let layers = self.layers.iter().enumerate();
        layers.fold(input, |x, (index, layer)| layer.forward(if index == 0 { x } else { activate(x) }))
    }
}

/// A perceptron that gives logits, or means beside a learned log σ that all states share.
#[derive(Module, Debug)]
pub struct MlpPolicy {
    network: Mlp,
    log_std: Option<Param<Tensor<1>>>,
}

impl MlpPolicy {
    /// The same policy with this σ for every action, if its actions are continuous.
    pub fn with_std(self, std: f64) -> Self {
        let log_std = self.log_std.map(|log_std| Param::from_tensor(log_std.val().full_like(std.ln())));
        Self { log_std, ..self }
    }
}

impl Policy for MlpPolicy {
    fn forward(&self, observations: Tensor<2>) -> Distribution {
        let output = self.network.forward(observations);
        match &self.log_std {
            Some(log_std) => Distribution::gaussian(output, log_std.val()),
            None => Distribution::categorical(output),
        }
    }
}

/// A perceptron that gives a state's value.
#[derive(Module, Debug)]
pub struct MlpCritic {
    network: Mlp,
}

impl Critic for MlpCritic {
    fn forward(&self, observations: Tensor<2>) -> Tensor<2> {
        self.network.forward(observations)
    }
}
