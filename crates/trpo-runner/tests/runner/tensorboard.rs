use crate::fixtures::Sandbox;

#[test]
#[ignore = "needs python3 with tests/readers/requirements.txt"]
fn tensorboard_reads_every_metric_once() {
    let sandbox = Sandbox::new("tensorboard");
    sandbox.json("train --steps 4k --set eval.every=4k --device cpu --out a");
    // As if it had been killed with two iterations logged beyond its checkpoint.
    let checkpoint = sandbox.bytes("a/checkpoint.bin");
    sandbox.json("resume a --steps 8k");
    sandbox.write("a/checkpoint.bin", checkpoint);
    sandbox.json("resume a --steps 12k");

    let (scalars, metrics) = (sandbox.python("read_events.py", &["a"]), sandbox.metrics("a"));
    assert_eq!(metrics.len(), 6);
    for tag in ["return", "eval_return", "kl", "improvement", "backtracks", "entropy", "explained_variance"] {
        let point = |line: &serde_json::Value| Some((line["steps"].as_u64()?, line[tag].as_f64()? as f32));
        let read: Vec<(u64, f32)> = serde_json::from_value(scalars[tag].clone()).unwrap();
        assert_eq!(read, metrics.iter().filter_map(point).collect::<Vec<_>>(), "{tag}");
    }
}
