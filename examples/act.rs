//! Acts with a saved policy. The file holds the network and the normaliser, whoever wrote the module.
//!
//! Run: `cargo run --example act -- runs/puck/policy.safetensors 0.5 0`

use trpo_runner::TrainedPolicy;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let path = arguments.next().ok_or("give a policy file, and then an observation's numbers")?;
    let observation: Vec<f32> = arguments.map(|number| number.parse()).collect::<Result<_, _>>()?;

    let policy = TrainedPolicy::load(path)?;
    let mut actor = policy.actor()?;
    let action = actor.act(&observation)?;

    println!("{action:?}");
    Ok(())
}
