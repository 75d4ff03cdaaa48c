//! The compiled path, with every instruction set, against `f64` arithmetic and against Burn.

use burn::backend::ops::FloatTensorOps;
use burn::backend::{Dispatch, TensorMetadata};
use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::tensor::{Device, Tensor, TensorData};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use trpo_cpu::{Column, Evaluator, InstructionSet, Program};
use trpo_graph::shape::{row_axis, width, with_rows};
use trpo_graph::{Binary, Builder, Graph, Id, ROWS, Reduction, TracedModule, Unary};

fn column(values: &[f32], width: usize) -> Column {
    Column::from_rows(values.len() / width, width, 1, |row| &values[row * width..][..width])
}

fn apply(function: Unary, set: InstructionSet, values: &[f32]) -> Vec<f32> {
    let mut b = Builder::default();
    let x = b.input(&[ROWS, 1]);
    let y = b.unary(function, x);
    Program::compile(&b.finish(&[y]), set).unwrap().run(&[], &[&column(values, 1)]).columns[0].to_rows()
}

#[test]
fn every_function_keeps_its_error_bound() {
    let sweep = (-40_000..40_000).map(|i| (i as f32 / 4000.0).powi(3) * 0.085);
    let values: Vec<f32> =
        sweep.chain([f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 88.7, 89.0, 1e30, -1e30]).collect();
    for set in InstructionSet::available() {
        for &function in Unary::ALL {
            for (&x, found) in values.iter().zip(apply(function, set, &values)) {
                let expected = match function {
                    Unary::Tanh => f64::from(x).tanh() as f32,
                    Unary::Exp => f64::from(x).exp() as f32,
                    _ => function.apply(x),
                };
                let same = found == expected || (found.is_nan() && expected.is_nan());
                let close = expected.is_finite() && (found - expected).abs() <= 5e-7 * expected.abs();
                assert!(same || close, "{}: {function:?}({x}) = {found}, not {expected}", set.name());
            }
        }
    }
}

/// Grows a graph of (θ, rows) ↦ rows from operations drawn at random.
struct Grower {
    b: Builder,
    rng: Xoshiro256PlusPlus,
    theta: Id,
    /// Values of shape `[ROWS, n]`.
    values: Vec<Id>,
}

const PARAMETERS: usize = 12_000;

impl Grower {
    fn graph(seed: u64) -> Graph {
        let (mut b, mut rng) = (Builder::default(), Xoshiro256PlusPlus::seed_from_u64(seed));
        let (theta, rows) = (b.input(&[PARAMETERS]), b.input(&[ROWS, rng.random_range(1..20)]));
        let mut grower = Self { b, rng, theta, values: vec![rows] };
        for _ in 0..10 {
            let value = grower.grow();
            grower.values.push(value);
        }
        let (last, earlier) = (grower.values[10], grower.pick());
        let output = grower.b.concat(&[last, earlier], 1);
        grower.b.finish(&[output])
    }

    fn pick(&mut self) -> Id {
        *self.values[self.values.len().saturating_sub(3)..].choose(&mut self.rng).unwrap()
    }

    fn parameter(&mut self, shape: &[usize]) -> Id {
        let start = self.rng.random_range(0..=PARAMETERS - width(shape));
        let flat = self.b.slice(self.theta, 0, start..start + width(shape));
        self.b.reshape(flat, shape)
    }

