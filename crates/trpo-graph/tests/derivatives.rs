//! Walks the table of operations, checking two derivatives of each against central differences.

use burn::backend::Dispatch;
use burn::tensor::activation::softmax;
use burn::tensor::{Device, Tensor, TensorData};
use trpo_graph::{Binary, Builder, Graph, Op, ROWS, Unary, trace};

const X: [f32; 4] = [0.2, 0.35, 0.6, 0.75];
const U: [f32; 4] = [0.7, -1.1, 0.4, 1.3];
const V: [f32; 4] = [-0.6, 0.9, 1.0, 0.5];

/// Runs a graph whose inputs and output are each one row of four values.
fn run(graph: &Graph, inputs: &[[f32; 4]]) -> Vec<f32> {
    let device = Device::flex();
    let tensor = |row: &[f32; 4]| Tensor::<2>::from_data(TensorData::new(row.to_vec(), [1, 4]), &device);
    let inputs = inputs.iter().map(|row| tensor(row).into_dispatch()).collect();
    let output = graph.replay::<Dispatch>(inputs, 1, device.as_dispatch()).remove(0);
    Tensor::<2>::from_dispatch(output).into_data().iter().collect()
}

fn difference_along_v(f: impl Fn([f32; 4]) -> Vec<f32>) -> Vec<f32> {
    let [above, below] = [2e-3, -2e-3].map(|h| f(std::array::from_fn(|i| X[i] + h * V[i])));
    above.iter().zip(below).map(|(above, below)| (above - below) / 4e-3).collect()
}

fn check_two_derivatives(name: &str, graph: &Graph) {
    let assert_close = |found: Vec<f32>, expected: Vec<f32>| {
        let close = found.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= 2e-3 * (1.0 + b.abs()));
        assert!(close, "{name}: {found:?} against {expected:?}");
    };
    assert_close(run(&graph.pushforward(0).unwrap(), &[X, V]), difference_along_v(|x| run(graph, &[x])));
    let gradient = graph.pullback(0).unwrap();
    assert_close(
        run(&gradient.pullback(0).unwrap(), &[X, U, V]),
        difference_along_v(|x| run(&gradient, &[x, U])),
    );
}

#[test]
fn every_function_of_one_element() {
    for &function in Unary::ALL {
        let mut b = Builder::default();
        let x = b.input(&[ROWS, 4]);
        let y = b.unary(function, x);
        let graph = b.finish(&[y]);
        for (found, x) in run(&graph, &[X]).into_iter().zip(X) {
            assert!((found - function.apply(x)).abs() < 1e-5, "{function:?}({x}) = {found}");
        }
        check_two_derivatives(&format!("{function:?}"), &graph);
    }
}

#[test]
fn every_function_of_two_elements() {
    for &function in Binary::ALL {
        let mut b = Builder::default();
        let x = b.input(&[ROWS, 4]);
        let other = b.unary(Unary::Cos, x);
        let y = b.binary(function, x, other);
        check_two_derivatives(&format!("{function:?}"), &b.finish(&[y]));
    }
}

#[test]
fn products_sums_and_movements() {
    let graph = trace(&[&[ROWS, 4]], |inputs| {
        let x = inputs.get::<2>(0);
        let square = x.clone().reshape([ROWS, 2, 2]);
        let product = square.clone().matmul(square.swap_dims(1, 2)).reshape([ROWS, 4]);
        let halves =
            vec![x.clone().narrow(1, 2, 2).powf_scalar(-1.5), x.clone().narrow(1, 0, 2).clamp_min(0.3)];
        vec![softmax(product * 3.0, 1) * Tensor::cat(halves, 1) + x.max_dim(1).square()]
    });
    check_two_derivatives("mixture", &graph.unwrap());
}

#[test]
fn backward_passes_share_the_forward_tanh() {
    let graph = trace(&[&[ROWS, 4]], |inputs| vec![inputs.get::<2>(0).tanh()]).unwrap();
    let twice = graph.pullback(0).unwrap().pullback(0).unwrap();
    assert_eq!(twice.nodes().iter().filter(|node| node.op == Op::Unary(Unary::Tanh)).count(), 1, "{twice}");
}

#[test]
fn more_traces_than_burn_has_capture_devices() {
    for _ in 0..66_000 {
        assert!(trace(&[&[1]], |inputs| vec![inputs.get::<1>(0)]).is_ok());
    }
}
