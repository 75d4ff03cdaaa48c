use trpo_runner::{Device, RunFolder, RunRecord, Settings, Trainer};

use crate::fixtures::Sandbox;

#[test]
#[ignore = "needs python3 with .ci/requirements.txt"]
fn tensorboard_reads_every_metric_once() {
    let sandbox = Sandbox::new("tensorboard");
    sandbox.json("train --steps 4k --set rollout.steps=256 --set eval.every=4k --device cpu --out a");
    // As if it had been killed with two iterations logged beyond its checkpoint.
    let checkpoint = sandbox.bytes("a/checkpoint.bin");
    sandbox.json("resume a --steps 8k");
    sandbox.write("a/checkpoint.bin", checkpoint);

    let read =
        sandbox.python("read_events.py", &["a", env!("CARGO_BIN_EXE_trpo"), "resume", "a", "--steps", "12k"]);
    let metrics = sandbox.metrics("a");
    assert!(metrics.len() == 6 && read["watching"] == read["afterwards"]);
    assert_eq!(read["ignoring_sessions"], read["afterwards"]);
    for tag in ["return", "eval_return", "kl", "improvement", "backtracks", "entropy", "explained_variance"] {
        let point = |line: &serde_json::Value| Some((line["steps"].as_u64()?, line[tag].as_f64()? as f32));
        let read: Vec<(u64, f32)> = serde_json::from_value(read["watching"][tag].clone()).unwrap();
        assert_eq!(read, metrics.iter().filter_map(point).collect::<Vec<_>>(), "{tag}");
    }
}

#[test]
#[ignore = "needs python3 with .ci/requirements.txt"]
fn saved_copies_hold_every_event_once() {
    let sandbox = Sandbox::new("tensorboard-copies");
    let settings = Settings { device: Some(Device::Cpu), ..Settings::default() };
    let mut trainer = Trainer::new(&settings.env.built_in().unwrap(), settings).unwrap();
    let mut folder = RunFolder::create(sandbox.0.join("a"), &trainer).unwrap();
    for iterations in 1..=3 {
        trainer.set_total_steps(1024 * iterations).unwrap();
        trainer.train(&mut [&mut folder]).unwrap();
        folder.save(&trainer, sandbox.0.join("b")).unwrap();
        RunRecord::read(sandbox.0.join("a")).unwrap().save(sandbox.0.join("c")).unwrap();
    }
    let [own, copies @ ..] = ["a", "b", "c"].map(|run| sandbox.python("read_events.py", &[run, "true"]));
    assert!(
        own["ignoring_sessions"]["kl"].as_array().unwrap().len() == 3
            && copies.iter().all(|copy| *copy == own)
    );
}
