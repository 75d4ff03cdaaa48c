//! Learning from pixels, with a memory, and in spaces of several parts.

use rand::{RngExt, SeedableRng};
use trpo_env::{Environment, Error, Factory, Outcome, Space, Spec, Stream, VectorEnvironment};
use trpo_runner::settings::{Continuous, Sampling};
use trpo_runner::{
    Choice, Device, Metrics, RunFolder, Settings, StoredRun, TrainedPolicy, Trainer, evaluate,
};

use crate::fixtures::{Sandbox, devices};

fn settings(steps: u64) -> Settings {
    Settings { steps, device: Some(Device::Cpu), ..Settings::default() }
}

fn score(environment: &Factory, settings: Settings, episodes: usize) -> f64 {
    let mut trainer = Trainer::new(environment, settings).unwrap();
    trainer.train(&mut []).unwrap();
    evaluate(&trainer.policy().unwrap(), environment, episodes, 0, Choice::MostLikely).unwrap().mean_return
}

const SIDE: usize = 12;

/// A ball falls from a random column, and a paddle of one pixel on the last line earns 1 for catching it.
#[derive(Default)]
struct Catch {
    /// The ball's line and column, and the paddle's column.
    state: [usize; 3],
}

impl Catch {
    fn draw(&self, pixels: &mut [f32]) {
        let [line, ball, paddle] = self.state;
        pixels.fill(0.0);
        (pixels[line * SIDE + ball], pixels[(SIDE - 1) * SIDE + paddle]) = (255.0, 255.0);
    }
}

impl Environment for Catch {
    fn spec(&self) -> Spec {
        Spec::new(Space::image(&[SIDE, SIDE, 1]), Space::Discrete(3), SIDE)
    }

    fn reset(&mut self, stream: &mut Stream, pixels: &mut [f32]) -> Result<(), Error> {
        self.state = [0, stream.random_range(0..SIDE), stream.random_range(0..SIDE)];
        Catch::draw(self, pixels);
        Ok(())
    }

    fn step(&mut self, action: &[f32], _: &mut Stream, pixels: &mut [f32]) -> Result<Outcome, Error> {
        let [line, ball, paddle] = &mut self.state;
        (*line, *paddle) = (*line + 1, (*paddle + action[0] as usize).clamp(1, SIDE) - 1);
        let terminated = *line == SIDE - 1;
        let reward = f64::from(terminated && ball == paddle);
        Catch::draw(self, pixels);
        Ok(Outcome { reward, terminated, truncated: false })
    }

    fn save(&self) -> Result<Vec<f64>, Error> {
        Ok(self.state.map(|x| x as f64).to_vec())
    }

    fn restore(&mut self, state: &[f64]) -> Result<(), Error> {
        self.state = std::array::from_fn(|index| state[index] as usize);
        Ok(())
    }
}

fn catch() -> Factory {
    Factory::new("Catch", Catch::default).unwrap()
}

#[test]
fn a_paddle_learns_from_pixels_to_catch_balls() {
    // As for Pong. With the defaults, the paddle gives up on the rare balls that are farthest away.
    let mut settings = settings(150_000);
    (settings.update.step.damping, settings.update.step.entropy_bonus) = (0.001, 0.02);
    let caught = score(&catch(), settings, 1000);
    println!("caught {caught}");
    assert!(caught >= 0.95);
}

/// CartPole with its velocities hidden.
struct Positions(Box<dyn VectorEnvironment>);

impl Environment for Positions {
    fn spec(&self) -> Spec {
        Spec::new(Space::unbounded(2), Space::Discrete(2), 500)
    }

    fn reset(&mut self, stream: &mut Stream, observation: &mut [f32]) -> Result<(), Error> {
        let mut all = [0.0; 4];
        self.0.reset(0, stream, &mut all).map(|()| observation.copy_from_slice(&[all[0], all[2]]))
    }

    fn step(
        &mut self,
        action: &[f32],
        stream: &mut Stream,
        observation: &mut [f32],
    ) -> Result<Outcome, Error> {
        let (mut all, mut outcomes) = ([0.0; 4], [Outcome::default()]);
        self.0.step(action, std::slice::from_mut(stream), &mut all, &mut outcomes)?;
        observation.copy_from_slice(&[all[0], all[2]]);
        Ok(outcomes[0])
    }
}

#[test]
fn cart_pole_without_its_velocities_needs_a_memory() {
    let cart_pole = Settings::default().env.built_in().unwrap();
    let environment = Factory::new("Positions", move || Positions(cart_pole.make(1).unwrap())).unwrap();
    let [plain, recurrent] = [0, 32].map(|size| {
        let mut settings = settings(200_000);
        settings.memory.size = size;
        score(&environment, settings, 20)
    });
    println!("plain {plain}, recurrent {recurrent}");
    assert!(plain < 100.0 && recurrent >= 475.0);
}

