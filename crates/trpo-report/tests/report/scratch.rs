//! Writes run folders.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use trpo_report::{CONFIG, METRICS, Report};

/// A test's own folder of runs, removed when dropped.
pub struct Scratch(pub PathBuf);

impl Scratch {
    pub fn new() -> Self {
        let name = format!("report-{}-{:?}", std::process::id(), std::thread::current().id());
        let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
        fs::create_dir_all(&path).unwrap();
        Self(path)
    }

    pub fn run(&self, name: &str, settings: &str, metrics: &str) -> PathBuf {
        let folder = self.0.join(name);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(CONFIG), format!("format_version = 1\n{settings}\n")).unwrap();
        fs::write(folder.join(METRICS), metrics).unwrap();
        folder
    }

    pub fn report(&self) -> Report {
        Report::read(&[&self.0]).unwrap()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.0).ok();
    }
}

/// A healthy run whose return rises by 10 an iteration, with the fields of `change` put in.
pub fn metrics(iterations: u32, change: impl Fn(u32) -> Value) -> String {
    let line = |i: u32| {
        let mut row = json!({
            "steps": 100 * (i + 1), "seconds": i + 1, "return": 10 * (i + 1), "accepted": true,
            "outcome": "accepted", "kl": 0.009, "max_kl": 0.03, "improvement": 0.02,
            "expected_improvement": 0.021, "backtracks": 0, "entropy": 0.69, "explained_variance": 0.9,
            "rollout_seconds": 0.2, "update_seconds": 0.4, "eval_seconds": 0.1,
        });
        for (key, value) in change(i).as_object().unwrap() {
            row[key] = value.clone();
        }
        format!("{row}\n")
    };
    (0..iterations).map(line).collect()
}

pub fn healthy(iterations: u32) -> String {
    metrics(iterations, |_| json!({}))
}
