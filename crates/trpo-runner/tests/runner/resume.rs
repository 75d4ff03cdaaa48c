//! A run that stops and goes on is the run that never stopped.

use trpo_runner::StoredRun;

use crate::fixtures::{Sandbox, devices};

#[test]
fn two_iterations_and_two_more_are_four() {
    let sandbox = Sandbox::new("resume");
    let wide = "pendulum --set rollout.envs=70 --set rollout.steps=9 --set update.fisher_fraction=0.5 --set policy.noise_correlation=0.6";
    let tasks = [
        "cartpole",
        "acrobot",
        "mountaincar",
        "mountaincarcontinuous",
        "pendulum --set rollout.normalize=false --set update.schedule_steps=2k --set update.final_kl_share=0.1",
    ];
    let on_cpu =
        tasks.map(|task| format!("{task} --set rollout.envs=2 --set rollout.steps=315 --device cpu"));
    let on_each =
        devices().into_iter().map(|device| format!("{wide} --set critic.epochs=1 --device {device}"));
    for (index, run) in on_cpu.into_iter().chain(on_each).enumerate() {
        let run = format!("train {run} --set eval.every=600 --set eval.episodes=2");
        let whole = sandbox.json(&format!("{run} --steps 2520 --out whole-{index}"));
        assert_eq!(sandbox.json(&format!("{run} --steps 1260 --out parts-{index}"))["iterations"], 2);
        let parts = sandbox.json(&format!("resume parts-{index} --steps 2520"));
        sandbox.assert_same_run(&format!("whole-{index}"), &format!("parts-{index}"));
        assert_eq!(
            sandbox.text(&format!("whole-{index}/config.toml")),
            sandbox.text(&format!("parts-{index}/config.toml"))
        );
        for field in ["iterations", "eval_return", "best_eval_return", "training_return", "critic_steps"] {
            assert!(whole[field] == parts[field] && whole.get(field).is_some(), "{run}: {field}");
        }
    }
}

#[test]
fn a_run_goes_on_on_another_device() {
    let sandbox = Sandbox::new("resume-device");
    sandbox.json(
        "train pendulum --steps 4k --set rollout.steps=256 --set critic.epochs=1 --device cpu --out start",
    );
    let third_iteration = |device| {
        sandbox.copy_run("start", "next");
        assert_eq!(
            sandbox.json(&format!("resume next --steps 6k --device {device}"))["device"],
            format!("{device}")
        );
        let line = sandbox.metrics("next").remove(2);
        assert_eq!(sandbox.json("resume next --steps 8k --device cpu --threads 1")["iterations"], 4);
        ["return", "improvement", "explained_variance"].map(|field| line[field].as_f64().unwrap())
    };
    let results: Vec<_> = devices().into_iter().map(third_iteration).collect();
    for result in &results {
        assert!(result.iter().zip(results[0]).all(|(a, b)| (a / b - 1.0).abs() < 1e-2), "{results:?}");
    }
}

#[test]
fn a_finished_run_stays_as_it_is() {
    let sandbox = Sandbox::new("resume-finished");
    let first = sandbox.json("train --steps 10k --device cpu --out a");
    sandbox.copy_run("a", "b");
    assert_eq!(sandbox.json("resume a"), first);
    assert!(sandbox.run("resume a --steps 10k").stderr.contains("give a larger `--steps`"));
    sandbox.assert_same_run("a", "b");
}

#[test]
fn only_what_leaves_the_past_true_may_change() {
    let sandbox = Sandbox::new("resume-changes");
    sandbox.json("train --steps 10k --device cpu --out a");
    let before = sandbox.files("a");
    sandbox.assert_refused("resume a --steps 2k", 2, "has taken 10240 steps already");
    sandbox.assert_refused("resume a --set rollout.envs=4", 2, "`rollout.envs` was 8 and is now 4");
    assert!(sandbox.files("a") == before);

    let config = sandbox.text("a/config.toml");
    sandbox.write("a/config.toml", config.replace("gamma = 0.99", "gamma = 0.5"));
    sandbox.assert_refused("resume a", 2, "`gamma` was 0.99 and is now 0.5");
    sandbox.write("a/config.toml", config.replace("\nsteps = 10000\n", "\nsteps = '12k'\n"));
    assert_eq!(sandbox.json("resume a")["iterations"], 12);
}

#[test]
fn logs_that_were_saved_again_on_windows_go_on() {
    let sandbox = Sandbox::new("resume-windows");
    sandbox.json("train --steps 8k --set eval.every=0 --device cpu --out whole");
    sandbox.json("train --steps 4k --set eval.every=0 --device cpu --out a");
    let files = ["config.toml", "metrics.jsonl", "episodes.csv"].map(|name| format!("a/{name}"));
    for file in &files {
        sandbox.write(file, format!("\u{feff}{}", sandbox.text(file).replace('\n', "\r\n")));
    }
    sandbox.json("resume a --steps 8k");
    for file in &files {
        sandbox.write(file, sandbox.text(file).replace(['\r', '\u{feff}'], ""));
    }
    sandbox.assert_same_run("whole", "a");
}

#[test]
fn a_folder_in_use_is_refused() {
    let sandbox = Sandbox::new("resume-locked");
    sandbox.json("train --steps 1 --device cpu --out a");
    let held = StoredRun::open(sandbox.0.join("a")).unwrap();
    sandbox.assert_refused("resume a --steps 4k", 2, "another process is training");
    drop(held);
    assert_eq!(sandbox.json("resume a --steps 4k")["iterations"], 4);
}
