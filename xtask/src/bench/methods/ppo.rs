//! Times our PPO against Stable-Baselines3's, and shows that they did the same work.

use std::fmt::{self, Display};

use anyhow::Result;
use serde_json::{Value, json};

use crate::bench::ours::Ours;
use crate::bench::peers::{Peer, Peers};
use crate::bench::runs::Runs;
use crate::bench::table::{Table, fixed, ratio, spread, verdict};
use crate::bench::workload::Workloads;

const WORKLOAD: &str = "cartpole-ppo";
const LEAST_SPEEDUP: f64 = 25.0;

pub struct Report {
    steps: u64,
    ours: Runs,
    sb3: Runs,
    notes: Vec<String>,
}

/// The round is also the seed. Here sb3 is the peer that is judged, so it runs in every round.
pub fn measure(ours: &Ours, peers: &Peers, workloads: &Workloads, rounds: usize) -> Result<Report> {
    let workload = workloads.named(WORKLOAD)?;
    let (mut our_runs, mut sb3) = (Runs::default(), Runs::default());
    for round in 0..rounds {
        eprintln!("methods, round {} of {rounds}: {WORKLOAD}", round + 1);
        our_runs.add_fastest(vec![ours.train(workload, round)?], workload)?;
        if peers.has(Peer::Sb3) {
            sb3.add_fastest(peers.run("train_sb3.py", &workload.arguments(round))?, workload)?;
        }
    }
    Ok(Report { steps: workload.total_steps(), ours: our_runs, sb3, notes: peers.notes(&[Peer::Sb3]) })
}

impl Report {
    fn met(&self) -> Option<bool> {
        Some(self.ours.speedup_over(&self.sb3)? >= LEAST_SPEEDUP)
    }

    pub fn json(&self) -> Value {
        json!({
            "steps": self.steps,
            "ours": self.ours.json(),
            "sb3": self.sb3.json(),
            "speedup_over_sb3": self.ours.speedup_over(&self.sb3),
            "met": self.met(),
        })
    }
}

impl Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut table = Table::new(
            &format!("PPO at Stable-Baselines3's defaults, {} steps: median (min–max)", self.steps),
            &["Side", "Seconds", "Steps/s", "Eval return", "Adam steps", "sb3 ÷ ours", "Target", "Result"],
        );
        let judgement =
            [ratio(self.ours.speedup_over(&self.sb3)), format!("{LEAST_SPEEDUP}×"), verdict(self.met())];
        for (side, runs, judgement) in
            [("ours", &self.ours, judgement), ("sb3", &self.sb3, Default::default())]
        {
            let figures = [
                side.to_owned(),
                spread(&runs.samples("seconds")),
                fixed(runs.samples("steps_per_second").median(), 0),
                spread(&runs.samples("eval_return")),
                fixed(runs.samples("critic_steps").median(), 0),
            ];
            table.row([&figures[..], &judgement].concat());
        }
        writeln!(formatter, "{table}\nEach round has its own seed. The peer's start-up is not timed.")?;
        writeln!(formatter, "{}", self.notes.join("\n"))
    }
}
