//! One action from a loaded policy, against the same network run by Burn.

use std::hint::black_box;
use std::path::Path;

use burn::tensor::{Device, Tensor};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use trpo::{Family, MlpConfig, Policy};
use trpo_runner::{Error, TrainedPolicy, Trainer};

use crate::Figures;
use crate::stopwatch::median_seconds;
use crate::storage::cartpole;

/// Actions in one timing, so that reading the clock does not count.
const CALLS: usize = 1000;
const OBSERVATION: [f32; 4] = [0.1, -0.2, 0.03, 0.4];

pub fn measure(scratch: &Path) -> Figures {
    let settings = cartpole(10_000);
    let mut trainer = Trainer::new(&settings.env.built_in()?, settings)?;
    trainer.train(&mut [])?;
    std::fs::create_dir_all(scratch)?;
    trainer.policy()?.save(scratch.join("policy.safetensors"))?;
    let policy = TrainedPolicy::load(scratch)?;

    let (device, mut rng) = (Device::flex(), Xoshiro256PlusPlus::seed_from_u64(0));
    let mut module =
        MlpConfig::default().init_policy(4, &Family::Categorical { choices: 2 }, &mut rng, &device);
    policy.store(&mut module)?;
    // Burn is spared the normaliser, the choice, and making and reading its tensors.
    let input = Tensor::<2>::from_data([OBSERVATION], &device);
    let burn = median_seconds(|| {
        (0..CALLS).for_each(|_| drop(black_box(module.forward(input.clone()))));
        Ok::<_, Error>(())
    })?;
    let mut actor = policy.actor()?;
    let ours = median_seconds(|| {
        (0..CALLS).try_for_each(|_| actor.act(black_box(&OBSERVATION)).map(black_box).map(drop))
    })?;
    Ok(serde_json::json!({ "ours_us": 1e6 * ours / CALLS as f64, "burn_us": 1e6 * burn / CALLS as f64 }))
}
