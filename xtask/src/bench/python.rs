//! The Python package: against a bare loop over a slow environment, and against sb3-contrib.

use std::fmt::{self, Display};
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::ours::{Ours, set_flags};
use super::peers::{Peer, Peers};
use super::process::{Outcome, least};
use super::samples::Samples;
use super::table::{Table, ratio, spread, verdict};
use super::workload::{Workload, Workloads};

const STEP_MICROSECONDS: [u32; 2] = [200, 1000];
const SHARE_OF_BARE: f64 = 0.8;
const WORKLOAD: &str = "cartpole-zoo";
const LEARN_SPEEDUP: f64 = 8.0;
const PREDICT_ENVS: [&str; 2] = ["CartPole-v1", "Pendulum-v1"];
const PREDICT_SPEEDUP: f64 = 20.0;
const IMPORT_SPEEDUP: f64 = 10.0;
const SB3: &str = "sb3-contrib";

pub struct Report {
    contests: Vec<Contest>,
    notes: Vec<String>,
}

/// The times that we and a rival take for the same work.
struct Contest {
    work: String,
    rival: &'static str,
    /// The least that the rival's time ÷ ours may be.
    target: f64,
    ours: Samples,
    theirs: Samples,
}

impl Contest {
    fn speedup(&self) -> Option<f64> {
        self.theirs.over(&self.ours)
    }

    fn met(&self) -> Option<bool> {
        Some(self.speedup()? >= self.target)
    }
}

pub fn measure(ours: &Ours, peers: &Peers, workloads: &Workloads, rounds: usize) -> Result<Report> {
    if peers.python().is_none() {
        return Ok(Report { contests: Vec::new(), notes: vec!["Skipped: this needs Python.".to_owned()] });
    }
    let mut referee = Referee { peers, package: &ours.python_package()?, contests: Vec::new() };
    // The first import writes the bytecode.
    referee.run_ours("import_time.py", &["trpo"])?;
    for round in 0..rounds {
        eprintln!("python, round {} of {rounds}", round + 1);
        referee.time_slow_environments()?;
        referee.time_learning(workloads.named(WORKLOAD)?, round)?;
        referee.time_predictions()?;
        referee.time_imports()?;
    }
    let method = "Making a model is not timed, nor on the slow steps its first iteration.\nThe bare loop steps and resets, with its actions ready.";
    Ok(Report {
        contests: referee.contests,
        notes: [vec![method.to_owned()], peers.notes(&[Peer::Sb3])].concat(),
    })
}

/// Runs both sides, and keeps their times.
struct Referee<'a> {
    peers: &'a Peers,
    package: &'a Path,
    contests: Vec<Contest>,
}

impl Referee<'_> {
    fn time_slow_environments(&mut self) -> Result<()> {
        for microseconds in STEP_MICROSECONDS {
            let outcome = self.run_ours("slow_environment.py", &[&microseconds.to_string()])?;
            let work = format!("learn on steps of about {microseconds} µs, µs a step");
            self.record(
                work,
                "bare loop",
                SHARE_OF_BARE,
                outcome.number("ours_us")?,
                Some(outcome.number("bare_us")?),
            );
        }
        Ok(())
    }

    fn time_learning(&mut self, workload: &Workload, seed: usize) -> Result<()> {
        let arguments = workload.arguments(seed);
        let arguments = arguments.each_ref().map(String::as_str);
        let ours = self
            .run_ours("train_trpo.py", &Vec::from_iter(arguments.into_iter().chain(set_flags(workload))))?;
        let (steps, wanted) = (ours.number("steps_taken")?, workload.total_steps());
        ensure!(steps == wanted as f64, "learn took {steps} steps, not {wanted}");
        let theirs = least(&self.run_sb3("train_sb3.py", &arguments)?, "seconds");
        let work = format!("learn on Gymnasium's {}, as {}, s", workload.env, workload.name);
        self.record(work, SB3, LEARN_SPEEDUP, ours.number("seconds")?, theirs);
        Ok(())
    }

    fn time_predictions(&mut self) -> Result<()> {
        for env in PREDICT_ENVS {
            let ours = self.run_ours("predict.py", &["trpo", env])?;
            let theirs = self.run_sb3("predict.py", &["sb3", env])?;
            for choice in ["deterministic", "sampled"] {
                let (work, key) = (format!("predict on {env}, {choice}, µs"), format!("{choice}_us"));
                self.record(work, SB3, PREDICT_SPEEDUP, ours.number(&key)?, least(&theirs, &key));
            }
        }
        Ok(())
    }

    fn time_imports(&mut self) -> Result<()> {
        let ours = self.run_ours("import_time.py", &["trpo"])?.number("ms")?;
        let theirs = least(&self.run_sb3("import_time.py", &["sb3_contrib"])?, "ms");
        self.record("import, ms".to_owned(), SB3, IMPORT_SPEEDUP, ours, theirs);
        Ok(())
    }

    fn run_ours(&self, driver: &str, arguments: &[&str]) -> Result<Outcome> {
        self.peers.run_with_package(self.package, driver, &owned(arguments))
    }

    fn run_sb3(&self, driver: &str, arguments: &[&str]) -> Result<Vec<Outcome>> {
        if self.peers.has(Peer::Sb3) { self.peers.run(driver, &owned(arguments)) } else { Ok(Vec::new()) }
    }

    fn record(&mut self, work: String, rival: &'static str, target: f64, ours: f64, theirs: Option<f64>) {
        match self.contests.iter_mut().find(|contest| contest.work == work) {
            Some(contest) => {
                contest.ours.add(ours);
                contest.theirs.add(theirs);
            }
            None => {
                let (ours, theirs) = (Samples::from_iter([ours]), Samples::from_iter(theirs));
                self.contests.push(Contest { work, rival, target, ours, theirs });
            }
        }
    }
}

fn owned(arguments: &[&str]) -> Vec<String> {
    arguments.iter().copied().map(String::from).collect()
}

impl Report {
    pub fn json(&self) -> Value {
        let figures = |contest: &Contest| {
            json!({
                "ours": contest.ours.median(),
                "against": contest.rival,
                "theirs": contest.theirs.median(),
                "speedup": contest.speedup(),
                "target": contest.target,
                "met": contest.met(),
            })
        };
        self.contests.iter().map(|contest| (&contest.work, figures(contest))).collect()
    }
}

impl Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut table = Table::new(
            "The Python package: median (min–max)",
            &["Work", "Ours", "Against", "Theirs", "Theirs ÷ ours", "Target", "Result"],
        );
        for contest in &self.contests {
            table.row([
                contest.work.clone(),
                spread(&contest.ours),
                contest.rival.to_owned(),
                spread(&contest.theirs),
                ratio(contest.speedup()),
                format!("at least {}×", contest.target),
                verdict(contest.met()),
            ]);
        }
        writeln!(formatter, "{table}\n{}", self.notes.join("\n"))
    }
}
