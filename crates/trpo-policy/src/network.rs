//! The built-in policy and critic: convolutions on any images, then a GRU if there is one, then a perceptron.

use burn::module::{Module, Param};
use burn::nn::gru::{Gru, GruConfig};
use burn::tensor::activation::log_sigmoid;
use burn::tensor::{Device, Tensor};
use rand::Rng;

use crate::distribution::columns;
use crate::mlp::linear;
use crate::{Cnn, Critic, Distribution, Family, Mlp, MlpConfig, Policy, RecurrentCritic, RecurrentPolicy};

/// What lies before a network's perceptron. A plain perceptron's is [`Senses::new`].
#[derive(Module, Debug)]
pub struct Senses {
    images: Vec<Cnn>,
    memory: Option<Gru>,
    inputs: usize,
}

impl Senses {
    /// Passes rows of this many values on as they are.
    pub fn new(inputs: usize) -> Self {
        Self { images: Vec::new(), memory: None, inputs }
    }

    /// Passes these convolutions' features on in place of their images, which must be in order.
    pub fn with_images(self, images: Vec<Cnn>) -> Self {
        Self { images, ..self }
    }

    /// Also passes on the state of a GRU with this many units, which reads the features. Add it last.
    pub fn with_memory(self, units: usize, rng: &mut impl Rng, device: &Device) -> Self {
        let mut gru = GruConfig::new(self.features(), units, true).init(device);
        for gate in [&mut gru.update_gate, &mut gru.reset_gate, &mut gru.new_gate] {
            gate.input_transform = linear(self.features(), units, 1.0, rng, device);
            gate.hidden_transform = linear(units, units, 1.0, rng, device);
        }
        Self { memory: Some(gru), ..self }
    }

    fn features(&self) -> usize {
        self.images.iter().fold(self.inputs, |size, cnn| size + cnn.features - cnn.image.size())
    }

    fn state_size(&self) -> usize {
        self.memory.as_ref().map_or(0, |gru| gru.d_hidden)
    }

    /// The perceptron's input, and the next state. No state means the start of an episode.
    fn forward(&self, rows: Tensor<2>, state: Option<Tensor<2>>) -> (Tensor<2>, Option<Tensor<2>>) {
        let (mut parts, mut start) = (Vec::new(), 0);
        for cnn in self.images.iter().map(Some).chain([None]) {
            let end = cnn.map_or(self.inputs, |cnn| cnn.image.start);
            parts.extend((start < end).then(|| columns(&rows, &(start..end))));
            parts.extend(cnn.map(|cnn| cnn.forward(rows.clone())));
            start = end + cnn.map_or(0, |cnn| cnn.image.size());
        }
        let features = Tensor::cat(parts, 1);
        let Some(gru) = &self.memory else { return (features, state) };
        let state: Tensor<2> = gru.forward(features.clone().unsqueeze_dim(1), state).squeeze_dim(1);
        (Tensor::cat(vec![features, state.clone()], 1), Some(state))
    }
}

impl From<usize> for Senses {
    fn from(inputs: usize) -> Self {
        Self::new(inputs)
    }
}

impl MlpConfig {
    /// A policy that starts out nearly the same in every state: uniform, normal with σ = 1, or a broad Beta.
    /// Give it the size of an observation, or [`Senses`].
    pub fn init_policy(
        &self,
        senses: impl Into<Senses>,
        family: &Family,
        rng: &mut impl Rng,
        device: &Device,
    ) -> PolicyNetwork {
        let senses = senses.into();
        let normal =
            family.variables().iter().filter(|family| matches!(family, Family::Gaussian { .. })).count();
        let inputs = senses.features() + senses.state_size();
        PolicyNetwork {
            network: self.init(inputs, family.parameter_size() - normal, 0.01, rng, device),
            log_std: (normal > 0).then(|| Param::from_tensor(Tensor::zeros([normal], device))),
            family: family.clone(),
            senses,
        }
    }

    /// A value network.
    pub fn init_critic(
        &self,
        senses: impl Into<Senses>,
        rng: &mut impl Rng,
        device: &Device,
    ) -> ValueNetwork {
        let senses = senses.into();
        ValueNetwork {
            network: self.init(senses.features() + senses.state_size(), 1, 1.0, rng, device),
            senses,
        }
    }
}

/// A network that gives logits, Beta shapes, and means beside a learned log σ that all states share.
#[derive(Module, Debug)]
pub struct PolicyNetwork {
    senses: Senses,
    network: Mlp,
    log_std: Option<Param<Tensor<1>>>,
    #[module(skip)]
    family: Family,
}

impl PolicyNetwork {
    /// The same policy with this σ for every normal variable.
    pub fn with_std(self, std: f64) -> Self {
        let log_std = self.log_std.map(|log_std| Param::from_tensor(log_std.val().full_like(std.ln())));
        Self { log_std, ..self }
    }

    /// The same, with [the perceptron's first weights scaled](Mlp::with_input_gain).
    pub fn with_input_gain(self, gain: f64) -> Self {
        Self { network: self.network.with_input_gain(gain), ..self }
    }

    fn distribution(&self, features: Tensor<2>) -> Distribution {
        let (outputs, mut normal) = (self.network.forward(features), 0);
        let parts = self.family.parts().map(|part| {
            let own = |size: usize| outputs.clone().narrow(1, part.parameters.start - normal, size);
            match (part.family, &self.log_std) {
                (&Family::Gaussian { dimensions }, Some(log_std)) => {
                    let gaussian =
                        Distribution::gaussian(own(dimensions), log_std.val().narrow(0, normal, dimensions));
                    normal += dimensions;
                    gaussian
                }
                // 1 + softplus keeps the density finite, with one peak.
                (Family::Beta { .. }, _) => Distribution::from_parameters(
                    part.family,
                    -log_sigmoid(-own(part.parameters.len())) + 1.0,
                ),
                _ => Distribution::from_parameters(part.family, own(part.parameters.len())),
            }
        });
        Distribution::joint(parts.collect())
    }
}

impl Policy for PolicyNetwork {
    fn forward(&self, observations: Tensor<2>) -> Distribution {
        self.distribution(self.senses.forward(observations, None).0)
    }
}

impl RecurrentPolicy for PolicyNetwork {
    fn state_size(&self) -> usize {
        self.senses.state_size()
    }

    fn step(&self, observations: Tensor<2>, state: Tensor<2>) -> (Distribution, Tensor<2>) {
        let (features, next) = self.senses.forward(observations, Some(state.clone()));
        (self.distribution(features), next.unwrap_or(state))
    }
}

/// A network that gives a state's value.
#[derive(Module, Debug)]
pub struct ValueNetwork {
    senses: Senses,
    network: Mlp,
}

impl ValueNetwork {
    /// The same, with or without [layer norm](Mlp::with_layer_norm).
    pub fn with_layer_norm(self, layer_norm: bool) -> Self {
        Self { network: self.network.with_layer_norm(layer_norm), ..self }
    }
}

impl Critic for ValueNetwork {
    fn forward(&self, observations: Tensor<2>) -> Tensor<2> {
        self.network.forward(self.senses.forward(observations, None).0)
    }
}

impl RecurrentCritic for ValueNetwork {
    fn state_size(&self) -> usize {
        self.senses.state_size()
    }

    fn step(&self, observations: Tensor<2>, state: Tensor<2>) -> (Tensor<2>, Tensor<2>) {
        let (features, next) = self.senses.forward(observations, Some(state.clone()));
        (self.network.forward(features), next.unwrap_or(state))
    }
}
