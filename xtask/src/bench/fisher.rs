//! Times one Fisher-vector product on each side.

use std::fmt::{self, Display};

use anyhow::Result;
use serde_json::{Value, json};

use super::floor;
use super::ours::Ours;
use super::peers::{Peer, Peers};
use super::samples::Samples;
use super::shape::{Module, Shape};
use super::table::{Table, figure, ratio, spread, verdict};

const PEERS: [Peer; 2] = [Peer::Torch, Peer::Jax];

pub struct Report<'a> {
    timings: Vec<Timing<'a>>,
    notes: Vec<String>,
}

/// One shape's times in milliseconds.
struct Timing<'a> {
    shape: &'a Shape,
    ours: Samples,
    torch: Samples,
    jax: Samples,
    floor: Option<f64>,
}

pub fn measure<'a>(ours: &Ours, peers: &mut Peers, shapes: &'a [Shape], rounds: usize) -> Result<Report<'a>> {
    let mut timings: Vec<_> = shapes.iter().map(Timing::new).collect();
    for round in 0..rounds {
        for timing in &mut timings {
            eprintln!("fisher, round {} of {rounds}: {}", round + 1, timing.shape);
            timing.ours.add(ours.fisher(timing.shape)?.number("ours_ms")?);
            timing.time_peers(peers)?;
        }
        peers.measure_matrix_rate(round)?;
    }
    for timing in &mut timings {
        timing.floor = peers.matrix_rate().map(|rate| 1e3 * floor::fisher_product(timing.shape) / rate);
    }
    Ok(Report { timings, notes: peers.notes(&PEERS) })
}

impl<'a> Timing<'a> {
    fn new(shape: &'a Shape) -> Self {
        Self {
            shape,
            ours: Samples::default(),
            torch: Samples::default(),
            jax: Samples::default(),
            floor: None,
        }
    }

    fn time_peers(&mut self, peers: &Peers) -> Result<()> {
        let names: Vec<_> = PEERS.into_iter().filter(|&peer| peers.has(peer)).map(Peer::name).collect();
        if names.is_empty() {
            return Ok(());
        }
        let arguments = [self.shape.arguments(), vec!["--peers".to_owned(), names.join(",")]].concat();
        let outcomes = peers.run("fisher.py", &arguments)?;
        for (samples, key) in [(&mut self.torch, "torch_ms"), (&mut self.jax, "jax_ms")] {
            samples.add(outcomes.iter().filter_map(|outcome| outcome.optional(key)).reduce(f64::min));
        }
        Ok(())
    }

    fn target(&self) -> Option<f64> {
        let jax = self.jax.median()?;
        Some(match self.shape.module {
            Module::Mlp => (jax / 2.0).max(self.floor? * 1.25),
            Module::Residual => jax / 1.5,
        })
    }

    fn json(&self) -> Value {
        json!({
            "ours_ms": self.ours.median(),
            "torch_ms": self.torch.median(),
            "jax_ms": self.jax.median(),
            "floor_ms": self.floor,
        })
    }
}

impl Report<'_> {
    /// One shape's medians, or those of several shapes under their names.
    pub fn json(&self) -> Value {
        match &self.timings[..] {
            [only] => only.json(),
            several => several.iter().map(|timing| (timing.shape.to_string(), timing.json())).collect(),
        }
    }
}

impl Display for Report<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut table = Table::new(
            "One Fisher-vector product, in milliseconds: median (min–max)",
            &[
                "Rows × layers",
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
        for timing in &self.timings {
            table.row([
                timing.shape.to_string(),
                spread(&timing.ours),
                spread(&timing.torch),
                spread(&timing.jax),
                figure(timing.floor),
                ratio(timing.torch.over(&timing.ours)),
                ratio(timing.jax.over(&timing.ours)),
                figure(timing.target()),
                verdict(timing.ours.median().zip(timing.target()).map(|(ours, target)| ours <= target)),
            ]);
        }
        writeln!(formatter, "{table}")?;
        writeln!(
            formatter,
            "Target: the larger of JAX ÷ 2 and floor × 1.25; for the residual module, JAX ÷ 1.5."
        )?;
        writeln!(formatter, "{}", self.notes.join("\n"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_floor_relaxes_only_the_mlp_target() {
        let target = |shape: &Shape, floor| {
            Timing { jax: Samples::from_iter([12.0]), floor, ..Timing::new(shape) }.target()
        };
        let mlp = Shape::mlp(1, &[2, 2]);
        assert_eq!(target(&mlp, Some(1.0)), Some(6.0));
        assert_eq!(target(&mlp, Some(8.0)), Some(10.0));
        assert_eq!(target(&Shape::residual(1, [2, 2, 2]), Some(8.0)), Some(8.0));
        assert_eq!(Timing::new(&mlp).target(), None);
    }
}
