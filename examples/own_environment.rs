//! Trains on an environment of your own: push a puck along a line to the origin, and stop there.
//!
//! Run: `cargo run --example own_environment`

use rand::RngExt;
use trpo_env::{Environment, Error, Factory, Outcome, Space, Spec, Stream};
use trpo_runner::{Choice, Device, Metrics, Settings, Trainer, evaluate};

#[derive(Default)]
struct Puck {
    position: f32,
    velocity: f32,
}

impl Environment for Puck {
    fn spec(&self) -> Spec {
        Spec { observation: Space::unbounded(2), action: Space::symmetric(&[2.0]), max_episode_steps: 50 }
    }

    fn reset(&mut self, stream: &mut Stream, observation: &mut [f32]) -> Result<(), Error> {
        *self = Self { position: stream.random_range(-1.0..1.0), velocity: 0.0 };
        observation.copy_from_slice(&[self.position, self.velocity]);
        Ok(())
    }

    fn step(
        &mut self,
        action: &[f32],
        _stream: &mut Stream,
        observation: &mut [f32],
    ) -> Result<Outcome, Error> {
        self.velocity += 0.1 * action[0];
        self.position += 0.1 * self.velocity;
        observation.copy_from_slice(&[self.position, self.velocity]);
        Ok(Outcome { reward: -f64::from(self.position.abs()), terminated: false, truncated: false })
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let environment = Factory::new("Puck", Puck::default)?;
    let settings = Settings { steps: 100_000, gamma: 0.95, device: Some(Device::Cpu), ..Settings::default() };
    let mut trainer = Trainer::new(&environment, settings)?;
    trainer.train(&mut [&mut |metrics: &Metrics| {
        println!("{:6} steps  return {:7.2}", metrics.steps, metrics.mean_return.unwrap_or(f64::NAN));
    }])?;

    let policy = trainer.policy()?;
    let score = evaluate(&policy, &environment, 100, 0, Choice::MostLikely)?;
    println!(
        "return {:.2}; at rest at 0.5 it pushes by {:?}",
        score.mean_return,
        policy.actor()?.act(&[0.5, 0.0])?
    );
    assert!(score.mean_return > -4.0, "standing still scores −25");
    Ok(())
}
