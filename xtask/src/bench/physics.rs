//! Speed on MuJoCo: against sb3-contrib, and against the physics alone.

use anyhow::Result;

use super::ours::Ours;
use super::peers::{Peer, Peers};
use super::process::Outcome;
use super::returns::suite::{Kind, Task};
use super::samples::Samples;
use super::table::{Table, ratio, spread, verdict};
use super::workload::Workloads;

const ZOO: &str = "hopper-zoo";
const ZOO_SPEEDUP: f64 = 8.0;
const ROLLOUT_SHARE: f64 = 0.9;
const PRESET_SPEEDUP: f64 = 5.0;
const PRESET_SHARE: f64 = 0.7;

/// The steps a second of one piece of work.
#[derive(Default)]
struct Rates {
    ours: Samples,
    sb3: Samples,
    bare: Samples,
}

/// Whether it is one of the six robots that run.
pub fn runs(task: &Task) -> bool {
    task.kind == Kind::Locomotion || task.name() == "Swimmer"
}

pub fn measure(
    ours: &Ours,
    peers: &Peers,
    workloads: &Workloads,
    tasks: &[&Task],
    rounds: usize,
) -> Result<String> {
    let (zoo, mut zoo_rates) = (workloads.named(ZOO)?, Rates::default());
    let tasks = tasks.iter().filter(|task| runs(task));
    let mut tasks = Vec::from_iter(tasks.map(|task| (task, Rates::default(), Rates::default())));
    for round in 0..rounds {
        let announce = |work| eprintln!("physics, round {} of {rounds}: {work}", round + 1);
        announce(ZOO);
        zoo_rates.ours.add(rate(&ours.train(zoo, 0)?)?);
        zoo_rates.sb3.add(sb3_rate(peers, &zoo.env)?);
        for (task, preset, alone) in &mut tasks {
            announce(task.env);
            let (trained, rollouts, bare) = ours.preset_speed(task.env, task.steps, |episodes| {
                peers.python().map(|_| rate(&peers.run_freely("mj_step.py", &[episodes])?)).transpose()
            })?;
            preset.sb3.add(sb3_rate(peers, task.env)?);
            for (rates, outcome) in [(preset, trained), (alone, rollouts)] {
                rates.ours.add(rate(&outcome)?);
                rates.bare.add(bare);
            }
        }
    }

    let mut table = Table::new(
        "MuJoCo, in environment steps a second on all cores: median (min–max)",
        &["Work", "Ours", "sb3-contrib", "Bare mj_step", "÷ sb3", "÷ bare", "Target", "Result"],
    );
    table.row(zoo_rates.row(ZOO.to_owned(), [Some(ZOO_SPEEDUP), None]));
    for (Task { env, .. }, preset, alone) in tasks {
        table.row(preset.row(format!("{env}, preset"), [Some(PRESET_SPEEDUP), Some(PRESET_SHARE)]));
        table.row(alone.row(format!("{env}, rollouts alone"), [None, Some(ROLLOUT_SHARE)]));
    }
    let method = "Bare mj_step replays the episodes of the rollouts, which are the trained policy's. sb3-contrib runs its first 20 iterations.";
    Ok(format!("{table}\n{method}\n{}", peers.notes(&[Peer::Sb3]).join("\n")))
}

impl Rates {
    /// The targets are over sb3-contrib and over bare `mj_step`, and either is enough.
    fn row(&self, work: String, targets: [Option<f64>; 2]) -> Vec<String> {
        let ratios = [&self.sb3, &self.bare].map(|theirs| self.ours.over(theirs));
        let met = ratios
            .iter()
            .zip(targets)
            .filter_map(|(ratio, target)| Some((*ratio)? >= target?))
            .reduce(|a, b| a || b);
        let target = targets
            .iter()
            .zip(["sb3", "bare"])
            .filter_map(|(target, of)| Some(format!("{}× {of}", (*target)?)));
        let rates = [&self.ours, &self.sb3, &self.bare].map(spread);
        [&[work][..], &rates, &ratios.map(ratio), &[Vec::from_iter(target).join(" or "), verdict(met)]]
            .concat()
    }
}

fn rate(outcome: &Outcome) -> Result<f64> {
    outcome.number("steps_per_second")
}

/// With the Zoo's settings, at its better number of threads.
fn sb3_rate(peers: &Peers, env: &str) -> Result<Option<f64>> {
    if !peers.has(Peer::Sb3) {
        return Ok(None);
    }
    let runs = peers.run("train_sb3.py", &[ZOO, "--env", env].map(String::from))?;
    Ok(runs.iter().map(rate).collect::<Result<Vec<_>>>()?.into_iter().reduce(f64::max))
}
