//! What the defaults, the presets or other settings learn on a suite of tasks.

mod run;
pub mod suite;

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::fs;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::thread;

use anyhow::{Context, Result};
use clap::Args;

use super::ours::Ours;
use super::samples::{Samples, geometric_mean};
use super::table::{Table, figure, ratio};
use run::{Runs, Scores};
use suite::{Kind, Task};

const BUDGETS: [u64; 6] = [10_000, 30_000, 60_000, 100_000, 300_000, 1_000_000];
/// The budget at which `benchmarks/released.json` has the scores of version 0.1.0.
const RELEASED_STEPS: u64 = 300_000;

#[derive(Args)]
pub struct Options {
    /// Tasks, such as Hopper-v5 or Heater; without any, all of them
    #[arg(value_name = "TASK")]
    pub names: Vec<String>,
    /// Settings to judge in place of ours
    #[arg(long, value_name = "FILE.toml")]
    config: Option<PathBuf>,
    /// The first seed. The docs report those from 10, so tune from 100
    #[arg(long, default_value = "10")]
    seed: usize,
    /// Seeds for each task [default: 5, and 10 for Humanoid]
    #[arg(long)]
    seeds: Option<NonZeroUsize>,
    /// The last budget [default: 1000000 for locomotion, and 300000 for the rest]
    #[arg(long)]
    steps: Option<NonZeroU64>,
}

pub struct Report(Vec<Results>);

/// One task's runs.
struct Results {
    task: &'static Task,
    budgets: Vec<u64>,
    /// In order of seed.
    runs: Vec<Scores>,
    classical: Option<f64>,
    released: Option<f64>,
}

/// Trains with presets or without, and draws each task's curve beside its runs.
pub fn measure(
    ours: &Ours,
    python: Option<&Path>,
    tasks: &[&'static Task],
    options: &Options,
    with_presets: bool,
) -> Result<Report> {
    let mut arguments = Vec::from_iter((!with_presets).then(|| "--no-preset".to_owned()));
    let mut identity = vec![u8::from(with_presets)];
    if let Some(path) = &options.config {
        identity.extend(fs::read(path).with_context(|| format!("cannot read {}", path.display()))?);
        arguments.push(format!("--config={}", path.display()));
    }
    let folder = ours.folder_of_this_build("bench-returns", &identity)?;
    eprintln!("the runs and their curves are kept in {}", folder.display());
    let package = ours.python_package()?;
    let runs = Runs { ours, python: python.map(|python| (python, package)), arguments, folder };

    let released: BTreeMap<String, f64> =
        serde_json::from_str(include_str!("../../../../benchmarks/released.json"))?;
    let plan = |&task: &&'static Task| {
        let steps = options.steps.map_or(task.steps, NonZeroU64::get);
        let budgets = BUDGETS.into_iter().filter(|&budget| budget < steps).chain([steps]).collect();
        let classical = (task.kind == Kind::Plant).then(|| runs.classical(task)).transpose()?;
        Ok(Results { task, budgets, runs: Vec::new(), classical, released: released.get(task.env).copied() })
    };
    let mut results = tasks.iter().map(plan).collect::<Result<Vec<_>>>()?;
    for ((index, _seed), scores) in train_all(&runs, &results, options)? {
        results[index].runs.push(scores);
    }
    for task in tasks {
        runs.draw_curve(task, &runs.folder.join(task.name().to_lowercase() + ".svg"))?;
    }
    Ok(Report(results))
}

