//! Real signals and real failed writes.

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use trpo_env::Stream;

use crate::fixtures::{Sandbox, finish};

pub const RUN: &str = "train --device cpu --set rollout.envs=2 --set rollout.steps=128 --set eval.every=2k --set eval.episodes=2";

/// A `trpo` that has begun to train.
pub struct Training {
    pub child: Child,
    messages: Lines<BufReader<ChildStderr>>,
}

impl Training {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stderr(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        let mut messages = BufReader::new(child.stderr.take().unwrap()).lines();
        let first = messages.next().unwrap().unwrap();
        assert!(!first.starts_with("error"), "{first}");
        Self { child, messages }
    }

    fn press_ctrl_c(&self) {
        self.send("INT");
    }

    pub fn send(&self, signal: &str) {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -{signal} {}", self.child.id())])
                .status()
                .unwrap()
                .success()
        );
    }

    pub fn message_with(&mut self, text: &str) -> String {
        self.messages.by_ref().map(Result::unwrap).find(|line| line.contains(text)).expect(text)
    }
}

impl Drop for Training {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

fn checkpoint_steps(sandbox: &Sandbox, run: &str) -> u64 {
    trpo_runner::StoredRun::open(sandbox.0.join(run)).unwrap().summary().steps
}

/// Finishes an endless run a little past its checkpoint, and compares it with one that never stopped.
pub fn assert_resumes_exactly(sandbox: &Sandbox, run: &str) {
    let steps = checkpoint_steps(sandbox, run) + 5000;
    sandbox.json(&format!("resume {run} --steps {steps}"));
    sandbox.json(&format!("{RUN} --steps {steps} --out whole-{run}"));
    sandbox.assert_same_run(&format!("whole-{run}"), run);
}

#[test]
fn killed_at_random_moments_it_loses_nothing() {
    let (sandbox, mut rng) = (Sandbox::new("killed"), Stream::seed_from_u64(0));
    let mut command = format!("{RUN} --steps 1e12 --out a");
    let mut kills = 0;
    while kills < 20 || checkpoint_steps(&sandbox, "a") == 0 {
        // With no pause between checkpoints most kills land in a write; with one, after logged lines.
        let (interval, longest) = if kills % 5 == 4 { (0.15, 300_000) } else { (0.0, 40_000) };
        let training =
            Training::start(&mut sandbox.command(&format!("{command} --set checkpoint_seconds={interval}")));
        std::thread::sleep(Duration::from_micros(rng.random_range(0..longest)));
        drop(training);
        // And once more, at about the time that it repairs the folder.
        let mut starting = sandbox.command("resume a").stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(Duration::from_micros(rng.random_range(0..20_000)));
        starting.kill().and_then(|()| starting.wait()).unwrap();
        (command, kills) = ("resume a".into(), kills + 1);
    }
    assert_resumes_exactly(&sandbox, "a");
}

#[test]
fn killed_before_any_save_it_resumes_from_the_start() {
    let sandbox = Sandbox::new("killed-early");
    let training = Training::start(
        &mut sandbox.command(&format!("{RUN} --steps 1e12 --set checkpoint_seconds=1e9 --out a")),
    );
    while sandbox.bytes("a/metrics.jsonl").is_empty() {
        std::thread::sleep(Duration::from_millis(5));
    }
    sandbox.assert_refused("resume a", 2, "another process is training");
    sandbox.assert_refused("train --out a", 2, "already holds a run");
    drop(training);
    assert_eq!(checkpoint_steps(&sandbox, "a"), 0);

    // The least that a kill can leave of a run.
    std::fs::create_dir(sandbox.0.join("b")).unwrap();
    sandbox.write("b/checkpoint.bin", sandbox.bytes("a/checkpoint.bin"));
    assert_resumes_exactly(&sandbox, "a");
    assert_resumes_exactly(&sandbox, "b");
}

#[test]
fn after_a_failed_write_the_last_checkpoint_resumes() {
    let sandbox = Sandbox::new("full");
    sandbox.json(&format!("{RUN} --steps 2k --out start"));
    // No file may pass this many blocks of 512 bytes: too few for a checkpoint, or for a long log.
    for (blocks, interval, file) in [(100, 0.0, "checkpoint.bin"), (400, 0.05, "metrics.jsonl")] {
        let run = format!("{blocks}");
        sandbox.copy_run("start", &run);
        let script = format!(
            "trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" resume {run} --steps 1e12 --set checkpoint_seconds={interval}"
        );
        let finished = finish(
            Command::new("sh").args(["-c", &script, env!("CARGO_BIN_EXE_trpo")]).current_dir(&sandbox.0),
        );
        assert!(
            finished.status == 1 && finished.stderr.contains(&format!("{file}: File too large")),
            "{}",
            finished.stderr
        );
        assert_resumes_exactly(&sandbox, &run);
    }
}

#[test]
fn ctrl_c_saves_and_prints_the_command_that_resumes() {
    let sandbox = Sandbox::new("ctrl-c");
    let name = "it's $a run";
    let mut command = sandbox.command(&format!("{RUN} --steps 1e12 --set checkpoint_seconds=1e9 --out"));
    let mut training = Training::start(command.arg(name));
    training.press_ctrl_c();
    let advice = training.message_with("To go on: ");
    assert_eq!(training.child.wait().unwrap().code(), Some(130));
    let steps = checkpoint_steps(&sandbox, name);
    assert!(
        sandbox.metrics(name).last().unwrap()["steps"] == steps
            && sandbox.files(name).contains_key("report.html")
    );

    let pasted = format!("{} --steps {}", advice.split_once("To go on: ").unwrap().1, steps + 1000);
    assert_eq!(finish(Command::new("sh").args(["-c", &pasted]).current_dir(&sandbox.0)).status, 0);
    sandbox.json(&format!("{RUN} --steps {} --out whole", steps + 1000));
    sandbox.assert_same_run("whole", name);
}

#[test]
fn a_second_ctrl_c_exits_in_the_middle_of_an_iteration() {
    let sandbox = Sandbox::new("ctrl-c-twice");
    let mut training =
        Training::start(&mut sandbox.command(&format!("{RUN} --set critic.epochs=1e12 --out a")));
    training.press_ctrl_c();
    training.message_with("Ctrl-C again");
    training.press_ctrl_c();
    assert_eq!(training.child.wait().unwrap().code(), Some(130));
    assert_eq!(checkpoint_steps(&sandbox, "a"), 0);
}

#[test]
fn a_comparison_goes_on_after_ctrl_c_and_after_a_kill() {
    let sandbox = Sandbox::new("compare-interrupted");
    let compare = "compare --device cpu --threads 2 --vary update.method=penalty,ppo --seeds 3 --steps 30k --set checkpoint_seconds=0";
    let mut training = Training::start(&mut sandbox.command(compare));
    training.message_with("1 of 6");
    training.press_ctrl_c();
    assert!(training.message_with("To go on").ends_with("--out=runs/compare-CartPole-v1-1'"));
    assert_eq!(training.child.wait().unwrap().code(), Some(130));

    let again = format!("{compare} --out runs/compare-CartPole-v1-1");
    Training::start(&mut sandbox.command(&again)).message_with("3 of 6");
    assert_eq!(sandbox.json(&again)["variants"], sandbox.json(&format!("{compare} --out whole"))["variants"]);
    sandbox.assert_same_run(
        "whole/update.method=ppo-seed-1",
        "runs/compare-CartPole-v1-1/update.method=ppo-seed-1",
    );
}

#[test]
fn a_live_run_writes_only_to_its_own_folder() {
    let sandbox = Sandbox::new("own-folder");
    for (name, home) in [("moved", "elsewhere"), ("deleted", "deleted-recovered-1")] {
        let mut old = Training::start(
            &mut sandbox.command(&format!("{RUN} --steps 1e12 --set checkpoint_seconds=0 --out {name}")),
        );
        let path = sandbox.0.join(name);
        match name {
            "moved" => std::fs::rename(path, sandbox.0.join(home)).unwrap(),
            // The run may add a file while the others are being removed.
            _ => while std::fs::remove_dir_all(&path).is_err() {},
        }
        sandbox.json(&format!("{RUN} --steps 2k --seed 1 --out {name}"));
        let new = sandbox.files(name);
        assert!(old.message_with("is now in").ends_with(home));
        old.press_ctrl_c();
        assert!(old.message_with("To go on").ends_with(home));
        old.child.wait().unwrap();
        assert!(sandbox.files(name) == new);
        assert_resumes_exactly(&sandbox, home);
    }
}

#[test]
fn a_comparison_follows_its_folder() {
    let sandbox = Sandbox::new("compare-moved");
    let mut comparing = Training::start(
        &mut sandbox.command("compare --device cpu --threads 1 --seeds 4 --steps 60k --out a"),
    );
    comparing.message_with("1 of 4");
    std::fs::rename(sandbox.0.join("a"), sandbox.0.join("b")).unwrap();
    assert!(comparing.child.wait().unwrap().success() && !sandbox.0.join("a").exists());
    assert_eq!(sandbox.metrics("b/CartPole-v1-seed-3").len(), 59);
}
