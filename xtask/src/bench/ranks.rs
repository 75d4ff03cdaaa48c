//! Two ranks of Open MPI against one process, each on one thread.

use std::fmt::{self, Display};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::ours::Ours;
use super::runs::Runs;
use super::samples::Samples;
use super::table::{Table, fixed, ratio, spread, verdict};

const ENV: &str = "Hopper-v5";
const STEPS: u64 = 200_000;
const RANKS: usize = 2;
const LEAST_SPEEDUP: f64 = 1.7;
const MOST_DIFFERENCE: f64 = 1e-3;

#[derive(Default)]
pub struct Report {
    alone: Runs,
    ranks: Runs,
    /// Between the first iteration's improvements, relative to the one process's.
    difference: Samples,
    /// Rank 0's collective calls in an iteration, and their payload.
    messages: Samples,
    bytes: Samples,
}

/// The round is also the seed.
pub fn measure(ours: &Ours, rounds: usize) -> Result<Report> {
    let mut report = Report::default();
    for round in 0..rounds {
        eprintln!("ranks, round {} of {rounds}: one process, then {RANKS} ranks", round + 1);
        let (alone, expected) = ours.train_on_ranks(ENV, STEPS, round, None)?;
        let (ranks, found) = ours.train_on_ranks(ENV, STEPS, round, Some(RANKS))?;
        ensure!(ranks.number("ranks")? == RANKS as f64, "the run did not have {RANKS} ranks");
        ensure!(ranks.number("steps")? == alone.number("steps")?, "the runs took unequal numbers of steps");
        let (expected, found) = (expected.first("improvement")?, found.first("improvement")?);
        ensure!(expected > 0.0, "the first step was not accepted, so there is nothing to compare");
        report.difference.add((found - expected).abs() / expected);
        report.messages.add(ranks.number("messages")? / ranks.number("iterations")?);
        report.bytes.add(ranks.number("message_bytes")? / ranks.number("iterations")?);
        report.alone.add(alone);
        report.ranks.add(ranks);
    }
    Ok(report)
}

impl Report {
    fn speedup(&self) -> Option<f64> {
        self.ranks.speedup_over(&self.alone)
    }

    fn is_fast(&self) -> Option<bool> {
        Some(self.speedup()? >= LEAST_SPEEDUP)
    }

    fn agrees(&self) -> Option<bool> {
        Some(self.difference.max()? <= MOST_DIFFERENCE)
    }

    pub fn json(&self) -> Value {
        json!({
            "one_process": self.alone.json(),
            "ranks": self.ranks.json(),
            "speedup": self.speedup(),
            "speedup_met": self.is_fast(),
            "improvement_difference": self.difference.max(),
            "improvement_met": self.agrees(),
            "messages_per_iteration": self.messages.median(),
            "bytes_per_iteration": self.bytes.median(),
        })
    }
}

impl Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut table = Table::new(
            &format!("{RANKS} ranks against one process, {STEPS} steps of {ENV}'s preset: median (min–max)"),
            &["What", "Measured", "Target", "Result"],
        );
        let plain = |what: &str, measured| [what.to_owned(), measured, String::new(), String::new()];
        table.row(plain("One process, steps/s", spread(&self.alone.samples("steps_per_second"))));
        table.row(plain("Ranks, steps/s", spread(&self.ranks.samples("steps_per_second"))));
        table.row([
            "Ranks ÷ one process".to_owned(),
            ratio(self.speedup()),
            format!("at least {LEAST_SPEEDUP}×"),
            verdict(self.is_fast()),
        ]);
        table.row([
            "Relative difference of the first improvement, worst".to_owned(),
            self.difference.max().map(|worst| format!("{worst:.1e}")).unwrap_or_default(),
            format!("at most {MOST_DIFFERENCE:e}"),
            verdict(self.agrees()),
        ]);
        table.row(plain("Rank 0's collective calls in an iteration", spread(&self.messages)));
        table.row(plain("Their payload, bytes", fixed(self.bytes.median(), 0)));
        writeln!(formatter, "{table}\nEach process has one thread, and each round its own seed.")
    }
}
