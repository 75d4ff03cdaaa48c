//! Times one Fisher-vector product on each side.

use std::fmt::{self, Display};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::floor;
use super::network::Network;
use super::ours::Ours;
use super::peers::{Peer, Peers};
use super::process::{Outcome, least};
use super::samples::Samples;
use super::shape::{Module, Shape};
use super::table::{Table, figure, ratio, spread, verdict};

const PEERS: [Peer; 2] = [Peer::Torch, Peer::Jax];
const NETWORK_SPEEDUP: f64 = 1.5;

pub struct Report<'a> {
    timings: Vec<Timing<'a>>,
    networks: Vec<(&'a Network, Times)>,
    notes: Vec<String>,
}

struct Timing<'a> {
    shape: &'a Shape,
    times: Times,
    floor: Option<f64>,
}

/// Each side's times for one product, in milliseconds.
#[derive(Default)]
struct Times {
    ours: Samples,
    torch: Samples,
    jax: Samples,
}

pub fn measure<'a>(
    ours: &Ours,
    peers: &mut Peers,
    shapes: &'a [Shape],
    networks: &'a [Network],
    rounds: usize,
) -> Result<Report<'a>> {
    let mut timings: Vec<_> = shapes.iter().map(Timing::new).collect();
    let mut networks: Vec<_> = networks.iter().map(|network| (network, Times::default())).collect();
    for round in 0..rounds {
        let announce = |work: &dyn Display| eprintln!("fisher, round {} of {rounds}: {work}", round + 1);
        for Timing { shape, times, .. } in &mut timings {
            announce(shape);
            times.add_round(&ours.fisher(shape)?, peers, shape.arguments())?;
        }
        for (network, times) in &mut networks {
            announce(network);
            times.add_round(&ours.network_fisher(network)?, peers, network.arguments())?;
        }
        if !shapes.is_empty() {
            peers.measure_matrix_rate(round)?;
        }
    }
    for timing in &mut timings {
        timing.floor = peers.matrix_rate().map(|rate| 1e3 * floor::fisher_product(timing.shape) / rate);
    }
    Ok(Report { timings, networks, notes: peers.notes(&PEERS) })
}

impl Times {
    /// Adds our time, and times the peers on the same policy.
    fn add_round(&mut self, ours: &Outcome, peers: &Peers, mut arguments: Vec<String>) -> Result<()> {
        self.ours.add(ours.number("ours_ms")?);
        let names: Vec<_> = PEERS.into_iter().filter(|&peer| peers.has(peer)).map(Peer::name).collect();
        if names.is_empty() {
            return Ok(());
        }
        arguments.extend(["--peers".to_owned(), names.join(",")]);
        let outcomes = peers.run("fisher.py", &arguments)?;
        for outcome in &outcomes {
            let (theirs, ours) = (outcome.number("parameters")?, ours.number("parameters")?);
            ensure!(theirs == ours, "the peers' policy has {theirs} parameters, and ours {ours}");
        }
        self.torch.add(least(&outcomes, "torch_ms"));
        self.jax.add(least(&outcomes, "jax_ms"));
        Ok(())
    }

    /// It takes both peers to know the faster.
    fn network_target(&self) -> Option<f64> {
        Some(self.torch.median()?.min(self.jax.median()?) / NETWORK_SPEEDUP)
    }

    fn met(&self, target: Option<f64>) -> Option<bool> {
        Some(self.ours.median()? <= target?)
    }

    fn json(&self, floor: Option<f64>, target: Option<f64>) -> Value {
        json!({
            "ours_ms": self.ours.median(),
            "torch_ms": self.torch.median(),
            "jax_ms": self.jax.median(),
            "floor_ms": floor,
            "target_ms": target,
            "met": self.met(target),
        })
    }
}

impl<'a> Timing<'a> {
    fn new(shape: &'a Shape) -> Self {
        Self { shape, times: Times::default(), floor: None }
    }

    fn target(&self) -> Option<f64> {
        let jax = self.times.jax.median()?;
        Some(match self.shape.module {
            Module::Mlp => (jax / 2.0).max(self.floor? * 1.25),
            Module::Residual => jax / 1.5,
        })
    }
}

impl Report<'_> {
    /// Each product's name, times, floor and target.
    fn lines(&self) -> impl Iterator<Item = (String, &Times, Option<f64>, Option<f64>)> {
        let shapes = self
            .timings
            .iter()
            .map(|timing| (timing.shape.to_string(), &timing.times, timing.floor, timing.target()));
        let networks = self
            .networks
            .iter()
            .map(|(network, times)| (network.to_string(), times, None, times.network_target()));
        shapes.chain(networks)
    }

    /// One product's medians, or those of several under their names.
    pub fn json(&self) -> Value {
        let all = Vec::from_iter(
            self.lines().map(|(name, times, floor, target)| (name, times.json(floor, target))),
        );
        match &all[..] {
            [(_, only)] => only.clone(),
            _ => all.into_iter().collect(),
        }
    }
}

impl Display for Report<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut table = Table::new(
            "One Fisher-vector product, in milliseconds: median (min–max)",
            &[
                "Rows × layers, or network",
                "Ours",
                "PyTorch",
                "JAX",
                "Floor",
                "PyTorch ÷ ours",
                "JAX ÷ ours",
                "Target",
                "Result",
            ],
        );
        for (name, times, floor, target) in self.lines() {
            table.row([
                name,
                spread(&times.ours),
                spread(&times.torch),
                spread(&times.jax),
                figure(floor),
                ratio(times.torch.over(&times.ours)),
                ratio(times.jax.over(&times.ours)),
                figure(target),
                verdict(times.met(target)),
            ]);
        }
        writeln!(formatter, "{table}")?;
        writeln!(
            formatter,
            "Target: the larger of JAX ÷ 2 and floor × 1.25; for the residual module, JAX ÷ 1.5."
        )?;
        writeln!(formatter, "For the networks: the faster peer, in its fastest form, ÷ {NETWORK_SPEEDUP}.")?;
        writeln!(formatter, "{}", self.notes.join("\n"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_network_is_held_to_the_faster_peer() {
        let mut times = Times { jax: Samples::from_iter([12.0]), ..Times::default() };
        assert_eq!(times.network_target(), None);
        times.torch.add(6.0);
        assert_eq!(times.network_target(), Some(4.0));
    }

    #[test]
    fn the_floor_relaxes_only_the_mlp_target() {
        let target = |shape: &Shape, floor| {
            let times = Times { jax: Samples::from_iter([12.0]), ..Times::default() };
            Timing { shape, times, floor }.target()
        };
        let mlp = Shape::mlp(1, &[2, 2]);
        assert_eq!(target(&mlp, Some(1.0)), Some(6.0));
        assert_eq!(target(&mlp, Some(8.0)), Some(10.0));
        assert_eq!(target(&Shape::residual(1, [2, 2, 2]), Some(8.0)), Some(8.0));
        assert_eq!(Timing::new(&mlp).target(), None);
    }
}
