//! Times whole training runs on each side, and shows that they did the same work.

use std::fmt::{self, Display};

use anyhow::Result;
use serde_json::{Value, json};

use super::floor;
use super::ours::Ours;
use super::peers::{Peer, Peers};
use super::runs::Runs;
use super::samples::geometric_mean;
use super::table::{Table, figure, fixed, ratio, spread, verdict};
use super::workload::Workload;

const LEAST_SPEEDUP: f64 = 3.0;
const FLOOR_FACTOR: f64 = 1.5;

pub struct Report<'a> {
    contests: Vec<Contest<'a>>,
    notes: Vec<String>,
}

/// One workload's runs on every side.
struct Contest<'a> {
    workload: &'a Workload,
    ours: Runs,
    jax: Runs,
    sb3: Runs,
    floor_seconds: Option<f64>,
}

/// The round is also the seed, so the returns come from several seeds.
pub fn measure<'a>(
    ours: &Ours,
    peers: &mut Peers,
    workloads: &[&'a Workload],
    rounds: usize,
) -> Result<Report<'a>> {
    let mut contests: Vec<_> = workloads.iter().map(|workload| Contest::new(workload)).collect();
    for round in 0..rounds {
        for Contest { workload, ours: our_runs, jax, sb3, .. } in &mut contests {
            let announce =
                |side| eprintln!("training, round {} of {rounds}: {}, {side}", round + 1, workload.name);
            announce("ours");
            our_runs.add_fastest(vec![ours.train(workload, round)?], workload)?;
            let arguments = workload.arguments(round);
            if peers.has(Peer::Jax) {
                announce("jax");
                jax.add_fastest(peers.run("train_jax.py", &arguments)?, workload)?;
            }
            if peers.has(Peer::Sb3) && round == 0 && !workload.is_in_sweep() {
                announce("sb3");
                sb3.add_fastest(peers.run("train_sb3.py", &arguments)?, workload)?;
            }
        }
        peers.measure_matrix_rate(round)?;
    }
    for contest in &mut contests {
        contest.floor_seconds = peers.matrix_rate().map(|rate| floor::training(contest.workload) / rate);
    }
    let only_sweep = workloads.iter().all(|workload| workload.is_in_sweep());
    let mut notes = peers.notes(if only_sweep { &[Peer::Jax] } else { &[Peer::Jax, Peer::Sb3] });
    if peers.has(Peer::Sb3) && !only_sweep {
        notes.push("sb3 is slow, so it ran in the first round only.".to_owned());
    }
    Ok(Report { contests, notes })
}

impl<'a> Contest<'a> {
    fn new(workload: &'a Workload) -> Self {
        Self {
            workload,
            ours: Runs::default(),
            jax: Runs::default(),
            sb3: Runs::default(),
            floor_seconds: None,
        }
    }

    fn over_floor(&self) -> Option<f64> {
        Some(self.ours.samples("seconds").median()? / self.floor_seconds?)
    }

    fn met(&self) -> Option<bool> {
        let near_floor = self.over_floor().is_some_and(|factor| factor <= FLOOR_FACTOR);
        Some(near_floor || self.ours.speedup_over(&self.jax)? >= LEAST_SPEEDUP)
    }

    fn json(&self) -> Value {
        json!({
            "steps": self.workload.total_steps(),
            "ours": self.ours.json(),
            "jax": self.jax.json(),
            "sb3": self.sb3.json(),
            "floor_seconds": self.floor_seconds,
            "speedup_over_jax": self.ours.speedup_over(&self.jax),
            "speedup_over_sb3": self.ours.speedup_over(&self.sb3),
            "met": self.met(),
        })
    }
}

impl Report<'_> {
    fn geometric_mean(&self) -> Option<f64> {
        let speedups = self.contests.iter().map(|contest| contest.ours.speedup_over(&contest.jax));
        Some(geometric_mean(&speedups.collect::<Option<Vec<_>>>()?))
    }

    fn met(&self) -> Option<bool> {
        self.contests.iter().try_fold(true, |all, contest| Some(contest.met()? && all))
    }

    pub fn json(&self) -> Value {
        let workloads: Value =
            self.contests.iter().map(|contest| (&contest.workload.name, contest.json())).collect();
        json!({ "workloads": workloads, "geometric_mean_over_jax": self.geometric_mean(), "met": self.met() })
    }

    fn runs_table(&self) -> Table {
        let mut table = Table::new(
            "Training runs: median (min–max)",
            &[
                "Workload",
                "Side",
                "Seconds",
                "Steps/s",
                "Training return",
                "Eval return",
                "Fisher products",
                "Critic steps",
            ],
        );
        for contest in &self.contests {
            let sides = [("ours", &contest.ours), ("jax", &contest.jax), ("sb3", &contest.sb3)];
            for (side, runs) in sides.into_iter().filter(|(_, runs)| !runs.is_empty()) {
                table.row([
                    contest.workload.name.clone(),
                    side.to_owned(),
                    spread(&runs.samples("seconds")),
                    fixed(runs.samples("steps_per_second").median(), 0),
                    spread(&runs.samples("training_return")),
                    spread(&runs.samples("eval_return")),
                    fixed(runs.samples("fisher_products").median(), 0),
                    fixed(runs.samples("critic_steps").median(), 0),
                ]);
            }
        }
        table
    }

    fn ratios_table(&self) -> Table {
        let mut table = Table::new(
            "Training time, compared",
            &["Workload", "sb3 ÷ ours", "JAX ÷ ours", "Floor, seconds", "Ours ÷ floor", "Target", "Result"],
        );
        for contest in &self.contests {
            table.row([
                contest.workload.name.clone(),
                ratio(contest.ours.speedup_over(&contest.sb3)),
                ratio(contest.ours.speedup_over(&contest.jax)),
                figure(contest.floor_seconds),
                ratio(contest.over_floor()),
                format!("{LEAST_SPEEDUP}× JAX, or time within {FLOOR_FACTOR}× of the floor"),
                verdict(contest.met()),
            ]);
        }
        table.row([
            "geometric mean".to_owned(),
            String::new(),
            ratio(self.geometric_mean()),
            String::new(),
            String::new(),
            "all met".to_owned(),
            verdict(self.met()),
        ]);
        table
    }
}

impl Display for Report<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        writeln!(formatter, "{}", self.runs_table())?;
        writeln!(
            formatter,
            "Each round has its own seed. The peers' start-up and compilation are not timed."
        )?;
        writeln!(
            formatter,
            "The training return is over the last 5 iterations: for us the mean of the episodes that ended, for the peers reward ÷ episodes.\n"
        )?;
        writeln!(formatter, "{}", self.ratios_table())?;
        writeln!(formatter, "{}", self.notes.join("\n"))
    }
}