/// Shows a card, a number and a lamp. Each of the action's parts earns 1 for copying one, the number to
/// within a tenth. The middle card may never be played.
#[derive(Default)]
struct Copying([f32; 3]);

impl Copying {
    fn deal(&mut self, stream: &mut Stream, observation: &mut [f32]) {
        self.0 = [
            2.0 * stream.random_range(0..2) as f32,
            stream.random_range(2.0..3.0),
            stream.random_range(0..2) as f32,
        ];
        observation.copy_from_slice(&[&self.0[..], &[1.0, 0.0, 1.0, 1.0, 1.0]].concat());
    }
}

impl Environment for Copying {
    fn spec(&self) -> Spec {
        let rest = Space::Tuple(vec![Space::bounded(vec![2.0], vec![3.0]), Space::MultiBinary(vec![1])]);
        let space = Space::Dict(vec![("card".into(), Space::Discrete(3)), ("rest".into(), rest)]);
        Spec::new(space.clone(), space, 3).with_mask()
    }

    fn reset(&mut self, stream: &mut Stream, observation: &mut [f32]) -> Result<(), Error> {
        self.deal(stream, observation);
        Ok(())
    }

    fn step(
        &mut self,
        action: &[f32],
        stream: &mut Stream,
        observation: &mut [f32],
    ) -> Result<Outcome, Error> {
        assert!(action[0] != 1.0 && (2.0..=3.0).contains(&action[1]), "{action:?}");
        let reward = action.iter().zip(self.0).filter(|&(a, b)| (a - b).abs() < 0.1).count() as f64;
        self.deal(stream, observation);
        Ok(Outcome { reward, ..Outcome::default() })
    }

    fn save(&self) -> Result<Vec<f64>, Error> {
        Ok(self.0.map(f64::from).to_vec())
    }

    fn restore(&mut self, state: &[f64]) -> Result<(), Error> {
        self.0 = std::array::from_fn(|index| state[index] as f32);
        Ok(())
    }
}

fn copying() -> Factory {
    Factory::new("Copying", Copying::default).unwrap()
}

#[test]
fn discrete_and_continuous_actions_mix_under_a_mask() {
    for distribution in [Continuous::Gaussian, Continuous::Beta] {
        let mut settings = Settings { gamma: 0.5, ..settings(200_000) };
        settings.policy.distribution = distribution;
        let earned = score(&copying(), settings, 300);
        assert!(earned > 8.8, "{distribution:?}: {earned} of 9");
    }
}

/// Allows the first and the last of three actions for this many steps, and then none.
struct Narrowing(f64);

impl Environment for Narrowing {
    fn spec(&self) -> Spec {
        Spec::new(Space::Discrete(1), Space::Discrete(3), 1000).with_mask()
    }

    fn reset(&mut self, _: &mut Stream, observation: &mut [f32]) -> Result<(), Error> {
        observation.copy_from_slice(&[0.0, 1.0, 0.0, 1.0]);
        Ok(())
    }

    fn step(&mut self, action: &[f32], _: &mut Stream, observation: &mut [f32]) -> Result<Outcome, Error> {
        assert_ne!(action[0], 1.0);
        self.0 -= 1.0;
        let allowed = f32::from(self.0 > 0.0);
        observation.copy_from_slice(&[0.0, allowed, 0.0, allowed]);
        Ok(Outcome { reward: action[0].into(), ..Outcome::default() })
    }

    fn save(&self) -> Result<Vec<f64>, Error> {
        Ok(vec![self.0])
    }

    fn restore(&mut self, state: &[f64]) -> Result<(), Error> {
        self.0 = state[0];
        Ok(())
    }
}

#[test]
fn a_masked_action_is_never_taken_and_adds_nothing() {
    for sampling in [Sampling::SinglePath, Sampling::Vine] {
        let (mut settings, mut log) = (settings(8000), Vec::new());
        settings.rollout.sampling = sampling;
        let mut trainer =
            Trainer::new(&Factory::new("Narrowing", || Narrowing(1e9)).unwrap(), settings).unwrap();
        trainer.train(&mut [&mut |metrics: &Metrics| log.push(metrics.step.clone())]).unwrap();
        // Two arms that begin even: at p, the entropy is H(p) and the first step's KL is −½ log 4p(1 − p).
        let p = (1.0 + (1.0 - (-2.0 * log[0].kl).exp()).sqrt()) / 2.0;
        let entropy = -p * p.ln() - (1.0 - p) * (1.0 - p).ln();
        assert!((log[0].entropy - 2_f64.ln()).abs() < 1e-4 && log[0].kl > 1e-3, "{log:?}");
        assert!((log[1].entropy - entropy).abs() < 2e-3, "{log:?}");
    }
    let error = Trainer::new(&Factory::new("Narrowing", || Narrowing(5.0)).unwrap(), settings(1))
        .unwrap()
        .train(&mut []);
    assert_eq!(
        error.unwrap_err().to_string(),
        "Narrowing (copy 0) failed at its step 5: the action mask allows nothing"
    );
}

