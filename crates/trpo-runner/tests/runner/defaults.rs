//! The defaults, the plain settings beside them, and the policy that a run delivers.

use std::path::Path;

use trpo_env::{Space, Spec};
use trpo_runner::settings::{Deliver, Sources};
use trpo_runner::{Device, Metrics, RunRecord, Settings, Trainer};

use crate::fixtures::{Sandbox, test_file};

fn resolved(file: Option<&Path>, given: &[(&str, &str)]) -> Settings {
    let mut sources = Sources::default();
    sources.skip_preset();
    file.iter().for_each(|path| sources.file(path).unwrap());
    given.iter().for_each(|(key, value)| sources.set(key, value));
    sources.resolve().unwrap()
}

#[test]
fn the_papers_file_sets_everything_that_the_defaults_change() {
    let paper = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../configs/paper.toml");
    let mut sources = Sources::default();
    sources.file(&paper).unwrap();
    let mut plain = Settings::plain();
    plain.eval.deliver = Deliver::Last;
    for (numbers, actions) in [(3, 1), (17, 6), (348, 17)] {
        let spec = Spec::new(Space::unbounded(numbers), Space::symmetric(&vec![1.0; actions]), 1000);
        assert_ne!(Settings::for_spaces(&spec).update, plain.update);
        assert_eq!(sources.resolve_over(&Settings::for_spaces(&spec)).unwrap(), plain);
    }
}

#[test]
fn other_methods_and_old_runs_keep_the_plain_settings() {
    let plain = Settings::plain();
    let natural = resolved(None, &[("update.method", "natural")]);
    assert_eq!((natural.update.step, natural.critic), (plain.update.step.clone(), plain.critic.clone()));

    let old = resolved(Some(&test_file("format-1-runs/pendulum/config.toml")), &[]);
    assert!(!old.critic.layer_norm && !old.critic.fit.anneal);
    assert_eq!((old.critic.fit.least_lambda, old.update.final_std_share), (0.0, 0.0));
}

#[test]
fn the_floor_holds_the_noise_up() {
    let last_std = |share: f64| {
        let mut settings = resolved(None, &[("env.id", "pendulum"), ("steps", "80k")]);
        (settings.device, settings.update.final_std_share) = (Some(Device::Cpu), share);
        let mut std = 0.0;
        let mut trainer = Trainer::new(&settings.env.built_in().unwrap(), settings).unwrap();
        trainer.train(&mut [&mut |metrics: &Metrics| std = metrics.std.unwrap()]).unwrap();
        std / trainer.settings().policy.initial_std
    };
    let [free, held] = [0.0, 1.0].map(last_std);
    assert!(free < 0.5 && held > 0.7, "{free} and {held}");
}

#[test]
fn a_run_that_declines_delivers_its_best_and_resumes_from_its_last() {
    let sandbox = Sandbox::new("delivery");
    sandbox.json("train pendulum --steps 60k --device cpu --out good");
    // Steps this large on batches this small wreck a policy.
    let wreck =
        "train --from good --set rollout.envs=2 --set rollout.steps=16 --set update.kl_limit=5 --device cpu";
    let told = sandbox.run(&format!("{wreck} --steps 640 --out a")).stderr;
    assert!(told.contains("delivers an earlier policy, that of 0 steps"), "{told}");
    let score = |policy: &str| sandbox.json(&format!("eval {policy}"))["mean_return"].as_f64().unwrap();
    assert!(score("a") == score("good") && score("a/last.safetensors") < score("good") - 200.0);

    RunRecord::read(sandbox.0.join("a")).unwrap().save(sandbox.0.join("copy")).unwrap();
    assert!(
        ["policy", "last"].map(|name| score(&format!("copy/{name}.safetensors")))
            == [score("a"), score("a/last.safetensors")]
    );

    assert_eq!(sandbox.json("resume a --steps 960")["delivered_steps"], 0);
    let whole = sandbox.json(&format!("{wreck} --steps 960 --set eval.deliver=last --out whole"));
    assert_eq!(whole["delivered_steps"], 960);
    assert!(sandbox.bytes("a/last.safetensors") == sandbox.bytes("whole/policy.safetensors"));
    assert_eq!(sandbox.json("resume copy --steps 960 --set eval.every=0")["delivered_steps"], 960);
    sandbox.json("resume a --set eval.deliver=last");
    assert!(sandbox.bytes("a/policy.safetensors") == sandbox.bytes("whole/policy.safetensors"));
}

#[test]
fn the_papers_file_serves_the_papers_variants() {
    let paper = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../configs/paper.toml");
    for variant in [("critic.enabled", "false"), ("update.method", "natural"), ("update.method", "ppo")] {
        assert_eq!(resolved(Some(&paper), &[variant]).eval.deliver, Deliver::Last);
    }
}

#[test]
fn exploring_goes_on_while_only_effort_is_felt() {
    let sandbox = Sandbox::new("only-effort");
    // In episodes this short the car cannot reach its goal.
    let run =
        "train mountaincarcontinuous --no-preset --set env.max_episode_steps=30 --steps 15k --device cpu";
    let [free, held] = ["0", "0.2"].map(|share| {
        sandbox.json(&format!("{run} --set update.final_std_share={share} --out {share}"));
        sandbox.metrics(share).pop().unwrap()["std"].as_f64().unwrap()
    });
    assert!(free < 0.3 && held > 0.6, "{free} and {held}");
}
