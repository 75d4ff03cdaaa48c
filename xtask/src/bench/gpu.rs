//! Times one whole update on each of our devices and in each peer, from small batches to large.

use std::fmt::{self, Display};
use std::num::NonZeroU64;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::WrongCall;
use super::features::Feature;
use super::ours::Ours;
use super::peers::{Peer, Peers};
use super::process::Outcome;
use super::runs::Runs;
use super::shape::Shape;
use super::table::{Table, figure, fixed, ratio, spread, verdict};

const LAYERS: [[u64; 4]; 2] = [[17, 64, 64, 6], [348, 256, 256, 17]];
const JUDGED_ROWS: u64 = 262_144;
const ROWS: [u64; 3] = [4_096, 32_768, JUDGED_ROWS];
const TORCH_SPEEDUP: f64 = 2.0;
const CPU: Side = Side::Ours("cpu");
const PEERS: [Peer; 2] = [Peer::Torch, Peer::Jax];

#[derive(Clone, Copy, PartialEq)]
enum Side {
    /// On this device.
    Ours(&'static str),
    Peer(Peer),
}

/// What a side turned out to run on.
enum Hardware {
    Gpu(String),
    Processor(String),
    Missing(String),
}

pub struct Report {
    /// As each side's first run showed it.
    hardware: Vec<(Side, Hardware)>,
    contests: Vec<Contest>,
}

/// One shape's updates on every side.
struct Contest {
    shape: Shape,
    sides: Vec<(Side, Runs)>,
}

/// Both networks on these rows; without any, on the standard ones.
pub fn shapes(rows: Option<NonZeroU64>) -> Result<Vec<Shape>> {
    let settings: Value = serde_json::from_str(include_str!("../../../benchmarks/update.json"))?;
    let steps = settings["trajectory_steps"].as_u64().context("update.json has no `trajectory_steps`")?;
    let rows = rows.map_or(ROWS.to_vec(), |rows| vec![rows.get()]);
    if !rows.iter().all(|rows| rows.is_multiple_of(steps)) {
        return Err(WrongCall(format!("--rows must be a multiple of {steps}, a trajectory's steps")).into());
    }
    Ok(LAYERS.iter().flat_map(|layers| rows.iter().map(|&rows| Shape::mlp(rows, layers))).collect())
}

pub fn measure(
    ours: &Ours,
    peers: &Peers,
    devices: &[Feature],
    shapes: Vec<Shape>,
    rounds: usize,
) -> Result<Report> {
    let our_sides = [CPU].into_iter().chain(devices.iter().map(|device| Side::Ours(device.name())));
    let sides = Vec::from_iter(our_sides.chain(PEERS.map(Side::Peer)));
    let fewest_rows = shapes.iter().map(|shape| shape.rows).min();
    let contest =
        |shape| Contest { shape, sides: sides.iter().map(|&side| (side, Runs::default())).collect() };
    let mut contests = Vec::from_iter(shapes.into_iter().map(contest));
    let skipped = |peer| Some((Side::Peer(peer), Hardware::Missing(peers.why_skipped(peer)?)));
    let mut report =
        Report { hardware: PEERS.into_iter().filter_map(skipped).collect(), contests: Vec::new() };
    for round in 1..=rounds {
        for Contest { shape, sides } in &mut contests {
            for (side, runs) in sides {
                let too_slow = report.is_emulated(*side) && Some(shape.rows) != fewest_rows;
                if too_slow || matches!(report.hardware(*side), Some(Hardware::Missing(_))) {
                    continue;
                }
                eprintln!("gpu, round {round} of {rounds}: {shape}, {side}");
                let outcome = match *side {
                    Side::Ours(device) => ours.update(shape, device)?,
                    Side::Peer(peer) => {
                        peers.run_freely(&format!("update_{}.py", peer.name()), &shape.sizes())?
                    }
                };
                if report.hardware(*side).is_none() {
                    report.hardware.push((*side, Hardware::of(&outcome)));
                }
                runs.add(outcome);
            }
        }
    }
    Ok(Report { contests, ..report })
}

impl Hardware {
    fn of(outcome: &Outcome) -> Self {
        let name = outcome.get("hardware").as_str().unwrap_or_default().to_owned();
        match outcome.get("missing").as_str() {
            Some(reason) => Self::Missing(reason.to_owned()),
            None if *outcome.get("gpu") == true => Self::Gpu(name),
            None => Self::Processor(name),
        }
    }
}

impl Contest {
    fn milliseconds(&self, side: Side) -> Option<f64> {
        self.sides.iter().find(|(known, _)| *known == side)?.1.samples("ms").median()
    }

