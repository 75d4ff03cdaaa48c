//! What a run stores opens again, and what is damaged is refused by name.

use trpo_runner::settings::Sources;
use trpo_runner::{Choice, Device, Settings, TrainedPolicy, Trainer, evaluate};

use crate::fixtures::{Sandbox, test_file};

#[test]
fn a_loaded_policy_acts_as_the_trained_one_on_raw_observations() {
    let mut settings = Settings { steps: 6000, device: Some(Device::Cpu), ..Settings::default() };
    settings.env.id = "Pendulum-v1".into();
    let mut trainer = Trainer::new(&settings.env.built_in().unwrap(), settings).unwrap();
    trainer.train(&mut []).unwrap();
    let (trained, path) = (trainer.policy().unwrap(), Sandbox::new("loaded").0.join("policy"));
    trained.save(&path).unwrap();
    let [mut before, mut after] =
        [trained, TrainedPolicy::load(&path).unwrap()].map(|policy| policy.actor().unwrap());
    for observation in [[1.0, 0.0, 0.0], [-0.6, 0.8, 5.0]] {
        assert_eq!(before.act(&observation).unwrap(), after.act(&observation).unwrap());
    }
    assert!(after.act(&[1.0]).unwrap_err().to_string().contains("must be 3 finite numbers"));
}

#[test]
fn a_run_of_format_1_opens() {
    let mut sources = Sources::default();
    sources.file(&test_file("format-1/config.toml")).unwrap();
    assert_eq!(sources.resolve().unwrap().policy.hidden, [8]);
    let policy = TrainedPolicy::load(&test_file("format-1")).unwrap();
    let score = evaluate(&policy, &policy.env().built_in().unwrap(), 10, 0, Choice::MostLikely).unwrap();
    assert_eq!(score.mean_return, 500.0);
}

#[test]
fn cut_foreign_and_newer_files_are_refused() {
    let sandbox = Sandbox::new("damaged");
    let whole = std::fs::read(test_file("format-1/policy.safetensors")).unwrap();
    let edited = |from: &str, to: &str| {
        let start = whole.windows(from.len()).position(|window| window == from.as_bytes()).unwrap();
        [&whole[..start], to.as_bytes(), &whole[start + from.len()..]].concat()
    };
    for (bytes, cause) in [
        (whole[..whole.len() - 10].to_vec(), "not a whole safetensors file"),
        (Vec::new(), "not a whole safetensors file"),
        (std::fs::read(test_file("pytorch/gaussian.safetensors")).unwrap(), "no trpo policy"),
        (edited(r#"version\":1"#, r#"version\":2"#), "its format version is 2"),
        (edited(r#"hidden\":[8]"#, r#"hidden\":[9]"#), "in shape [4, 9]"),
    ] {
        sandbox.write("broken", bytes);
        let finished = sandbox.run("eval broken");
        assert!(
            finished.status == 1 && finished.stderr.contains("broken: ") && finished.stderr.contains(cause),
            "{}",
            finished.stderr
        );
    }
}
