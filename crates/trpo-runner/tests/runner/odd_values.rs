//! One odd value cannot spoil a run, and new statistics cannot move its policy beyond δ.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use burn::tensor::Device as Host;
use rand::{RngExt, SeedableRng};
use trpo::{Family, MlpConfig};
use trpo_env::{Environment, Error, Factory, Outcome, Space, Spec, Stream};
use trpo_runner::{Choice, Device, Metrics, Modules, Observer, Settings, TrainedPolicy, Trainer, evaluate};

/// What a step shows and pays, given how many all copies have taken.
type Spoil = fn(usize, &mut [f32], &mut f64, &mut Stream);

/// Shows x and a zero, and pays for an action near x / 2.
struct Quiz {
    x: f32,
    steps: Arc<AtomicUsize>,
    spoil: Spoil,
}

impl Environment for Quiz {
    fn spec(&self) -> Spec {
        Spec::new(Space::unbounded(2), Space::symmetric(&[1.0]), 4)
    }

    fn reset(&mut self, stream: &mut Stream, observation: &mut [f32]) -> Result<(), Error> {
        self.step(&[0.0], stream, observation).map(drop)
    }

    fn step(
        &mut self,
        action: &[f32],
        stream: &mut Stream,
        observation: &mut [f32],
    ) -> Result<Outcome, Error> {
        let mut reward = -f64::from(action[0] - self.x / 2.0).abs();
        self.x = stream.random_range(-1.0..1.0);
        observation.copy_from_slice(&[self.x, 0.0]);
        (self.spoil)(self.steps.fetch_add(1, Ordering::Relaxed), observation, &mut reward, stream);
        Ok(Outcome { reward, ..Outcome::default() })
    }
}

fn quiz(spoil: Spoil) -> Factory {
    let steps = Arc::new(AtomicUsize::new(0));
    Factory::new("Quiz", move || Quiz { x: 0.0, steps: steps.clone(), spoil }).unwrap()
}

fn settings(steps: u64) -> Settings {
    Settings { steps, threads: 1, device: Some(Device::Cpu), ..Settings::default() }
}

fn trained(environment: &Factory, steps: u64) -> TrainedPolicy {
    let mut trainer = Trainer::new(environment, settings(steps)).unwrap();
    trainer.train(&mut []).unwrap();
    trainer.last_policy().unwrap()
}

/// The mean miss of a step. Always aiming at the middle misses by 0.25.
fn miss(policy: &TrainedPolicy, spoil: Spoil) -> f64 {
    -evaluate(policy, &quiz(spoil), 100, 0, Choice::MostLikely).unwrap().mean_return / 4.0
}

#[test]
fn one_outlier_does_not_spoil_a_run() {
    // In the warm-up, in the first batch, and later.
    let spoils: [Spoil; 5] = [
        |step, seen, _, _| seen[0] += if step == 100 { 1e6 } else { 0.0 },
        |step, seen, _, _| seen[0] += if step == 3001 { 1e6 } else { 0.0 },
        |step, seen, _, _| seen[1] += if step == 3001 { 1e30 } else { 0.0 },
        |step, _, reward, _| *reward -= if step == 1001 { 1e9 } else { 0.0 },
        |step, _, reward, _| *reward -= if step == 3001 { 1e9 } else { 0.0 },
    ];
    for (index, spoil) in spoils.into_iter().enumerate() {
        let miss = miss(&trained(&quiz(spoil), 30_000), |_, _, _, _| {});
        assert!(miss < 0.06, "{index}: {miss}");
    }
}

#[test]
fn rounding_noise_is_ignored_and_small_values_are_not() {
    let policy = trained(&quiz(|_, seen, _, stream| seen[1] = stream.random_range(-1e-16..1e-16)), 10_000);
    let mut actor = policy.actor().unwrap();
    let [plain, odd] = [0.0, 0.3].map(|other| actor.act(&[0.5, other]).unwrap()[0]);
    assert_eq!(plain, odd);

    let tiny: Spoil = |_, seen, _, _| seen[0] *= 1e-8;
    assert!(miss(&trained(&quiz(tiny), 30_000), tiny) < 0.06);
}

/// One step. The second choice pays 1, but once in 200 times costs 1,000.
struct Gamble;

impl Environment for Gamble {
    fn spec(&self) -> Spec {
        Spec::new(Space::unbounded(1), Space::Discrete(2), 1)
    }

    fn reset(&mut self, _: &mut Stream, observation: &mut [f32]) -> Result<(), Error> {
        observation[0] = 0.0;
        Ok(())
    }

