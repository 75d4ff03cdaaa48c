//! Reads a run folder's `metrics.jsonl`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

/// A line of JSON for each iteration.
pub struct Metrics(String);

impl Metrics {
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join("metrics.jsonl");
        fs::read_to_string(&path).map(Self).with_context(|| format!("cannot read {}", path.display()))
    }

    /// Each iteration's number under a key.
    pub fn column(&self, key: &str) -> Result<Vec<f64>> {
        let number = |line| serde_json::from_str::<Value>(line).ok()?[key].as_f64();
        self.0
            .lines()
            .map(|line| number(line).with_context(|| format!("no number `{key}` in {line}")))
            .collect()
    }

    pub fn first(&self, key: &str) -> Result<f64> {
        self.column(key)?.first().copied().context("the run has no iterations")
    }
}