    fn grow(&mut self) -> Id {
        let (x, other) = (self.pick(), self.pick());
        let n = self.b.shape(x)[1];
        let function = *[Binary::Add, Binary::Sub, Binary::Mul].choose(&mut self.rng).unwrap();
        match self.rng.random_range(0..11) {
            0..=2 if n <= 100 => {
                let m = *[1, 2, 7, 16, 33, 64, 100].choose(&mut self.rng).unwrap();
                let (product, bias) = (self.product(x, m), self.parameter(&[1, m]));
                let sum = self.b.binary(Binary::Add, product, bias);
                self.b.unary(Unary::Tanh, sum)
            }
            3 if self.b.shape(other)[1] == n => self.b.binary(function, x, other),
            3 | 4 => {
                let total = self.b.reduce(Reduction::Sum, other, 1);
                let total = self.b.unary(Unary::Sin, total);
                self.b.binary(function, x, total)
            }
            5 if n < 60 => {
                let shared = self.parameter(&[1, 3]);
                let mut parts = [x, other, self.b.expand(shared, &[ROWS, 3])];
                parts.shuffle(&mut self.rng);
                self.b.concat(&parts, 1)
            }
            6 if n.is_multiple_of(2) => {
                let split = self.b.reshape(x, &[ROWS, 2, n / 2]);
                let (turned, scale) = (self.b.permute(split, &[0, 2, 1]), self.parameter(&[1, 1, 2]));
                let scaled = self.b.binary(function, turned, scale);
                self.b.reshape(scaled, &[ROWS, n])
            }
            7 if n.is_multiple_of(2) && n <= 200 => {
                let halves = self.b.reshape(x, &[2 * ROWS, n / 2]);
                let product = self.product(halves, 5);
                self.b.reshape(product, &[ROWS, 10])
            }
            8 => {
                let (input, scale) = (self.b.slice(self.values[0], 1, 0..1), self.parameter(&[1, n]));
                let positive = self.b.binary_scalar(Binary::Greater, input, 0.0);
                self.b.select(positive, x, scale)
            }
            9 => self.b.unary(Unary::Sigmoid, x),
            _ => {
                let start = self.rng.random_range(0..n);
                self.b.slice(x, 1, start..n.min(start + 40))
            }
        }
    }

    /// x · W, in one of the three ways that a module can lay it out.
    fn product(&mut self, x: Id, m: usize) -> Id {
        let n = self.b.shape(x)[1];
        let (weights, stored_turned) = (self.parameter(&[n, m]), self.parameter(&[m, n]));
        let product = match self.rng.random_range(0..3) {
            0 => self.b.matmul(x, weights),
            1 => {
                let weights = self.b.permute(stored_turned, &[1, 0]);
                self.b.matmul(x, weights)
            }
            _ => {
                let turned = self.b.permute(x, &[1, 0]);
                let product = self.b.matmul(stored_turned, turned);
                self.b.permute(product, &[1, 0])
            }
        };
        if n > 8 { self.b.binary_scalar(Binary::Mul, product, 0.3) } else { product }
    }
}

fn on_burn(graph: &Graph, inputs: &[Vec<f32>], rows: usize) -> Vec<f32> {
    let device = Device::flex();
    let tensor = |(values, shape): (&Vec<f32>, &Vec<usize>)| {
        Dispatch::float_from_data(
            TensorData::new(values.clone(), with_rows(shape, rows)),
            device.as_dispatch(),
        )
    };
    let inputs = inputs.iter().zip(graph.inputs()).map(tensor).collect();
    let output = graph.replay::<Dispatch>(inputs, rows, device.as_dispatch()).remove(0);
    let length = output.shape().num_elements();
    Tensor::<1>::from_dispatch(Dispatch::float_reshape(output, [length].into())).into_data().iter().collect()
}

fn compiled(graph: &Graph, inputs: &[Vec<f32>], set: InstructionSet) -> Vec<f32> {
    let (per_row, shared): (Vec<_>, Vec<_>) =
        inputs.iter().zip(graph.inputs()).partition(|(_, s)| row_axis(s).is_some());
    let columns: Vec<Column> = per_row.iter().map(|(values, shape)| column(values, width(shape))).collect();
    let shared: Vec<&[f32]> = shared.iter().map(|(values, _)| &values[..]).collect();
    let mut outputs = Program::compile(graph, set).unwrap().run(&shared, &columns.iter().collect::<Vec<_>>());
    outputs.shared.pop().unwrap_or_else(|| outputs.columns[0].to_rows())
}