/// One run to a core, since runs side by side waste less than threads within one.
fn train_all(
    runs: &Runs,
    planned: &[Results],
    options: &Options,
) -> Result<BTreeMap<(usize, usize), Scores>> {
    let seeds = |task: &Task| (options.seed..).take(options.seeds.map_or(task.seeds, NonZeroUsize::get));
    let jobs =
        planned.iter().enumerate().flat_map(|(index, plan)| seeds(plan.task).map(move |seed| (index, seed)));
    let jobs = Mutex::new(jobs);
    let work = || {
        let next = || jobs.lock().ok()?.next();
        let score = |(index, seed): (usize, usize)| {
            let Results { task, budgets, .. } = &planned[index];
            let scores = runs.scores(task, seed, budgets)?;
            eprintln!("{}, seed {seed}: {:.1?}", task.env, scores.delivered);
            Ok(((index, seed), scores))
        };
        // After a failure, no worker starts another run.
        std::iter::from_fn(next)
            .map(score)
            .collect::<Result<Vec<_>>>()
            .inspect_err(|_| while next().is_some() {})
    };
    let mut all = BTreeMap::new();
    thread::scope(|scope| {
        let workers = Vec::from_iter((0..thread::available_parallelism()?.get()).map(|_| scope.spawn(work)));
        for worker in workers {
            all.extend(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(all)
    })
}

impl Results {
    fn label(&self) -> String {
        format!("{}{}", self.task.env, if self.task.is_held_out { " (held out)" } else { "" })
    }

    fn steps(&self) -> u64 {
        self.budgets[self.budgets.len() - 1]
    }

    fn median_at(&self, steps: u64) -> Option<f64> {
        let index = self.budgets.iter().position(|&budget| budget == steps)?;
        self.median(|run| run.delivered[index])
    }

    fn median(&self, of: impl Fn(&Scores) -> f64) -> Option<f64> {
        Samples::from_iter(self.runs.iter().map(of)).median()
    }

    /// The share of the release's steps in which the median reaches the release's score.
    fn share_of_steps(&self) -> Option<f64> {
        let point = |&steps: &u64| Some((steps as f64, self.median_at(steps)?));
        let curve = Vec::from_iter(self.budgets.iter().filter_map(point));
        Some(steps_to_reach(&curve, self.released?)? / RELEASED_STEPS as f64)
    }
}

/// Where a curve of steps and scores first reaches a score, with straight lines between its points.
fn steps_to_reach(curve: &[(f64, f64)], target: f64) -> Option<f64> {
    let index = curve.iter().position(|&(_, score)| score >= target)?;
    let (steps, score) = curve[index];
    let Some(&(steps_before, before)) = curve[..index].last() else { return Some(steps) };
    Some(steps_before + (steps - steps_before) * (target - before) / (score - before))
}

impl Report {
    fn by_budget(&self) -> Table {
        let budgets = BUDGETS.map(|steps| format!("{}k", steps / 1000));
        let ends = ["Classical", "0.1.0 at 300k", "Steps to that"];
        let head = [&["Task"][..], &budgets.each_ref().map(String::as_str), &ends].concat();
        let mut table =
            Table::new("Median return of the delivered policy, with the most likely action", &head);
        for results in &self.0 {
            let figures = BUDGETS.map(|steps| results.median_at(steps)).into_iter();
            let figures = figures.chain([results.classical, results.released]).map(figure);
            table.row(Vec::from_iter(
                [results.label()].into_iter().chain(figures).chain([ratio(results.share_of_steps())]),
            ));
        }
        table
    }

    fn by_seed(&self) -> Table {
        let head = ["Task", "Steps", "Each seed", "Its last policy, if that differs", "Seconds for 1M steps"];
        let mut table = Table::new("Returns at the last budget", &head);
        for results in &self.0 {
            let delivered = |run: &Scores| run.delivered[run.delivered.len() - 1];
            let each = |of: &dyn Fn(&Scores) -> Option<f64>| {
                Vec::from_iter(results.runs.iter().map(of).map(figure)).join(", ")
            };
            table.row([
                results.label(),
                results.steps().to_string(),
                each(&|run| Some(delivered(run))),
                each(&|run| Some(run.last).filter(|&last| last != delivered(run))),
                figure(results.median(|run| run.seconds * 1e6 / results.steps() as f64)),
            ]);
        }
        table
    }
}

impl Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        writeln!(formatter, "{}\n{}", self.by_budget(), self.by_seed())?;
        let locomotion = self.0.iter().filter(|results| results.task.kind == Kind::Locomotion);
        let medians = Vec::from_iter(locomotion.filter_map(|results| results.median_at(results.task.steps)));
        if medians.len() == suite::TASKS.iter().filter(|task| task.kind == Kind::Locomotion).count() {
            writeln!(
                formatter,
                "The five locomotion tasks have a geometric mean of {:.0}.",
                geometric_mean(&medians)
            )?;
        }
        let compared = Vec::from_iter(self.0.iter().filter(|results| results.released.is_some()));
        if !compared.is_empty() {
            let all_steps = |results: &Results| (results.steps() as f64 / RELEASED_STEPS as f64).max(1.0);
            let shares =
                compared.iter().map(|results| results.share_of_steps().unwrap_or(all_steps(results)));
            let mean = geometric_mean(&Vec::from_iter(shares));
            writeln!(formatter, "The scores of 0.1.0 take {mean:.2} of its steps, as a geometric mean.")?;
        }
        for results in compared.iter().filter(|results| results.share_of_steps().is_none()) {
            writeln!(
                formatter,
                "{} does not reach its score, and counts with all its steps.",
                results.task.env
            )?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_score_is_reached_between_budgets_at_the_first_or_never() {
        let curve = [(10.0, -5.0), (30.0, 5.0), (60.0, 0.0)];
        assert_eq!(
            [0.0, -9.0, 6.0].map(|target| steps_to_reach(&curve, target)),
            [Some(20.0), Some(10.0), None]
        );
    }
}
