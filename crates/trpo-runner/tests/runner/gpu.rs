//! What only a GPU does, on whatever adapter there is.

use burn::tensor::Tensor;
use trpo::method::Vanilla;
use trpo::{Method, Step, Update, Vector};
use trpo_runner::{Device, Error, Modules, RunFolder, Settings, StoredRun, Trainer};

use crate::fixtures::Sandbox;

#[test]
fn a_large_network_acts_as_it_does_on_the_cpu_and_resumes_exactly() {
    let sandbox = Sandbox::new("gpu-acting");
    let run = "train pendulum --no-preset --set rollout.envs=300 --set rollout.steps=2 --set policy.hidden=[384,384] \
               --set update.cg_iterations=2 --set critic.epochs=1 --set eval.every=0 --set env.max_episode_steps=2";
    sandbox.json(&format!("{run} --device cpu --steps 1200 --out cpu"));
    sandbox.json(&format!("{run} --device wgpu --steps 1200 --out whole"));
    let [cpu, gpu] = ["cpu", "whole"].map(|run| sandbox.metrics(run));
    for (cpu, gpu) in cpu.iter().zip(&gpu) {
        for key in ["return", "improvement"] {
            assert!(
                (gpu[key].as_f64().unwrap() / cpu[key].as_f64().unwrap() - 1.0).abs() < 1e-3,
                "{cpu} {gpu}"
            );
        }
    }
    sandbox.json(&format!("{run} --device wgpu --steps 600 --out halves"));
    sandbox.json("resume halves --steps 1200");
    sandbox.assert_same_run("whole", "halves");
}

/// Asks the device for a terabyte after this many steps.
struct Greedy(usize);

impl Method for Greedy {
    fn step(&mut self, update: Update) -> Result<Step, trpo::Error> {
        if let (0, Some(device)) = (self.0, update.surrogate.policy().engine().device()) {
            Vector::from(Tensor::<1>::ones([1_usize << 38], device).narrow(0, 0, 1)).to_vec()?;
        }
        self.0 = self.0.saturating_sub(1);
        Vanilla.step(update)
    }
}

#[test]
fn a_full_device_ends_in_an_error_and_a_run_that_resumes() {
    let path = Sandbox::new("gpu-full").0.join("run");
    let mut settings =
        Settings { steps: 64, checkpoint_seconds: 0.0, device: Some(Device::Wgpu), ..Settings::default() };
    (settings.rollout.envs, settings.rollout.steps, settings.critic.fit.epochs) = (1, 16, 1);
    let environment = settings.env.built_in().unwrap();
    let mut trainer =
        Trainer::with_modules(&environment, settings, Modules::default().method(Greedy(2))).unwrap();
    let error = trainer.train(&mut [&mut RunFolder::create(&path, &trainer).unwrap()]).unwrap_err();
    assert!(matches!(error, Error::Update(trpo::Error::Device(_))), "{error}");
    assert!(error.to_string().contains("out of memory") && error.to_string().lines().count() == 1, "{error}");

    let mut stored = StoredRun::open(&path).unwrap().with_method(Greedy(0));
    assert_eq!(stored.summary().iterations, 2);
    stored.settings.device = Some(Device::Cpu);
    let (mut trainer, mut folder) = stored.resume(&environment).unwrap();
    assert_eq!(trainer.train(&mut [&mut folder]).unwrap().iterations, 4);
}
