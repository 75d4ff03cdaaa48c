//! The update methods beside TRPO: how fast they run and compare, and that each one learns.

mod compare;
mod ppo;
mod solving;
mod variant;

use std::fmt::{self, Display};

use anyhow::Result;
use serde_json::{Value, json};

use super::ours::Ours;
use super::peers::Peers;
use super::workload::Workloads;

const ENV: &str = "CartPole-v1";

pub struct Report {
    ppo: ppo::Report,
    compare: compare::Report,
    solving: solving::Report,
}

pub fn measure(ours: &Ours, peers: &Peers, workloads: &Workloads, rounds: usize) -> Result<Report> {
    Ok(Report {
        ppo: ppo::measure(ours, peers, workloads, rounds)?,
        compare: compare::measure(ours, rounds)?,
        solving: solving::measure(ours)?,
    })
}

impl Report {
    pub fn json(&self) -> Value {
        json!({ "ppo": self.ppo.json(), "compare": self.compare.json(), "solving": self.solving.json() })
    }
}

impl Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}\n{}\n{}", self.ppo, self.compare, self.solving)
    }
}