#[test]
fn random_graphs_and_their_derivatives_match_burn() {
    for seed in 0..150 {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let rows = *[1, 5, 64, 65, 200, 333].choose(&mut rng).unwrap();
        let forward = Grower::graph(seed);
        let backward = forward.pullback(0).unwrap();
        for graph in [&forward, &backward, &forward.pushforward(0).unwrap(), &backward.pullback(0).unwrap()] {
            let random = |shape: &Vec<usize>| {
                (0..with_rows(shape, rows).iter().product()).map(|_| rng.random_range(-1.0..1.0)).collect()
            };
            let inputs: Vec<Vec<f32>> = graph.inputs().iter().map(random).collect();
            let expected = on_burn(graph, &inputs, rows);
            let size = expected.iter().fold(1.0, |size: f32, x| size.max(x.abs()));
            for set in InstructionSet::available() {
                let mut results = vec![compiled(graph, &inputs, set)];
                for rows_at_once in [1, 16].into_iter().filter(|_| *graph == forward) {
                    let mut evaluator = Evaluator::compile(graph, &inputs[0], rows_at_once, set).unwrap();
                    evaluator.run(&inputs[1], results.push_mut(vec![0.0; expected.len()]));
                }
                for found in results {
                    let close = found.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= 2e-4 * size);
                    assert!(close && found.len() == expected.len(), "seed {seed}, {}:\n{graph}", set.name());
                }
            }
        }
    }
}

#[test]
fn an_evaluator_convolves_as_burn_does() {
    let (device, mut rng) = (Device::flex(), Xoshiro256PlusPlus::seed_from_u64(0));
    let (rows, height, width) = (21, 9, 13);
    let forward = |layer: &Conv2d, x: Tensor<2>| {
        let [rows, size] = x.dims();
        layer.forward(x.reshape([rows, size / (height * width), height, width])).flatten::<2>(1, 3)
    };
    // Fewer filters than a vector holds, exactly as many, and more.
    for (channels, filters, kernel, stride) in [
        (1, 1, [1, 1], [1, 1]),
        (3, 5, [3, 2], [2, 3]),
        (4, 16, [4, 4], [2, 2]),
        (2, 19, [2, 5], [3, 1]),
        (17, 70, [3, 3], [1, 2]),
    ] {
        let layer = Conv2dConfig::new([channels, filters], kernel).with_stride(stride).init(&device);
        let size = channels * height * width;
        let (traced, theta) = TracedModule::new(&layer, size, forward).unwrap();
        let images: Vec<f32> = (0..rows * size).map(|_| rng.random_range(-1.0..1.0)).collect();
        let tensor = Tensor::from_data(TensorData::new(images.clone(), [rows, size]), &device);
        let expected: Vec<f32> = forward(&layer, tensor).into_data().iter().collect();
        for set in InstructionSet::available() {
            for rows_at_once in [1, 16] {
                let mut found = vec![f32::NAN; expected.len()];
                Evaluator::compile(traced.graph(), &theta, rows_at_once, set)
                    .unwrap()
                    .run(&images, &mut found);
                let close = found.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= 1e-5);
                assert!(close, "{filters} filters, {rows_at_once} rows at once, {}", set.name());
            }
        }
    }
}

#[test]
fn padding_reaches_neither_sums_nor_maxima() {
    // Padding is zero, whose logarithm would spoil the sum and whose negation would win the maximum.
    let mut b = Builder::default();
    let x = b.input(&[ROWS, 1]);
    let (logs, negated) = (b.unary(Unary::Log, x), b.unary(Unary::Neg, x));
    let totals = [b.reduce(Reduction::Sum, logs, 0), b.reduce(Reduction::Max, negated, 0)];
    let graph = b.finish(&totals);
    for set in InstructionSet::available() {
        let values: Vec<f32> = (0..301).map(|i| 400.0 - i as f32).collect();
        let totals = Program::compile(&graph, set).unwrap().run(&[], &[&column(&values, 1)]).shared;
        assert!((totals[0][0] - values.iter().map(|x| x.ln()).sum::<f32>()).abs() < 1e-2);
        assert_eq!(totals[1], [-100.0]);
    }
}
