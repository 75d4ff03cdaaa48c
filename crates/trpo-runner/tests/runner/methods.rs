//! Every method and way of sampling as a whole run.

use trpo::{Error, Method, Step, Update};
use trpo_runner::settings::{MethodName, Sources};
use trpo_runner::{Device, Modules, RunFolder, Settings, StoredRun, Trainer};

use crate::fixtures::{Sandbox, devices};

const VARIANTS: [&str; 9] = [
    "update.method=vanilla",
    "update.method=natural",
    "update.method=penalty",
    "update.method=penalty --set update.adapt_penalty=false",
    "update.method=ppo",
    "update.kl=max",
    "update.fisher=empirical",
    "rollout.sampling=vine",
    "critic.enabled=false",
];

#[test]
fn each_solves_cart_pole_with_its_defaults() {
    let sandbox = Sandbox::new("methods-learn");
    for variant in VARIANTS {
        let result = sandbox.json(&format!("train cartpole --steps 200k --device cpu --set {variant}"));
        assert!(result["eval_return"].as_f64().unwrap() >= 475.0, "{variant}: {result}");
    }
}

#[test]
fn each_resumes_exactly_on_every_device_and_any_threads() {
    let sandbox = Sandbox::new("methods-resume");
    let minibatches = "--set update.epochs=2 --set update.batch=24";
    let vine = "--set rollout.sampling=vine --set vine.states=30 --set vine.steps=4";
    let variants = [
        "cartpole --set update.method=vanilla --set update.entropy_bonus=0.01".into(),
        "pendulum --set update.method=natural --set update.cg_iterations=3".into(),
        format!("pendulum --set update.method=penalty {minibatches}"),
        format!("cartpole --set update.method=ppo {minibatches}"),
        "cartpole --set update.kl=max --set update.fisher=empirical --set update.cg_iterations=3".into(),
        format!("cartpole {vine} --set update.cg_iterations=3"),
        format!("pendulum {vine} --set policy.noise_correlation=0.5 --set update.method=ppo {minibatches}"),
    ];
    let small = "--set rollout.envs=2 --set policy.hidden=[8] --set eval.every=0";
    let critic = |variant: &str| {
        let epochs =
            if variant.contains("ppo") && !variant.contains("vine") { "" } else { "--set critic.epochs=1" };
        format!("{variant} --set rollout.steps=25 --set critic.hidden=[8] {epochs}")
    };
    let whole_episodes =
        "cartpole --set critic.enabled=false --set rollout.episodes=3 --set update.cg_iterations=3";
    let variants =
        Vec::from_iter(variants.iter().map(|variant| critic(variant)).chain([whole_episodes.into()]));
    for device in devices() {
        for (index, variant) in variants.iter().enumerate() {
            let (run, whole, parts) = (
                format!("train {variant} {small} --device {device}"),
                format!("whole-{device}-{index}"),
                format!("{device}-{index}"),
            );
            let first = sandbox.json(&format!("{run} --steps 1 --threads 1 --out {parts}"))["steps"]
                .as_u64()
                .unwrap();
            sandbox.json(&format!("resume {parts} --steps {}", 3 * first));
            sandbox.json(&format!("{run} --steps {} --threads 3 --out {whole}", 3 * first));
            sandbox.assert_same_run(&whole, &parts);
            let lines = sandbox.metrics(&whole);
            let moved = |line: &serde_json::Value| {
                line["max_kl"].as_f64() > line["kl"].as_f64() && line["accepted"] == true
            };
            assert!(lines.len() > 1 && lines.iter().all(moved), "{run}: {lines:?}");
        }
    }
}

#[test]
fn every_classic_task_can_be_branched() {
    let sandbox = Sandbox::new("methods-vine");
    for id in trpo_env::CLASSIC_TASKS.iter().map(|task| task.id) {
        let result = sandbox
            .json(&format!("train {id} --steps 1 --device cpu --set rollout.sampling=vine --out {id}"));
        assert!(result["steps"].as_u64().unwrap() > 3000, "{result}");
    }
}

