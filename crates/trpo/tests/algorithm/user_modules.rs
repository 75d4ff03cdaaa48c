//! What a researcher's own module may do: each gets the right step, or an error that says why not.

use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::nn::{BatchNorm, BatchNormConfig, Dropout, DropoutConfig, Linear};
use burn::prelude::*;
use burn::tensor::activation::tanh;
use trpo::{CompiledPolicy, Distribution, Engine, Policy, StepSettings, Surrogate, Trpo};

use crate::fixtures::*;

#[derive(Module, Debug)]
struct Mixed {
    frozen: Linear,
    tied: Linear,
    tied_again: Linear,
    unused: Linear,
    head: Linear,
    buffer: Tensor<2>,
    gain: f32,
    norm: Option<BatchNorm>,
    dropout: Option<Dropout>,
}

impl Mixed {
    fn new() -> Self {
        let tied = linear(4, 4, 2);
        Self {
            frozen: linear(3, 4, 1).no_grad(),
            tied_again: tied.clone(),
            tied,
            unused: linear(2, 2, 3),
            head: linear(4, 2, 4),
            buffer: matrix(&[0.1, 0.2, 0.3], 3),
            gain: 1.0,
            norm: None,
            dropout: None,
        }
    }

    fn weights(&self) -> [Vec<f32>; 5] {
        [&self.frozen, &self.tied, &self.tied_again, &self.unused, &self.head]
            .map(|layer| values(layer.weight.val()))
    }
}

impl Policy for Mixed {
    fn forward(&self, observations: Tensor<2>) -> Distribution {
        let x = self.frozen.forward(observations - self.buffer.clone()) * self.gain;
        let x = self.norm.iter().fold(x, |x, norm| norm.forward(x));
        let x = self.dropout.iter().fold(x, |x, dropout| dropout.forward(x));
        let mean = self.head.forward(tanh(self.tied_again.forward(tanh(self.tied.forward(x)))));
        Distribution::gaussian(mean.clone(), mean.zeros_like())
    }
}

fn optimizer() -> Trpo {
    Trpo::new(Engine::cpu(), StepSettings::default())
}

fn refusal(mut module: impl Policy) -> String {
    optimizer().step(&mut module, &Samples::new(20).batch()).unwrap_err().to_string()
}

#[test]
fn frozen_and_unused_parameters_stay_and_tied_ones_stay_tied() {
    for engine in engines() {
        // Burn marks what is frozen in one way on an autodiff device, and in another elsewhere.
        for mut module in [Mixed::new(), Mixed::new().train(), Mixed::new().to_device(&device_of(&engine))] {
            let before = module.weights();
            let mut trpo = Trpo::new(engine.clone(), StepSettings::default());
            for _ in 0..2 {
                assert!(trpo.step(&mut module, &Samples::new(100).batch()).unwrap().accepted());
            }
            let after = module.weights();
            assert_eq!([0, 1, 2, 3, 4].map(|i| before[i] != after[i]), [false, true, true, false, true]);
            assert_eq!(after[1], after[2]);
            assert_eq!(module.head.weight.is_require_grad(), module.buffer.device().is_autodiff());
        }
    }
}

fn device_of(engine: &Engine) -> Device {
    engine.device().cloned().unwrap_or_else(Device::flex)
}

#[test]
fn a_tied_parameter_gets_the_sum_of_its_gradients() {
    let gradient = |module: &Mixed| {
        let policy = CompiledPolicy::new(&Engine::cpu(), module, 3).unwrap();
        Surrogate::new(&policy, &Samples::new(50).batch()).unwrap().gradient().to_vec().unwrap()
    };
    let apart = gradient(&Mixed { tied_again: linear(4, 4, 2), ..Mixed::new() });
    let sum: Vec<f32> = (0..20).map(|i| apart[i] + apart[20 + i]).collect();
    assert!(relative_error(&gradient(&Mixed::new())[..20], &sum) < 1e-5);
}

