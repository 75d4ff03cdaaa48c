//! Recurrent policies against Burn's own autodiff through a plain loop, and what they cost.

use burn::nn::conv::Conv2dConfig;
use burn::nn::{LayerNormConfig, Linear};
use burn::prelude::*;
use burn::tensor::activation::{softmax, tanh};
use trpo::{
    Batch, CompiledPolicy, Distribution, Family, Fisher, MlpConfig, Objective, Observations, Packing,
    RecurrentPolicy, Senses, StepLayout, Surrogate, Terms, trace_recurrent_policy,
};

use crate::fixtures::*;

const STATE: usize = 8;
const LAYOUT: StepLayout = StepLayout { width: 12, observation: 0..3, state: 3..11, link: 11 };

/// From the observation's part, the state's part and the state, the next state.
type Mix = fn(Tensor<2>, Tensor<2>, Tensor<2>) -> Tensor<2>;

#[derive(Module, Debug)]
struct Cell {
    input: Linear,
    recurrent: Linear,
    head: Linear,
    #[module(skip)]
    mix: Mix,
}

impl Cell {
    fn new(mix: Mix) -> Self {
        Self {
            input: linear(3, STATE, 1),
            recurrent: linear(STATE, STATE, 2),
            head: linear(STATE, 2, 3),
            mix,
        }
    }
}

impl RecurrentPolicy for Cell {
    fn state_size(&self) -> usize {
        STATE
    }

    fn step(&self, observations: Tensor<2>, state: Tensor<2>) -> (Distribution, Tensor<2>) {
        let next = (self.mix)(self.input.forward(observations), self.recurrent.forward(state.clone()), state);
        let mean = self.head.forward(next.clone());
        (Distribution::gaussian(mean.clone(), mean.zeros_like()), next)
    }
}

const MIXES: &[(&str, Mix)] = &[
    ("plain", |x, h, _| tanh(x + h)),
    ("layer norm", |x, h, _| tanh(LayerNormConfig::new(STATE).init(&x.device()).forward(x + h))),
    ("no past", |x, h, _| tanh(x + h.zeros_like())),
    ("shift", |x, h, state| Tensor::cat(vec![state.narrow(1, 1, 7), tanh(x + h).narrow(1, 0, 1)], 1)),
    ("attention", |x, h, _| {
        let [x, h] = [x, h].map(|part| part.reshape([0, 2, 4]));
        tanh(softmax(x.clone().matmul(h.clone().swap_dims(1, 2)), 2).matmul(h + x).flatten(1, 2))
    }),
    ("halves as rows", |x, h, _| tanh(x.reshape([-1, 4]) * h.reshape([-1, 4]) + 0.3).reshape([-1, 8])),
    ("rows last", |x, h, _| tanh(x.transpose() + h.transpose()).transpose()),
    ("convolution", |x, h, _| {
        let mut layer =
            Conv2dConfig::new([1, 2], [1, 2]).with_stride([1, 2]).with_bias(false).init(&x.device());
        let filters = matrix(&random(4, 7), 2).reshape([2, 1, 1, 2]).to_device(&x.device());
        layer.weight = burn::module::Param::initialized(Default::default(), filters);
        tanh(layer.forward(h.reshape([0, 1, 2, 4])).flatten(1, 3) + x)
    }),
];

/// Rows with whole-numbered observations, so that they can be packed, and a new episode now and then.
fn steps(count: usize) -> Vec<f32> {
    let mut values = random(count * LAYOUT.width, 1);
    for row in values.chunks_mut(LAYOUT.width) {
        row[0] = f32::from(row[0] > 0.0);
        row[LAYOUT.link] = f32::from(row[LAYOUT.link] > -0.8);
    }
    values
}

/// The gradient of the mean of A · log π over these sequences.
fn by_a_loop(cell: &Cell, length: usize, samples: &Samples, sequences: &[usize]) -> Vec<f32> {
    let cell = cell.clone().train();
    let row_of = |values: &[f32]| Tensor::from_inner(matrix(values, values.len()));
    let mut terms = Vec::new();
    for sequence in sequences {
        let mut carried = None;
        for step in (0..length).map(|t| (sequence * length + t) % samples.advantages.len()) {
            let row = &samples.observations[step * LAYOUT.width..];
            let state = carried.filter(|_| row[LAYOUT.link] == 1.0).unwrap_or(row_of(&row[LAYOUT.state]));
            let (distribution, next) = cell.step(row_of(&row[LAYOUT.observation]), state);
            terms.push(
                distribution.log_prob(row_of(&samples.actions[2 * step..][..2])) * samples.advantages[step],
            );
            carried = Some(next);
        }
    }
    let gradients = Tensor::cat(terms, 0).mean().backward();
    let of = |layer: &Linear| {
        let weight =
            layer.weight.grad(&gradients).map_or(vec![0.0; layer.weight.shape().num_elements()], values);
        [weight, layer.bias.as_ref().unwrap().grad(&gradients).map_or(vec![0.0; STATE], values)].concat()
    };
    [&cell.input, &cell.recurrent, &cell.head].map(of).concat()
}

