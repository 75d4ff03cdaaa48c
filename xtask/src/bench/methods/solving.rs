//! Checks that every method solves CartPole. The seeds fix the result, so once is enough.

use std::fmt::{self, Display};

use anyhow::Result;
use serde_json::{Value, json};

use super::{ENV, variant};
use crate::bench::ours::Ours;
use crate::bench::samples::Samples;
use crate::bench::table::{Table, fixed, verdict};

const COMPARISONS: [(&str, &[&str]); 3] = [
    ("update.method", &["trpo", "natural", "vanilla", "penalty", "ppo"]),
    ("update.kl", &["max"]),
    ("rollout.sampling", &["vine"]),
];
const SEEDS: usize = 5;
const STEPS: u64 = 1_000_000;
/// Gymnasium's threshold for the task.
const SOLVED: f64 = 475.0;

/// Each variant's setting, and its returns.
pub struct Report(Vec<(String, Samples)>);

pub fn measure(ours: &Ours) -> Result<Report> {
    let mut variants = Vec::new();
    for (key, values) in COMPARISONS {
        eprintln!("methods: solving {ENV} by {key}");
        let compared = ours.compare(ENV, STEPS, SEEDS, (key, values), None)?;
        for value in values {
            let returns = variant::returns(&compared, key, value)?;
            variants.push((format!("{key}={value}"), Samples::from_iter(returns)));
        }
    }
    Ok(Report(variants))
}

fn met(returns: &Samples) -> Option<bool> {
    Some(returns.median()? >= SOLVED)
}

impl Report {
    pub fn json(&self) -> Value {
        let figures = |all: &Samples| json!({ "median": all.median(), "min": all.min(), "max": all.max(), "met": met(all) });
        self.0.iter().map(|(setting, returns)| (setting, figures(returns))).collect()
    }
}

impl Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut table = Table::new(
            &format!("Returns on {ENV} after {STEPS} steps, over seeds 0 to {}", SEEDS - 1),
            &["Setting", "Median", "Min", "Max", "Target", "Result"],
        );
        for (setting, returns) in &self.0 {
            let [median, min, max, target] =
                [returns.median(), returns.min(), returns.max(), Some(SOLVED)].map(|x| fixed(x, 1));
            table.row([setting.clone(), median, min, max, target, verdict(met(returns))]);
        }
        table.fmt(formatter)
    }
}
