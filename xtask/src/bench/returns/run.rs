//! One run of the suite, scored at each budget as a user would: by the `trpo` command.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::suite::{Kind, Task};
use crate::bench::ours::Ours;
use crate::bench::process;

/// Early budgets only show how fast a start is, so they get at most this many of MuJoCo's long episodes.
const EARLY_EPISODES: u64 = 10;

/// How runs are made.
pub struct Runs<'a> {
    pub ours: &'a Ours,
    /// An interpreter with Gymnasium, and a folder that holds our package.
    pub python: Option<(&'a Path, PathBuf)>,
    /// What follows `trpo train ENV`.
    pub arguments: Vec<String>,
    pub folder: PathBuf,
}

/// The mean returns of one run.
pub struct Scores {
    /// Of the delivered policy, at each budget.
    pub delivered: Vec<f64>,
    /// Of the last policy, at the last budget.
    pub last: f64,
    /// The time of the training loop at the last budget.
    pub seconds: f64,
}

impl Runs<'_> {
    /// Goes on from whatever an earlier call has left.
    pub fn scores(&self, task: &Task, seed: usize, budgets: &[u64]) -> Result<Scores> {
        let run = self.folder.join(task.env).join(seed.to_string());
        let mut scores = Scores { delivered: Vec::new(), last: 0.0, seconds: 0.0 };
        for &steps in budgets {
            let note = run.join(format!("scores-{steps}.json"));
            if !note.exists() {
                let figures = self.train_and_score(task, seed, steps, &run)?;
                fs::write(&note, serde_json::to_string(&figures)?)?;
            }
            let delivered;
            (delivered, scores.last, scores.seconds) = serde_json::from_slice(&fs::read(&note)?)
                .with_context(|| format!("in {}", note.display()))?;
            scores.delivered.push(delivered);
        }
        Ok(scores)
    }

    /// The mean return of a plant's classical controller.
    pub fn classical(&self, task: &Task) -> Result<f64> {
        process::run(&mut self.plant(task))?.number("mean_return")
    }

    pub fn draw_curve(&self, task: &Task, picture: &Path) -> Result<()> {
        let mut report = self.ours.runner();
        let report =
            report.arg("report").arg(self.folder.join(task.env)).arg("--out").arg(picture).output()?;
        ensure!(report.status.success(), "{}", String::from_utf8_lossy(&report.stderr));
        Ok(())
    }

    fn train_and_score(&self, task: &Task, seed: usize, steps: u64, run: &Path) -> Result<[f64; 3]> {
        let mut train = self.trpo(task)?;
        if run.join("checkpoint.bin").exists() {
            train.arg("resume").arg(run);
        } else {
            train
                .args(["train", task.env, "--seed", &seed.to_string()])
                .args(&self.arguments)
                .arg("--out")
                .arg(run);
        }
        train.args(["--device", "cpu", "--threads", "1", "--json", "--steps", &steps.to_string()]);
        let trained = process::run(&mut train)?;
        let taken = trained.number("steps")?;
        ensure!(
            taken < 1.5 * steps as f64,
            "{} is past {steps} steps; delete it to score them",
            run.display()
        );

        let is_early = task.kind == Kind::Locomotion && steps < task.steps;
        let episodes = if is_early { EARLY_EPISODES } else { task.episodes };
        let delivered = self.score(task, run, episodes)?;
        let last = match trained.number("delivered_steps")? < taken {
            true => self.score(task, &run.join("last.safetensors"), episodes)?,
            false => delivered,
        };
        Ok([delivered, last, trained.number("seconds")?])
    }

    fn score(&self, task: &Task, policy: &Path, episodes: u64) -> Result<f64> {
        let mut eval = self.plant(task);
        if task.kind != Kind::Plant {
            eval = self.trpo(task)?;
            // No run has this seed, so none has chosen its policy on these episodes.
            eval.args(["eval", "--seed", "1000000", "--json", "--episodes", &episodes.to_string()]);
        }
        process::run(eval.arg(policy))?.number("mean_return")
    }

    fn plant(&self, task: &Task) -> Command {
        let mut command = self.ours.benchmarks();
        command.args(["plant", task.env, &task.episodes.to_string()]);
        command
    }

    /// A `trpo` command that knows the task.
    fn trpo(&self, task: &Task) -> Result<Command> {
        let mut command = self.ours.runner();
        if task.kind == Kind::Plant {
            command = self.ours.benchmarks();
            command.arg("trpo");
        } else if task.kind == Kind::Gymnasium {
            let (python, package) =
                self.python.as_ref().with_context(|| format!("{} needs Python", task.env))?;
            command = Command::new(python);
            command.args(["-m", "trpo"]).env("PYTHONPATH", package);
        }
        Ok(command)
    }
}
