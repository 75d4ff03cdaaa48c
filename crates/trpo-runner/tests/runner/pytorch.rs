//! Gradient, Fisher product and whole step against float64 PyTorch, tensor by tensor, on every
//! device. `tests/pytorch/record.py` made the files.

use burn::module::Param;
use burn::nn::{LayerNorm, LayerNormConfig, Linear, LinearConfig};
use burn::prelude::*;
use burn::tensor::activation::{gelu, relu, sigmoid, silu, softmax};
use rand::SeedableRng;
use safetensors::SafeTensors;
use trpo::{
    Batch, CompiledPolicy, Distribution, Family, Fisher, MlpConfig, Policy, StepSettings, Surrogate, Vector,
};
use trpo_env::Stream;

use crate::fixtures::{devices, test_file};

fn compare(case: &str, module: &impl Policy) {
    let bytes = std::fs::read(test_file(&format!("pytorch/{case}.safetensors"))).unwrap();
    let file = SafeTensors::deserialize(&bytes).unwrap();
    let read = |name: &str| bytemuck::pod_collect_to_vec::<u8, f32>(file.tensor(name).unwrap().data());
    let [observations, actions, advantages] = ["observations", "actions", "advantages"].map(read);
    let batch = Batch::new(&observations, &actions, &advantages);

    for device in devices() {
        let mut policy = CompiledPolicy::new(&device.engine().unwrap(), module, 5).unwrap();
        let layout = policy.network().layout().to_vec();
        let flat = |kind: &str| {
            Vector::from(layout.iter().flat_map(|p| read(&format!("{kind}/{}", p.name))).collect::<Vec<_>>())
        };
        let assert_matches = |kind: &str, found: &Vector, limit: f32| {
            let (expected, found) = (flat(kind).to_vec().unwrap(), found.to_vec().unwrap());
            for parameter in &layout {
                let sum = |term: &dyn Fn(usize) -> f32| {
                    parameter.range.clone().map(|i| term(i).powi(2)).sum::<f32>()
                };
                let error = (sum(&|i| found[i] - expected[i]) / sum(&|i| expected[i])).sqrt();
                println!("{case} on {device}: {kind} of {} is off by {error:.1e}", parameter.name);
                assert!(error < limit);
            }
        };
        policy.set_parameters(&flat("theta")).unwrap();
        assert_matches("gradient", Surrogate::new(&policy, &batch).unwrap().gradient(), 1e-4);
        let fisher = Fisher::new(&policy, &observations, 0.0).unwrap();
        assert_matches("product", &fisher.product(&flat("vector")).unwrap(), 1e-4);
        assert_matches("product", &fisher.literal_product(&flat("vector")).unwrap(), 1e-4);

        let settings =
            StepSettings { cg_iterations: 10, cg_tolerance: 0.0, damping: 0.1, ..StepSettings::default() };
        let report = trpo::step(
            &mut trpo::method::TrustRegion,
            &mut policy,
            &batch,
            &settings,
            &mut Stream::seed_from_u64(0),
        )
        .unwrap();
        let mut change = policy.parameters().clone();
        change.add_scaled(&(-1.0).into(), &flat("theta"));
        assert_matches("step", &change, 1e-2);
        assert_eq!(report.backtracks as f32, read("backtracks")[0]);
        for (name, found) in [("kl", report.kl), ("improvement", report.improvement)] {
            assert!(
                (found as f32 / read(name)[0] - 1.0).abs() < 1e-3,
                "{case} on {device}: {name} is {found}"
            );
        }
    }
}

#[test]
fn perceptrons() {
    let config = MlpConfig { hidden: vec![24, 20], ..MlpConfig::default() };
    for (case, family) in [
        ("gaussian", Family::Gaussian { dimensions: 3 }),
        ("categorical", Family::Categorical { choices: 4 }),
    ] {
        compare(case, &config.init_policy(5, &family, &mut Stream::seed_from_u64(0), &Device::flex()));
    }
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
