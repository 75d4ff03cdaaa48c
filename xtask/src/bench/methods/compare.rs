//! Times `trpo compare` against the same runs one after another.

use std::fmt::{self, Display};

use anyhow::Result;
use serde_json::{Value, json};

use super::{ENV, variant};
use crate::bench::ours::Ours;
use crate::bench::samples::Samples;
use crate::bench::table::{Table, ratio, spread, verdict};

const KEY: &str = "update.method";
const METHODS: [&str; 4] = ["trpo", "natural", "vanilla", "ppo"];
const SEEDS: usize = 10;
const STEPS: u64 = 100_000;
const THREADS: usize = 2;
/// Of the single runs' time. Two threads can at best halve it.
const MOST_SHARE: f64 = 0.55;

#[derive(Default)]
pub struct Report {
    together: Samples,
    in_turn: Samples,
    /// The methods whose returns were not the same both ways, in any round.
    unequal: Vec<&'static str>,
}

pub fn measure(ours: &Ours, rounds: usize) -> Result<Report> {
    let mut report = Report::default();
    for round in 1..=rounds {
        eprintln!("methods, round {round} of {rounds}: compare, then its runs in turn");
        let compared = ours.compare(ENV, STEPS, SEEDS, (KEY, &METHODS), Some(THREADS))?;
        let mut seconds = 0.0;
        for method in METHODS {
            let mut returns = Vec::new();
            for seed in 0..SEEDS {
                let run = ours.train_variant(ENV, STEPS, seed, (KEY, method))?;
                seconds += run.wall_seconds;
                returns.push(run.number("eval_return")?);
            }
            if returns != variant::returns(&compared, KEY, method)? && !report.unequal.contains(&method) {
                report.unequal.push(method);
            }
        }
        report.together.add(compared.wall_seconds);
        report.in_turn.add(seconds);
    }
    Ok(report)
}

impl Report {
    fn share(&self) -> Option<f64> {
        self.together.over(&self.in_turn)
    }

    /// Speed counts only if the work was the same.
    fn met(&self) -> Option<bool> {
        Some(self.share()? <= MOST_SHARE && self.unequal.is_empty())
    }

    pub fn json(&self) -> Value {
        json!({
            "compare_seconds": self.together.median(),
            "in_turn_seconds": self.in_turn.median(),
            "share": self.share(),
            "methods_with_unequal_returns": self.unequal,
            "met": self.met(),
        })
    }
}

impl Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut table = Table::new(
            &format!(
                "Wall time of {} runs of {STEPS} steps on {ENV}: median (min–max)",
                METHODS.len() * SEEDS
            ),
            &["Compare, s", "In turn, s", "Compare ÷ in turn", "Returns", "Target", "Result"],
        );
        table.row([
            spread(&self.together),
            spread(&self.in_turn),
            ratio(self.share()),
            match self.unequal.as_slice() {
                [] => "equal".to_owned(),
                methods => format!("differ for {}", methods.join(", ")),
            },
            format!("at most {MOST_SHARE}×, and equal"),
            verdict(self.met()),
        ]);
        let methods = METHODS.join(", ");
        writeln!(
            formatter,
            "{table}\n{SEEDS} seeds each of {methods}. `trpo compare` has {THREADS} threads, and a run in turn has one."
        )
    }
}
