//! Each supported layer, on each engine, against the Jacobian from Burn's own first-order autodiff.

use burn::nn::{LayerNormConfig, RmsNormConfig};
use burn::prelude::*;
use burn::tensor::activation::*;
use trpo::{CompiledPolicy, Fisher, Surrogate};

use crate::fixtures::*;

type Filling = fn(Tensor<2>) -> Tensor<2>;

fn heads(x: Tensor<2>) -> Tensor<3> {
    x.reshape([0, 2, 4])
}

const FILLINGS: &[(&str, Filling)] = &[
    ("identity", |x| x),
    ("tanh", tanh),
    ("relu", relu),
    ("gelu", gelu),
    ("silu", silu),
    ("sigmoid", sigmoid),
    ("softmax", |x| softmax(x, 1)),
    ("log softmax", |x| log_softmax(x, 1)),
    ("layer norm", |x| LayerNormConfig::new(8).init(&x.device()).forward(x)),
    ("rms norm", |x| RmsNormConfig::new(8).init(&x.device()).forward(x)),
    ("residual sum", |x| x.clone() + tanh(x)),
    ("slices joined", |x| Tensor::cat(vec![tanh(x.clone().slice(s![.., 3..])), x.slice(s![.., 2..5])], 1)),
    ("stepped slices", |x| {
        Tensor::cat(vec![x.clone().slice(s![.., 1..;2]), tanh(x.slice(s![.., ..;-2]))], 1)
    }),
    ("slice assigned", |x| x.clone().slice_assign(s![.., 2..5], sigmoid(x.slice(s![.., 0..3])))),
    ("flip", |x| x.clone() * x.flip([1])),
    ("select", |x| x.clone().select(1, Tensor::from_data([7, 0, 1, 2, 2, 5, 4, 3], &x.device()))),
    ("repeat", |x| x.clone().narrow(1, 0, 4).repeat_dim(1, 2) * x.mean_dim(1).repeat_dim(1, 8)),
    ("leaky relu", |x| leaky_relu(x, 0.1)),
    ("elu", |x| elu(x, 1.0)),
    ("softplus", |x| softplus(x, 1.0)),
    ("mish", mish),
    ("log sigmoid", log_sigmoid),
    ("hard swish", |x| hard_swish(x * 4.0)),
    ("gelu by tanh", gelu_approximate),
    ("half power at zero", |x| relu(x).powf_scalar(1.5)),
    ("clamp", |x| x.clamp(-0.3, 0.4)),
    ("largest and smallest", |x| x.clone() - x.clone().max_dim(1) * x.min_dim(1)),
    ("larger of two", |x| x.clone().max_pair(x.flip([1]))),
    ("no kernel of their own", |x| x.clone().sin() + (x.abs() + 0.5).powf_scalar(0.3)),
    ("linear on three axes", |x| linear(4, 4, 9).to_device(&x.device()).forward(heads(x)).flatten(1, 2)),
    ("attention", |x| {
        let x = heads(x);
        softmax(x.clone().matmul(x.clone().swap_dims(1, 2)), 2).matmul(x).flatten(1, 2)
    }),
    ("integer arithmetic", |x| {
        x.clone().select(1, Tensor::arange(0..4, &x.device()) * 2).repeat_dim(1, 2) * x
    }),
    ("causal attention", |x| {
        let x = heads(x);
        let future = burn::nn::attention::generate_autoregressive_mask(x.dims()[0], 2, &x.device());
        softmax(x.clone().matmul(x.clone().swap_dims(1, 2)).mask_fill(future, -1e4), 2)
            .matmul(x)
            .flatten(1, 2)
    }),
    ("rows last", |x| {
        matrix(&random(64, 9), 8).to_device(&x.device()).matmul(x.transpose()).tanh().transpose()
    }),
];

/// The gradient of the surrogate and Fv, built up from each row's and each output's own gradient.
fn plain_computation(module: &Sandwich, samples: &Samples, v: &[f32]) -> (Vec<f32>, Vec<f32>) {
    let (module, rows) = (module.clone().train(), samples.advantages.len());
    let (mut gradient, mut product) = (vec![0.0; v.len()], vec![0.0; v.len()]);
    for (row, output) in (0..rows).flat_map(|row| [(row, 0), (row, 1)]) {
        let observation = Tensor::from_inner(matrix(&samples.observations[3 * row..][..3], 3));
        let mean = module.mean(observation).narrow(1, output, 1);
        let gradients = mean.clone().sum().backward();
        let of = |layer: &nn::Linear| {
            [
                values(layer.weight.grad(&gradients).unwrap()),
                values(layer.bias.as_ref().unwrap().grad(&gradients).unwrap()),
            ]
        };
        let jacobian = [of(&module.first), of(&module.head)].concat().concat();
        let score = (samples.actions[2 * row + output] - values(mean)[0]) * samples.advantages[row];
        let along_v: f32 = jacobian.iter().zip(v).map(|(j, v)| j * v).sum();
        for (k, j) in jacobian.iter().enumerate() {
            gradient[k] += j * score / rows as f32;
            product[k] += j * along_v / rows as f32;
        }
    }
    (gradient, product)
}

fn check(name: &str, filling: Filling, rows: usize) {
    let (module, samples, v) = (Sandwich::new(filling), Samples::new(rows), random(50, 6));
    let (gradient, product) = plain_computation(&module, &samples, &v);
    for engine in engines() {
        let policy =
            CompiledPolicy::new(&engine, &module, 3).unwrap_or_else(|error| panic!("{name}: {error}"));
        let (fisher, v) = (Fisher::new(&policy, &samples.observations, 0.0).unwrap(), v.clone().into());
        let results = [
            ("gradient", Surrogate::new(&policy, &samples.batch()).unwrap().gradient().clone(), &gradient),
            ("factored product", fisher.product(&v).unwrap(), &product),
            ("literal product", fisher.literal_product(&v).unwrap(), &product),
        ];
        for (what, found, expected) in results {
            let error = relative_error(&found.to_vec().unwrap(), expected);
            assert!(error < 2e-5, "{name}, {rows} rows, {engine:?}: the {what} is off by {error}");
        }
    }
}

#[test]
fn every_layer() {
    FILLINGS.iter().for_each(|&(name, filling)| check(name, filling, 70));
}

#[test]
fn row_counts_that_no_tile_divides() {
    [1, 63, 129, 8195].into_iter().for_each(|rows| check("tanh", tanh, rows));
}
