//! Exported models, checked by ONNX's own checker and run by onnxruntime.

use rand::{RngExt, SeedableRng};
use serde_json::json;
use trpo::InstructionSet;
use trpo_cpu::Evaluator;
use trpo_env::{Environment, Error, Factory, Outcome, Space, Spec, Stream};
use trpo_graph::{Binary, Builder, Id, OnnxPort, OnnxType, ROWS, Reduction, Unary};
use trpo_runner::{Device, Settings, TrainedPolicy, Trainer};

use crate::fixtures::Sandbox;
use crate::own_run::{drift, own_trainer};

/// The largest difference between onnxruntime's results and ours, and the type of its results.
fn compare(sandbox: &Sandbox, rows: &[Vec<f32>], ours: &[f32]) -> (f32, String) {
    sandbox.write("rows.json", json!(rows).to_string());
    let result = sandbox.python("run_onnx.py", &["model.onnx", "rows.json"]);
    let mut worst = 0.0_f32;
    for way in ["together", "one_by_one"] {
        let theirs: Vec<f32> = serde_json::from_value(result[way].clone()).unwrap();
        assert!(theirs.len() == ours.len() && ours.iter().all(|x| x.is_finite()));
        worst = theirs.iter().zip(ours).fold(worst, |worst, (a, b)| worst.max((a - b).abs()));
    }
    (worst, result["type"].as_str().unwrap().to_owned())
}

/// On raw observations from small ones to ones that the normaliser clips.
fn check_policy(sandbox: &Sandbox, policy: &TrainedPolicy, expected_type: &str) {
    let (mut rng, mut actor) = (Stream::seed_from_u64(0), policy.actor().unwrap());
    let mut row = |scale: f32| {
        (0..policy.spec().observation.size()).map(|_| scale * rng.random_range(-1.0..1.0)).collect()
    };
    let rows: Vec<Vec<f32>> = (0..300).map(|index| row([0.05, 1.0, 100.0][index % 3])).collect();
    let ours: Vec<f32> = rows.iter().flat_map(|row| actor.act(row).unwrap().to_vec()).collect();
    let (error, found_type) = compare(sandbox, &rows, &ours);
    println!("{}: {error:e}", policy.env().id);
    assert!(error <= 1e-5 && ours.iter().any(|&action| action != ours[0]), "{}: {error}", policy.env().id);
    assert_eq!(found_type, expected_type);
}

#[test]
#[ignore = "needs python3 with .ci/requirements.txt"]
fn built_in_policies_act_as_ours() {
    let sandbox = Sandbox::new("onnx");
    let (index, rows) = ("tensor(int64) ['batch']", "tensor(float) ['batch', 1]");
    for (number, (run, expected_type)) in [
        ("cartpole", index),
        ("acrobot", index),
        ("pendulum --steps 100k", rows),
        ("pendulum --set rollout.normalize=false --set policy.activation=gelu", rows),
        ("mountaincarcontinuous --set policy.activation=silu", rows),
    ]
    .into_iter()
    .enumerate()
    {
        sandbox.json(&format!("train {run} --set steps=20k --device cpu --out {number}"));
        assert_eq!(sandbox.run(&format!("export {number} --onnx model.onnx")).status, 0);
        check_policy(
            &sandbox,
            &TrainedPolicy::load(sandbox.0.join(number.to_string())).unwrap(),
            expected_type,
        );
    }
}

/// Pays for copying the observation into actions with every kind of bounds.
struct Bounded(f32);

impl Environment for Bounded {
    fn spec(&self) -> Spec {
        let (low, high) =
            (vec![0.0, 5.0, f32::NEG_INFINITY, f32::MIN], vec![0.1, f32::INFINITY, -2.0, f32::MAX]);
        Spec::new(Space::unbounded(1), Space::bounded(low, high), 1)
    }

    fn reset(&mut self, stream: &mut Stream, observation: &mut [f32]) -> Result<(), Error> {
        self.0 = stream.random_range(-1.0..1.0);
        observation[0] = self.0;
        Ok(())
    }

    fn step(&mut self, action: &[f32], _: &mut Stream, _: &mut [f32]) -> Result<Outcome, Error> {
        Ok(Outcome { reward: f64::from(self.0 * action.iter().sum::<f32>()), ..Outcome::default() })
    }
}

#[test]
#[ignore = "needs python3 with .ci/requirements.txt"]
fn own_modules_and_any_bounds_act_as_ours() {
    let sandbox = Sandbox::new("onnx-own");
    let settings = Settings { steps: 40_000, device: Some(Device::Cpu), ..Settings::default() };
    let bounded = Trainer::new(&Factory::new("Bounded", || Bounded(0.0)).unwrap(), settings).unwrap();
    for (mut trainer, expected_type) in
        [(own_trainer(&drift(true), 20), "tensor(int64) ['batch']"), (bounded, "tensor(float) ['batch', 4]")]
    {
        trainer.train(&mut []).unwrap();
        let policy = trainer.policy().unwrap();
        policy.export_onnx(sandbox.0.join("model.onnx")).unwrap();
        check_policy(&sandbox, &policy, expected_type);
    }
}

/// Every primitive, side by side, of rows of four values between 0 and 1.
fn every_primitive(b: &mut Builder, x: Id) -> Id {
    let mut parts: Vec<Id> = Unary::ALL.iter().map(|&function| b.unary(function, x)).collect();
    let first = b.slice(x, 1, 0..1);
    parts.extend(Binary::ALL.iter().map(|&function| b.binary(function, x, first)));
    parts.extend([Reduction::Sum, Reduction::Max].map(|reduction| b.reduce(reduction, x, 1)));
    let larger = b.binary(Binary::Greater, x, first);
    parts.push(b.select(larger, parts[0], first));
    let (cube, matrix) = (b.reshape(x, &[ROWS, 2, 2]), b.constant(&[1.0, 2.0, 3.0, 4.0], &[2, 2]));
    let turned = b.permute(cube, &[0, 2, 1]);
    let pairs = b.reshape(turned, &[2 * ROWS, 2]);
    let (product, fixed) = (b.matmul(pairs, matrix), b.full(0.5, &[2 * ROWS, 1]));
    let joined = b.concat(&[product, fixed], 1);
    parts.push(b.reshape(joined, &[ROWS, 6]));
    b.concat(&parts, 1)
}

#[test]
#[ignore = "needs python3 with .ci/requirements.txt"]
fn every_primitive_exports() {
    let [exported, compiled] = [false, true].map(|takes_theta| {
        let mut b = Builder::default();
        takes_theta.then(|| b.input(&[1]));
        let x = b.input(&[ROWS, 4]);
        let y = every_primitive(&mut b, x);
        b.finish(&[y])
    });
    let (sandbox, mut rng) = (Sandbox::new("onnx-primitives"), Stream::seed_from_u64(0));
    let port =
        |name: &str, width| [OnnxPort { name: name.into(), shape: vec![width], element: OnnxType::Float }];
    sandbox.write(
        "model.onnx",
        exported.to_onnx(&port("observation", 4), &port("action", exported.output_shape(0)[1])),
    );
    let rows: Vec<Vec<f32>> = (0..20).map(|_| (0..4).map(|_| rng.random_range(0.1..0.9)).collect()).collect();
    let mut ours = vec![0.0; rows.len() * compiled.output_shape(0)[1]];
    Evaluator::compile(&compiled, &[0.0], 1, InstructionSet::default())
        .unwrap()
        .run(&rows.concat(), &mut ours);
    assert!(compare(&sandbox, &rows, &ours).0 <= 1e-5);
}
