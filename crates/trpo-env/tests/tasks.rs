//! Finding, configuring, saving and misusing the built-in tasks.

use rand::SeedableRng;
use trpo_env::{Argument, Arguments, CLASSIC_TASKS, Error, Outcome, Space, Stream, Task, VectorEnvironment};

/// One copy of a task, just reset, with the buffers that it needs.
struct Player {
    environment: Box<dyn VectorEnvironment>,
    streams: [Stream; 1],
    observation: Vec<f32>,
    actions: Space,
}

impl Player {
    fn new(task: &Task, seed: u64) -> Self {
        let factory = task.factory(&Arguments::new()).unwrap();
        let mut environment = factory.make(1).unwrap();
        let mut stream = Stream::seed_from_u64(seed);
        let mut observation = vec![0.0; factory.spec().observation.size()];
        environment.reset(0, &mut stream, &mut observation).unwrap();
        Self { environment, streams: [stream], observation, actions: factory.spec().action.clone() }
    }

    fn step(&mut self, action: &[f32]) -> Result<Outcome, Error> {
        let mut outcomes = [Outcome::default()];
        self.environment.step(action, &mut self.streams, &mut self.observation, &mut outcomes)?;
        Ok(outcomes[0])
    }

    /// Plays fixed actions, with a reset every so often to draw on the stream.
    fn play(&mut self, steps: u8) -> Vec<(Outcome, Vec<f32>)> {
        let turn = |step: u8| {
            let outcome = self.step(&[f32::from(step % 2)]).unwrap();
            if outcome.terminated || step % 20 == 19 {
                self.environment.reset(0, &mut self.streams[0], &mut self.observation).unwrap();
            }
            (outcome, self.observation.clone())
        };
        (0..steps).map(turn).collect()
    }
}

#[test]
fn lookup_ignores_case_and_a_missing_version() {
    for (name, id) in [
        ("CartPole-v1", Some("CartPole-v1")),
        ("cartpole", Some("CartPole-v1")),
        ("PENDULUM-V1", Some("Pendulum-v1")),
        ("mountaincar", Some("MountainCar-v0")),
        ("MountainCarContinuous", Some("MountainCarContinuous-v0")),
        ("CartPole-v0", None),
        ("CartPole-", None),
        ("cart", None),
        ("", None),
    ] {
        assert_eq!(Task::find(name).map(|task| task.id), id, "{name}");
    }
}

#[test]
fn a_factory_is_named_after_its_task_and_accepts_the_defaults() {
    for task in CLASSIC_TASKS {
        let defaults = task.defaults.iter().map(|&(name, value)| (name.to_owned(), value)).collect();
        assert_eq!(task.factory(&defaults).unwrap().name(), task.id);
    }
}

#[test]
fn argument_errors_name_the_argument() {
    use Argument::{Flag, Number};
    for (task, name, value, expected) in [
        ("pendulum", "gravity", Number(1.0), "Pendulum-v1 has no argument `gravity`; it takes `g`"),
        ("acrobot", "g", Number(1.0), "Acrobot-v1 has no argument `g`; it takes none"),
        ("pendulum", "g", Flag(true), "`g` must be a finite number, not true"),
        ("pendulum", "g", Number(f64::NAN), "`g` must be a finite number, not NaN"),
        ("mountaincar", "goal_velocity", Number(f64::INFINITY), "`goal_velocity` must be a finite number"),
        ("cartpole", "sutton_barto_reward", Number(1.0), "`sutton_barto_reward` must be true or false"),
    ] {
        let error = Task::find(task).unwrap().factory(&[(name.to_owned(), value)].into()).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn arguments_are_read_from_plain_values() {
    let read = serde_json::from_str::<Vec<Argument>>;
    assert_eq!(
        read("[true, 3, 0.5]").unwrap(),
        [Argument::Flag(true), Argument::Number(3.0), Argument::Number(0.5)]
    );
    assert!(read(r#"["3"]"#).unwrap_err().to_string().contains("must be true, false, a number or two"));
}

#[test]
fn a_restored_copy_carries_on_bit_for_bit() {
    for task in CLASSIC_TASKS {
        let (mut first, mut second) = (Player::new(task, 1), Player::new(task, 2));
        assert_ne!(first.observation, second.observation, "{}", task.id);
        first.play(7);

        let saved = serde_json::to_string(&(first.environment.save(0).unwrap(), &first.streams)).unwrap();
        let (state, streams): (Vec<f64>, _) = serde_json::from_str(&saved).unwrap();
        second.environment.restore(0, &state).unwrap();
        second.streams = streams;
        assert_eq!(first.play(100), second.play(100), "{}", task.id);
    }
}

#[test]
fn a_bad_saved_state_is_refused_and_changes_nothing() {
    for task in CLASSIC_TASKS {
        let mut environment = Player::new(task, 0).environment;
        let state = environment.save(0).unwrap();
        assert!(matches!(environment.restore(0, &state[1..]), Err(Error::WrongLength { .. })));
        assert!(matches!(environment.restore(0, &vec![f64::NAN; state.len()]), Err(Error::NotFinite { .. })));
        assert_eq!(environment.save(0).unwrap(), state, "{}", task.id);
    }
}

#[test]
fn a_bad_action_is_refused_and_changes_nothing() {
    for task in CLASSIC_TASKS {
        let mut player = Player::new(task, 0);
        let state = player.environment.save(0).unwrap();
        let mut actions = vec![f32::NAN, f32::INFINITY, f32::NEG_INFINITY];
        if let Space::Discrete(choices) = player.actions {
            actions.extend([-1.0, 0.5, choices as f32, 256.0]);
        }
        for action in actions {
            let message = player.step(&[action]).unwrap_err().to_string();
            assert!(message.contains("action") && message.contains(&action.to_string()), "{message}");
        }
        assert!(matches!(player.step(&[0.0, 0.0]), Err(Error::WrongLength { what: "action", .. })));
        assert_eq!(player.environment.save(0).unwrap(), state, "{}", task.id);
    }
}

#[test]
fn an_observation_buffer_of_the_wrong_length_is_an_error() {
    for task in CLASSIC_TASKS {
        let mut player = Player::new(task, 0);
        player.observation.pop();
        assert!(matches!(player.step(&[0.0]), Err(Error::WrongLength { what: "observation", .. })));
    }
}
