//! The tasks on which settings are judged.

use crate::bench::WrongCall;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// One of the five whose geometric mean is the headline.
    Locomotion,
    /// Any other built-in task.
    BuiltIn,
    /// Stepped in Python.
    Gymnasium,
    /// One of `benchmarks/src/plants`, which has a classical controller.
    Plant,
}

pub struct Task {
    pub env: &'static str,
    pub kind: Kind,
    /// Whether no choice of a default has rested on it.
    pub is_held_out: bool,
    pub steps: u64,
    pub seeds: usize,
    pub episodes: u64,
}

const fn task(env: &'static str, kind: Kind, steps: u64, episodes: u64) -> Task {
    Task { env, kind, is_held_out: false, steps, seeds: 5, episodes }
}

const fn held_out(env: &'static str, kind: Kind, episodes: u64) -> Task {
    Task { is_held_out: true, ..task(env, kind, 300_000, episodes) }
}

/// The slowest first, so that the cores finish together.
pub static TASKS: [Task; 21] = {
    use Kind::*;
    [
        Task { seeds: 10, ..task("Humanoid-v5", Locomotion, 1_000_000, 20) },
        task("Ant-v5", Locomotion, 1_000_000, 20),
        task("Walker2d-v5", Locomotion, 1_000_000, 20),
        task("Hopper-v5", Locomotion, 1_000_000, 20),
        task("HalfCheetah-v5", Locomotion, 1_000_000, 20),
        task("Swimmer-v5", BuiltIn, 1_000_000, 10),
        task("BipedalWalker-v3", Gymnasium, 300_000, 10),
        held_out("Pusher-v5", Gymnasium, 50),
        held_out("Reacher-v5", Gymnasium, 100),
        task("LunarLander-v3", Gymnasium, 300_000, 30),
        task("InvertedDoublePendulum-v5", BuiltIn, 300_000, 30),
        task("MountainCar-v0", BuiltIn, 300_000, 100),
        task("MountainCarContinuous-v0", BuiltIn, 300_000, 100),
        task("CartPole-v1", BuiltIn, 300_000, 100),
        task("Acrobot-v1", BuiltIn, 300_000, 100),
        task("Pendulum-v1", BuiltIn, 300_000, 100),
        task("Heater", Plant, 300_000, 200),
        task("Quadrotor", Plant, 300_000, 200),
        task("Stock", Plant, 300_000, 200),
        held_out("Airliner", Plant, 200),
        held_out("LostSales", Plant, 200),
    ]
};

impl Task {
    /// Its id without the version.
    pub fn name(&self) -> &str {
        self.env.split_once('-').map_or(self.env, |(name, _version)| name)
    }
}

/// The named tasks; without names, the usual ones.
pub fn choose(names: &[String], is_usual: impl Fn(&Task) -> bool) -> Result<Vec<&'static Task>, WrongCall> {
    let is = |task: &Task, name: &str| {
        [task.env, task.name()].iter().any(|known| known.eq_ignore_ascii_case(name))
    };
    if let Some(name) = names.iter().find(|name| !TASKS.iter().any(|task| is(task, name))) {
        let known = TASKS.each_ref().map(|task| task.env).join(", ");
        return Err(WrongCall(format!("no task `{name}`; there are {known}")));
    }
    let is_chosen = |task: &&Task| match names {
        [] => is_usual(task),
        _ => names.iter().any(|name| is(task, name)),
    };
    Ok(TASKS.iter().filter(is_chosen).collect())
}
