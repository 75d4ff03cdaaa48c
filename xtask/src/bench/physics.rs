//! Speed on MuJoCo: against sb3-contrib, and against the physics alone.

use anyhow::Result;

use super::ours::Ours;
use super::peers::{Peer, Peers};
use super::process::Outcome;
use super::returns::Goal;
use super::table::{Table, fixed, ratio, verdict};
use super::workload::Workloads;

const ZOO: &str = "hopper-zoo";
const ZOO_SPEEDUP: f64 = 8.0;
const ROLLOUT_SHARE: f64 = 0.9;
const PRESET_SPEEDUP: f64 = 5.0;
const PRESET_SHARE: f64 = 0.7;

pub fn measure(ours: &Ours, peers: &Peers, workloads: &Workloads, goals: &[&Goal]) -> Result<String> {
    let mut table = Table::new(
        "MuJoCo, in environment steps a second on all cores",
        &["Work", "Ours", "sb3-contrib", "Bare mj_step", "÷ sb3", "÷ bare", "Target", "Result"],
    );
    let mut row = |work: String,
                   ours: f64,
                   sb3: Option<f64>,
                   bare: Option<f64>,
                   targets: [Option<f64>; 2]| {
        let ratios = [sb3, bare].map(|rate| rate.map(|rate| ours / rate));
        let met = ratios
            .iter()
            .zip(targets)
            .filter_map(|(ratio, target)| Some((*ratio)? >= target?))
            .reduce(|a, b| a || b);
        let target = targets
            .iter()
            .zip(["sb3", "bare"])
            .filter_map(|(target, of)| Some(format!("{}× {of}", (*target)?)));
        let rates = [Some(ours), sb3, bare].map(|rate| fixed(rate, 0));
        table.row(
            [&[work][..], &rates, &ratios.map(ratio), &[Vec::from_iter(target).join(" or "), verdict(met)]]
                .concat(),
        );
    };

    let zoo = workloads.named(ZOO)?;
    eprintln!("physics: {ZOO}");
    row(
        ZOO.to_owned(),
        rate(&ours.train(zoo, 0)?)?,
        sb3_rate(peers, &zoo.env)?,
        None,
        [Some(ZOO_SPEEDUP), None],
    );
    for &&Goal { env, steps, .. } in goals.iter().filter(|goal| goal.sb3.is_some()) {
        eprintln!("physics: {env}");
        let (trained, rollouts, bare) =
            ours.preset_speed(env, steps, |episodes| peers.run_freely("mj_step.py", &[episodes]))?;
        let (sb3, bare) = (sb3_rate(peers, env)?, bare.as_ref().map(rate).transpose()?);
        row(format!("{env}, preset"), rate(&trained)?, sb3, bare, [Some(PRESET_SPEEDUP), Some(PRESET_SHARE)]);
        row(format!("{env}, rollouts alone"), rate(&rollouts)?, None, bare, [None, Some(ROLLOUT_SHARE)]);
    }
    let method = "Bare mj_step replays the episodes of the rollouts, which are the trained policy's. sb3-contrib runs its first 20 iterations.";
    Ok(format!("{table}\n{method}\n{}", peers.notes(&[Peer::Sb3]).join("\n")))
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
