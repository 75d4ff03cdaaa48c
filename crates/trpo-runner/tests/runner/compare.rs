//! `trpo compare`.

use serde_json::{Value, json};

use crate::fixtures::Sandbox;

fn labels(result: &Value) -> Vec<&str> {
    result["variants"].as_array().unwrap().iter().map(|variant| variant["label"].as_str().unwrap()).collect()
}

#[test]
fn its_runs_are_those_that_train_makes() {
    let sandbox = Sandbox::new("compare");
    let options = "pendulum --steps 4k --device cpu";
    let result = sandbox
        .json(&format!("compare {options} --vary update.method=trpo,PPO --seeds 4 --seed 7 --out all"));
    assert_eq!(labels(&result), ["update.method=trpo", "update.method=ppo"]);
    let single = sandbox.json(&format!("train {options} --set update.method=ppo --seed 9 --out single"));
    sandbox.assert_same_run("single", "all/update.method=ppo-seed-9");

    let ppo = &result["variants"][1];
    assert_eq!(
        (&ppo["returns"][2], &ppo["settings"]),
        (&single["eval_return"], &json!({ "update.method": "ppo" }))
    );
    let mut returns: Vec<f64> = serde_json::from_value(ppo["returns"].clone()).unwrap();
    returns.sort_by(f64::total_cmp);
    let [low, mean, high] = ["low", "interquartile_mean", "high"].map(|key| ppo[key].as_f64().unwrap());
    assert!((mean - (returns[1] + returns[2]) / 2.0).abs() < 1e-9 && low < mean && mean < high, "{ppo}");
    for file in ["report.html", "returns.svg", "kl.svg"] {
        assert!(sandbox.text(&format!("all/{file}")).contains("update.method = ppo"), "{file}");
    }
}

#[test]
fn it_goes_on_with_more_steps_seeds_and_values() {
    let sandbox = Sandbox::new("compare-more");
    let run = "compare cartpole --device cpu --vary policy.hidden=[8,8]";
    sandbox.json(&format!("{run} --seeds 1 --steps 2k --out parts"));
    let [parts, whole] =
        ["parts", "whole"].map(|out| sandbox.run(&format!("{run},[88] --seeds 2 --steps 4k --out {out}")));
    assert_eq!(parts.stdout.replace("parts", "whole"), whole.stdout);
    assert!(
        whole.stdout.contains("Interquartile mean") && whole.stdout.contains("policy.hidden=[8,8]  "),
        "{}",
        whole.stdout
    );

    let other = format!("{run},[4] --seeds 1 --steps 4k --set gamma=0.5 --out parts");
    let count = || sandbox.0.join("parts").read_dir().unwrap().count();
    let before = count();
    sandbox.assert_refused(&other, 2, "`gamma` was 0.99 and is now 0.5");
    assert_eq!(count(), before);
    sandbox.assert_refused("resume parts", 2, "repeat its `trpo compare` command");
}

#[test]
fn a_setting_applies_to_the_variants_that_use_it() {
    let sandbox = Sandbox::new("compare-unused");
    let run = "compare --steps 1 --seeds 1 --device cpu --vary update.method=trpo,vanilla";
    let result =
        sandbox.json(&format!("{run} --vary update.kl_limit=0.01,1e-2,0.03 --set update.step_size=0.2"));
    let expected = [
        "update.method=trpo update.kl_limit=0.01",
        "update.method=trpo update.kl_limit=0.03",
        "update.method=vanilla",
    ];
    assert_eq!(labels(&result), expected);
    assert!(
        sandbox
            .text("runs/compare-CartPole-v1-1/update.method=vanilla-seed-0/config.toml")
            .contains("step_size = 0.2")
    );
    sandbox.assert_refused(&format!("{run} --set update.clip=0.1"), 2, "`update.clip` is not used");
}

#[test]
fn a_wrong_call_is_refused_before_any_work() {
    let sandbox = Sandbox::new("compare-wrong");
    for (arguments, expected) in [
        ("--vary gamma", "KEY=A,B,C"),
        ("--vary gamma=0.9,2", "`gamma` must be from 0 to 1"),
        ("--vary gama=0.9", "the nearest is `gamma`"),
        ("--vary seed=1,2", "`seed` cannot be varied"),
        ("--vary gamma=0.9 --vary gamma=0.8", "varied twice"),
        ("--vary gamma=0.9 --seeds 0", "from 1 to 10000 runs"),
        ("--vary gamma=0.9 --seeds 1e12", "from 1 to 10000 runs"),
        ("--vary policy.noise_correlation=0,0.5", "only continuous actions"),
    ] {
        sandbox.assert_refused(&format!("compare cartpole --device cpu {arguments}"), 2, expected);
    }
    assert!(sandbox.files(".").is_empty());
}

#[test]
fn a_run_that_diverges_counts_as_the_worst() {
    let sandbox = Sandbox::new("compare-diverged");
    let run = "pendulum --device cpu --steps 70k --set update.method=vanilla";
    sandbox.assert_refused(&format!("train {run} --set update.step_size=1e6"), 1, "training has diverged");
    let result = sandbox.json(&format!("compare {run} --vary update.step_size=1e6,0.1 --seeds 1"));
    let [wild, tame] = [0, 1].map(|index| &result["variants"][index]);
    assert!(
        wild["returns"][0].is_null()
            && wild["steps"].as_u64() < tame["steps"].as_u64()
            && tame["returns"][0].is_f64(),
        "{result}"
    );
}
