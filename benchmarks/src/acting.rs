//! One action from a loaded policy.

use std::hint::black_box;
use std::path::Path;

use trpo_runner::{TrainedPolicy, Trainer};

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
    let mut actor = TrainedPolicy::load(scratch)?.actor()?;
    let ours = median_seconds(|| {
        (0..CALLS).try_for_each(|_| actor.act(black_box(&OBSERVATION)).map(black_box).map(drop))
    })?;
    Ok(serde_json::json!({ "ours_us": 1e6 * ours / CALLS as f64 }))
}
