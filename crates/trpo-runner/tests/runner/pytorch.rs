//! Gradient, Fisher product and whole step against float64 PyTorch, tensor by tensor, on every
//! device. `tests/pytorch/record.py` made the files.

mod recording;

use burn::module::Param;
use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::nn::{LayerNorm, LayerNormConfig, Linear, LinearConfig, PaddingConfig2d};
use burn::prelude::*;
use burn::tensor::activation::{gelu, relu, sigmoid, silu, softmax, tanh};
use rand::SeedableRng;
use trpo::{
    Activation, CnnConfig, ConvLayer, Distribution, Family, Image, Mlp, MlpConfig, Observations, Packing,
    Policy, PolicyNetwork, Senses, StepLayout, trace_policy, trace_recurrent_policy,
};
use trpo_env::Stream;

use self::recording::Recording;

fn compare(case: &'static str, module: &impl Policy) {
    let recording = Recording::load(case);
    let rows = recording.observations();
    recording.compare(&trace_policy(module, rows[0].len()).unwrap(), (&rows.concat()).into());
}

/// For initial weights, which the recorded ones replace.
fn rng() -> Stream {
    Stream::seed_from_u64(0)
}

fn perceptron() -> MlpConfig {
    MlpConfig { hidden: vec![24, 20], ..MlpConfig::default() }
}

fn built_in(senses: impl Into<Senses>, family: Family) -> PolicyNetwork {
    perceptron().init_policy(senses, &family, &mut rng(), &Device::flex())
}

#[test]
fn perceptrons() {
    compare("gaussian", &built_in(5, Family::Gaussian { dimensions: 3 }));
    compare("categorical", &built_in(5, Family::Categorical { choices: 4 }));
}

#[test]
fn beta_from_flat_to_narrow() {
    compare("beta", &built_in(5, Family::Beta { dimensions: 4 }));
}

#[test]
fn every_family_in_one_action() {
    let family = Family::joint([
        Family::Gaussian { dimensions: 2 },
        Family::Categorical { choices: 3 },
        Family::MultiCategorical { variables: 2, choices: 2 },
        Family::Beta { dimensions: 2 },
        Family::Gaussian { dimensions: 1 },
    ]);
    compare("joint", &built_in(5, family));
}

#[derive(Module, Debug)]
struct Masked {
    network: Mlp,
}

impl Policy for Masked {
    fn forward(&self, observations: Tensor<2>) -> Distribution {
        let logits = self.network.forward(observations.clone().narrow(1, 0, 5));
        Distribution::multi_categorical(logits.reshape([-1, 3, 4])).masked(observations.narrow(1, 5, 12))
    }
}

#[test]
fn masked_choices() {
    compare("masked", &Masked { network: perceptron().init(5, 12, 1.0, &mut rng(), &Device::flex()) });
}

#[test]
fn built_in_convolutions_on_floats_and_on_bytes() {
    let image = Image { start: 3, shape: [2, 25, 21, 1], white: 255.0 };
    let width = image.start + image.size();
    let layers = [(6, 3), (8, 2)].map(|(channels, kernel)| ConvLayer { channels, kernel, stride: 2 });
    let config = CnnConfig { downsample: 2, layers: layers.into() };
    let cnn = config.init(&image, Activation::Relu, &mut rng(), &Device::flex()).unwrap();
    let module = built_in(Senses::new(width).with_images(vec![cnn]), Family::Categorical { choices: 4 });
    compare("cnn", &module);

    let (recording, packing) = (Recording::load("cnn"), Packing::new(width, |index| index >= image.start));
    let rows = recording.observations();
    let mut bytes = vec![0; rows.len() * packing.row_bytes()];
    for (row, bytes) in rows.iter().zip(bytes.chunks_mut(packing.row_bytes())) {
        packing.pack(row, bytes);
    }
    recording.compare(&trace_policy(&module, width).unwrap(), Observations::from(&packing.rows(bytes)));
}