#[test]
fn a_setting_that_the_run_would_not_use_is_refused() {
    let sandbox = Sandbox::new("methods-unused");
    for (settings, expected) in [
        (
            "update.clip=0.2",
            "`update.clip` is not used when `update.method` is \"trpo\", which takes `update.kl_limit`",
        ),
        ("update.method=ppo --set update.kl_limit=0.01", "`update.kl_limit` is not used"),
        ("update.method=ppo --set critic.epochs=3", "`critic.epochs` is not used"),
        ("update.method=natural --set update.kl=max", "`update.kl` is not used"),
        (
            "update.method=penalty --set update.adapt_penalty=false --set update.kl_limit=1",
            "`update.adapt_penalty` is false",
        ),
        ("vine.states=5", "`rollout.sampling` is \"single-path\""),
        ("critic.enabled=false --set gae_lambda=1", "`critic.enabled` is false"),
        ("rollout.episodes=4 --set rollout.steps=9", "`rollout.episodes` is 4"),
        ("update.method=own", "only the program that has its code"),
        ("rollout.sampling=vine --set vine.actions=1", "`vine.actions` must be at least 2"),
        ("rollout.episodes=1e15", "reduce `rollout.episodes`"),
    ] {
        sandbox.assert_refused(&format!("train --device cpu --set {settings}"), 2, expected);
    }
    sandbox.write("mine.toml", "[update]\ndamping = 0.2");
    sandbox.assert_refused(
        "train --config mine.toml --set update.method=ppo",
        2,
        "mine.toml: line 2: `update.damping`",
    );

    let mut settings = Settings::default();
    (settings.update.method, settings.update.step.kl_limit) = (MethodName::Vanilla, 0.02);
    let error = Trainer::new(&settings.env.built_in().unwrap(), settings).err().unwrap();
    assert!(error.to_string().contains("`update.kl_limit` is not used"), "{error}");
}

#[test]
fn presets_and_earlier_runs_serve_any_method() {
    let mut sources = Sources::default();
    sources.set("env.id", "swimmer");
    sources.set("update.method", "natural");
    let settings = sources.resolve().unwrap();
    assert_eq!((settings.gamma, settings.update.step), (0.9999, Settings::plain().update.step));

    let sandbox = Sandbox::new("methods-presets");
    sandbox.json("train mountaincar --steps 1 --device cpu --out trpo");
    sandbox.json("train mountaincar --steps 1 --device cpu --set update.method=ppo --out ppo");
    sandbox.json("train --config trpo/config.toml --set update.method=ppo --out switched");
    sandbox.json("train --config ppo/config.toml --out again");
    sandbox.assert_same_run("ppo", "again");
    let config = sandbox.text("ppo/config.toml");
    assert!(config.contains("clip = 0.2") && !config.contains("damping"));
    let update = |config: &str| config.parse::<toml::Table>().unwrap().remove("update").unwrap();
    assert_eq!(update(&sandbox.text("switched/config.toml")), update(&config));
    assert!(sandbox.metrics("ppo")[0]["kl_limit"].is_null());
}

/// Steps of length 1/n along the gradient.
#[derive(Default)]
struct Slowing(f64);

impl Method for Slowing {
    fn step(&mut self, Update { surrogate, .. }: Update) -> Result<Step, Error> {
        self.0 += 1.0;
        Step::by(surrogate, 1.0 / self.0, surrogate.gradient())
    }

    fn save(&self) -> Result<Vec<f64>, Error> {
        Ok(vec![self.0])
    }

    fn restore(&mut self, state: &[f64]) -> Result<(), Error> {
        self.0 = state[0];
        Ok(())
    }
}

#[test]
fn a_method_of_your_own_resumes_exactly() {
    let sandbox = Sandbox::new("methods-own");
    let environment = Settings::default().env.built_in().unwrap();
    for (name, steps) in [("whole", 8000), ("parts", 4000)] {
        let settings = Settings { steps, device: Some(Device::Cpu), ..Settings::default() };
        let mut trainer =
            Trainer::with_modules(&environment, settings, Modules::default().method(Slowing::default()))
                .unwrap();
        trainer.train(&mut [&mut RunFolder::create(sandbox.0.join(name), &trainer).unwrap()]).unwrap();
    }
    sandbox.assert_refused("resume parts --steps 8k", 2, "only the program that has its code");
    let mut stored = StoredRun::open(sandbox.0.join("parts")).unwrap().with_method(Slowing::default());
    stored.settings.steps = 8000;
    let (mut trainer, mut folder) = stored.resume(&environment).unwrap();
    trainer.train(&mut [&mut folder]).unwrap();
    sandbox.assert_same_run("whole", "parts");
}

#[test]
fn what_was_chosen_for_one_method_does_not_bind_another() {
    let sandbox = Sandbox::new("methods-outdated");
    let config = |arguments: &str, out: &str| {
        sandbox.json(&format!("train {arguments} --steps 1 --device cpu --out {out}"));
        sandbox.text(&format!("{out}/config.toml"))
    };
    assert!(config("pendulum --set rollout.sampling=vine", "a").contains("damping = 0.4"));
    assert!(config("mountaincar --set update.method=natural", "b").contains("damping = 0.1"));
    assert!(config("--config a/config.toml --set update.method=natural", "c").contains("damping = 0.1"));
    assert!(config("--config a/config.toml --set critic.enabled=false", "d").contains("steps = 100"));
    assert!(
        config("--config d/config.toml --set rollout.sampling=single-path", "e").contains("episodes = 16")
    );
    assert!(!config("--config e/config.toml --set critic.enabled=true", "f").contains("episodes = 16"));
}
