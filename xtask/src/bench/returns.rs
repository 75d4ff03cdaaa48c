//! Trains with each preset, and compares the returns with the best that are known for TRPO.

use std::path::Path;
use std::sync::Mutex;
use std::thread;

use anyhow::Result;

use super::WrongCall;
use super::ours::Ours;
use super::samples::{Samples, geometric_mean};
use super::table::{Table, fixed, ratio, verdict};

/// Presets are tuned on seeds from 100 up.
const SEEDS: usize = 5;

/// Against sb3-contrib: the least share of its return on each task, and the least geometric mean.
const LEAST_SHARE: f64 = 0.97;
const MEAN_LEAD: f64 = 1.4;

pub struct Goal {
    pub env: &'static str,
    pub steps: u64,
    episodes: u64,
    /// docs/returns.md gives the sources of both.
    target: f64,
    pub sb3: Option<f64>,
}

const fn classic(env: &'static str, steps: u64, episodes: u64, target: f64) -> Goal {
    Goal { env, steps, episodes, target, sb3: None }
}

const fn mujoco(env: &'static str, target: f64, sb3: f64) -> Goal {
    Goal { env, steps: 1_000_000, episodes: 30, target, sb3: Some(sb3) }
}

/// The slowest first, so that the cores finish together.
static GOALS: [Goal; 11] = [
    mujoco("Humanoid-v5", 1620.0, 541.0),
    mujoco("Ant-v5", 4982.0, 752.0),
    mujoco("Walker2d-v5", 5000.0, 4966.0),
    mujoco("Hopper-v5", 3618.0, 3583.0),
    mujoco("Swimmer-v5", 366.0, 359.0),
    mujoco("HalfCheetah-v5", 4471.0, 2676.0),
    classic("MountainCar-v0", 100_000, 30, -107.3),
    classic("MountainCarContinuous-v0", 50_000, 30, 92.5),
    classic("CartPole-v1", 100_000, 100, 500.0),
    classic("Acrobot-v1", 100_000, 100, -83.1),
    classic("Pendulum-v1", 100_000, 100, -174.6),
];

/// The named goals; without names, all of them.
pub fn choose(names: &[String]) -> Result<Vec<&'static Goal>, WrongCall> {
    let is = |goal: &Goal, name: &str| {
        [goal.env, bare(goal.env)].iter().any(|known| known.eq_ignore_ascii_case(name))
    };
    if let Some(name) = names.iter().find(|name| !GOALS.iter().any(|goal| is(goal, name))) {
        return Err(WrongCall(format!(
            "no task `{name}`; there are {}",
            GOALS.each_ref().map(|goal| goal.env).join(", ")
        )));
    }
    Ok(GOALS.iter().filter(|goal| names.is_empty() || names.iter().any(|name| is(goal, name))).collect())
}

fn bare(env: &str) -> &str {
    env.split_once('-').map_or(env, |(name, _version)| name)
}

pub fn measure(ours: &Ours, goals: &[&Goal], pictures: &Path) -> Result<Table> {
    let folder = ours.folder_of_this_build("bench-returns")?;
    eprintln!("returns: the runs are kept in {}", folder.display());
    let returns = train_all(ours, goals, &folder)?;

    let mut table = Table::new(
        &format!("Returns of the last policy with the most likely action, over seeds 0 to {}", SEEDS - 1),
        &["Task", "Steps", "Episodes", "Median", "Min", "Max", "Target", "Result", "÷ sb3-contrib", "Result"],
    );
    let mut over_sb3 = Vec::new();
    for (goal, returns) in goals.iter().zip(&returns) {
        ours.draw_curve(&folder.join(goal.env), &pictures.join(bare(goal.env).to_lowercase() + ".svg"))?;
        let lead = returns.median().zip(goal.sb3).map(|(ours, sb3)| ours / sb3);
        over_sb3.extend(lead);
        let figures =
            [returns.median(), returns.min(), returns.max(), Some(goal.target)].map(|x| fixed(x, 1));
        let judgement = [
            verdict(returns.median().map(|median| median >= goal.target)),
            ratio(lead),
            verdict(lead.map(|lead| lead >= LEAST_SHARE)),
        ];
        table.row(
            [
                &[goal.env.to_owned(), goal.steps.to_string(), goal.episodes.to_string()][..],
                &figures,
                &judgement,
            ]
            .concat(),
        );
    }
    if over_sb3.len() == GOALS.iter().filter(|goal| goal.sb3.is_some()).count() {
        let mean = geometric_mean(&over_sb3);
        table.row(
            [
                &["geometric mean".to_owned()][..],
                &[const { String::new() }; 7],
                &[ratio(Some(mean)), verdict(Some(mean >= MEAN_LEAD))],
            ]
            .concat(),
        );
    }
    Ok(table)
}

/// One run to a core, since runs side by side waste less than threads within one.
fn train_all(ours: &Ours, goals: &[&Goal], folder: &Path) -> Result<Vec<Samples>> {
    let jobs = Mutex::new((0..goals.len()).flat_map(|index| (0..SEEDS).map(move |seed| (index, seed))));
    let work = || {
        let next = || jobs.lock().ok()?.next();
        let score = |(index, seed): (usize, usize)| {
            let &Goal { env, steps, episodes, .. } = goals[index];
            let score =
                ours.preset_return(env, steps, seed, episodes, &folder.join(env).join(seed.to_string()))?;
            eprintln!("returns: {env}, seed {seed}: {score:.1}");
            Ok((index, score))
        };
        // After a failure, no worker starts another run.
        std::iter::from_fn(next)
            .map(score)
            .collect::<Result<Vec<_>>>()
            .inspect_err(|_| while next().is_some() {})
    };
    let mut returns = Vec::from_iter(goals.iter().map(|_| Samples::default()));
    thread::scope(|scope| {
        let workers = Vec::from_iter((0..thread::available_parallelism()?.get()).map(|_| scope.spawn(work)));
        for worker in workers {
            let scores = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            scores.into_iter().for_each(|(index, score)| returns[index].add(score));
        }
        Ok(returns)
    })
}
