//! A researcher's own policy, critic and environment get all that the built-in ones do.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use burn::module::Param;
use burn::prelude::*;
use burn::tensor::activation::gelu;
use rand::RngExt;
use trpo::{Critic, Distribution, Policy};
use trpo_env::{Environment, Error, Factory, Outcome, Space, Spec, Stream};
use trpo_runner::{
    Choice, Metrics, Modules, Observer, RunFolder, Settings, StoredRun, TrainedPolicy, Trainer,
};

use crate::fixtures::Sandbox;

/// A point that is pushed about by the action and by noise, and should stay near zero.
struct Drift {
    position: f32,
    can_save: bool,
}

pub fn drift(can_save: bool) -> Factory {
    Factory::new("Drift", move || Drift { position: 0.0, can_save }).unwrap()
}

impl Environment for Drift {
    fn spec(&self) -> Spec {
        Spec::new(Space::unbounded(2), Space::Discrete(3), 30)
    }

    fn reset(&mut self, _: &mut Stream, observation: &mut [f32]) -> Result<(), Error> {
        self.position = 3.0;
        observation.copy_from_slice(&[self.position, 1.0]);
        Ok(())
    }

    fn step(
        &mut self,
        action: &[f32],
        stream: &mut Stream,
        observation: &mut [f32],
    ) -> Result<Outcome, Error> {
        assert!(action[0] != 1.0, "the policy rules this choice out");
        self.position += action[0] - 1.0 + stream.random_range(-0.5..0.5);
        observation[0] = self.position;
        Ok(Outcome { reward: -f64::from(self.position.abs()), ..Outcome::default() })
    }

    fn save(&self) -> Result<Vec<f64>, Error> {
        if self.can_save { Ok(vec![self.position.into()]) } else { Err(Error::CannotSave) }
    }

    fn restore(&mut self, state: &[f64]) -> Result<(), Error> {
        self.position = state[0] as f32;
        Ok(())
    }
}

/// It has a frozen layer, a tied one and an infinite constant.
#[derive(Module, Debug)]
pub struct Odd {
    frozen: nn::Linear,
    twins: [nn::Linear; 2],
    norm: nn::LayerNorm,
    head: nn::Linear,
}

impl Odd {
    pub fn new(outputs: usize, phase: f32) -> Self {
        let device = Device::flex();
        let layer = |inputs: usize, outputs: usize| {
            let values = (0..inputs * outputs).map(|i| 0.5 * (phase + (i * i) as f32).sin()).collect();
            nn::Linear {
                weight: Param::from_data(TensorData::new(values, [inputs, outputs]), &device),
                bias: None,
            }
        };
        let (twin, norm) = (layer(8, 8), nn::LayerNormConfig::new(8).init(&device));
        Self { frozen: layer(2, 8).no_grad(), twins: [twin.clone(), twin], norm, head: layer(8, outputs) }
    }
}

impl Critic for Odd {
    fn forward(&self, x: Tensor<2>) -> Tensor<2> {
        let x = self.twins.iter().fold(self.frozen.forward(x), |x, layer| x.clone() + gelu(layer.forward(x)));
        self.head.forward(self.norm.forward(x))
    }
}

impl Policy for Odd {
    fn forward(&self, x: Tensor<2>) -> Distribution {
        let ruled_out = Tensor::<2>::from_data([[0.0, f32::NEG_INFINITY, 0.0]], &x.device());
        Distribution::categorical(Critic::forward(self, x) + ruled_out)
    }
}

fn settings(iterations: u64) -> Settings {
    let mut settings =
        Settings { steps: 200 * iterations, device: Some(trpo_runner::Device::Cpu), ..Settings::default() };
    (settings.rollout.envs, settings.rollout.steps, settings.eval.every) = (2, 100, Some(200));
    settings
}

pub fn own_trainer(environment: &Factory, iterations: u64) -> Trainer {
    let (policy, critic) = (Odd::new(3, 0.0), Odd::new(1, 1.0));
    Trainer::with_modules(
        environment,
        settings(iterations),
        Modules::default().policy(&policy).critic(&critic),
    )
    .unwrap()
}

struct StopAfter(u64);

