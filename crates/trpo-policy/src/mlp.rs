//! Multilayer perceptrons.

use burn::module::{Module, Param};
use burn::nn::Linear;
use burn::tensor::{Device, Tensor, TensorData, activation};
use rand::Rng;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::orthogonal::orthogonal;

/// The function between a perceptron's layers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum Activation {
    Tanh,
    Relu,
    Gelu,
    Silu,
    Sigmoid,
}

impl Activation {
    pub(crate) fn apply<const D: usize>(self, x: Tensor<D>) -> Tensor<D> {
        match self {
            Self::Tanh => activation::tanh(x),
            Self::Relu => activation::relu(x),
            Self::Gelu => activation::gelu(x),
            Self::Silu => activation::silu(x),
            Self::Sigmoid => activation::sigmoid(x),
        }
    }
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
            linear(inputs, outputs, gain, rng, device)
        };
        Mlp {
            layers: sizes.array_windows().enumerate().map(layer).collect(),
            activation: self.activation,
            layer_norm: false,
        }
    }
}

/// A layer with orthogonal weights of length `gain`, and zero biases.
pub(crate) fn linear(
    inputs: usize,
    outputs: usize,
    gain: f64,
    rng: &mut impl Rng,
    device: &Device,
) -> Linear {
    let weight = TensorData::new(orthogonal(inputs, outputs, gain, rng), [inputs, outputs]);
    let bias = Param::from_tensor(Tensor::zeros([outputs], device));
    Linear { weight: Param::from_data(weight, device), bias: Some(bias) }
}

/// A multilayer perceptron with a linear output. Make one with [`MlpConfig::init`].
#[derive(Module, Debug)]
pub struct Mlp {
    layers: Vec<Linear>,
    #[module(skip)]
    activation: Activation,
    layer_norm: bool,
}

impl Mlp {
    /// The same, but each hidden layer's sums are divided by their root mean square (Zhang and Sennrich, 2019).
    pub fn with_layer_norm(self, layer_norm: bool) -> Self {
        Self { layer_norm, ..self }
    }

    /// The same, with the first layer's weights multiplied by this.
    pub fn with_input_gain(mut self, gain: f64) -> Self {
        self.layers[0].weight = Param::from_tensor(self.layers[0].weight.val() * gain);
        self
    }

    /// # Shapes
    ///
    /// - input: `[rows, inputs]`
    /// - output: `[rows, outputs]`
    pub fn forward(&self, input: Tensor<2>) -> Tensor<2> {
        let layers = self.layers.iter().enumerate();
        layers.fold(input, |x, (index, layer)| layer.forward(if index == 0 { x } else { self.activate(x) }))
    }

    fn activate(&self, mut sums: Tensor<2>) -> Tensor<2> {
        if self.layer_norm {
            sums = sums.clone() * (sums.square().mean_dim(1) + 1e-5).sqrt().recip();
        }
        self.activation.apply(sums)
    }
}
