//! One side's runs of some work.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::process::Outcome;
use super::samples::Samples;
use super::workload::Workload;

/// One for each round.
#[derive(Default)]
pub struct Runs(Vec<Outcome>);

impl Runs {
    pub fn add(&mut self, outcome: Outcome) {
        self.0.push(outcome);
    }

    pub fn add_fastest(&mut self, outcomes: Vec<Outcome>, workload: &Workload) -> Result<()> {
        let mut timed = Vec::new();
        for outcome in outcomes {
            let (steps, wanted) = (outcome.number("steps")?, workload.total_steps());
            ensure!(steps == wanted as f64, "a run of {} took {steps} steps, not {wanted}", workload.name);
            timed.push((outcome.number("seconds")?, outcome));
        }
        self.0.extend(timed.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, outcome)| outcome));
        Ok(())
    }

    pub fn samples(&self, key: &str) -> Samples {
        self.0.iter().filter_map(|outcome| outcome.optional(key)).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn speedup_over(&self, peer: &Self) -> Option<f64> {
        peer.samples("seconds").over(&self.samples("seconds"))
    }

    /// The figures of training runs.
    pub fn json(&self) -> Option<Value> {
        self.medians(&[
            "seconds",
            "steps_per_second",
            "training_return",
            "eval_return",
            "fisher_products",
            "critic_steps",
        ])
    }

    pub fn medians(&self, keys: &[&str]) -> Option<Value> {
        (!self.is_empty()).then(|| keys.iter().map(|&key| (key, self.samples(key).median())).collect())
    }
}
