use crate::fixtures::Sandbox;

#[test]
#[ignore = "needs python3 with .ci/requirements.txt"]
fn tensorboard_reads_every_metric_once() {
    let sandbox = Sandbox::new("tensorboard");
    sandbox.json("train --steps 4k --set eval.every=4k --device cpu --out a");
    // As if it had been killed with two iterations logged beyond its checkpoint.
    let checkpoint = sandbox.bytes("a/checkpoint.bin");
    sandbox.json("resume a --steps 8k");
    sandbox.write("a/checkpoint.bin", checkpoint);

    let read =
        sandbox.python("read_events.py", &["a", env!("CARGO_BIN_EXE_trpo"), "resume", "a", "--steps", "12k"]);
    let metrics = sandbox.metrics("a");
    assert!(metrics.len() == 6 && read["watching"] == read["afterwards"]);
    for tag in ["return", "eval_return", "kl", "improvement", "backtracks", "entropy", "explained_variance"] {
        let point = |line: &serde_json::Value| Some((line["steps"].as_u64()?, line[tag].as_f64()? as f32));
        let read: Vec<(u64, f32)> = serde_json::from_value(read["watching"][tag].clone()).unwrap();
        assert_eq!(read, metrics.iter().filter_map(point).collect::<Vec<_>>(), "{tag}");
    }
}