impl Observer for StopAfter {
    fn iteration(&mut self, _: &Trainer, metrics: &Metrics) -> Result<ControlFlow<()>, trpo_runner::Error> {
        Ok(if metrics.iteration == self.0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }
}

fn run_until(iteration: u64, environment: &Factory, sandbox: &Sandbox, name: &str) {
    let mut trainer = own_trainer(environment, 4);
    let mut folder = RunFolder::create(sandbox.0.join(name), &trainer).unwrap();
    assert_eq!(trainer.train(&mut [&mut StopAfter(iteration), &mut folder]).unwrap().iterations, iteration);
}

/// Returns whether the run said that it would be exact.
fn resume(environment: &Factory, sandbox: &Sandbox, name: &str) -> bool {
    let stored = StoredRun::open(sandbox.0.join(name)).unwrap();
    let exact = stored.is_exact();
    let (mut trainer, mut folder) = stored.resume(environment).unwrap();
    trainer.train(&mut [&mut folder]).unwrap();
    exact
}

#[test]
fn it_resumes_exactly_and_is_reported() {
    let (sandbox, environment) = (Sandbox::new("own"), drift(true));
    run_until(4, &environment, &sandbox, "whole");
    run_until(2, &environment, &sandbox, "parts");
    let other = Settings::default().env.built_in().unwrap();
    let refusal = StoredRun::open(sandbox.0.join("parts")).unwrap().resume(&other).err().unwrap();
    assert!(refusal.to_string().contains("the run is of `Drift`"));
    assert!(resume(&environment, &sandbox, "parts"));
    sandbox.assert_same_run("whole", "parts");

    let config = sandbox.text("parts/config.toml");
    assert!(config.matches("own_run::Odd").count() == 2 && !config.contains("hidden"), "{config}");
    assert!(sandbox.text("parts/report.html").contains("own_run::Odd"));
    assert_eq!(sandbox.run("export parts --onnx parts.onnx").status, 0);
    sandbox.assert_refused("resume parts", 2, "`Drift`, which is not built in");
}

#[test]
fn an_environment_that_cannot_save_starts_new_episodes() {
    let (sandbox, environment) = (Sandbox::new("own-unsaved"), drift(false));
    run_until(2, &environment, &sandbox, "a");
    assert!(!resume(&environment, &sandbox, "a"));
    // Two copies end episodes every 30 of their steps, counted anew from step 400 of the run.
    let episodes = sandbox.text("a/episodes.csv");
    let ends: Vec<&str> = episodes.lines().filter_map(|line| line.split(',').next()).collect();
    assert_eq!((&ends[11..15], sandbox.metrics("a").len()), (&["359", "360", "459", "460"][..], 4));
    let error = trpo_runner::play(
        &TrainedPolicy::load(sandbox.0.join("a")).unwrap(),
        &environment,
        0,
        Choice::Sample,
        sandbox.0.join("a.gif"),
    );
    assert!(error.unwrap_err().to_string().contains("draw"));
}

#[test]
fn the_saved_policy_acts_as_the_module_with_its_weights() {
    let (sandbox, module) = (Sandbox::new("own-loaded"), Odd::new(3, 0.0));
    let (mut plain, path) = (settings(20), sandbox.0.join("policy"));
    plain.rollout.normalize = false;
    let mut trainer =
        Trainer::with_modules(&drift(true), plain.clone(), Modules::default().policy(&module)).unwrap();
    trainer.train(&mut []).unwrap();
    trainer.policy().unwrap().save(&path).unwrap();

    let (policy, mut trained) = (TrainedPolicy::load(&path).unwrap(), module.clone());
    policy.store(&mut trained).unwrap();
    for (position, push) in [(-2.0, 2.0), (2.0, 0.0)] {
        let eager = Policy::forward(&trained, Tensor::from_data([[position, 1.0]], &Device::flex())).mode();
        assert_eq!(
            (eager.into_scalar::<f32>(), policy.actor().unwrap().act(&[position, 1.0]).unwrap()),
            (push, &[push][..])
        );
    }

    plain.policy.from = path.to_str().map(String::from);
    let start =
        |module| Trainer::with_modules(&drift(true), plain.clone(), Modules::default().policy(module));
    let theta = |trainer: &Trainer| trainer.agent().policy.parameters().to_vec().unwrap();
    assert_eq!(theta(&start(&module).unwrap()), theta(&trainer));
    assert!(start(&Odd::new(3, 2.0)).err().unwrap().to_string().contains("is not of this module"));
}

#[test]
fn a_module_that_does_not_fit_is_refused() {
    let module = Odd::new(3, 0.0);
    let mut settings = settings(1);
    settings.env.id = "MountainCarContinuous-v0".into();
    let environment = settings.env.built_in().unwrap();
    let error =
        Trainer::with_modules(&environment, settings, Modules::default().policy(&module)).err().unwrap();
    assert!(error.to_string().contains("need a Gaussian"), "{error}");

    let stored = own_trainer(&drift(true), 1).settings().clone();
    assert!(Trainer::new(&drift(true), stored).err().unwrap().to_string().contains("`policy.module` names"));
}

#[test]
fn a_folder_that_missed_an_iteration_is_not_saved() {
    let (sandbox, mut trainer) = (Sandbox::new("own-missed"), own_trainer(&drift(true), 2));
    let mut folder = RunFolder::create(&sandbox.0, &trainer).unwrap();
    trainer.train(&mut [&mut StopAfter(1)]).unwrap();
    assert!(trainer.train(&mut [&mut folder]).unwrap_err().to_string().contains("every iteration"));
    drop(folder);
    assert_eq!(StoredRun::open(&sandbox.0).unwrap().summary().iterations, 0);
}

#[test]
fn a_stored_module_acts_on_raw_observations() {
    let module = Odd::new(3, 0.0);
    let mut trainer =
        Trainer::with_modules(&drift(true), settings(5), Modules::default().policy(&module)).unwrap();
    trainer.train(&mut []).unwrap();
    let (policy, mut trained) = (trainer.policy().unwrap(), module.clone());
    policy.store(&mut trained).unwrap();
    let mut actions = Vec::new();
    for observation in (-40..40).map(|tenths| [tenths as f32 / 10.0, 1.0]) {
        let features = TensorData::new(policy.features(&observation).unwrap(), [1, 2]);
        let chosen: f32 =
            Policy::forward(&trained, Tensor::from_data(features, &Device::flex())).mode().into_scalar();
        actions.extend(policy.action(&[chosen]).unwrap());
        assert_eq!(actions.last(), policy.actor().unwrap().act(&observation).unwrap().first());
    }
    assert!(actions.contains(&0.0) && actions.contains(&2.0));
    assert!(policy.features(&[0.0]).is_err() && policy.features(&[3.0, 1.0]).unwrap()[0] != 3.0);
}

/// Pays NaN once, when the steps of all its copies have counted down.
struct Glitch(Drift, Arc<AtomicUsize>);

impl Environment for Glitch {
    fn spec(&self) -> Spec {
        self.0.spec()
    }

