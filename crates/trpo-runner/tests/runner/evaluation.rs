//! Evaluation during training, and runs that start from a saved policy.

use serde_json::Value;

use crate::fixtures::Sandbox;

fn evaluations(sandbox: &Sandbox, run: &str) -> Vec<(u64, f64)> {
    let score = |line: &Value| Some((line["steps"].as_u64()?, line["eval_return"].as_f64()?));
    sandbox.metrics(run).iter().filter_map(score).collect()
}

#[test]
fn evaluating_does_not_disturb_the_run() {
    let sandbox = Sandbox::new("undisturbed");
    sandbox.json("train pendulum --steps 12k --device cpu --set eval.every=0 --out without");
    sandbox.json("train pendulum --steps 12k --device cpu --set eval.every=5k --out with");
    for file in ["policy.safetensors", "episodes.csv"] {
        assert!(sandbox.files("with")[file] == sandbox.files("without")[file], "{file}");
    }
    assert_eq!(
        evaluations(&sandbox, "with").iter().map(|(steps, _)| *steps).collect::<Vec<_>>(),
        [5120, 10240]
    );
    assert!(
        evaluations(&sandbox, "without").is_empty()
            && !sandbox.files("without").contains_key("best.safetensors")
    );
}

#[test]
fn the_best_policy_is_kept_beside_the_last() {
    let sandbox = Sandbox::new("best");
    // Steps this large on batches this small do not improve steadily.
    let result = sandbox.json("train pendulum --steps 2k --set rollout.envs=2 --set rollout.steps=16 --set update.kl_limit=0.5 --set eval.every=1 --device cpu --seed 4 --out a");
    let scores: Vec<f64> = evaluations(&sandbox, "a").iter().map(|(_, score)| *score).collect();
    let (best, last) = (scores.iter().copied().fold(f64::MIN, f64::max), scores[scores.len() - 1]);
    assert!(best > last && result["best_eval_return"] == best);
    assert_eq!(sandbox.json("eval a/best.safetensors --seed 5")["mean_return"], best);
    assert_eq!(sandbox.json("eval a/last.safetensors --seed 5")["mean_return"], last);
}

#[test]
fn the_first_and_the_last_policy_can_be_the_best() {
    let sandbox = Sandbox::new("best-ends");
    let trained = sandbox.json("train pendulum --steps 78k --device cpu --out a");
    assert!(trained["best_eval_return"].as_f64().unwrap() > evaluations(&sandbox, "a")[0].1);
    assert!(sandbox.bytes("a/best.safetensors") == sandbox.bytes("a/policy.safetensors"));
    sandbox.json(
        "train --from a --steps 1k --set rollout.envs=2 --set rollout.steps=16 --set update.kl_limit=2 --device cpu --out b",
    );
    assert!(sandbox.bytes("b/best.safetensors") == sandbox.bytes("a/policy.safetensors"));
}

#[test]
fn a_target_can_be_added_on_the_way() {
    let sandbox = Sandbox::new("late-target");
    sandbox.json("train --steps 4k --device cpu --out a");
    assert_eq!(sandbox.json("resume a --steps 80k --set eval.target_return=50")["steps"], 10_240);
}

#[test]
fn a_run_stops_at_its_target_and_stays_stopped() {
    let sandbox = Sandbox::new("target");
    let result =
        sandbox.json("train pendulum --steps 10M --set eval.target_return=-400 --device cpu --out a");
    let mut scores = evaluations(&sandbox, "a");
    let (steps, last) = scores.pop().unwrap();
    assert!(result["stopped_at"] == "target_return" && result["steps"] == steps);
    assert!(last >= -400.0 && !scores.is_empty() && scores.iter().all(|(_, score)| *score < -400.0));
    assert_eq!(sandbox.json("resume a")["steps"], steps);
    let further = sandbox.json(&format!("resume a --set eval.target_return=unset --steps {}", steps + 1));
    assert!(further["stopped_at"] == "steps" && further["steps"] == steps + 1024);
}

#[test]
fn a_new_run_starts_from_a_saved_policy() {
    let sandbox = Sandbox::new("from");
    let old = sandbox.json("train pendulum --set policy.hidden=[24,24] --set env.g=9 --device cpu --out old");
    sandbox.json("train --from old --steps 4k --seed 1 --device cpu --out new");
    let (config, metrics) = (sandbox.text("new/config.toml"), sandbox.metrics("new"));
    assert!(config.contains("hidden = [24, 24]") && config.contains("g = 9.0"), "{config}");
    // Untrained, it scores about −1,200.
    assert!(old["eval_return"].as_f64().unwrap() > -300.0 && metrics[1]["return"].as_f64().unwrap() > -400.0);
    assert!(metrics[0]["normalizer_kl"] == 0.0 && metrics[1]["normalizer_kl"].as_f64().unwrap() < 0.01);

    sandbox.json("train --config new/config.toml --out again");
    sandbox.assert_same_run("new", "again");
    sandbox.assert_refused("train --from old --set policy.hidden=[8]", 2, "`policy.hidden` must be [24, 24]");
    sandbox.assert_refused(
        "train --from old --set rollout.normalize=false",
        2,
        "`rollout.normalize` must be true",
    );
    sandbox.assert_refused("train --from old --set policy.initial_std=0.1", 2, "keeps its own σ");
    sandbox.assert_refused("train cartpole --from old", 2, "but CartPole-v1 takes Discrete(2)");

    std::fs::remove_dir_all(sandbox.0.join("old")).unwrap();
    assert_eq!(sandbox.json("resume new --steps 6k")["iterations"], 6);
}

#[test]
fn a_run_that_ends_on_its_best_keeps_that_when_it_is_extended() {
    let sandbox = Sandbox::new("best-extended");
    // Steps this large on batches this small do not improve steadily, and only the runs' ends are scored.
    let run =
        "train pendulum --set rollout.envs=2 --set rollout.steps=16 --set update.kl_limit=0.5 --device cpu";
    sandbox.json(&format!("{run} --steps 32 --out a"));
    let score = |policy: &str| {
        sandbox.json(&format!("eval a/{policy}.safetensors --seed 1"))["mean_return"].as_f64().unwrap()
    };
    let mut scores = vec![score("last")];
    for iterations in 2..12 {
        sandbox.json(&format!("resume a --steps {}", 32 * iterations));
        scores.push(score("last"));
        assert_eq!(score("best"), scores.iter().copied().fold(f64::MIN, f64::max));
    }
    assert!(!scores.is_sorted());
}
