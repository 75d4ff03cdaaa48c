//! What a run stores opens again, and what is damaged is refused by name.

use serde_json::json;
use trpo_graph::{Binary, Op, Reduction, Unary};
use trpo_runner::settings::Sources;
use trpo_runner::{Device, Settings, TrainedPolicy, Trainer};

use crate::fixtures::{Sandbox, edited, test_file};
use crate::own_run::{drift, own_trainer};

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
fn a_run_of_format_1_opens_and_goes_on() {
    let (sandbox, mut sources) = (Sandbox::new("format-1"), Sources::default());
    sources.file(&test_file("format-1/config.toml")).unwrap();
    assert_eq!(sources.resolve().unwrap().policy.network.hidden, [8]);
    sandbox.copy_run(test_file("format-1"), "a");
    for policy in ["a", "a/best.safetensors"] {
        assert_eq!(sandbox.json(&format!("eval {policy}"))["mean_return"], 500.0);
    }
    assert_eq!(sandbox.run("report a").status, 0);

    let before = sandbox.metrics("a");
    let last = &before[before.len() - 1];
    let result = sandbox.json(&format!("resume a --steps {}", last["steps"].as_u64().unwrap() + 1));
    let mut after = sandbox.metrics("a");
    let next = after.pop().unwrap();
    assert!(after == before && result["eval_return"] == 500.0);
    // A lost normaliser, policy or episode would show in these.
    let change = |field: &str| (next[field].as_f64().unwrap() - last[field].as_f64().unwrap()).abs();
    assert!(
        change("normalizer_kl") < 0.01 && change("entropy") < 0.1 && next["return"] == 500.0,
        "{last} {next}"
    );
}

#[test]
fn policies_of_format_1_act_as_they_did() {
    let act = |name: &str, observation: &[f32]| {
        TrainedPolicy::load(test_file("format-1-policies").join(name))
            .unwrap()
            .actor()
            .unwrap()
            .act(observation)
            .unwrap()
            .to_vec()
    };
    // A module with frozen and tied layers, and an infinite constant.
    assert_eq!([-2.0, 2.0].map(|position| act("module.safetensors", &[position, 1.0])[0]), [2.0, 0.0]);
    // Continuous actions and infinite bounds. The actions are onnxruntime's, from its export.
    let action = act("hopper.safetensors", &[1.2, 0.0, -0.1, -0.1, 0.1, 0.5, -0.2, 0.3, 0.0, 9.0, -1.0]);
    assert!(
        action.iter().zip([0.371219, 0.209552, 1.000000]).all(|(a, b)| (a - b).abs() < 1e-5),
        "{action:?}"
    );
}

#[test]
fn stored_operations_keep_their_names() {
    let names = "neg abs sign recip sqrt exp log log1p erf tanh sigmoid sin cos tan sinh cosh asin acos atan asinh atanh floor ceil round";
    assert_eq!(json!(Unary::ALL[..24]), json!(Vec::from_iter(names.split(' '))));
    assert_eq!(
        json!(Binary::ALL[..8]),
        json!(["add", "sub", "mul", "div", "pow", "greater", "greater_equal", "equal"])
    );
    let others = [Op::Select, Op::Reduce(Reduction::Max, 1), Op::Permute(vec![1, 0])];
    assert_eq!(json!(others), json!(["select", { "reduce": ["max", 1] }, { "permute": [1, 0] }]));
}

#[test]
fn cut_foreign_and_newer_policies_are_refused() {
    let sandbox = Sandbox::new("damaged");
    let whole = std::fs::read(test_file("format-1/policy.safetensors")).unwrap();
    for (bytes, cause) in [
        (whole[..whole.len() - 10].to_vec(), "not a whole safetensors file"),
        (Vec::new(), "not a whole safetensors file"),
        (std::fs::read(test_file("pytorch/gaussian.safetensors")).unwrap(), "no trpo policy"),
        (edited(&whole, r#"version\":1"#, r#"version\":3"#), "its format version is 3"),
        (edited(&whole, r#"shape\":[4,8]"#, r#"shape\":[4,9]"#), "its graph is damaged"),
        (edited(&whole, r#"shape":[4,8]"#, r#"shape":[8,4]"#), "in shape [4, 8]"),
        (edited(&whole, r#"Discrete\":2"#, r#"Discrete\":3"#), "does not fit its spaces"),
    ] {
        sandbox.write("broken", bytes);
        sandbox.assert_refused("eval broken", 1, cause);
        sandbox.assert_refused("export broken --onnx a.onnx", 1, "broken: ");
    }
}

#[test]
fn any_changed_byte_of_a_policy_file_is_refused() {
    let path = Sandbox::new("changed-byte").0.join("policy");
    own_trainer(&drift(true), 1).policy().unwrap().save(&path).unwrap();
    let whole = std::fs::read(&path).unwrap();
    for index in 0..whole.len() {
        let mut bytes = whole.clone();
        bytes[index] ^= 1 << (index % 8);
        std::fs::write(&path, bytes).unwrap();
        assert!(TrainedPolicy::load(&path).is_err(), "byte {index}");
    }
    let mut bytes = whole;
    let end = bytes.len();
    bytes[end - 100..].fill(0);
    std::fs::write(&path, bytes).unwrap();
    assert!(TrainedPolicy::load(&path).unwrap_err().to_string().contains("it is damaged"));
}

#[test]
fn a_format_1_run_keeps_the_best_policy_that_only_its_file_has() {
    let sandbox = Sandbox::new("format-1-best");
    sandbox.copy_run(test_file("format-1-runs/beta-vine"), "a");
    // Its evaluations play the episodes of seed 4, where its next policy does worse.
    let score =
        |policy: &str| sandbox.json(&format!("eval a/{policy}.safetensors --seed 4"))["mean_return"].as_f64();
    let best = score("best");
    let result = sandbox.json("resume a --steps 16k");
    assert!(score("policy") < best && score("best") == best && result["best_eval_return"].as_f64() == best);
}
