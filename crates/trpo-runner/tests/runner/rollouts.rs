//! Training on small environments whose right answers are known.

use rand::RngExt;
use trpo_env::{Environment, Error, Factory, Outcome, Space, Spec, Stream, VectorEnvironment};
use trpo_runner::{
    Choice, Device, Metrics, RunFolder, Settings, StoredRun, TrainedPolicy, Trainer, evaluate,
};

use crate::fixtures::Sandbox;

fn settings(steps: u64) -> Settings {
    let mut settings = Settings { steps, device: Some(Device::Cpu), ..Settings::default() };
    (settings.rollout.envs, settings.rollout.steps) = (2, 256);
    settings
}

fn train(environment: &Factory, settings: Settings) -> (Trainer, Vec<Metrics>) {
    let (mut trainer, mut log) = (Trainer::new(environment, settings).unwrap(), Vec::new());
    trainer.train(&mut [&mut |metrics: &Metrics| log.push(metrics.clone())]).unwrap();
    (trainer, log)
}

/// Follows a script of the step within the episode, whatever the action.
struct Scripted {
    script: fn(usize) -> Result<(f32, Outcome), Error>,
    step: usize,
}

fn scripted(script: fn(usize) -> Result<(f32, Outcome), Error>) -> Factory {
    Factory::new("Scripted", move || Scripted { script, step: 0 }).unwrap()
}

fn reward(reward: f64, terminated: bool) -> Outcome {
    Outcome { reward, terminated, truncated: false }
}

impl Environment for Scripted {
    fn spec(&self) -> Spec {
        Spec::new(Space::unbounded(1), Space::Discrete(2), 5)
    }

    fn reset(&mut self, _: &mut Stream, observation: &mut [f32]) -> Result<(), Error> {
        (self.step, observation[0]) = (0, 0.0);
        Ok(())
    }

    fn step(&mut self, _: &[f32], _: &mut Stream, observation: &mut [f32]) -> Result<Outcome, Error> {
        self.step += 1;
        (self.script)(self.step).map(|(seen, outcome)| (observation[0] = seen, outcome).1)
    }
}

/// What the critic learns for an episode's first observation, with γ = 0.9.
fn first_value(environment: &Factory) -> f32 {
    let mut settings = Settings { gamma: 0.9, critic: Settings::plain().critic, ..settings(100_000) };
    settings.rollout.normalize = false;
    train(environment, settings).0.agent().critic.as_ref().unwrap().values(&[0.0]).unwrap()[0]
}

#[test]
fn truncation_bootstraps_from_the_true_last_observation() {
    assert!((first_value(&scripted(|_| Ok((0.0, reward(1.0, false))))) - 10.0).abs() < 0.05);
    // After one step with no reward, it pays 1 for ever. Bootstrapping from the reset gives 7.56.
    assert!(
        (first_value(&scripted(|step| Ok((1.0, reward(f64::from(step > 1), false))))) - 9.0).abs() < 0.05
    );
}

/// Games of five steps that show their age. Each step scores 7 and pays 1, and the second loses a life.
struct Lives(Vec<f32>);

impl VectorEnvironment for Lives {
    fn reset(&mut self, index: usize, _: &mut Stream, observation: &mut [f32]) -> Result<(), Error> {
        self.0[index] = 0.0;
        observation[0] = 0.0;
        Ok(())
    }

    fn step(
        &mut self,
        _: &[f32],
        _: &mut [Stream],
        ages: &mut [f32],
        outcomes: &mut [Outcome],
    ) -> Result<(), Error> {
        for (age, outcome) in self.0.iter_mut().zip(outcomes) {
            *age += 1.0;
            *outcome = reward(1.0, *age == 5.0);
        }
        ages.copy_from_slice(&self.0);
        Ok(())
    }

    fn score(&self, _: usize) -> Option<f64> {
        Some(7.0)
    }

    fn ends_trajectory(&self, index: usize) -> bool {
        self.0[index] == 2.0
    }
}

#[test]
fn a_lost_life_ends_the_return_that_is_learned_and_not_the_game() {
    let spec = Spec::new(Space::unbounded(1), Space::Discrete(2), 9);
    let environment =
        Factory::vector("Lives", spec, |copies| Ok(Box::new(Lives(vec![0.0; copies])))).unwrap();
    for episodes in [None, Some(100)] {
        let mut settings = Settings { gamma: 0.9, ..settings(30_000) };
        settings.rollout.normalize = false;
        settings.rollout.episodes = episodes;
        let (trainer, log) = train(&environment, settings);
        let values = trainer.agent().critic.as_ref().unwrap().values(&[0.0, 1.0, 2.0]).unwrap();
        for (value, expected) in values.iter().zip([1.9, 1.0, 2.71]) {
            assert!((value - expected).abs() < 0.1, "{values:?}");
        }
        let mut games = log.iter().flat_map(|metrics| &metrics.episodes);
        assert!(games.all(|game| (game.total_reward, game.length) == (35.0, 5)));
        assert_eq!(trainer.final_score().unwrap(), 35.0);
    }
}

#[test]
fn termination_ends_the_return_even_at_the_time_limit() {
    let value = first_value(&scripted(|step| Ok((step as f32 / 2.0, reward(1.0, step == 5)))));
    assert!((value - 4.0951).abs() < 0.03, "{value}");
}

