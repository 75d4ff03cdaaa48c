//! Runs several variants of the settings on several seeds, and sums up their returns.
//!
//! A comparison is a folder of ordinary runs, named after their variant and seed. It stores nothing
//! of its own, so the same comparison in the same folder goes on where it stopped.

mod run;
mod variants;

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Serialize;
use trpo_report::{Estimate, interquartile_mean};

use crate::error::usage;
use crate::run_folder::{Directory, new_folder};
use crate::settings::Sources;
use crate::{Error, Registry, RunFolder, Settings, Trainer, report};
use run::Run;
use variants::Variant;

/// The most runs in one comparison.
const MOST_RUNS: usize = 10_000;

/// Runs that are planned, and checked as far as can be before training.
pub struct Comparison {
    variants: Vec<Variant>,
    seeds: usize,
    /// How many runs go on at once, and the threads of each.
    workers: usize,
    threads: usize,
}

/// How one variant did.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Standing {
    /// The varied settings that it uses, such as `update.method=ppo`.
    pub label: String,
    /// The same, as keys and values.
    pub settings: toml::Table,
    /// For each seed, its [final score](Trainer::final_score). A run that failed counts as the worst, −∞.
    pub returns: Vec<f64>,
    /// The most steps that any of its runs took, since each takes whole iterations.
    pub steps: u64,
    /// The mean of the middle half of the returns.
    pub interquartile_mean: f64,
    /// The lower end of that mean's 95% bootstrap interval.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

/// Watches a comparison. It is called from several threads.
pub trait Referee: Sync {
    /// Whether to save the runs and stop. It is asked after every iteration.
    fn wants_to_stop(&self) -> bool {
        false
    }

    /// Called when a run has its score, or has failed in training.
    fn scored(&self, _run: &Path, _score: Result<f64, &Error>) {}

    /// Called for each thing that was [missing or damaged](crate::StoredRun::losses) in a run that goes on.
    fn lost(&self, _loss: &str) {}
}

impl Referee for () {}

impl Comparison {
    /// Its report, and its pictures of the returns and of the steps' KL.
    pub(crate) const FILES: [&str; 3] = [RunFolder::REPORT, "returns.svg", "kl.svg"];

    /// Every combination of the varied keys' values, laid over `sources`, on `seeds` seeds that count up
    /// from the settings' own. Their `threads` are shared among the runs.
    pub fn plan(
        sources: &Sources,
        varied: &[(String, Vec<String>)],
        seeds: usize,
        registry: Option<&dyn Registry>,
    ) -> Result<Self, Error> {
        let runs = varied.iter().fold(seeds, |runs, (_, values)| runs.saturating_mul(values.len()));
        if !(1..=MOST_RUNS).contains(&runs) {
            return Err(usage(format!("a comparison must have from 1 to {MOST_RUNS} runs, not {runs}")));
        }
        let variants = variants::of(sources, varied, registry)?;
        let cores = variants[0].settings.thread_count();
        let mut workers = cores.min(variants.len() * seeds);
        for Variant { settings, environment, .. } in &variants {
            let last = Settings { seed: settings.seed + seeds as u64 - 1, threads: 1, ..settings.clone() };
            let trainer = Trainer::new(environment, last)?;
            workers = workers.min(crate::memory::runs_that_fit(
                trainer.settings(),
                environment,
                trainer.encoding(),
                trainer.agent().policy.engine(),
                1,
            )?);
        }
        Ok(Self { variants, seeds, workers, threads: cores / workers })
    }

    /// How many runs it has.
    pub fn runs(&self) -> usize {
        self.variants.len() * self.seeds
    }

    /// Makes a new, numbered folder for it under `parent`, such as `compare-CartPole-v1-2`.
    pub(crate) fn new_folder_under(&self, parent: impl AsRef<Path>) -> Result<PathBuf, Error> {
        new_folder(parent.as_ref(), &format!("compare-{}", self.variants[0].environment.name()))
    }

    /// Trains whatever this folder still lacks, and writes its report. Returns `None` if it was stopped.
    pub fn run(&self, folder: &Path, referee: &dyn Referee) -> Result<Option<Vec<Standing>>, Error> {
        let is_anothers =
            Self::FILES.iter().any(|name| folder.join(name).exists()) && !Directory::was_locked(folder);
        if RunFolder::holds_run(folder) || folder.is_file() || is_anothers {
            return Err(usage(format!(
                "{} is in use, and a comparison needs a folder of its own",
                folder.display()
            )));
        }
        let folder = &Directory::lock(folder)?;
        folder.claim()?;
        // Seed by seed, so that the variants are level whenever it is stopped.
        let runs = Vec::from_iter((0..self.runs()).map(|index| self.planned(folder, index)));
        runs.iter().try_for_each(|run| run.stored().map(drop))?;

        let Some(scores) = self.schedule(&runs, referee)? else { return Ok(None) };
        let folders = runs.iter().map(Run::path).collect::<Result<Vec<_>, _>>()?;
        report::write_comparison(&folders, folder)?;
        let standing = |(index, variant): (usize, &Variant)| {
            let (returns, steps): (Vec<_>, Vec<_>) =
                scores.iter().copied().skip(index).step_by(self.variants.len()).unzip();
            let Estimate { value: interquartile_mean, low, high } = interquartile_mean(&returns)?;
            let (label, settings) = (variant.label(), variant.values.clone());
            Some(Standing {
                label,
                settings,
                returns,
                steps: steps.into_iter().max()?,
                interquartile_mean,
                low,
                high,
            })
        };
        Ok(self.variants.iter().enumerate().map(standing).collect())
    }

    fn planned<'a>(&'a self, folder: &'a Directory, index: usize) -> Run<'a> {
        let variant = &self.variants[index % self.variants.len()];
        let seed = variant.settings.seed + (index / self.variants.len()) as u64;
        let settings = Settings { seed, threads: self.threads, ..variant.settings.clone() };
        Run {
            comparison: folder,
            name: variant.folder_name(seed),
            settings,
            environment: &variant.environment,
        }
    }

    /// Each worker takes the next run that is waiting. A failure that is not a run's own stops them all.
    fn schedule(&self, runs: &[Run], referee: &dyn Referee) -> Result<Option<Vec<(f64, u64)>>, Error> {
        let (mut results, failed) = (Vec::from_iter(runs.iter().map(|_| Ok(None))), AtomicBool::new(false));
        let waiting = Mutex::new(runs.iter().zip(&mut results));
        let stop = || failed.load(Ordering::Relaxed) || referee.wants_to_stop();
        let next = || waiting.lock().ok()?.next().filter(|_| !stop());
        let work = || {
            while let Some((run, result)) = next() {
                *result = run.finish(&stop, referee);
                failed.fetch_or(result.is_err(), Ordering::Relaxed);
            }
        };
        rayon::ThreadPoolBuilder::new().num_threads(self.workers).build()?.broadcast(|_| work());
        Ok(results.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().collect())
    }
}
