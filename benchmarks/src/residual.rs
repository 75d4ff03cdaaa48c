//! A module such as a user might write. Nothing in the library knows it.

use burn::module::Param;
use burn::nn::{LayerNorm, LayerNormConfig, Linear, LinearConfig};
use burn::prelude::*;
use burn::tensor::activation::gelu;
use trpo::{Distribution, Policy};

#[derive(Module, Debug)]
pub struct Residual {
    input: Linear,
    norm: LayerNorm,
    first: Linear,
    second: Linear,
    head: Linear,
    log_std: Param<Tensor<1>>,
}

impl Residual {
    pub fn new(inputs: usize, width: usize, outputs: usize, device: &Device) -> Self {
        let linear = |from, to| LinearConfig::new(from, to).init(device);
        Self {
            input: linear(inputs, width),
            norm: LayerNormConfig::new(width).init(device),
            first: linear(width, width),
            second: linear(width, width),
            head: linear(width, outputs),
            log_std: Param::from_tensor(Tensor::zeros([outputs], device)),
        }
    }
}

impl Policy for Residual {
    fn forward(&self, observations: Tensor<2>) -> Distribution {
        let x = self.input.forward(observations);
        let x = x.clone() + self.second.forward(gelu(self.first.forward(self.norm.forward(x))));
        Distribution::gaussian(self.head.forward(x), self.log_std.val())
    }
}
