//! Engines, small modules and batches that the tests share.

use burn::module::Param;
use burn::nn::Linear;
use burn::prelude::*;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use trpo::{
    Batch, CompiledPolicy, Distribution, Engine, InstructionSet, Method, Policy, StepReport, StepSettings,
};

pub fn engines() -> Vec<Engine> {
    let compiled = InstructionSet::available().into_iter().map(Engine::cpu_with);
    let wgpu = cfg!(feature = "wgpu").then(|| Engine::wgpu().expect("an adapter, if only a software one"));
    compiled.chain([Engine::flex(), Engine::ndarray()]).chain(wgpu).collect()
}

pub fn rng(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

/// Uniform in (−1, 1).
pub fn random(count: usize, seed: u64) -> Vec<f32> {
    let mut rng = rng(seed);
    (0..count).map(|_| rng.random_range(-1.0..1.0)).collect()
}

pub fn matrix(values: &[f32], width: usize) -> Tensor<2> {
    Tensor::from_data(TensorData::new(values.to_vec(), [values.len() / width, width]), &Device::flex())
}

pub fn values<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    tensor.into_data().iter().collect()
}

pub fn linear(inputs: usize, outputs: usize, seed: u64) -> Linear {
    let weight = matrix(&random(inputs * outputs, seed), outputs) / (inputs as f32).sqrt();
    let bias = matrix(&random(outputs, seed + 100), outputs).reshape([outputs]) * 0.2;
    Linear { weight: Param::from_tensor(weight), bias: Some(Param::from_tensor(bias)) }
}

pub fn relative_error(found: &[f32], expected: &[f32]) -> f64 {
    assert_eq!(found.len(), expected.len());
    let error: f64 = found.iter().zip(expected).map(|(a, b)| f64::from(a - b).powi(2)).sum();
    (error / expected.iter().map(|&x| f64::from(x).powi(2)).sum::<f64>()).sqrt()
}

/// Settings under which a step is the bare formula.
pub fn plain() -> StepSettings {
    StepSettings { damping: 0.0, standardize_advantages: false, ..StepSettings::default() }
}

/// The change in θ that one step makes, and its report.
pub fn change_by(
    method: &mut dyn Method,
    engine: &Engine,
    module: &impl Policy,
    batch: &Batch,
    settings: &StepSettings,
) -> (Vec<f32>, StepReport) {
    let mut policy = CompiledPolicy::new(engine, module, batch.observation_size().unwrap()).unwrap();
    let before = policy.parameters().clone();
    let report = trpo::step(method, &mut policy, batch, settings, &mut rng(0)).unwrap();
    (policy.parameters().plus(-1.0, &before).to_vec().unwrap(), report)
}

/// A policy that ignores its observation, so that θ is the distribution's own parameters.
#[derive(Module, Debug)]
pub struct Table {
    pub parameters: Param<Tensor<2>>,
    gaussian: bool,
}

impl Table {
    pub fn logits(logits: &[f32]) -> Self {
        Self { parameters: Param::from_tensor(matrix(logits, logits.len())), gaussian: false }
    }

    pub fn gaussian(means: &[f32], log_stds: &[f32]) -> Self {
        Self { gaussian: true, ..Self::logits(&[means, log_stds].concat()) }
    }

    pub fn values(&self) -> Vec<f32> {
        values(self.parameters.val())
    }
}

impl Policy for Table {
    fn forward(&self, observations: Tensor<2>) -> Distribution {
        let width = self.parameters.dims()[1];
        let rows = self.parameters.val().expand([observations.dims()[0], width]);
        match self.gaussian {
            true => Distribution::gaussian(
                rows.clone().narrow(1, 0, width / 2),
                rows.narrow(1, width / 2, width / 2),
            ),
            false => Distribution::categorical(rows),
        }
    }
}

/// 3 → 8 → any function → 8 → 2, as the means of a Gaussian with σ = 1.
#[derive(Module, Debug)]
pub struct Sandwich {
    pub first: Linear,
    pub head: Linear,
    #[module(skip)]
    filling: fn(Tensor<2>) -> Tensor<2>,
}

impl Sandwich {
    pub fn new(filling: fn(Tensor<2>) -> Tensor<2>) -> Self {
        Self { first: linear(3, 8, 1), head: linear(8, 2, 2), filling }
    }

    pub fn mean(&self, observations: Tensor<2>) -> Tensor<2> {
        self.head.forward((self.filling)(self.first.forward(observations)))
    }
}

impl Policy for Sandwich {
    fn forward(&self, observations: Tensor<2>) -> Distribution {
        let mean = self.mean(observations);
        Distribution::gaussian(mean.clone(), mean.zeros_like())
    }
}

/// Random rows of three observations and two actions.
pub struct Samples {
    pub observations: Vec<f32>,
    pub actions: Vec<f32>,
    pub advantages: Vec<f32>,
}

impl Samples {
    pub fn new(rows: usize) -> Self {
        Self { observations: random(3 * rows, 3), actions: random(2 * rows, 4), advantages: random(rows, 5) }
    }

    pub fn batch(&self) -> Batch<'_> {
        Batch::new(&self.observations, &self.actions, &self.advantages)
    }
}