/// Small runs of each new kind of policy, whose rows no sequence's length divides.
fn small_runs() -> [(Factory, Settings); 4] {
    let mut small = settings(1);
    (small.rollout.envs, small.rollout.steps, small.eval.every) = (3, 7, Some(0));
    (small.policy.network.hidden, small.critic.network.hidden) = (vec![8], vec![8]);
    let mut ppo = small.clone();
    (small.critic.fit.epochs, small.update.step.cg_iterations) = (1, 3);
    let (mut beta, mut recurrent) = (small.clone(), small.clone());
    beta.policy.distribution = Continuous::Beta;
    (recurrent.memory.size, recurrent.memory.steps, recurrent.update.step.fisher_fraction) = (5, 4, 0.5);
    (ppo.update.method, ppo.memory) = (trpo_runner::settings::MethodName::Ppo, recurrent.memory.clone());
    (ppo.update.step.epochs, ppo.update.step.batch) = (1, 12);
    [(catch(), small), (copying(), beta), (copying(), recurrent), (catch(), ppo)]
}

#[test]
fn each_resumes_exactly_on_every_device() {
    let sandbox = Sandbox::new("senses-resume");
    for device in devices() {
        for (index, (environment, settings)) in small_runs().into_iter().enumerate() {
            let [whole, parts] = [("whole", 63), ("parts", 21)].map(|(name, steps)| {
                let name = format!("{name}-{device}-{index}");
                let mut trainer =
                    Trainer::new(&environment, Settings { steps, device: Some(device), ..settings.clone() })
                        .unwrap();
                trainer
                    .train(&mut [&mut RunFolder::create(sandbox.0.join(&name), &trainer).unwrap()])
                    .unwrap();
                name
            });
            let mut stored = StoredRun::open(sandbox.0.join(&parts)).unwrap();
            stored.settings.steps = 63;
            let (mut trainer, mut folder) = stored.resume(&environment).unwrap();
            assert!(trainer.train(&mut [&mut folder]).unwrap().accepted > 0);
            sandbox.assert_same_run(&whole, &parts);
        }
    }
}

#[test]
fn a_loaded_actor_remembers_until_it_is_reset() {
    let (sandbox, [.., (environment, settings), _]) = (Sandbox::new("senses-actor"), small_runs());
    let mut trainer = Trainer::new(&environment, settings).unwrap();
    trainer.train(&mut [&mut RunFolder::create(&sandbox.0, &trainer).unwrap()]).unwrap();
    let mut actor = TrainedPolicy::load(&sandbox.0).unwrap().actor().unwrap();
    let seen = [2.0, 2.5, 1.0, 1.0, 0.0, 1.0, 1.0, 1.0];
    let [first, second] = [(); 2].map(|()| actor.act(&seen).unwrap().to_vec());
    actor.reset();
    assert!(first != second && actor.act(&seen).unwrap() == first);

    let (mut states, rng) = (vec![0.0; 2 * actor.state_size()], &mut Stream::seed_from_u64(0));
    for expected in [first, second] {
        assert_eq!(actor.act_on_each(&seen.repeat(2), &mut states, rng).unwrap(), expected.repeat(2));
    }
    let error = actor.act(&[3.0, 2.5, 1.0, 1.0, 0.0, 1.0, 1.0, 1.0]).unwrap_err().to_string();
    assert!(error.contains("observation[0] is outside its space"), "{error}");
}

#[test]
fn settings_that_do_not_suit_the_spaces_are_refused() {
    let sandbox = Sandbox::new("senses-refused");
    for (arguments, expected) in [
        ("cartpole --set convolution.channels=[8]", "the observation holds no image"),
        ("cartpole --set policy.distribution=beta", "has no continuous action"),
        ("cartpole --set memory.steps=8", "`memory.size` is 0"),
        ("cartpole --set memory.size=8 --set rollout.sampling=vine", "`memory.size` must be 0"),
        (
            "pendulum --set memory.size=8 --set policy.noise_correlation=0.5",
            "must be 0 with images or a memory",
        ),
    ] {
        sandbox.assert_refused(&format!("train {arguments} --device cpu"), 2, expected);
    }
    let mut wide = settings(1);
    wide.convolution.kernels = Some(vec![9, 9]);
    assert!(Trainer::new(&catch(), wide).err().unwrap().to_string().contains("12 × 12 is too small"));
}
