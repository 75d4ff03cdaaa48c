//! The built-in tasks against what Gymnasium 1.4.0 does, as `record.py` recorded it.

use rand::SeedableRng;
use serde::Deserialize;
use trpo_env::{Arguments, CLASSIC_TASKS, Factory, Outcome, Spec, Stream, Task};

#[derive(Deserialize)]
struct Case {
    id: String,
    arguments: Arguments,
    spec: Spec,
    reset_ranges: Vec<[f64; 3]>,
    episode: Path,
    single_steps: Vec<Path>,
}

#[derive(Deserialize)]
struct Path {
    start: Vec<f64>,
    /// Action, observation, reward, terminated.
    steps: Vec<(f32, Vec<f32>, f64, bool)>,
    end: Vec<f64>,
}

fn cases() -> Vec<Case> {
    serde_json::from_str(include_str!("recorded.json")).unwrap()
}

#[track_caller]
fn assert_close<T: Copy + Into<f64>>(ours: &[T], theirs: &[T], tolerance: f64, place: &str) {
    assert_eq!(ours.len(), theirs.len(), "{place}");
    for (&ours, &theirs) in ours.iter().zip(theirs) {
        let (ours, theirs): (f64, f64) = (ours.into(), theirs.into());
        assert!((ours - theirs).abs() <= tolerance * theirs.abs().max(1.0), "{place}: {ours} ≠ {theirs}");
    }
}

impl Case {
    fn factory(&self) -> Factory {
        Task::find(&self.id).unwrap().factory(&self.arguments).unwrap()
    }

    /// Sets the state once and takes the recorded actions, so that any error builds up.
    fn replay(&self, path: &Path) {
        let mut environment = self.factory().make(1).unwrap();
        let mut streams = [Stream::seed_from_u64(0)];
        let mut seen = vec![f32::NAN; self.spec.observation.size()];
        let mut outcomes = [Outcome::default()];
        let place = format!("{} {:?} from {:?}", self.id, self.arguments, path.start);

        environment.restore(0, &path.start).unwrap();
        for (step, (action, observation, reward, terminated)) in path.steps.iter().enumerate() {
            let place = format!("{place}, step {step}, action {action}");
            environment.step(&[*action], &mut streams, &mut seen, &mut outcomes).unwrap();
            assert_close(&seen, observation, f32::EPSILON.into(), &place);
            assert_close(&[outcomes[0].reward], &[*reward], 1e-9, &place);
            assert_eq!((outcomes[0].terminated, outcomes[0].truncated), (*terminated, false), "{place}");
        }
        assert_close(&environment.save(0).unwrap(), &path.end, 1e-9, &place);
    }
}

#[test]
fn every_task_and_argument_is_recorded() {
    let cases = cases();
    for task in CLASSIC_TASKS {
        let recorded: Vec<_> = cases.iter().filter(|case| case.id == task.id).collect();
        assert!(recorded.iter().any(|case| case.arguments.is_empty()), "{}", task.id);
        for (name, _) in task.defaults {
            assert!(recorded.iter().any(|case| case.arguments.contains_key(*name)), "{} {name}", task.id);
        }
    }
}

#[test]
fn spaces_and_time_limits_match() {
    for case in cases() {
        assert_eq!(case.factory().spec(), &case.spec, "{}", case.id);
    }
}

#[test]
fn whole_episodes_match() {
    for case in cases() {
        case.replay(&case.episode);
    }
}

#[test]
fn single_steps_match_at_the_limits_and_between() {
    for case in cases() {
        for path in &case.single_steps {
            case.replay(path);
        }
    }
}

#[test]
fn starting_states_have_the_same_range_and_mean() {
    for case in cases() {
        let mut environment = case.factory().make(1).unwrap();
        let mut stream = Stream::seed_from_u64(0);
        let mut seen = vec![f32::NAN; case.spec.observation.size()];
        let mut start = || {
            environment.reset(0, &mut stream, &mut seen).unwrap();
            [environment.save(0).unwrap(), seen.iter().map(|&value| value.into()).collect()].concat()
        };
        let starts: Vec<_> = (0..5000).map(|_| start()).collect();
        assert_eq!(starts[0].len(), case.reset_ranges.len(), "{}", case.id);

        for (element, &[least, mean, greatest]) in case.reset_ranges.iter().enumerate() {
            let values = || starts.iter().map(|start| start[element]);
            let ends = [values().fold(f64::MAX, f64::min), values().fold(f64::MIN, f64::max)];
            let our_mean = values().sum::<f64>() / starts.len() as f64;
            let place = format!("{}, element {element}", case.id);
            assert_close(&ends, &[least, greatest], 0.003 * (greatest - least), &place);
            assert_close(&[our_mean], &[mean], 0.03 * (greatest - least), &place);
        }
    }
}
