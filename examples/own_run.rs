//! A whole run with an environment, a policy and a critic of your own: push a puck along a line to
//! the origin, and stop there. It gets checkpoints, evaluation, a report, a GIF and an ONNX model.
//!
//! Run: `cargo run --example own_run -- runs/puck`. Kill it at any moment, or let it finish, and the
//! same command goes on.

use std::path::PathBuf;

use burn::{module::Param, prelude::*, tensor::activation::silu};
use rand::RngExt;
use trpo::{Critic, Distribution, Policy};
use trpo_env::{Color, Environment, Error, Factory, Outcome, Scene, Space, Spec, Stream};
use trpo_runner::{Choice, Metrics, Modules, RunFolder, Settings, StoredRun, Trainer, evaluate, play};

const STEPS: u64 = 100_000;
const STEP_SECONDS: f32 = 0.1;

#[derive(Default)]
struct Puck {
    position: f32,
    velocity: f32,
}

impl Environment for Puck {
    fn spec(&self) -> Spec {
        Spec::new(Space::unbounded(2), Space::symmetric(&[2.0]), 50)
    }

    fn reset(&mut self, stream: &mut Stream, observation: &mut [f32]) -> Result<(), Error> {
        *self = Self { position: stream.random_range(-1.0..1.0), velocity: 0.0 };
        observation.copy_from_slice(&[self.position, self.velocity]);
        Ok(())
    }

    fn step(&mut self, action: &[f32], _: &mut Stream, observation: &mut [f32]) -> Result<Outcome, Error> {
        self.velocity += STEP_SECONDS * action[0];
        self.position += STEP_SECONDS * self.velocity;
        observation.copy_from_slice(&[self.position, self.velocity]);
        Ok(Outcome { reward: -f64::from(self.position.abs()), terminated: false, truncated: false })
    }

    // Without `save` and `restore`, a resumed run starts new episodes.
    fn save(&self) -> Result<Vec<f64>, Error> {
        Ok(vec![self.position.into(), self.velocity.into()])
    }

    fn restore(&mut self, state: &[f64]) -> Result<(), Error> {
        let &[position, velocity] = state else { return Err(Error::failed("a puck's state is two numbers")) };
        *self = Self { position: position as f32, velocity: velocity as f32 };
        Ok(())
    }

    // Only `play` needs this.
    fn draw(&self) -> Result<Scene, Error> {
        let scene = Scene::new(-1.5..1.5, -0.2..0.5, STEP_SECONDS.into()).floor(0.0);
        Ok(scene.disc([self.position.into(), 0.1], 0.1, Color::BLUE))
    }
}

/// A linear controller, and a small network that corrects it.
#[derive(Module, Debug)]
struct Corrected {
    linear: nn::Linear,
    hidden: nn::Linear,
    correction: nn::Linear,
}

impl Corrected {
    fn new(device: &Device) -> Self {
        let layer = |inputs, outputs| nn::LinearConfig::new(inputs, outputs).init(device);
        Self { linear: layer(2, 1), hidden: layer(2, 32), correction: layer(32, 1) }
    }
}

impl Critic for Corrected {
    fn forward(&self, x: Tensor<2>) -> Tensor<2> {
        self.linear.forward(x.clone()) + self.correction.forward(silu(self.hidden.forward(x)))
    }
}

#[derive(Module, Debug)]
struct Pusher {
    mean: Corrected,
    log_std: Param<Tensor<1>>,
}

impl Policy for Pusher {
    fn forward(&self, x: Tensor<2>) -> Distribution {
        Distribution::gaussian(self.mean.forward(x), self.log_std.val())
    }
}

fn new_trainer(environment: &Factory) -> Result<Trainer, trpo_runner::Error> {
    let device = Device::flex();
    device.seed(0);
    let policy = Pusher { mean: Corrected::new(&device), log_std: Param::from_data([0.0], &device) };
    let critic = Corrected::new(&device);
    let settings = Settings {
        steps: STEPS,
        gamma: 0.95,
        device: Some(trpo_runner::Device::Cpu),
        ..Settings::for_spaces(environment.spec())
    };
    Trainer::with_modules(environment, settings, Modules::default().policy(&policy).critic(&critic))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = PathBuf::from(std::env::args_os().nth(1).unwrap_or("runs/puck".into()));
    let environment = Factory::new("Puck", Puck::default)?;
    let (mut trainer, mut folder) = if RunFolder::holds_run(&path) {
        // The checkpoint holds both networks, so only the environment is needed.
        let mut stored = StoredRun::open(&path)?;
        if stored.summary().steps >= stored.settings.steps {
            stored.settings.steps += STEPS;
        }
        stored.resume(&environment)?
    } else {
        let trainer = new_trainer(&environment)?;
        let folder = RunFolder::create(&path, &trainer)?;
        (trainer, folder)
    };
    let mut print = |metrics: &Metrics| {
        metrics.eval_return.inspect(|score| println!("{:6} steps  return {score:6.2}", metrics.steps));
    };
    trainer.train(&mut [&mut folder, &mut print])?;

    let policy = trainer.policy()?;
    policy.export_onnx(path.join("puck.onnx"))?;
    play(&policy, &environment, 0, Choice::MostLikely, path.join("puck.gif"))?;
    let score = evaluate(&policy, &environment, 100, 0, Choice::MostLikely)?.mean_return;
    println!("return {score:.2} after {} steps; see {}", trainer.summary().steps, path.display());
    assert!(score > -4.0, "standing still scores −25");
    Ok(())
}
