//! `trpo compare`.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;
use trpo_runner::{Comparison, Error, Referee, RunFolder, Standing};

use crate::arguments::Compare;
use crate::interrupt::{INTERRUPTED, Interrupt};
use crate::{Output, command_line, say};

pub fn compare(Compare { run, vary, seeds, out }: &Compare) -> Result<Output, Error> {
    let comparison = Comparison::plan(&run.sources()?, vary, *seeds as usize)?;
    let folder = out.clone().map_or_else(|| comparison.new_folder_under("runs"), Ok)?;
    let given = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let again = command_line(given.chain(out.is_none().then(|| format!("--out={}", folder.display()))));

    let progress =
        Progress { interrupt: Interrupt::listen(), done: AtomicUsize::new(0), runs: comparison.runs() };
    say(format_args!("Comparing {} runs in {}", progress.runs, folder.display()));
    let Some(standings) = comparison.run(&folder, &progress)? else {
        say(format_args!("Saved. To go on: {again}"));
        return Ok(Output { text: String::new(), status: INTERRUPTED });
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
    let cells = |Standing { label, returns, interquartile_mean, low, high, .. }: &Standing| {
        let [worst, best] = [f64::min, f64::max].map(|pick| returns.iter().copied().fold(returns[0], pick));
        // One seed says nothing of the spread.
        let interval = if returns.len() > 1 { format!("{low:.1} to {high:.1}") } else { "-".into() };
        let [mean, worst, best] = [*interquartile_mean, worst, best].map(|value| format!("{value:.1}"));
        [label.clone(), returns.len().to_string(), mean, interval, worst, best]
    };
    let header =
        ["Final return", "Seeds", "Interquartile mean", "95% interval", "Worst", "Best"].map(String::from);
    let rows = Vec::from_iter([header].into_iter().chain(standings.iter().map(cells)));
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let line = |row: &[String; 6]| {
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
        self.interrupt.pressed()
    }

    fn scored(&self, run: &Path, score: f64) {
        let (done, name) =
            (self.done.fetch_add(1, Ordering::Relaxed) + 1, run.file_name().unwrap_or_default());
        say(format_args!("{done:>4} of {}  {}: {score:.1}", self.runs, name.display()));
    }
}
