//! One long run of cheap iterations, whose end is compared with its start.

use std::fmt::{self, Display};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::ENV;
use crate::bench::ours::Ours;
use crate::bench::process::Reading;
use crate::bench::samples::Samples;
use crate::bench::table::{Table, figure, ratio, verdict};

/// Environments, and the steps of each in an iteration.
const BATCH: [u64; 2] = [64, 64];
const SETTINGS: [&str; 5] =
    ["policy.hidden=[8,8]", "critic.hidden=[8,8]", "critic.epochs=1", "critic.batch=1024", "eval.every=0"];
/// One iteration for each tenth.
pub const LEAST_STEPS: u64 = 10 * BATCH[0] * BATCH[1];
/// The allocator's share moves a little without any leak.
const LEVEL: f64 = 1.05;

pub struct Report {
    steps: f64,
    first: Tenth,
    last: Tenth,
    peak_mb: Option<f64>,
}

struct Tenth {
    steps_per_second: f64,
    /// Empty where the system does not show it.
    resident_mb: Samples,
}

pub fn measure(ours: &Ours, steps: u64) -> Result<Report> {
    eprintln!("scale: one run of {steps} steps");
    let (outcome, metrics) = ours.train_watched(ENV, steps, BATCH, &SETTINGS)?;
    let progress = metrics.column("seconds")?.into_iter().zip(metrics.column("steps")?);
    let [first, last] = tenths(&Vec::from_iter([(0.0, 0.0)].into_iter().chain(progress)), &outcome.memory)?;
    Ok(Report { steps: outcome.number("steps")?, first, last, peak_mb: outcome.peak_mb })
}

/// From the seconds and steps at the start and after each iteration. The readings' clock also counts
/// the start-up, which is short beside a tenth.
fn tenths(progress: &[(f64, f64)], memory: &[Reading]) -> Result<[Tenth; 2]> {
    let iterations = progress.len() - 1;
    ensure!(iterations >= 10, "the run has only {iterations} iterations");
    let tenth = iterations / 10;
    Ok([0, iterations - tenth].map(|start| {
        let [(began, before), (ended, after)] = [progress[start], progress[start + tenth]];
        let within = memory.iter().filter(|reading| (began..=ended).contains(&reading.seconds));
        Tenth {
            steps_per_second: (after - before) / (ended - began),
            resident_mb: within.map(|reading| reading.resident_mb).collect(),
        }
    }))
}

impl Report {
    fn growth(&self) -> Option<f64> {
        self.last.resident_mb.over(&self.first.resident_mb)
    }

    fn met(&self) -> Option<bool> {
        Some(self.growth()? <= LEVEL)
    }

    pub fn json(&self) -> Value {
        let [first, last] = [&self.first, &self.last].map(
            |tenth| json!({ "steps_per_second": tenth.steps_per_second, "mb": tenth.resident_mb.median() }),
        );
        json!({
            "steps": self.steps,
            "first_tenth": first,
            "last_tenth": last,
            "peak_mb": self.peak_mb,
            "met": self.met(),
        })
    }
}

impl Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut table = Table::new(
            &format!("One run of {} steps on {ENV}, with its run folder", self.steps),
            &["What", "First tenth", "Last tenth", "Last ÷ first", "Peak", "Target", "Result"],
        );
        table.row([
            "Resident memory, median MB".to_owned(),
            figure(self.first.resident_mb.median()),
            figure(self.last.resident_mb.median()),
            ratio(self.growth()),
            figure(self.peak_mb),
            format!("at most {LEVEL}×"),
            verdict(self.met()),
        ]);
        let [first, last] = [self.first.steps_per_second, self.last.steps_per_second];
        let speeds =
            ["Steps/s".to_owned(), figure(Some(first)), figure(Some(last)), ratio(Some(last / first))];
        table.row([&speeds[..], &[const { String::new() }; 3]].concat());
        writeln!(formatter, "{table}\nThe peak includes writing the report, after the last step.")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_that_slows_and_leaks_shows_both() -> Result<()> {
        let progress = Vec::from_iter((0..=10).map(|done| (f64::from(done * done), f64::from(190 * done))));
        let memory = [(0.5, 10.0), (50.0, 15.0), (90.0, 20.0), (101.0, 99.0)]
            .map(|(seconds, resident_mb)| Reading { seconds, resident_mb });
        let [first, last] = tenths(&progress, &memory)?;
        assert_eq!([first.steps_per_second, last.steps_per_second], [190.0, 10.0]);
        let report = Report { steps: 1900.0, first, last, peak_mb: None };
        assert_eq!((report.growth(), report.met()), (Some(2.0), Some(false)));
        Ok(())
    }
}