fn check(name: &str, mix: Mix, length: usize, rows: usize) {
    let cell = Cell::new(mix);
    let samples = Samples { observations: steps(rows), ..Samples::new(rows) };
    let sequences = rows.div_ceil(length);
    let picked = [sequences - 1, 0];
    let gradient = by_a_loop(&cell, length, &samples, &Vec::from_iter(0..sequences));
    let of_picked = by_a_loop(&cell, length, &samples, &picked);

    let packing = Packing::new(LAYOUT.width, |index| index == 0);
    let mut bytes = vec![0; rows * packing.row_bytes()];
    for (row, bytes) in samples.observations.chunks(LAYOUT.width).zip(bytes.chunks_mut(packing.row_bytes())) {
        packing.pack(row, bytes);
    }
    let packed = packing.rows(bytes);

    let (step, family, theta) = trace_recurrent_policy(&cell, 3).unwrap();
    let v = random(theta.len(), 6).into();
    for engine in engines() {
        let network = LAYOUT.unroll(&step, length).unwrap();
        let policy = CompiledPolicy::from_traced(&engine, network, family.clone(), theta.clone()).unwrap();
        for observations in [Observations::from(&samples.observations), (&packed).into()] {
            let context = format!("{name}, {rows} rows by {length}, {engine:?}");
            let assert_close = |what: &str, found: trpo::Vector, expected: &[f32]| {
                let error = relative_error(&found.to_vec().unwrap(), expected);
                assert!(error < 1e-4, "{context}: the {what} is off by {error}");
            };
            let batch = Batch::new(observations, &samples.actions, &samples.advantages);
            let surrogate = Surrogate::new(&policy, &batch).unwrap();
            assert_close("gradient", surrogate.gradient().clone(), &gradient);
            let objective = Objective::new(&surrogate, Terms::gain, 0.0).unwrap();
            assert_close(
                "minibatch's gradient",
                objective.gradient(policy.parameters(), &picked).unwrap(),
                &of_picked,
            );

            let fisher = Fisher::new(&policy, observations, 0.0).unwrap();
            let product = fisher.product(&v).unwrap();
            let [above, below] =
                [2e-3, -2e-3].map(|h| surrogate.measure(&policy.parameters().plus(h, &v)).unwrap().kl);
            let ratio = (above + below) / 4e-6 / product.dot(&v).read().unwrap();
            assert!((ratio - 1.0).abs() < 0.02, "{context}: KL curves {ratio} times as much as F");
            assert_close("literal product", fisher.literal_product(&v).unwrap(), &product.to_vec().unwrap());
        }
    }
}

#[test]
fn gradients_and_fisher_products_run_through_every_kind_of_cell() {
    MIXES.iter().for_each(|&(name, mix)| check(name, mix, 6, 70));
}

#[test]
fn sequences_of_any_length_in_batches_of_any_size() {
    for (length, rows) in [(1, 70), (2, 3), (16, 5), (16, 200), (40, 120), (64, 200), (131, 270)] {
        check("plain", MIXES[0].1, length, rows);
    }
}

#[test]
fn a_detached_state_is_refused() {
    let cell = Cell::new(|x, h, state| tanh(x + h + state.detach()));
    let error = trace_recurrent_policy(&cell, 3).unwrap_err().to_string();
    assert!(error.contains("`state` is not its true derivative, as happens with detach()"), "{error}");
}

#[test]
fn graphs_do_not_grow_with_the_length_of_sequences() {
    let device = Device::flex();
    let rng = &mut rng(0);
    let senses = Senses::new(3).with_memory(STATE, rng, &device);
    let module = MlpConfig::default().init_policy(senses, &Family::Categorical { choices: 2 }, rng, &device);
    let (step, ..) = trace_recurrent_policy(&module, 3).unwrap();
    let nodes = [16, 64, 256].map(|length| {
        let network = LAYOUT.unroll(&step, length).unwrap();
        let graph = network.graph();
        [graph, &graph.pullback(0).unwrap(), &graph.pushforward(0).unwrap()].map(|graph| graph.nodes().len())
    });
    assert_eq!(nodes, [nodes[0]; 3]);
}
