//! Measures our peak memory, and how time and memory grow with the rows.

use anyhow::Result;

use super::ours::Ours;
use super::samples::Samples;
use super::shape::Shape;
use super::table::{Table, ratio, spread, verdict};
use super::workload::Workloads;

const WORKLOAD: &str = "cartpole-zoo";
const WORKLOAD_LIMIT_MB: f64 = 60.0;
const LARGEST_SHAPE_LIMIT_MB: f64 = 400.0;
const GROWTH: u64 = 10;

/// What the Fisher products of one shape cost.
struct Cost {
    shape: Shape,
    milliseconds: Samples,
    peak_mb: Samples,
}

impl Cost {
    fn new(shape: Shape) -> Self {
        Self { shape, milliseconds: Samples::default(), peak_mb: Samples::default() }
    }
}

pub fn measure(ours: &Ours, workloads: &Workloads, rounds: usize) -> Result<String> {
    let workload = workloads.named(WORKLOAD)?;
    let mut training_mb = Samples::default();
    let mut largest = Cost::new(Shape::largest());
    let [mut few, mut many] =
        [1, GROWTH].map(|factor| Cost::new(Shape::mlp(factor * 25_000, &[17, 64, 64, 6])));
    for round in 0..rounds {
        eprintln!("memory, round {} of {rounds}", round + 1);
        training_mb.add(ours.train(workload, round)?.peak_mb);
        for cost in [&mut largest, &mut few, &mut many] {
            let outcome = ours.fisher(&cost.shape)?;
            cost.milliseconds.add(outcome.number("ours_ms")?);
            cost.peak_mb.add(outcome.peak_mb);
        }
    }
    Ok(format!("{}\n{}", peaks_table(&training_mb, &largest), growth_table(&few, &many)))
}

fn peaks_table(training_mb: &Samples, largest: &Cost) -> Table {
    let mut table =
        Table::new("Peak resident memory, in MB: median (min–max)", &["Work", "Peak", "Target", "Result"]);
    for (work, peaks, limit) in [
        (format!("training on {WORKLOAD}"), training_mb, WORKLOAD_LIMIT_MB),
        (format!("Fisher products at {}", largest.shape), &largest.peak_mb, LARGEST_SHAPE_LIMIT_MB),
    ] {
        table.row([
            work,
            spread(peaks),
            format!("under {limit}"),
            verdict(peaks.max().map(|peak| peak < limit)),
        ]);
    }
    table
}

fn growth_table(few: &Cost, many: &Cost) -> Table {
    let mut table = Table::new(
        "Growth with the rows: median (min–max)",
        &["Fisher product", &few.shape.to_string(), &many.shape.to_string(), "Growth", "Target", "Result"],
    );
    for (quantity, few, many) in [
        ("time, ms", &few.milliseconds, &many.milliseconds),
        ("peak memory, MB", &few.peak_mb, &many.peak_mb),
    ] {
        let growth = many.over(few);
        table.row([
            quantity.to_owned(),
            spread(few),
            spread(many),
            ratio(growth),
            format!("at most {GROWTH}×"),
            verdict(growth.map(|growth| growth <= GROWTH as f64)),
        ]);
    }
    table
}