#[test]
fn an_iteration_with_no_finished_episode_has_no_return() {
    let mut settings = settings(12);
    (settings.rollout.envs, settings.rollout.steps) = (2, 2);
    let (_, log) = train(&scripted(|_| Ok((0.0, reward(1.0, false)))), settings);
    assert_eq!(log.iter().map(|metrics| metrics.mean_return).collect::<Vec<_>>(), [None, None, Some(5.0)]);
    assert_eq!(log[2].episodes.iter().map(|e| (e.step, e.length)).collect::<Vec<_>>(), [(9, 5), (10, 5)]);
    assert!(serde_json::to_string(&log[0]).unwrap().contains(r#""return":null"#));
}

#[test]
fn a_failing_environment_is_named_and_the_policy_is_kept() {
    let cases = [
        (
            scripted(|step| Ok((if step == 4 { f32::NAN } else { 0.0 }, reward(1.0, false)))),
            "observation[0] is NaN",
        ),
        (scripted(|step| Ok((0.0, reward(1.0 / (4.0 - step as f64), false)))), "the reward is inf"),
        (
            scripted(
                |step| if step == 4 { Err(Error::failed("jammed")) } else { Ok((0.0, reward(1.0, false))) },
            ),
            "jammed",
        ),
    ];
    for (environment, cause) in cases {
        let (sandbox, mut settings) = (Sandbox::new("failing"), settings(100));
        (settings.rollout.steps, settings.rollout.normalize) = (3, false);
        let mut trainer = Trainer::new(&environment, settings).unwrap();
        let mut folder = RunFolder::create(&sandbox.0, &trainer).unwrap();
        let error = trainer.train(&mut [&mut folder]).unwrap_err().to_string();
        assert_eq!(error, format!("Scripted (copy 0) failed at its step 4: {cause}"));
        assert!(TrainedPolicy::load(&sandbox.0).is_ok() && sandbox.metrics(".").len() == 1);

        drop(folder);
        assert_eq!(StoredRun::open(&sandbox.0).unwrap().summary().steps, 6, "half an iteration is not saved");

        let mut normalizing = Trainer::new(&environment, self::settings(100)).unwrap();
        assert_eq!(normalizing.train(&mut []).unwrap_err().to_string(), error);
    }
}

/// One step: match a target that is shown in the given units, beside a feature that never changes.
#[derive(Clone, Copy)]
struct Aim {
    bounds: [f32; 2],
    shown: fn(f32) -> f32,
    target: f32,
}

impl Environment for Aim {
    fn spec(&self) -> Spec {
        let action = Space::bounded(vec![self.bounds[0]], vec![self.bounds[1]]);
        Spec::new(Space::unbounded(2), action, 1)
    }

    fn reset(&mut self, stream: &mut Stream, observation: &mut [f32]) -> Result<(), Error> {
        self.target = stream.random_range(-0.8..0.8);
        observation.copy_from_slice(&[(self.shown)(self.target), (self.shown)(0.3)]);
        Ok(())
    }

    fn step(&mut self, action: &[f32], _: &mut Stream, _: &mut [f32]) -> Result<Outcome, Error> {
        let [low, high] = self.bounds;
        assert!((low..=high).contains(&action[0]));
        let aimed = match ((high - low).is_finite(), low > f32::MIN) {
            (true, _) => 2.0 * (action[0] - low) / (high - low) - 1.0,
            (false, true) => action[0] - low - 1.0,
            (false, false) => action[0],
        };
        Ok(reward(-f64::from(aimed - self.target).powi(2), true))
    }
}

/// The mean squared miss after training. Always aiming at the middle scores 0.21.
fn miss(bounds: [f32; 2], shown: fn(f32) -> f32) -> f64 {
    let environment = Factory::new("Aim", move || Aim { bounds, shown, target: 0.0 }).unwrap();
    let policy = train(&environment, settings(25_000)).0.policy().unwrap();
    -evaluate(&policy, &environment, 200, 0, Choice::MostLikely).unwrap().mean_return
}

#[test]
fn any_action_bounds_learn_alike() {
    let infinity = f32::INFINITY;
    for bounds in [
        [-1.0, 1.0],
        [0.0, 0.1],
        [-1000.0, 1000.0],
        [-infinity, infinity],
        [f32::MIN, f32::MAX],
        [5.0, infinity],
    ] {
        assert!(miss(bounds, |x| x) < 0.002, "{bounds:?}");
    }
}

#[test]
fn observations_of_any_size_learn_alike() {
    let units: [fn(f32) -> f32; 3] = [|x| 1e6 * x, |x| 1e6 + 100.0 * x, |x| 1e-6 * x];
    for shown in units {
        assert!(miss([-1.0, 1.0], shown) < 0.002, "{}", shown(1.0));
    }
}

#[test]
fn normalizer_drift_is_logged_and_small() {
    let (_, log) = train(&settings(0).env.built_in().unwrap(), settings(20_000));
    assert_eq!(log[0].normalizer_kl, 0.0);
    assert!(log.iter().any(|metrics| metrics.normalizer_kl > 1e-5));
    assert!(log.iter().map(|metrics| metrics.normalizer_kl).sum::<f64>() < 0.01 * log.len() as f64);
}

#[test]
fn the_kl_limit_follows_its_schedule_and_holds() {
    let mut settings = settings(4096);
    (settings.update.step.kl_limit, settings.update.final_kl_share, settings.update.schedule_steps) =
        (0.05, 0.2, 2048);
    let (_, log) = train(&settings.env.built_in().unwrap(), settings);
    assert_eq!(log.len(), 8);
    for (metrics, limit) in log.iter().zip([0.05, 0.04, 0.03, 0.02, 0.01, 0.01, 0.01, 0.01]) {
        assert!(
            (metrics.step.kl_limit.unwrap() - limit).abs() < 1e-12
                && (0.3 * limit..=limit).contains(&metrics.step.kl)
        );
    }
}
