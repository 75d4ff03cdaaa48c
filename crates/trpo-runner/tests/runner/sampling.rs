//! What rollouts hand to a method: single paths and vines against exact values.

use std::sync::mpsc::channel;

use burn::module::Param;
use burn::prelude::*;
use rand::{RngExt, SeedableRng};
use trpo::{Batch, Distribution, Method, Policy, Step, StepOutcome, Surrogate, Update};
use trpo_env::{Environment, Error, Factory, Outcome, Space, Spec, Stream};
use trpo_runner::settings::Sampling;
use trpo_runner::{Metrics, Modules, Settings, Trainer};
use trpo_theory::{Mdp, MdpEnvironment};

const STATES: usize = 4;
const ACTIONS: usize = 3;
const GAMMA: f64 = 0.6;
/// γ to this power is 0.0003.
const HORIZON: usize = 16;

/// A method that only looks.
struct Probe<F>(F);

impl<F: FnMut(&Surrogate) + Send> Method for Probe<F> {
    fn step(&mut self, Update { surrogate, .. }: Update) -> Result<Step, trpo::Error> {
        self.0(surrogate);
        Ok(Step::stay(StepOutcome::Declined))
    }
}

/// Runs one iteration, and returns what `look` makes of its batch.
fn probe<T: Send + 'static>(
    environment: &Factory,
    settings: Settings,
    modules: Modules,
    look: fn(&Surrogate) -> T,
) -> (T, Metrics) {
    let ((sender, seen), mut metrics) = (channel(), None);
    let modules = modules.method(Probe(move |surrogate: &Surrogate| sender.send(look(surrogate)).unwrap()));
    let mut trainer = Trainer::with_modules(environment, settings, modules).unwrap();
    trainer.train(&mut [&mut |iteration: &Metrics| metrics = Some(iteration.clone())]).unwrap();
    (seen.try_recv().unwrap(), metrics.unwrap())
}

fn raw(sampling: Sampling) -> Settings {
    let mut settings = Settings { steps: 1, device: Some(trpo_runner::Device::Cpu), ..Settings::default() };
    (settings.rollout.normalize, settings.rollout.sampling) = (false, sampling);
    settings.update.step.standardize_advantages = false;
    settings
}

/// A finite MDP that also shows t.
struct Clocked(MdpEnvironment, f32);

impl Environment for Clocked {
    fn spec(&self) -> Spec {
        Spec { observation: Space::unbounded(STATES + 1), ..self.0.spec() }
    }

    fn reset(&mut self, stream: &mut Stream, observation: &mut [f32]) -> Result<(), Error> {
        (self.1, observation[STATES]) = (0.0, 0.0);
        self.0.reset(stream, &mut observation[..STATES])
    }

    fn step(
        &mut self,
        action: &[f32],
        stream: &mut Stream,
        observation: &mut [f32],
    ) -> Result<Outcome, Error> {
        self.1 += 1.0;
        observation[STATES] = self.1;
        self.0.step(action, stream, &mut observation[..STATES])
    }

    fn save(&self) -> Result<Vec<f64>, Error> {
        Ok([vec![self.1.into()], self.0.save()?].concat())
    }

    fn restore(&mut self, state: &[f64]) -> Result<(), Error> {
        self.1 = state[0] as f32;
        self.0.restore(&state[1..])
    }
}

#[derive(Module, Debug)]
struct Table {
    logits: Param<Tensor<2>>,
}

impl Policy for Table {
    fn forward(&self, observations: Tensor<2>) -> Distribution {
        Distribution::categorical(observations.narrow(1, 0, STATES).matmul(self.logits.val()))
    }
}

/// The gradient of one episode's rows, each weighted by γᵗ.
fn discounted_gradient(surrogate: &Surrogate) -> Vec<f32> {
    let batch = surrogate.batch();
    let observations = batch.observations.to_floats(0..batch.observations.size());
    let weight = |index: usize| {
        let t = observations[index / batch.estimator.actions() * (STATES + 1) + STATES];
        (GAMMA as f32).powf(t) * HORIZON as f32
    };
    let advantages = Vec::from_iter(batch.advantages.iter().enumerate().map(|(index, a)| a * weight(index)));
    Surrogate::new(surrogate.policy(), &Batch { advantages: &advantages, ..batch })
        .unwrap()
        .gradient()
        .to_vec()
        .unwrap()
}

