//! Trust-region steps on a Burn module of your own, with a batch of your own and no runner.
//!
//! The task: see a number x, and answer sin 3x. Run: `cargo run --example own_module`

use burn::{module::Param, prelude::*, tensor::activation::gelu};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use trpo::{Batch, Distribution, Engine, Policy, StepSettings, Trpo};

#[derive(Module, Debug)]
struct Guesser {
    hidden: nn::Linear,
    mean: nn::Linear,
    log_std: Param<Tensor<1>>,
}

impl Policy for Guesser {
    fn forward(&self, x: Tensor<2>) -> Distribution {
        Distribution::gaussian(self.mean.forward(gelu(self.hidden.forward(x))), self.log_std.val())
    }
}

fn main() -> Result<(), trpo::Error> {
    let (device, mut rng) = (Device::flex(), StdRng::seed_from_u64(0));
    device.seed(0);
    let linear = |inputs, outputs| nn::LinearConfig::new(inputs, outputs).init(&device);
    let mut policy =
        Guesser { hidden: linear(1, 32), mean: linear(32, 1), log_std: Param::from_data([0.0], &device) };
    let mut trpo = Trpo::new(Engine::cpu(), StepSettings::default());

    let mut reward = f32::NAN;
    for iteration in 1..=100 {
        let observations: Vec<f32> = (0..1000).map(|_| rng.random_range(-1.0..1.0)).collect();
        let x = Tensor::<1>::from_data(&observations[..], &device).unsqueeze_dim(1);
        let actions = policy.forward(x).sample(&mut rng);
        // Episodes last one step, so rewards serve as advantages. For longer ones, see `trpo::gae`.
        let rewards: Vec<f32> =
            observations.iter().zip(&actions).map(|(x, a)| -(a - (3.0 * x).sin()).powi(2)).collect();

        let report = trpo.step(&mut policy, &Batch::new(&observations, &actions, &rewards))?;
        reward = rewards.iter().sum::<f32>() / 1000.0;
        println!("{iteration:3}  reward {reward:7.4}  KL {:.4}  {:?}", report.kl, report.outcome);
    }
    assert!(reward > -0.02, "it should have learned the curve");
    Ok(())
}