#[test]
fn built_in_gru_through_time() {
    let senses = Senses::new(5).with_memory(7, &mut rng(), &Device::flex());
    let module = built_in(senses, Family::Gaussian { dimensions: 3 });
    let (cell, family, theta) = trace_recurrent_policy(&module, 5).unwrap();
    let layout = StepLayout { width: 13, observation: 0..5, state: 5..12, link: 12 };
    let (recording, unrolled) = (Recording::load("gru"), layout.unroll(&cell, 6).unwrap());
    recording.compare(&(unrolled, family, theta), (&recording.observations().concat()).into());
}

fn linear(inputs: usize, outputs: usize) -> Linear {
    LinearConfig::new(inputs, outputs).init(&Device::flex())
}

fn log_std() -> Param<Tensor<1>> {
    Param::from_data([0.0; 3], &Device::flex())
}

#[derive(Module, Debug)]
struct Residual {
    input: Linear,
    norm: LayerNorm,
    first: Linear,
    second: Linear,
    head: Linear,
    log_std: Param<Tensor<1>>,
}

impl Policy for Residual {
    fn forward(&self, observations: Tensor<2>) -> Distribution {
        let x = self.input.forward(observations);
        let branch = self.second.forward(gelu(self.first.forward(self.norm.forward(x.clone()))));
        Distribution::gaussian(self.head.forward(x + branch), self.log_std.val())
    }
}

#[test]
fn residual_block_with_layer_norm_and_gelu() {
    let (input, norm) = (linear(5, 16), LayerNormConfig::new(16).init(&Device::flex()));
    let (first, second, head) = (linear(16, 16), linear(16, 16), linear(16, 3));
    compare("residual", &Residual { input, norm, first, second, head, log_std: log_std() });
}

#[derive(Module, Debug)]
struct Layers {
    first: Linear,
    second: Linear,
    head: Linear,
    log_std: Param<Tensor<1>>,
}

impl Policy for Layers {
    fn forward(&self, x: Tensor<2>) -> Distribution {
        let (a, b) = (relu(self.first.forward(x.clone())), silu(self.second.forward(x)));
        let parts = vec![a.clone().narrow(1, 0, 8), sigmoid(b.clone().narrow(1, 2, 8)), softmax(a + b, 1)];
        Distribution::gaussian(self.head.forward(Tensor::cat(parts, 1)), self.log_std.val())
    }
}

#[test]
fn relu_silu_sigmoid_softmax_slices_and_concatenation() {
    compare(
        "layers",
        &Layers { first: linear(5, 12), second: linear(5, 12), head: linear(28, 3), log_std: log_std() },
    );
}

/// Convolutions as a Burn user writes them, with channels first.
#[derive(Module, Debug)]
struct Padded {
    first: Conv2d,
    second: Conv2d,
    head: Linear,
    log_std: Param<Tensor<1>>,
}

impl Policy for Padded {
    fn forward(&self, observations: Tensor<2>) -> Distribution {
        let x = tanh(self.first.forward(observations.reshape([-1, 2, 7, 9])));
        let x = tanh(self.second.forward(x));
        Distribution::gaussian(self.head.forward(x.flatten::<2>(1, 3)), self.log_std.val())
    }
}

#[test]
fn padded_convolutions_with_unequal_sides_and_strides() {
    let layer = |channels, kernel, stride, padding| {
        Conv2dConfig::new(channels, kernel).with_stride(stride).with_padding(padding).init(&Device::flex())
    };
    let first = layer([2, 19], [3, 2], [2, 1], PaddingConfig2d::Explicit(1, 0, 2, 1));
    let second = layer([19, 3], [2, 3], [1, 2], PaddingConfig2d::Explicit(1, 1, 1, 1));
    compare("padded", &Padded { first, second, head: linear(75, 3), log_std: log_std() });
}