#[test]
fn sampled_gradients_are_the_exact_one() {
    let mut rng = Stream::seed_from_u64(0);
    let mdp = Mdp::random(STATES, ACTIONS, GAMMA, &mut rng).unwrap();
    let logits = Vec::from_iter((0..STATES * ACTIONS).map(|_| rng.random_range(-1.0..1.0)));
    let exact = mdp.evaluate(&trpo_theory::Policy::softmax(ACTIONS, &logits).unwrap()).unwrap().gradient();
    let logits = TensorData::new(Vec::from_iter(logits.iter().map(|&x| x as f32)), [STATES, ACTIONS]);
    let table = Table { logits: Param::from_data(logits, &Device::flex()) };
    let environment = Factory::new("Mdp", move || Clocked(mdp.environment(HORIZON), 0.0)).unwrap();

    // Self-normalising compares K actions with their own mean, which leaves (K − 1)/K of the gradient.
    for (critic, vine, episodes, share) in [
        (false, None, 200_000, 1.0),
        (true, None, 200_000, 1.0),
        (true, Some(3), 8_000, 1.0),
        (false, Some(2), 16_000, 0.5),
    ] {
        let mut settings = raw(vine.map_or(Sampling::SinglePath, |_| Sampling::Vine));
        (settings.gamma, settings.rollout.episodes, settings.critic.enabled) =
            (GAMMA, Some(episodes), critic);
        if critic {
            (settings.gae_lambda, settings.critic.network.hidden) = (1.0, vec![1]);
            (settings.critic.fit.epochs, settings.critic.fit.batch) = (1, 100_000);
        }
        if let Some(actions) = vine {
            (settings.vine.states, settings.vine.actions, settings.vine.steps) =
                (episodes * HORIZON, actions, Some(HORIZON));
        }
        let (found, _) =
            probe(&environment, settings, Modules::default().policy(&table), discounted_gradient);
        let error: f64 = found.iter().zip(&exact).map(|(&a, b)| (f64::from(a) / share - b).powi(2)).sum();
        let error = (error / exact.iter().map(|x| x * x).sum::<f64>()).sqrt();
        println!("critic {critic}, vine {vine:?}: off by {error:.4}");
        assert!(error < 0.03);
    }
}

/// Pays its first action, then 1 for each of four more steps. It shows the number of the next step.
struct Echo {
    steps: f64,
    saves: bool,
}

impl Environment for Echo {
    fn spec(&self) -> Spec {
        Spec::new(Space::unbounded(1), Space::Discrete(2), 100)
    }

    fn reset(&mut self, _: &mut Stream, observation: &mut [f32]) -> Result<(), Error> {
        (self.steps, observation[0]) = (0.0, 1.0);
        Ok(())
    }

    fn step(&mut self, action: &[f32], _: &mut Stream, observation: &mut [f32]) -> Result<Outcome, Error> {
        let reward = if self.steps == 0.0 { action[0].into() } else { 1.0 };
        self.steps += 1.0;
        observation[0] = 1.0 + self.steps as f32;
        Ok(Outcome { reward, terminated: self.steps == 5.0, truncated: false })
    }

    fn save(&self) -> Result<Vec<f64>, Error> {
        if self.saves { Ok(vec![self.steps]) } else { Err(Error::CannotSave) }
    }

    fn restore(&mut self, state: &[f64]) -> Result<(), Error> {
        self.steps = state[0];
        Ok(())
    }
}

fn echo(saves: bool) -> Factory {
    Factory::new("Echo", move || Echo { steps: 0.0, saves }).unwrap()
}

fn rows(surrogate: &Surrogate) -> Vec<(f32, Vec<f32>)> {
    let batch = surrogate.batch();
    let advantages = batch.advantages.chunks(batch.estimator.actions()).map(Vec::from);
    batch.observations.to_floats(0..batch.rows()).into_iter().zip(advantages).collect()
}

#[derive(Module, Debug)]
struct TenTimes {
    weight: Param<Tensor<2>>,
}

impl trpo::Critic for TenTimes {
    fn forward(&self, observations: Tensor<2>) -> Tensor<2> {
        observations.matmul(self.weight.val())
    }
}

#[test]
fn a_branch_ends_with_the_critics_value_and_its_steps_count() {
    let mut settings = Settings { gamma: 0.5, ..raw(Sampling::Vine) };
    (settings.rollout.episodes, settings.vine.steps) = (Some(1), Some(3));
    let critic = TenTimes { weight: Param::from_data([[10.0]], &Device::flex()) };
    let (mut found, metrics) = probe(&echo(true), settings, Modules::default().critic(&critic), rows);
    found.sort_by(|a, b| a.0.total_cmp(&b.0));
    let expected = [[0.75 + 5.0, 1.75 + 5.0], [1.75 + 6.25; 2], [1.75; 2], [1.5; 2], [1.0; 2]];
    assert_eq!(Vec::from_iter(found.into_iter().map(|(_, q)| q)), expected);
    assert_eq!(metrics.steps, 5 + 2 * (3 + 3 + 3 + 2 + 1));
}

#[test]
fn with_no_critic_the_batch_is_whole_episodes_and_their_returns() {
    for (given, episodes) in [(None, 16), (Some(3), 3), (Some(21), 21)] {
        let mut settings = Settings { gamma: 0.5, ..raw(Sampling::SinglePath) };
        (settings.critic.enabled, settings.rollout.episodes) = (false, given);
        let (found, metrics) = probe(&echo(false), settings, Modules::default(), rows);
        assert!(
            Vec::from_iter(metrics.episodes.iter().map(|episode| episode.step))
                .into_iter()
                .eq((1..=episodes).map(|n| 5 * n))
        );
        assert_eq!(
            (found.len() as u64, metrics.critic_steps, metrics.explained_variance),
            (5 * episodes, 0, None)
        );
        for episode in found.chunks(5) {
            assert_eq!(Vec::from_iter(episode[1..].iter().map(|row| row.1[0])), [1.875, 1.75, 1.5, 1.0]);
        }
    }
}

#[test]
fn a_vine_needs_an_environment_that_can_save() {
    let error = Trainer::new(&echo(false), raw(Sampling::Vine)).err().unwrap();
    assert!(
        matches!(&error, trpo_runner::Error::Usage(cause) if cause.contains("Echo cannot save")),
        "{error}"
    );
}