    fn reset(&mut self, stream: &mut Stream, observation: &mut [f32]) -> Result<(), Error> {
        self.0.reset(stream, observation)
    }

    fn step(
        &mut self,
        action: &[f32],
        stream: &mut Stream,
        observation: &mut [f32],
    ) -> Result<Outcome, Error> {
        let outcome = self.0.step(action, stream, observation)?;
        let is_due = self.1.fetch_sub(1, Ordering::Relaxed) == 0;
        Ok(if is_due { Outcome { reward: f64::NAN, ..outcome } } else { outcome })
    }

    fn save(&self) -> Result<Vec<f64>, Error> {
        self.0.save()
    }

    fn restore(&mut self, state: &[f64]) -> Result<(), Error> {
        self.0.restore(state)
    }
}

#[test]
fn after_a_nan_reward_a_trainer_is_back_at_its_last_whole_iteration() {
    for can_save in [true, false] {
        let sandbox = Sandbox::new("own-nan");
        // After the warm-up, an iteration and its evaluation.
        let countdown = Arc::new(AtomicUsize::new(1100));
        let environment =
            Factory::new("Drift", move || Glitch(Drift { position: 0.0, can_save }, countdown.clone()))
                .unwrap();
        let mut trainer = own_trainer(&environment, 4);
        let mut folder = RunFolder::create(sandbox.0.join("a"), &trainer).unwrap();
        assert!(trainer.train(&mut [&mut folder]).unwrap_err().to_string().contains("the reward is NaN"));
        folder.save(&trainer, sandbox.0.join("b")).unwrap();
        assert_eq!(StoredRun::open(sandbox.0.join("b")).unwrap().summary().iterations, 1);

        trainer.train(&mut [&mut folder]).unwrap();
        assert_eq!(resume(&environment, &sandbox, "b"), can_save);
        run_until(4, &environment, &sandbox, "whole");
        for run in ["a", "b"] {
            assert_eq!(sandbox.metrics(run).iter().filter(|line| line["return"].is_f64()).count(), 4);
            if can_save {
                sandbox.assert_same_run("whole", run);
            }
        }
    }
}

/// Fails in the middle of its second update.
struct FailsOnce(u32);

impl trpo::Method for FailsOnce {
    fn step(&mut self, update: trpo::Update) -> Result<trpo::Step, trpo::Error> {
        self.0 += 1;
        match self.0 {
            2 => Err(trpo::Error::Device("it was lost".into())),
            _ => trpo::method::TrustRegion.step(update),
        }
    }
}

#[test]
fn after_half_an_update_a_trainer_is_refused_and_its_checkpoint_still_saved() {
    let sandbox = Sandbox::new("own-half");
    let mut settings = Settings { checkpoint_seconds: 0.0, ..settings(4) };
    settings.env.id = "CartPole-v1".into();
    let modules = Modules::default().method(FailsOnce(0));
    let mut trainer = Trainer::with_modules(&settings.env.built_in().unwrap(), settings, modules).unwrap();
    let mut folder = RunFolder::create(sandbox.0.join("a"), &trainer).unwrap();
    assert!(trainer.train(&mut [&mut folder]).unwrap_err().to_string().contains("it was lost"));
    assert!(matches!(trainer.train(&mut [&mut folder]), Err(trpo_runner::Error::Unfinished)));
    std::fs::remove_dir_all(sandbox.0.join("a")).unwrap();
    folder.save(&trainer, sandbox.0.join("b")).unwrap();
    assert_eq!(StoredRun::open(sandbox.0.join("b")).unwrap().summary().iterations, 1);
}