    /// Our fastest device, and its time.
    fn fastest(&self) -> Option<(&'static str, f64)> {
        let time = |&(side, _): &(Side, Runs)| match side {
            Side::Ours(device) => Some((device, self.milliseconds(side)?)),
            Side::Peer(_) => None,
        };
        self.sides.iter().filter_map(time).min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// Of our fastest device.
    fn speedup_over(&self, side: Side) -> Option<f64> {
        Some(self.milliseconds(side)? / self.fastest()?.1)
    }
}

impl Report {
    fn hardware(&self, side: Side) -> Option<&Hardware> {
        self.hardware.iter().find(|(known, _)| *known == side).map(|(_, hardware)| hardware)
    }

    /// Whether it is one of our GPU devices on a software adapter, which would take hours on many rows.
    fn is_emulated(&self, side: Side) -> bool {
        matches!((side, self.hardware(side)), (Side::Ours(_), Some(Hardware::Processor(_)))) && side != CPU
    }

    /// Whether we and both peers had a real GPU.
    fn is_fair(&self) -> bool {
        PEERS.iter().all(|&peer| matches!(self.hardware(Side::Peer(peer)), Some(Hardware::Gpu(_))))
            && self.hardware.iter().any(|found| matches!(found, (Side::Ours(_), Hardware::Gpu(_))))
    }

    fn met(&self, contest: &Contest) -> Option<bool> {
        let [torch, jax] = PEERS.map(|peer| contest.speedup_over(Side::Peer(peer)));
        (contest.shape.rows == JUDGED_ROWS && self.is_fair()).then_some(torch? >= TORCH_SPEEDUP && jax? > 1.0)
    }

    pub fn json(&self) -> Value {
        let figures = |contest: &Contest| {
            let keys = ["ms", "improvement", "kl", "fisher_products", "critic_steps"];
            let sides = contest.sides.iter().map(|(side, runs)| (side.to_string(), runs.medians(&keys)));
            let fastest = contest.fastest().map(|(device, _)| device);
            json!({ "sides": Value::from_iter(sides), "our_fastest": fastest, "met": self.met(contest) })
        };
        let hardware = self.hardware.iter().map(|(side, hardware)| (side.to_string(), hardware.to_string()));
        let updates = self.contests.iter().map(|contest| (contest.shape.to_string(), figures(contest)));
        json!({ "hardware": Value::from_iter(hardware), "updates": Value::from_iter(updates) })
    }

    fn updates_table(&self) -> Table {
        let mut table = Table::new(
            "One whole update: median (min–max)",
            &[
                "Rows × layers",
                "Side",
                "Ran on",
                "Milliseconds",
                "Improvement",
                "KL",
                "Products",
                "Critic steps",
            ],
        );
        for Contest { shape, sides } in &self.contests {
            for (side, runs) in sides {
                table.row([
                    shape.to_string(),
                    side.to_string(),
                    self.hardware(*side).map(Hardware::to_string).unwrap_or_default(),
                    spread(&runs.samples("ms")),
                    figure(runs.samples("improvement").median()),
                    figure(runs.samples("kl").median()),
                    fixed(runs.samples("fisher_products").median(), 0),
                    fixed(runs.samples("critic_steps").median(), 0),
                ]);
            }
        }
        table
    }