    fn step(&mut self, action: &[f32], stream: &mut Stream, _: &mut [f32]) -> Result<Outcome, Error> {
        let prize = if stream.random_bool(0.005) { -1000.0 } else { 1.0 };
        Ok(Outcome { reward: f64::from(action[0]) * prize, terminated: true, truncated: false })
    }
}

#[test]
fn a_rare_large_penalty_counts_in_full() {
    // Cut to a hundred times the usual reward, the gamble would pay.
    let policy = trained(&Factory::new("Gamble", || Gamble).unwrap(), 40_000);
    assert_eq!(policy.actor().unwrap().act(&[0.0]).unwrap(), [0.0]);
}

#[test]
fn bounds_that_may_mean_none_are_refused() {
    struct Wide(f32);
    impl Environment for Wide {
        fn spec(&self) -> Spec {
            Spec::new(Space::unbounded(1), Space::symmetric(&[1.0, self.0]), 1)
        }
        fn reset(&mut self, _: &mut Stream, _: &mut [f32]) -> Result<(), Error> {
            Ok(())
        }
        fn step(&mut self, _: &[f32], _: &mut Stream, _: &mut [f32]) -> Result<Outcome, Error> {
            Ok(Outcome::default())
        }
    }
    let start = |bound: f32| Trainer::new(&Factory::new("Wide", move || Wide(bound)).unwrap(), settings(1));
    assert!(start(1e10).err().unwrap().to_string().contains("element 1 has the bounds -1e10 and 1e10"));
    assert!([8000.0, 1e6, f32::MAX, f32::INFINITY].into_iter().all(|bound| start(bound).is_ok()));
}

/// Keeps each iteration's policy, and its δ.
struct Policies(Vec<(TrainedPolicy, f64)>);

impl Observer for Policies {
    fn iteration(
        &mut self,
        trainer: &Trainer,
        metrics: &Metrics,
    ) -> Result<ControlFlow<()>, trpo_runner::Error> {
        self.0.push((trainer.last_policy()?, metrics.step.kl_limit.unwrap()));
        Ok(ControlFlow::Continue(()))
    }
}

/// KL between two policies on raw observations, each with the mean and σ that its own module gives.
fn kl(old: &TrainedPolicy, new: &TrainedPolicy, observations: &[[f32; 2]]) -> f64 {
    let gaussians = |policy: &TrainedPolicy| {
        let mut module = perceptron();
        policy.store(&mut module).unwrap();
        let features = Vec::from_iter(observations.iter().flat_map(|raw| policy.features(raw).unwrap()));
        let rows = burn::tensor::TensorData::new(features, [observations.len(), 2]);
        let parameters =
            trpo::Policy::forward(&module, burn::tensor::Tensor::from_data(rows, &Host::flex())).parameters();
        Vec::from_iter(parameters.into_data().iter::<f32>().map(f64::from))
    };
    let (old, new) = (gaussians(old), gaussians(new));
    let of_row = |(p, q): (&[f64], &[f64])| {
        q[1] - p[1] + ((2.0 * p[1]).exp() + (p[0] - q[0]).powi(2)) / (2.0 * (2.0 * q[1]).exp()) - 0.5
    };
    old.chunks(2).zip(new.chunks(2)).map(of_row).sum::<f64>() / observations.len() as f64
}

fn perceptron() -> trpo::PolicyNetwork {
    let family = Family::Gaussian { dimensions: 1 };
    MlpConfig::default().init_policy(2, &family, &mut Stream::seed_from_u64(0), &Host::flex())
}

#[test]
fn the_whole_change_of_policy_stays_within_the_limit() {
    // For a moment in the run, the sensor reads far off, which shifts and widens the statistics.
    let burst: Spoil =
        |step, seen, _, _| seen[0] += if (20_000..20_300).contains(&step) { 40.0 } else { 0.0 };
    let observations = Vec::from_iter((-50..=50).map(|x| [x as f32 / 50.0, 0.0]));
    let own = perceptron();
    for modules in [Modules::default(), Modules::default().policy(&own)] {
        let mut trainer = Trainer::with_modules(&quiz(burst), settings(25_000), modules).unwrap();
        let mut policies = Policies(Vec::new());
        trainer.train(&mut [&mut policies]).unwrap();
        for [(old, _), (new, limit)] in policies.0.array_windows() {
            // The limit is on each batch's own states, of which the burst is a part.
            let moved = kl(old, new, &observations);
            assert!(moved < 1.5 * limit, "{moved} against {limit}");
        }
    }
}
