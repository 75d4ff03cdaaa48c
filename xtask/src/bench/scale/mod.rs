//! Whether time stays linear in a very large batch, and memory level over a very long run.

mod large_batch;
mod long_run;

use std::fmt::{self, Display};

use anyhow::Result;
use serde_json::{Value, json};

use super::ours::Ours;
pub use long_run::LEAST_STEPS;

const ENV: &str = "CartPole-v1";

pub struct Report {
    batches: large_batch::Report,
    run: long_run::Report,
}

pub fn measure(ours: &Ours, steps: u64, rounds: usize) -> Result<Report> {
    Ok(Report { batches: large_batch::measure(ours, rounds)?, run: long_run::measure(ours, steps)? })
}

impl Report {
    pub fn json(&self) -> Value {
        json!({ "batches": self.batches.json(), "long_run": self.run.json() })
    }
}

impl Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}\n{}", self.batches, self.run)
    }
}