    fn ratios_table(&self) -> Table {
        let mut table = Table::new(
            "Time of an update, compared with our fastest device's",
            &["Rows × layers", "Our fastest", "Our cpu ÷ it", "PyTorch ÷ it", "JAX ÷ it", "Target", "Result"],
        );
        for contest in &self.contests {
            let [target, result] = match contest.shape.rows {
                JUDGED_ROWS => {
                    [format!("{TORCH_SPEEDUP}× PyTorch, ahead of JAX"), verdict(self.met(contest))]
                }
                _ => Default::default(),
            };
            table.row([
                contest.shape.to_string(),
                contest.fastest().map_or("", |(device, _)| device).to_owned(),
                ratio(contest.speedup_over(CPU)),
                ratio(contest.speedup_over(Side::Peer(Peer::Torch))),
                ratio(contest.speedup_over(Side::Peer(Peer::Jax))),
                target,
                result,
            ]);
        }
        table
    }
}

impl Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        writeln!(formatter, "{}\n{}", self.updates_table(), self.ratios_table())?;
        writeln!(
            formatter,
            "An update starts with the batch in host memory, and ends with the new parameters there. \
             Compilation is not timed.\nEach side draws its own batch and weights from the same \
             distributions, so improvements are near but not equal."
        )?;
        if self.hardware.iter().any(|&(side, _)| self.is_emulated(side)) {
            writeln!(formatter, "A software adapter is timed on the fewest rows only.")?;
        }
        if !self.is_fair() {
            writeln!(
                formatter,
                "A verdict needs us, PyTorch and JAX each on a real GPU. \
                 JAX sees one only with its plugin: `pip install 'jax[cuda13]'` in the peers' Python."
            )?;
        }
        Ok(())
    }
}

impl Display for Side {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Ours(device) => write!(formatter, "our {device}"),
            Self::Peer(peer) => formatter.write_str(peer.name()),
        }
    }
}

impl Display for Hardware {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Gpu(name) | Self::Processor(name) => formatter.write_str(name),
            Self::Missing(reason) => write!(formatter, "missing: {reason}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// We take 10 ms on WGPU and 100 on the CPU. Each other side is its time, and whether it had a GPU.
    fn met(rows: u64, real_adapter: bool, torch: (f64, bool), jax: (f64, bool)) -> Option<bool> {
        let mut report = Report { hardware: Vec::new(), contests: Vec::new() };
        let mut contest = Contest { shape: Shape::mlp(rows, &LAYERS[0]), sides: Vec::new() };
        let sides = [CPU, Side::Ours("wgpu"), Side::Peer(Peer::Torch), Side::Peer(Peer::Jax)];
        for (side, (ms, gpu)) in sides.into_iter().zip([(100.0, false), (10.0, real_adapter), torch, jax]) {
            let (outcome, mut runs) = (Outcome::from(json!({ "ms": ms, "gpu": gpu })), Runs::default());
            report.hardware.push((side, Hardware::of(&outcome)));
            runs.add(outcome);
            contest.sides.push((side, runs));
        }
        report.met(&contest)
    }

    #[test]
    fn both_peers_must_be_beaten() {
        assert_eq!(met(JUDGED_ROWS, true, (20.0, true), (11.0, true)), Some(true));
        assert_eq!(met(JUDGED_ROWS, true, (19.0, true), (11.0, true)), Some(false));
        assert_eq!(met(JUDGED_ROWS, true, (20.0, true), (9.0, true)), Some(false));
    }

    #[test]
    fn only_the_large_batch_on_real_gpus_is_judged() {
        assert_eq!(met(ROWS[0], true, (20.0, true), (11.0, true)), None);
        assert_eq!(met(JUDGED_ROWS, false, (20.0, true), (11.0, true)), None);
        assert_eq!(met(JUDGED_ROWS, true, (20.0, true), (11.0, false)), None);
    }
}
