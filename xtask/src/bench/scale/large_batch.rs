//! One iteration on ever more rows.

use std::fmt::{self, Display};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::ENV;
use crate::bench::ours::Ours;
use crate::bench::samples::Samples;
use crate::bench::table::{Table, ratio, spread, verdict};

const ROWS: [u64; 3] = [100_000, 1_000_000, 10_000_000];
const ENVS: u64 = 1_000;
/// With no early stop, every batch takes as many products.
const SETTINGS: [&str; 4] = ["critic.epochs=1", "critic.batch=4096", "eval.every=0", "update.cg_tolerance=0"];
/// Of a row's time in the smallest batch. It leaves room for noise, and for outgrowing the caches.
const LINEAR: f64 = 1.25;

pub struct Report([Batch; ROWS.len()]);

#[derive(Default)]
struct Batch {
    rows: u64,
    seconds_per_million: Samples,
    peak_mb: Samples,
}

pub fn measure(ours: &Ours, rounds: usize) -> Result<Report> {
    let mut batches = ROWS.map(|rows| Batch { rows, ..Batch::default() });
    for round in 1..=rounds {
        for Batch { rows, seconds_per_million, peak_mb } in &mut batches {
            eprintln!("scale, round {round} of {rounds}: a batch of {rows} rows");
            let (outcome, _) = ours.train_watched(ENV, *rows, [ENVS, *rows / ENVS], &SETTINGS)?;
            let done = (outcome.number("iterations")?, outcome.number("steps")?);
            ensure!(done == (1.0, *rows as f64), "the run did not make one batch of {rows}");
            seconds_per_million.add(1e6 * outcome.number("seconds")? / *rows as f64);
            peak_mb.add(outcome.peak_mb);
        }
    }
    Ok(Report(batches))
}

impl Report {
    fn growth(&self, batch: &Batch) -> Option<f64> {
        batch.seconds_per_million.over(&self.0[0].seconds_per_million).filter(|_| batch.rows > ROWS[0])
    }

    fn met(&self, batch: &Batch) -> Option<bool> {
        Some(self.growth(batch)? <= LINEAR)
    }

    pub fn json(&self) -> Value {
        let figures = |batch: &Batch| {
            json!({
                "seconds_per_million_rows": batch.seconds_per_million.median(),
                "peak_mb": batch.peak_mb.median(),
                "met": self.met(batch),
            })
        };
        self.0.iter().map(|batch| (batch.rows.to_string(), figures(batch))).collect()
    }
}

impl Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut table = Table::new(
            &format!("One iteration on {ENVS} copies of {ENV}: median (min–max)"),
            &["Rows", "Peak memory, MB", "Seconds per million rows", "÷ the smallest's", "Target", "Result"],
        );
        for batch in &self.0 {
            let figures =
                [batch.rows.to_string(), spread(&batch.peak_mb), spread(&batch.seconds_per_million)];
            let judgement = match self.growth(batch) {
                None => Default::default(),
                growth => [ratio(growth), format!("at most {LINEAR}×"), verdict(self.met(batch))],
            };
            table.row([figures, judgement].concat());
        }
        table.fmt(formatter)
    }
}
