//! Noise that carries over from step to step, against the closed forms of an AR(1) process.

use std::sync::{Arc, Mutex};

use burn::module::Param;
use burn::prelude::*;
use trpo::{Distribution, Policy};
use trpo_env::{Environment, Error, Factory, Outcome, Space, Spec, Stream};
use trpo_runner::{Choice, Metrics, Modules, Settings, Trainer, evaluate};

use crate::fixtures::{Sandbox, devices};

const RHO: f64 = 0.8;
const LENGTH: usize = 10;

/// Shows 1 and −1 by turns, pays for following that, and writes down the actions.
struct Metronome {
    sign: f32,
    actions: Arc<Mutex<Vec<f32>>>,
}

impl Environment for Metronome {
    fn spec(&self) -> Spec {
        Spec::new(Space::unbounded(1), Space::unbounded(1), LENGTH)
    }

    fn reset(&mut self, _: &mut Stream, observation: &mut [f32]) -> Result<(), Error> {
        (self.sign, observation[0]) = (1.0, 1.0);
        Ok(())
    }

    fn step(&mut self, action: &[f32], _: &mut Stream, observation: &mut [f32]) -> Result<Outcome, Error> {
        self.actions.lock().unwrap().push(action[0]);
        let reward = f64::from((self.sign + 1.0) * action[0]);
        self.sign = -self.sign;
        observation[0] = self.sign;
        Ok(Outcome { reward, ..Outcome::default() })
    }
}

/// mean = slope · x + offset, from θ = (slope, offset, log σ).
#[derive(Module, Debug)]
struct Line {
    theta: Param<Tensor<2>>,
}

impl Policy for Line {
    fn forward(&self, x: Tensor<2>) -> Distribution {
        let [slope, offset, log_std] = [0, 1, 2].map(|index| self.theta.val().narrow(1, index, 1));
        Distribution::gaussian(x * slope + offset, log_std)
    }
}

const START: [f32; 3] = [0.5, -0.3, -0.7];

fn trainer(device: trpo_runner::Device, steps: usize) -> (Trainer, Arc<Mutex<Vec<f32>>>) {
    let actions = Arc::new(Mutex::new(Vec::new()));
    let log = actions.clone();
    let environment =
        Factory::new("Metronome", move || Metronome { sign: 1.0, actions: log.clone() }).unwrap();
    let mut settings = Settings { steps: 1, threads: 1, device: Some(device), ..Settings::default() };
    (settings.rollout.envs, settings.rollout.steps, settings.rollout.normalize) = (1, steps, false);
    (settings.policy.noise_correlation, settings.eval.every) = (RHO, Some(0));
    (settings.critic.fit.epochs, settings.critic.fit.batch) = (1, steps);
    let line = Line { theta: Param::from_data([START], &Device::flex()) };
    (Trainer::with_modules(&environment, settings, Modules::default().policy(&line)).unwrap(), actions)
}

fn mean_at(theta: &[f32], step: usize) -> f64 {
    f64::from(if step.is_multiple_of(2) { theta[1] + theta[0] } else { theta[1] - theta[0] })
}

#[test]
fn the_noise_is_standard_normal_and_correlated_within_episodes() {
    let (mut trainer, actions) = trainer(trpo_runner::Device::Cpu, 100_000);
    evaluate(&trainer.policy().unwrap(), trainer.environment(), 1, 0, Choice::MostLikely).unwrap();
    let likeliest = std::mem::take(&mut *actions.lock().unwrap());
    assert!(
        likeliest
            .iter()
            .enumerate()
            .all(|(step, &action)| (f64::from(action) - mean_at(&START, step)).abs() < 1e-6)
    );

    trainer.train(&mut []).unwrap();
    let standardize =
        |(step, &action)| (f64::from(action) - mean_at(&START, step)) / f64::from(START[2].exp());
    let noise: Vec<f64> = actions.lock().unwrap().iter().enumerate().map(standardize).collect();
    for (step, lag, expected) in
        [(0, 0, 1.0), (7, 0, 1.0), (0, 1, RHO), (4, 3, RHO.powi(3)), (LENGTH - 1, 1, 0.0)]
    {
        let products = noise[step..].windows(lag + 1).step_by(LENGTH).map(|window| window[0] * window[lag]);
        let covariance = products.clone().sum::<f64>() / products.count() as f64;
        assert!((covariance - expected).abs() < 0.05, "step {step}, lag {lag}: {covariance}");
    }
}

/// KL between two episodes' whole action sequences, as normal vectors with covariances σ²ρ^|i − j|.
fn episode_kl(old: &[f32], new: &[f32]) -> f64 {
    let shift: Vec<f64> = (0..LENGTH).map(|step| mean_at(new, step) - mean_at(old, step)).collect();
    // Gauss–Seidel for R⁻¹ · shift, so that nothing here knows that the process is autoregressive.
    let mut solution = [0.0; LENGTH];
    for i in (0..LENGTH).cycle().take(5000) {
        solution[i] +=
            shift[i] - (0..LENGTH).map(|j| RHO.powi(i.abs_diff(j) as i32) * solution[j]).sum::<f64>();
    }
    let distance =
        shift.iter().zip(solution).map(|(a, b)| a * b).sum::<f64>() / f64::from(2.0 * new[2]).exp();
    let log_ratio = f64::from(old[2] - new[2]);
    0.5 * (distance + LENGTH as f64 * ((2.0 * log_ratio).exp() - 1.0 - 2.0 * log_ratio))
}

#[test]
fn the_step_measures_the_kl_of_whole_episodes() {
    for device in devices() {
        let ((mut trainer, _), mut measured, mut std) = (trainer(device, 20_000), 0.0, None);
        trainer
            .train(&mut [&mut |metrics: &Metrics| (measured, std) = (metrics.step.kl, metrics.std)])
            .unwrap();
        // Nine steps in ten get only √(1 − ρ²) of σ anew.
        assert!((std.unwrap().ln() - f64::from(START[2]) - 0.45 * (1.0 - RHO * RHO).ln()).abs() < 1e-4);
        let theta = trainer.agent().policy.parameters().to_vec().unwrap();
        let exact = episode_kl(&START, &theta) / LENGTH as f64;
        assert!(
            (measured / exact - 1.0).abs() < 0.01 && theta[1] > START[1],
            "{device}: {measured}, {exact}"
        );
    }
}

#[test]
fn mountain_car_continuous_is_solved_on_every_seed() {
    let sandbox = Sandbox::new("lasting-noise");
    for seed in 0..4 {
        let result =
            sandbox.json(&format!("train mountaincarcontinuous --steps 100k --seed {seed} --device cpu"));
        assert!(result["eval_return"].as_f64().unwrap() > 90.0, "{result}");
    }
    assert_eq!(sandbox.json("check mountaincarcontinuous")["passed"], true);
}
