//! What keeping and showing runs costs.

use std::fs;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use trpo_runner::{Device, Error, Metrics, Observer, RunFolder, Settings, Trainer, write_report};

use crate::Figures;

const RUN_LENGTH: Duration = Duration::from_secs(10);
const RUNS: u64 = 100;
const SEEDS: u64 = 5;
const ITERATIONS: u64 = 10_000;

pub fn cartpole(steps: u64) -> Settings {
    Settings { steps, device: Some(Device::Cpu), ..Settings::default() }
}

/// A run folder with a stopwatch around it, which also ends the run.
struct Timed {
    folder: RunFolder,
    began: Instant,
    spent: Duration,
}

impl Timed {
    fn time<T>(&mut self, work: impl FnOnce(&mut RunFolder) -> T) -> T {
        let start = Instant::now();
        let result = work(&mut self.folder);
        self.spent += start.elapsed();
        result
    }
}

impl Observer for Timed {
    fn iteration(&mut self, trainer: &Trainer, metrics: &Metrics) -> Result<ControlFlow<()>, Error> {
        let flow = self.time(|folder| folder.iteration(trainer, metrics))?;
        Ok(if self.began.elapsed() < RUN_LENGTH { flow } else { ControlFlow::Break(()) })
    }

    fn finish(&mut self, trainer: &Trainer) -> Result<(), Error> {
        self.time(|folder| folder.finish(trainer))
    }
}

/// With the default settings, from making the folder to its report.
pub fn folder(scratch: &Path) -> Figures {
    let settings = cartpole(1 << 60);
    let mut trainer = Trainer::new(&settings.env.built_in()?, settings)?;
    let began = Instant::now();
    let mut timed = Timed { folder: RunFolder::create(scratch, &trainer)?, began, spent: began.elapsed() };
    trainer.train(&mut [&mut timed])?;
    Ok(serde_json::json!({ "percent": 100.0 * timed.spent.div_duration_f64(began.elapsed()) }))
}

/// Five real runs of short iterations, copied to make twenty groups of five seeds.
pub fn report(scratch: &Path) -> Figures {
    let run = |index: u64| scratch.join(index.to_string());
    for index in 0..RUNS {
        let mut settings = Settings { seed: index % SEEDS, ..cartpole(ITERATIONS * 32) };
        (settings.rollout.steps, settings.critic.fit.epochs) = (4, 1);
        if index < SEEDS {
            let mut trainer = Trainer::new(&settings.env.built_in()?, settings.clone())?;
            let mut folder = RunFolder::create(run(index), &trainer)?;
            trainer.train(&mut [&mut folder])?;
        } else {
            fs::create_dir(run(index))?;
            fs::copy(run(settings.seed).join("metrics.jsonl"), run(index).join("metrics.jsonl"))?;
        }
        settings.update.step.cg_iterations += (index / SEEDS) as usize;
        fs::write(run(index).join("config.toml"), settings.to_toml()?)?;
    }
    let (page, start) = (scratch.join("all.html"), Instant::now());
    write_report(&[scratch], &page)?;
    Ok(
        serde_json::json!({ "seconds": start.elapsed().as_secs_f64(), "mb": fs::metadata(page)?.len() as f64 / 1e6 }),
    )
}
