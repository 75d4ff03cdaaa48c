//! The median of several runs, and the band between their quartiles.

use crate::history::{Bin, Quantity};
use crate::run::Run;

/// The quartiles of some values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quartiles {
    pub low: f64,
    pub median: f64,
    pub high: f64,
}

impl Quartiles {
    /// A single value, which has no band.
    pub fn exactly(value: f64) -> Self {
        Self { low: value, median: value, high: value }
    }

    /// Quantile q lies at position q·(n − 1) of the sorted values, interpolated linearly.
    pub fn of(mut values: Vec<f64>) -> Option<Self> {
        values.sort_by(f64::total_cmp);
        let last = values.len().checked_sub(1)?;
        let quartile = |k: usize| {
            let weight = (k * last % 4) as f64 / 4.0;
            values[k * last / 4] * (1.0 - weight) + values[(k * last).div_ceil(4)] * weight
        };
        Some(Self { low: quartile(1), median: quartile(2), high: quartile(3) })
    }
}

/// Quartiles against environment steps. Each point covers the runs that have a value there.
pub fn across(runs: &[Run], quantity: Quantity) -> Vec<(f64, Quartiles)> {
    let width = runs.iter().map(|run| run.history.width()).max().unwrap_or(1);
    let mut columns: Vec<(u64, Vec<f64>)> = Vec::new();
    for history in runs.iter().map(|run| &run.history) {
        let bins = history.bins.chunks(width / history.width()).map(Bin::joined);
        columns.resize(columns.len().max(bins.len()), Default::default());
        for ((steps, values), bin) in columns.iter_mut().zip(bins) {
            *steps = bin.steps.max(*steps);
            values.extend(bin.mean(quantity));
        }
    }
    columns.into_iter().filter_map(|(steps, values)| Some((steps as f64, Quartiles::of(values)?))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(returns: impl IntoIterator<Item = Option<f64>>) -> Run {
        let mut run = Run::default();
        for (index, value) in returns.into_iter().enumerate() {
            let row = serde_json::json!({ "steps": 10 * (index + 1), "accepted": true, "return": value });
            run.history.push(&serde_json::from_value(row).unwrap());
        }
        run
    }

    fn points(runs: &[Run]) -> Vec<[f64; 4]> {
        across(runs, Quantity::Return).into_iter().map(|(x, y)| [x, y.low, y.median, y.high]).collect()
    }

    #[test]
    fn each_point_covers_the_runs_that_have_a_value_there() {
        let runs = [
            run([Some(100.0), Some(8.0), None, None, Some(7.0)]),
            run([Some(1.0), Some(0.0), Some(4.0), None]),
            run([Some(5.0), Some(2.0), Some(8.0)]),
            run([Some(3.0)]),
            run([]),
        ];
        let expected =
            [[10.0, 2.5, 4.0, 28.75], [20.0, 1.0, 2.0, 5.0], [30.0, 5.0, 6.0, 7.0], [50.0, 7.0, 7.0, 7.0]];
        assert_eq!(points(&runs), expected);
    }

    #[test]
    fn a_short_run_is_binned_like_the_longest() {
        let long = run((1..=401).map(|i| Some(f64::from(i))));
        let short = run((1..=8).map(|i| Some(f64::from(i) + 8.0)));
        let points = points(&[short, long]);
        // Bins of four: the first holds means 2.5 and 10.5, and the last only iteration 401.
        assert_eq!(points.len(), 101);
        assert_eq!(points[0], [40.0, 4.5, 6.5, 8.5]);
        assert_eq!(points[2], [120.0, 10.5, 10.5, 10.5]);
        assert_eq!(points[100], [4010.0, 401.0, 401.0, 401.0]);
    }
}