#[test]
fn what_changes_between_steps_is_seen() {
    let changes: [fn(&mut Mixed); 4] = [
        |module| module.buffer = matrix(&[-0.5, 0.0, 0.9], 3),
        |module| module.gain = 2.5,
        |module| module.frozen = linear(3, 4, 9).no_grad(),
        |module| module.head.weight = module.head.weight.clone().map(|weight| -weight),
    ];
    let (samples, mut module, mut trpo) = (Samples::new(100), Mixed::new(), optimizer());
    trpo.step(&mut module, &samples.batch()).unwrap();
    for change in changes {
        change(&mut module);
        let mut fresh = module.clone();
        assert_eq!(trpo.step(&mut module, &samples.batch()), optimizer().step(&mut fresh, &samples.batch()));
        assert_eq!(module.weights(), fresh.weights());
    }
}

#[test]
fn mixing_rows_is_refused() {
    let fillings: [fn(Tensor<2>) -> Tensor<2>; 8] = [
        |x| x.clone() - x.mean_dim(0),
        |x| x.clone() - x.max_dim(0),
        |x| burn::tensor::activation::softmax(x, 0),
        |x| x.flip([0]),
        |x| x.clone() + x.narrow(0, 0, 1),
        |x| x.clone().matmul(x.clone().transpose()).matmul(x),
        |x| x.transpose().reshape([-1, 8]),
        |x| x.clone() / x.dims()[0] as f32,
    ];
    let norm = Some(BatchNormConfig::new(4).init(&Device::flex()));
    for error in fillings
        .map(|filling| refusal(Sandwich::new(filling)))
        .into_iter()
        .chain([refusal(Mixed { norm, ..Mixed::new() })])
    {
        assert!(error.contains("mixes rows"), "{error}");
    }
}

#[test]
fn random_numbers_are_refused() {
    let noisy = Sandwich::new(|x| x.random_like(burn::tensor::Distribution::Default) + x);
    for error in
        [refusal(noisy), refusal(Mixed { dropout: Some(DropoutConfig::new(0.5).init()), ..Mixed::new() })]
    {
        assert!(error.contains("draws random numbers"), "{error}");
    }
}

#[test]
fn frozen_batch_norm_and_dropout_are_fixed_functions() {
    let norm = Some(BatchNormConfig::new(4).init(&Device::flex()).freeze());
    let mut module = Mixed { norm, dropout: Some(DropoutConfig::new(0.5).init().freeze()), ..Mixed::new() };
    assert!(optimizer().step(&mut module, &Samples::new(100).batch()).unwrap().accepted());
}

#[test]
fn reading_a_value_is_refused() {
    let fillings: [fn(Tensor<2>) -> Tensor<2>; 3] = [
        |x| if x.clone().sum().into_scalar::<f32>() > 0.0 { x } else { -x },
        |x| Tensor::from_data(x.clone().into_data(), &x.device()),
        |x| x.clone() * x.try_into_data().map_or(1.0, |_| 2.0),
    ];
    for error in fillings.map(|filling| refusal(Sandwich::new(filling))) {
        assert!(error.contains("reads a tensor's value"), "{error}");
    }
}

#[test]
fn detach_is_refused_even_behind_zero_weights() {
    let mut module = Sandwich::new(|x| x.clone() + tanh(x).detach());
    assert!(
        refusal(module.clone())
            .contains("`first.weight` is not its true derivative, as happens with detach()")
    );
    module.head.weight = module.head.weight.map(|weight| weight.zeros_like());
    assert!(refusal(module).contains("detach()"));
}

#[test]
fn unsupported_operations_are_named() {
    assert!(refusal(Sandwich::new(|x| x.cumprod(1))).contains("operation CumProd,"));
    assert!(refusal(Sandwich::new(|x| x.sort(1))).contains("operation Sort"));
    let halved =
        Sandwich::new(|x| x.clone() * (Tensor::<1, Int>::arange(0..8, &x.device()) / 2).float().unsqueeze());
    assert!(refusal(halved).contains("DivScalar on integers"));
}

/// Sees an observation twice, as the two channels of a 1 × 3 image.
#[derive(Module, Debug)]
struct Convolved {
    layer: Conv2d,
}

impl Policy for Convolved {
    fn forward(&self, observations: Tensor<2>) -> Distribution {
        let image = Tensor::cat(vec![observations.clone(), observations], 1).reshape([-1, 2, 1, 3]);
        let mean = self.layer.forward(image).flatten::<2>(1, 3).narrow(1, 0, 2);
        Distribution::gaussian(mean.clone(), mean.zeros_like())
    }
}

