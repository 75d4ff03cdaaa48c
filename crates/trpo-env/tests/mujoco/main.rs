//! The MuJoCo tasks against Gymnasium's, run now on the same library.

use std::process::Command;

use rand::SeedableRng;
use serde::Deserialize;
use trpo_env::{
    Argument, Arguments, Color, Error, MUJOCO_TASKS, Outcome, Point, Shape, Space, Stream, Task,
    VectorEnvironment,
};

#[derive(Deserialize)]
struct Recording {
    steps: Vec<Step>,
    low: Vec<f32>,
    high: Vec<f32>,
    limit: usize,
    start_means: Vec<f64>,
    start_deviations: Vec<f64>,
}

#[derive(Deserialize)]
struct Step {
    state: Vec<f64>,
    action: Vec<f32>,
    observation: Vec<f64>,
    reward: f64,
    terminated: bool,
    contacts: usize,
}

fn record(id: &str, arguments: &Arguments) -> Recording {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mujoco/record_steps.py");
    let output = Command::new("python3")
        .args([script, id, &serde_json::to_string(arguments).unwrap()])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn step(
    robot: &mut dyn VectorEnvironment,
    action: &[f32],
    size: usize,
) -> Result<(Vec<f32>, Outcome), Error> {
    let (mut observation, mut outcomes) = (vec![0.0; size], [Outcome::default()]);
    robot.step(action, &mut [Stream::seed_from_u64(0)], &mut observation, &mut outcomes)?;
    Ok((observation, outcomes[0]))
}

fn compare(task: &Task, arguments: &Arguments) -> Recording {
    let (id, recording, factory) = (task.id, record(task.id, arguments), task.factory(arguments).unwrap());
    let (spec, size) = (factory.spec(), recording.start_means.len());
    assert_eq!(spec.action, Space::bounded(recording.low.clone(), recording.high.clone()), "{id}");
    assert_eq!(
        (&spec.observation, spec.max_episode_steps),
        (&Space::unbounded(size), recording.limit),
        "{id}"
    );

    let mut robot = factory.make(1).unwrap();
    for (index, expected) in recording.steps.iter().enumerate() {
        robot.restore(0, &expected.state).unwrap();
        let (observation, outcome) = step(&mut *robot, &expected.action, size).unwrap();
        let rounded: Vec<f32> = expected.observation.iter().map(|&value| value as f32).collect();
        assert_eq!((observation, outcome.terminated), (rounded, expected.terminated), "{id}, step {index}");
        // Gymnasium sums the cost of an f32 action in f32.
        assert!(
            (outcome.reward - expected.reward).abs() < 2e-6,
            "{id}, step {index}: {outcome:?}, {}",
            expected.reward
        );
    }

    let mut stream = Stream::seed_from_u64(0);
    let mut starts = vec![vec![0.0; size]; 400];
    starts.iter_mut().for_each(|start| robot.reset(0, &mut stream, start).unwrap());
    for (index, (&mean, &deviation)) in
        recording.start_means.iter().zip(&recording.start_deviations).enumerate()
    {
        let offsets = starts.iter().map(|start| f64::from(start[index]) - mean);
        let [shift, square] = [1, 2].map(|power| offsets.clone().map(|x| x.powi(power)).sum::<f64>() / 400.0);
        let slack = 0.3 * deviation + 1e-6 * mean.abs() + 1e-12;
        assert!(
            shift.abs() <= slack && (square.sqrt() - deviation).abs() <= slack,
            "{id}: starting value {index}"
        );
    }
    recording
}

#[test]
#[ignore = "needs python3 with .ci/requirements.txt"]
fn single_steps_and_starts_agree() {
    for task in MUJOCO_TASKS {
        let steps = compare(task, &Arguments::new()).steps;
        let falls = steps.iter().filter(|step| step.terminated).count();
        let contacts = steps.iter().filter(|step| step.contacts > 0).count();
        let never_ends = ["Swimmer-v5", "HalfCheetah-v5"].contains(&task.id);
        assert!(never_ends || (5..steps.len() - 5).contains(&falls), "{}: {falls} falls", task.id);
        assert!(task.id == "Swimmer-v5" || task.id.contains("Pendulum") || contacts > 100, "{}", task.id);
    }
}

#[test]
#[ignore = "needs python3 with .ci/requirements.txt"]
fn every_argument_means_what_it_does_in_gymnasium() {
    for (task, flip) in MUJOCO_TASKS.iter().flat_map(|task| [(task, 0), (task, 1)]) {
        let change = |(index, &(name, default)): (usize, &(&str, Argument))| {
            let changed = match default {
                Argument::Flag(flag) => Argument::Flag(flag ^ (index % 2 == flip)),
                Argument::Number(number) => Argument::Number(2.0 * number),
                Argument::Range(ends) if name.starts_with("contact") || name.contains("state") => {
                    Argument::Range(ends.map(|end| 0.03 * end))
                }
                Argument::Range([low, high]) => Argument::Range([low + 0.1, high - 0.1]),
            };
            (name.to_owned(), changed)
        };
        compare(task, &task.defaults.iter().enumerate().map(change).collect());
    }
}

#[test]
#[ignore = "needs python3 with .ci/requirements.txt"]
fn bad_input_and_instability_are_errors() {
    let mut robot = Task::find("hopper").unwrap().factory(&Arguments::new()).unwrap().make(1).unwrap();
    let (mut stream, mut observation) = (Stream::seed_from_u64(0), [0.0; 11]);
    robot.reset(0, &mut stream, &mut observation).unwrap();
    assert!(matches!(step(&mut *robot, &[0.0; 2], 11), Err(Error::WrongLength { .. })));
    assert!(matches!(step(&mut *robot, &[0.0, f32::NAN, 0.0], 11), Err(Error::NotFinite { .. })));
    let mut state = robot.save(0).unwrap();
    assert!(matches!(robot.restore(0, &state[1..]), Err(Error::WrongLength { .. })));

    state[6..12].fill(1e9);
    robot.restore(0, &state).unwrap();
    // MuJoCo has started over by the second step, which must not pass for the same episode.
    for _ in 0..2 {
        assert!(matches!(step(&mut *robot, &[0.0; 3], 11), Err(Error::Unstable)));
    }
    robot.reset(0, &mut stream, &mut observation).unwrap();
    assert!(step(&mut *robot, &[0.0; 3], 11).is_ok());
}

#[test]
#[ignore = "needs python3 with .ci/requirements.txt"]
fn the_pole_is_drawn_at_its_angle() {
    let mut robot =
        Task::find("invertedpendulum").unwrap().factory(&Arguments::new()).unwrap().make(1).unwrap();
    robot.restore(0, &[0.4, 0.5, 0.0, 0.0, 0.0, 0.0, 0.4]).unwrap();
    // The model's pole is 0.6 long.
    let tip = [0.4 + 0.6 * 0.5_f64.sin(), 0.6 * 0.5_f64.cos()];
    let is_tip = |[x, y]: &Point| (x - tip[0]).hypot(y - tip[1]) < 0.005;
    let ends_at_tip =
        |shape: &Shape| matches!(shape, Shape::Line { points, .. } if points.iter().any(is_tip));
    assert!(robot.draw(0).unwrap().shapes.iter().any(|(shape, _)| ends_at_tip(shape)));
}

#[test]
#[ignore = "needs python3 with .ci/requirements.txt"]
fn the_view_follows_each_runner() {
    for task in &MUJOCO_TASKS[..6] {
        let factory = task.factory(&Arguments::new()).unwrap();
        let (mut robot, mut observation) =
            (factory.make(1).unwrap(), vec![0.0; factory.spec().observation.size()]);
        robot.reset(0, &mut Stream::seed_from_u64(0), &mut observation).unwrap();
        let mut state = robot.save(0).unwrap();
        let last = state.len() - 1;
        [0, last].into_iter().for_each(|index| state[index] += 40.0);
        robot.restore(0, &state).unwrap();
        let scene = robot.draw(0).unwrap();
        let limbs = scene.shapes.iter().filter(|(_, color)| [Color::ORANGE, Color::BLUE].contains(color));
        let is_seen = |[x, y]: &Point| scene.x.contains(x) && scene.y.contains(y);
        let in_view =
            |shape: &Shape| matches!(shape, Shape::Line { points, .. } if points.iter().all(is_seen));
        assert!(
            scene.x.start > 30.0
                && limbs.clone().count() >= 3
                && limbs.clone().all(|(shape, _)| in_view(shape)),
            "{}",
            task.id
        );
    }
}
