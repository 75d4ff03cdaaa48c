//! `trpo compare`.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{Comparison, Error, Referee, RunFolder, Standing};
use serde_json::json;

use super::arguments::Compare;
use super::interrupt::Interrupt;
use super::{Call, Output, say};

pub(super) fn compare(Compare { run, vary, seeds, out }: &Compare, call: &Call) -> Result<Output, Error> {
    let comparison = Comparison::plan(&run.sources(call)?, vary, *seeds as usize, call.registry)?;
    let folder = out.clone().map_or_else(|| comparison.new_folder_under("runs"), Ok)?;
    let new_option = out.is_none().then(|| format!("--out={}", folder.display()));
    let again = call.line(call.words.iter().skip(1).chain(&new_option).map(String::as_str));

    let progress =
        Progress { interrupt: Interrupt::listen(true), done: AtomicUsize::new(0), runs: comparison.runs() };
    say(format_args!("Comparing in {}", folder.display()));
    let Some(standings) = comparison.run(&folder, &progress)? else {
        say(format_args!("Saved. To go on: {again}"));
        return Ok(Output { text: String::new(), status: progress.interrupt.status() });
    };
    Ok(Output::from(match run.options.json {
        true => {
            json!({ "out": folder.display().to_string(), "seeds": seeds, "variants": standings }).to_string()
        }
        false => {
            format!("{}\nThe report is in {}", table(&standings), folder.join(RunFolder::REPORT).display())
        }
    }))
}

fn table(standings: &[Standing]) -> String {
    let cells = |Standing { label, returns, steps, interquartile_mean, low, high, .. }: &Standing| {
        let [worst, best] = [f64::min, f64::max].map(|pick| returns.iter().copied().fold(returns[0], pick));
        // One seed says nothing of the spread.
        let interval = if returns.len() > 1 { format!("{low:.1} to {high:.1}") } else { "-".into() };
        let [mean, worst, best] = [*interquartile_mean, worst, best].map(|value| format!("{value:.1}"));
        [label.clone(), returns.len().to_string(), steps.to_string(), mean, interval, worst, best]
    };
    let header = ["Final return", "Seeds", "Steps", "Interquartile mean", "95% interval", "Worst", "Best"]
        .map(String::from);
    let rows = Vec::from_iter([header].into_iter().chain(standings.iter().map(cells)));
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let line = |row: &[String; 7]| {
        let figures = (1..row.len()).map(|column| format!("  {:>1$}", row[column], width(column)));
        format!("{:<1$}{2}\n", row[0], width(0), String::from_iter(figures))
    };
    rows.iter().map(line).collect()
}

struct Progress {
    interrupt: Interrupt,
    done: AtomicUsize,
    runs: usize,
}

impl Referee for Progress {
    fn wants_to_stop(&self) -> bool {
        self.interrupt.has_come()
    }

    fn lost(&self, loss: &str) {
        say(loss);
    }

    fn scored(&self, run: &Path, score: Result<f64, &Error>) {
        let (done, name) =
            (self.done.fetch_add(1, Ordering::Relaxed) + 1, run.file_name().unwrap_or_default());
        let score = score.map_or_else(
            |error| format!("failed, and counts as the worst: {error}"),
            |score| format!("{score:.1}"),
        );
        say(format_args!("{done:>4} of {}  {}: {score}", self.runs, name.display()));
    }
}
