//! MuJoCo tasks through the command. The tasks themselves are tested in `trpo-env`.

use trpo_env::MUJOCO_TASKS;

use crate::fixtures::{Sandbox, finish};

const FIX: &str = "pip install --upgrade mujoco gymnasium";

#[test]
fn without_mujoco_the_error_gives_the_fix() {
    let sandbox = Sandbox::new("no-mujoco");
    sandbox.write("libmujoco.so", "not a library");
    sandbox.write("walker2d_v5.xml", "");
    let (library, models) = ("TRPO_MUJOCO_LIBRARY", "TRPO_MUJOCO_MODELS");
    for (variables, cause) in [
        (vec![], "has a `mujoco` package"),
        (vec![(library, "absent")], "TRPO_MUJOCO_LIBRARY is absent"),
        (vec![(library, ".")], "has a `gymnasium` package"),
        (vec![(library, "."), (models, "absent")], "Gymnasium 1.0 or later"),
        (vec![(library, "."), (models, ".")], "libmujoco.so: "),
    ] {
        let run = |arguments| {
            finish(sandbox.command(arguments).env_clear().env("PATH", &sandbox.0).envs(variables.clone()))
        };
        let (train, envs) = (run("train hopper --device cpu"), run("envs"));
        assert!(
            train.status == 1 && train.stderr.contains(cause) && train.stderr.contains(FIX),
            "{}",
            train.stderr
        );
        assert!(envs.status == 0 && envs.stdout.contains("Hopper-v5") && envs.stderr.contains(FIX));
    }
    assert_eq!(sandbox.files(".").len(), 2);
}

#[test]
#[ignore = "needs python3 with .ci/requirements.txt"]
fn every_task_resumes_exactly_and_is_drawn() {
    let sandbox = Sandbox::new("mujoco");
    for id in MUJOCO_TASKS.iter().map(|task| task.id) {
        let run = format!(
            "train {id} --device cpu --set rollout.envs=2 --set rollout.steps=45 --set env.max_episode_steps=70 --set eval.every=0"
        );
        sandbox.json(&format!("{run} --steps 360 --threads 1 --out whole-{id}"));
        sandbox.json(&format!("{run} --steps 180 --out {id}"));
        sandbox.json(&format!("resume {id} --steps 360"));
        sandbox.assert_same_run(&format!("whole-{id}"), id);

        // Branches share environments in a way that depends on the threads, so this needs an exact `restore`.
        let vine = format!("{run} --set rollout.sampling=vine --set vine.states=12 --set vine.steps=5");
        sandbox.json(&format!("{vine} --steps 600 --threads 1 --out whole-vine-{id}"));
        sandbox.json(&format!("{vine} --steps 1 --threads 3 --out vine-{id}"));
        sandbox.json(&format!("resume vine-{id} --steps 600"));
        sandbox.assert_same_run(&format!("whole-vine-{id}"), &format!("vine-{id}"));
        assert_eq!(sandbox.run(&format!("play {id} --stochastic --gif {id}.gif")).status, 0);
    }
}

#[test]
#[ignore = "needs python3 with .ci/requirements.txt"]
fn it_learns_to_balance() {
    // Once no episode fails, the policy wanders, so the run needs candidates to deliver.
    let run = "train invertedpendulum --steps 60k --set eval.every=10k --device cpu";
    let result = Sandbox::new("mujoco-learns").json(run);
    assert!(result["eval_return"].as_f64().unwrap() >= 950.0, "{result}");
}

#[test]
#[ignore = "needs python3 with .ci/requirements.txt"]
fn an_unstable_simulation_ends_the_run() {
    let sandbox = Sandbox::new("mujoco-unstable");
    let wild = "train ant --set env.reset_noise_scale=1e6 --device cpu --out a";
    sandbox.assert_refused(wild, 1, "Ant-v5 (copy 0) failed at its step 1: the simulation is unstable");
    assert!(sandbox.metrics("a").is_empty() && !sandbox.0.join("MUJOCO_LOG.TXT").exists());
}

#[test]
#[ignore = "needs python3 with .ci/requirements.txt"]
fn arguments_with_infinite_bounds_are_stored() {
    let sandbox = Sandbox::new("mujoco-arguments");
    sandbox.json("train hopper --steps 1 --set env.healthy_z_range=[2,inf] --device cpu --out a");
    sandbox.json("train --config a/config.toml --out b");
    sandbox.assert_same_run("a", "b");
    // It starts lower than that, so it gets one step and no pay for health.
    assert!(sandbox.json("eval a")["mean_return"].as_f64().unwrap().abs() < 0.1);
}

#[test]
#[ignore = "needs python3 with .ci/requirements.txt"]
#[cfg(target_os = "linux")]
fn too_many_copies_are_an_error_and_not_mujocos_exit() {
    let sandbox = Sandbox::new("mujoco-many");
    sandbox.assert_refused(
        "train hopper --set rollout.envs=1e8 --set rollout.steps=1 --device cpu",
        2,
        "reduce `rollout.envs`",
    );
    let script = "ulimit -v 3000000; exec \"$0\" train humanoid --set rollout.envs=1000 --set rollout.steps=2 --threads 2 --device cpu";
    let mut shell = std::process::Command::new("sh");
    let finished = finish(shell.args(["-c", script, env!("CARGO_BIN_EXE_trpo")]).current_dir(&sandbox.0));
    assert!(
        finished.status == 1 && finished.stderr.contains("for another simulation"),
        "{}",
        finished.stderr
    );
}
