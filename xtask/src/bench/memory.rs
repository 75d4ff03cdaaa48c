//! Measures our peak memory, and how time and memory grow with the rows.

use std::fmt::{self, Display};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::ours::Ours;
use super::samples::Samples;
use super::shape::Shape;
use super::table::{Table, ratio, spread, verdict};
use super::workload::Workloads;

const WORKLOAD: &str = "cartpole-zoo";
const WORKLOAD_LIMIT_MB: f64 = 60.0;
const LARGEST_SHAPE_LIMIT_MB: f64 = 400.0;
const FRAMES: u64 = 50_000;
const FRAMES_LIMIT_MB: f64 = 2000.0;
const GROWTH: u64 = 10;

pub struct Report {
    peaks: [Peak; 3],
    few: Cost,
    many: Cost,
}

/// The peak memory of some work.
struct Peak {
    work: String,
    mb: Samples,
    limit: f64,
}

impl Peak {
    fn met(&self) -> Option<bool> {
        self.mb.max().map(|peak| peak < self.limit)
    }
}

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

pub fn measure(ours: &Ours, workloads: &Workloads, rounds: usize) -> Result<Report> {
    let workload = workloads.named(WORKLOAD)?;
    let (mut training_mb, mut frames_mb) = (Samples::default(), Samples::default());
    let mut largest = Cost::new(Shape::largest());
    let [mut few, mut many] =
        [1, GROWTH].map(|factor| Cost::new(Shape::mlp(factor * 25_000, &[17, 64, 64, 6])));
    for round in 0..rounds {
        eprintln!("memory, round {} of {rounds}", round + 1);
        training_mb.add(ours.train(workload, round)?.peak_mb);
        let frames = ours.frames(FRAMES)?;
        let batch = (frames.number("iterations")?, frames.number("steps")?);
        ensure!(batch == (1.0, FRAMES as f64), "the frames did not make one batch of {FRAMES}");
        frames_mb.add(frames.peak_mb);
        for cost in [&mut largest, &mut few, &mut many] {
            let outcome = ours.fisher(&cost.shape)?;
            cost.milliseconds.add(outcome.number("ours_ms")?);
            cost.peak_mb.add(outcome.peak_mb);
        }
    }
    let peaks = [
        (format!("training on {WORKLOAD}"), training_mb, WORKLOAD_LIMIT_MB),
        (format!("Fisher products at {}", largest.shape), largest.peak_mb, LARGEST_SHAPE_LIMIT_MB),
        (format!("one iteration on {FRAMES} frames of 4×84×84"), frames_mb, FRAMES_LIMIT_MB),
    ];
    Ok(Report { peaks: peaks.map(|(work, mb, limit)| Peak { work, mb, limit }), few, many })
}

fn is_linear(few: &Samples, many: &Samples) -> Option<bool> {
    many.over(few).map(|growth| growth <= GROWTH as f64)
}

impl Report {
    /// Each quantity that grows, on few rows and on many.
    fn growths(&self) -> [(&str, &Samples, &Samples); 2] {
        [
            ("time, ms", &self.few.milliseconds, &self.many.milliseconds),
            ("peak memory, MB", &self.few.peak_mb, &self.many.peak_mb),
        ]
    }

    pub fn json(&self) -> Value {
        let peak = |peak: &Peak| json!({ "mb": peak.mb.median(), "limit_mb": peak.limit, "met": peak.met() });
        let growths = self.growths().map(|(quantity, few, many)| {
            (quantity, json!({ "growth": many.over(few), "met": is_linear(few, many) }))
        });
        let peaks = self.peaks.iter().map(|each| (&each.work, peak(each)));
        json!({ "peaks": Value::from_iter(peaks), "growth": Value::from_iter(growths) })
    }

    fn peaks_table(&self) -> Table {
        let mut table = Table::new(
            "Peak resident memory, in MB: median (min–max)",
            &["Work", "Peak", "Target", "Result"],
        );
        for peak in &self.peaks {
            table.row([
                peak.work.clone(),
                spread(&peak.mb),
                format!("under {}", peak.limit),
                verdict(peak.met()),
            ]);
        }
        table
    }

    fn growth_table(&self) -> Table {
        let [few, many] = [&self.few, &self.many].map(|cost| cost.shape.to_string());
        let mut table = Table::new(
            "Growth with the rows: median (min–max)",
            &["Fisher product", &few, &many, "Growth", "Target", "Result"],
        );
        for (quantity, few, many) in self.growths() {
            table.row([
                quantity.to_owned(),
                spread(few),
                spread(many),
                ratio(many.over(few)),
                format!("at most {GROWTH}×"),
                verdict(is_linear(few, many)),
            ]);
        }
        table
    }
}

impl Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}\n{}", self.peaks_table(), self.growth_table())
    }
}