#[test]
fn convolutions_are_refused_only_with_dilation_or_groups() {
    let plain = Conv2dConfig::new([2, 2], [1, 2]);
    let module = |config: &Conv2dConfig| Convolved { layer: config.init(&Device::flex()) };
    assert!(optimizer().step(&mut module(&plain), &Samples::new(100).batch()).unwrap().accepted());
    for config in [plain.clone().with_dilation([1, 2]), plain.with_groups(2)] {
        let error = refusal(module(&config));
        assert!(error.contains("Conv2d with dilation or groups"), "{error}");
    }
}

#[test]
fn modules_that_do_not_fit_are_errors_and_not_panics() {
    assert!(refusal(Sandwich::new(|x| x.narrow(1, 0, 5))).contains("it failed"));
    assert!(refusal(Mixed::new().no_grad()).contains("no trainable parameter"));
    assert!(refusal(Table::logits(&[0.0, f32::NAN])).contains("`parameters` holds NaN"));
}

#[test]
fn what_a_trace_cannot_see_is_checked_at_every_step() {
    let samples = Samples::new(50);
    let mut trpo = optimizer();
    let mut module = Mixed::new();
    trpo.step(&mut module, &samples.batch()).unwrap();
    module.dropout = Some(DropoutConfig::new(0.5).init());
    assert!(trpo.step(&mut module, &samples.batch()).unwrap_err().to_string().contains("random numbers"));
}

#[test]
fn a_frozen_copy_of_a_trained_layer_stays() {
    let mut module = Mixed::new();
    module.tied_again = module.tied.clone().no_grad();
    let before = module.weights();
    assert!(optimizer().step(&mut module, &Samples::new(100).batch()).unwrap().accepted());
    assert!(module.weights()[1] != before[1] && module.weights()[2] == before[2]);
}

#[test]
fn parameters_are_stored_by_name_or_refused() {
    let policy = CompiledPolicy::new(&Engine::cpu(), &Table::logits(&[1.0, 2.0]), 1).unwrap();
    let mut alike = Table::logits(&[0.0, 0.0]);
    policy.store(&mut alike).unwrap();
    assert_eq!(alike.values(), [1.0, 2.0]);
    assert!(
        policy.store(&mut Table::logits(&[0.0; 3])).unwrap_err().to_string().contains("lacks parameters")
    );
}

/// One layer gives both the mean and, for each state, log σ.
#[derive(Module, Debug)]
struct TwoHeads {
    layer: Linear,
    peeks: bool,
}

impl Policy for TwoHeads {
    fn forward(&self, observations: Tensor<2>) -> Distribution {
        let scale = if self.peeks { values(self.layer.weight.val())[0] } else { 1.0 };
        let output = self.layer.forward(observations) * scale;
        Distribution::gaussian(output.clone().narrow(1, 0, 1), output.narrow(1, 1, 1))
    }
}

#[test]
fn reading_a_parameter_is_refused() {
    assert!(refusal(TwoHeads { layer: linear(3, 2, 0), peeks: true }).contains("reads a tensor's value"));
}

#[test]
fn a_sigma_for_each_state_has_its_closed_form_fisher_matrix() {
    let (module, states, v) =
        (TwoHeads { layer: linear(1, 2, 0), peeks: false }, random(70, 1), random(4, 2));
    for engine in engines() {
        let policy = CompiledPolicy::new(&engine, &module, 1).unwrap();
        let (theta, mut expected) = (policy.parameters().to_vec().unwrap(), [0.0; 4]);
        for x in &states {
            let mean = (x * v[0] + v[2]) * (-2.0 * (x * theta[1] + theta[3])).exp();
            let log_std = 2.0 * (x * v[1] + v[3]);
            expected
                .iter_mut()
                .zip([x * mean, x * log_std, mean, log_std])
                .for_each(|(sum, term)| *sum += term / 70.0);
        }
        let found = trpo::Fisher::new(&policy, &states, 0.0).unwrap().product(&v.clone().into()).unwrap();
        assert!(relative_error(&found.to_vec().unwrap(), &expected) < 1e-5, "{engine:?}");
    }
}
