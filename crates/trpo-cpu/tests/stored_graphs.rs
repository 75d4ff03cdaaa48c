//! A stored graph is refused, or it compiles and runs at a cost in proportion to what it holds.

use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::nn::{Linear, LinearConfig};
use burn::prelude::*;
use burn::tensor::activation::{relu, softmax, tanh};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::{Value, json};
use trpo_cpu::{Column, Evaluator, InstructionSet, Program};
use trpo_graph::{Binary, Builder, Error, Op, ROWS, TracedModule, Unary};

/// A module with every kind of operation.
fn specimen() -> TracedModule {
    let device = Device::flex();
    let layers = (Conv2dConfig::new([1, 2], [2, 2]).init(&device), LinearConfig::new(8, 4).init(&device));
    let forward = |(convolution, linear): &(Conv2d, Linear), x: Tensor<2>| {
        let features = relu(convolution.forward(x.clone().reshape([0, 1, 3, 3]))).flatten(1, 3);
        let offsets = Tensor::<2>::from_data([[0.1, 0.2, 0.3, 0.4]], &x.device());
        let shared = linear.bias.as_ref().unwrap().val().expand([x.dims()[0], 4]);
        Tensor::cat(vec![softmax(linear.forward(features) + offsets, 1), tanh(x.narrow(1, 2, 3)), shared], 1)
    };
    TracedModule::new(&layers, 9, forward).unwrap().0
}

fn load(outline: Value, constants: Vec<Vec<f32>>) -> Result<TracedModule, Error> {
    let outline = serde_json::from_value(outline).map_err(|cause| Error::Damaged(cause.to_string()))?;
    TracedModule::from_parts(outline, constants)
}

fn reloaded(module: &TracedModule) -> Result<TracedModule, Error> {
    let (outline, constants) = module.to_parts();
    load(json!(outline), constants)
}

/// Acts with it in both sizes of tile, and takes its gradient.
fn run(module: &TracedModule) {
    let graph = module.graph();
    let set = InstructionSet::default();
    let theta = vec![0.5; module.parameter_count()];
    let rows = vec![0.25; 3 * module.input_width()];
    let [one, many] = [1, 16].map(|rows_at_once| {
        let mut output = vec![0.0; 3 * module.output_width()];
        Evaluator::compile(graph, &theta, rows_at_once, set).unwrap().run(&rows, &mut output);
        output
    });
    let agree = |(a, b): (&f32, &f32)| !a.is_finite() || (a - b).abs() <= 1e-3 * (1.0 + a.abs());
    assert!(one.iter().zip(&many).all(agree), "{one:?} against {many:?}\n{graph}");

    let [rows, cotangents] = [&rows, &one]
        .map(|values| Column::from_rows(1, values.len() / 3, 1, |_| &values[..values.len() / 3]));
    if let Ok(program) = graph.pullback(0).and_then(|pullback| Program::compile(&pullback, set)) {
        assert_eq!(program.run(&[&theta], &[&rows, &cotangents]).shared[0].len(), theta.len());
    }
}

/// The JSON pointer of every value within this one.
fn places(value: &Value, path: &str) -> Vec<String> {
    let within = |key: String, value| places(value, &format!("{path}/{key}"));
    let inner: Vec<String> = match value {
        Value::Array(items) => {
            items.iter().enumerate().flat_map(|(i, item)| within(i.to_string(), item)).collect()
        }
        Value::Object(fields) => fields.iter().flat_map(|(key, item)| within(key.clone(), item)).collect(),
        _ => Vec::new(),
    };
    [vec![path.to_owned()], inner].concat()
}

#[derive(Clone, Debug)]
enum Mutation {
    /// Sets one number.
    Set(Index, usize),
    /// Sets every number that is equal to one of them, which tends to keep shapes consistent.
    SetAll(Index, usize),
    /// Gives a node another's operation, operands or shape.
    Borrow(Index, Index, &'static str),
    /// Removes any value's last element, or else repeats it.
    Resize(Index, bool),
    /// Makes another node the output.
    Output(Index),
}

impl Mutation {
    fn any() -> impl Strategy<Value = Self> {
        let edges = vec![ROWS - 1, ROWS, 2 * ROWS, ROWS * ROWS, 1 << 28, 1 << 32, usize::MAX / 2, usize::MAX];
        let number = || prop_oneof![3 => 0..40_usize, 1 => select(edges.clone())];
        let index = any::<Index>;
        prop_oneof![
            (index(), number()).prop_map(|(place, number)| Self::Set(place, number)),
            (index(), number()).prop_map(|(place, number)| Self::SetAll(place, number)),
            (index(), index(), select(vec!["op", "operands", "shape"]))
                .prop_map(|(a, b, key)| Self::Borrow(a, b, key)),
            (index(), any::<bool>()).prop_map(|(place, shrink)| Self::Resize(place, shrink)),
            index().prop_map(Self::Output),
        ]
    }

    fn apply(&self, outline: &mut Value) {
        let such = |is: fn(&Value) -> bool| {
            Vec::from_iter(
                places(outline, "").into_iter().filter(|place| outline.pointer(place).is_some_and(is)),
            )
        };
        let (numbers, lists) = (such(Value::is_number), such(Value::is_array));
        let nodes = outline["nodes"].as_array().map_or(0, Vec::len);
        match *self {
            Self::Set(place, number) => {
                *outline.pointer_mut(place.get(&numbers).as_str()).unwrap() = json!(number)
            }
            Self::SetAll(place, number) => {
                let old = outline.pointer(place.get(&numbers).as_str()).cloned();
                for place in numbers.iter().filter(|place| !place.contains("operands")) {
                    if outline.pointer(place) == old.as_ref() {
                        *outline.pointer_mut(place).unwrap() = json!(number);
                    }
                }
            }
            Self::Borrow(to, from, key) => {
                outline["nodes"][to.index(nodes)][key] = outline["nodes"][from.index(nodes)][key].clone();
            }
            Self::Resize(place, shrink) => {
                let list =
                    outline.pointer_mut(place.get(&lists).as_str()).and_then(Value::as_array_mut).unwrap();
                let last = list.pop().filter(|_| !shrink);
                list.extend([last.clone(), last].into_iter().flatten());
            }
            Self::Output(node) => outline["output"] = json!(node.index(nodes)),
        }
    }
}

#[test]
fn a_graph_comes_back_as_it_was_stored() {
    let module = specimen();
    assert_eq!(reloaded(&module).unwrap(), module);
    run(&module);
}

#[test]
fn a_mutated_graph_is_refused_or_runs() {
    let (outline, constants) = specimen().to_parts();
    let config = ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let accepted = std::cell::Cell::new(0);
    let property = |mutations: Vec<Mutation>| {
        let mut outline = json!(outline);
        mutations.iter().for_each(|mutation| mutation.apply(&mut outline));
        if let Ok(module) = load(outline, constants.clone()) {
            prop_assert_eq!(&reloaded(&module)?, &module);
            run(&module);
            accepted.set(accepted.get() + 1);
        }
        Ok(())
    };
    TestRunner::new(config).run(&prop::collection::vec(Mutation::any(), 1..4), property).unwrap();
    assert!((100..2000).contains(&accepted.get()), "{} were accepted", accepted.get());
}

/// A stored graph of one parameter and rows of `inputs` values. Each node is given as its operation, its operands
/// and its shape. Node 0 is θ, node 1 the rows, node 2 their first value, and the last node is the output.
fn stored(inputs: usize, nodes: &[(Op, Vec<usize>, Vec<usize>)]) -> Result<TracedModule, Error> {
    let first = [
        (Op::Input(0), vec![], vec![1]),
        (Op::Input(1), vec![], vec![ROWS, inputs]),
        (Op::Slice { axis: 1, start: 0 }, vec![1], vec![ROWS, 1]),
    ];
    let node = |(op, operands, shape): &(_, _, _)| json!({ "op": op, "operands": operands, "shape": shape });
    let outline = json!({
        "inputs": [[1], [ROWS, inputs]],
        "nodes": Vec::from_iter(first.iter().chain(nodes).map(node)),
        "output": 2 + nodes.len(),
        "parameters": [{ "name": "w", "shape": [1], "range": { "start": 0, "end": 1 }, "paths": ["w"] }],
    });
    load(outline, Vec::new())
}

/// Spreads a value over `shape`, takes its sine `times` times, and gives the first result.
fn spread(shape: &[usize], times: usize) -> Result<TracedModule, Error> {
    let mut nodes = vec![
        (Op::Reshape, vec![2], [vec![ROWS], vec![1; shape.len()]].concat()),
        (Op::Expand, vec![3], [&[ROWS], shape].concat()),
    ];
    nodes.extend((0..times).map(|k| (Op::Unary(Unary::Sin), vec![4 + k], [&[ROWS], shape].concat())));
    nodes.push((Op::Reshape, vec![4 + times], vec![ROWS, shape.iter().product()]));
    nodes.push((Op::Slice { axis: 1, start: 0 }, vec![5 + times], vec![ROWS, 1]));
    stored(4, &nodes)
}

#[test]
fn a_graph_out_of_proportion_is_refused() {
    run(&spread(&[10, 10], 3).unwrap());
    let side = 1 << 11;
    let product = [
        (Op::Reshape, vec![0], vec![1, 1]),
        (Op::Expand, vec![3], vec![side, side]),
        (Op::Expand, vec![2], vec![ROWS, side]),
        (Op::Matmul, vec![4, 4], vec![side, side]),
        (Op::Matmul, vec![5, 6], vec![ROWS, side]),
    ];
    let wide_state = [(Op::Unary(Unary::Sin), vec![1], vec![ROWS, 1 << 22])];
    for (name, result) in [
        ("one wide node", spread(&[1 << 28], 1)),
        ("many fairly wide nodes", spread(&[1 << 20], 40)),
        ("long leading axes", spread(&[1 << 13, 1 << 13, 2], 1)),
        ("a deep product", stored(4, &product)),
        ("a wide state", stored(1 << 22, &wide_state)),
        ("a wide input", stored(1 << 31, &[])),
    ] {
        assert!(matches!(result, Err(Error::TooLarge { .. })), "{name}: {:?}", result.err());
    }
    assert!(matches!(spread(&[1; 1000], 1), Err(Error::Damaged(_))));
}

#[test]
fn a_length_that_stands_for_rows_is_refused_elsewhere() {
    let nodes = [
        (Op::Reshape, vec![0], vec![1, 1]),
        (Op::Expand, vec![3], vec![ROWS + 1, 1]),
        (Op::Slice { axis: 0, start: 0 }, vec![4], vec![ROWS, 1]),
    ];
    assert!(stored(4, &nodes).unwrap_err().to_string().contains("65,521"));
}

#[test]
fn nested_concatenations_do_not_multiply_when_a_graph_is_rebuilt() {
    let mut nodes = Vec::from_iter((0..20).map(|k| (Op::Concat(1), vec![2 + k; 2], vec![ROWS, 2 << k])));
    nodes.push((Op::Binary(Binary::Mul), vec![22, 22], vec![ROWS, 1 << 20]));
    nodes.push((Op::Slice { axis: 1, start: 0 }, vec![23], vec![ROWS, 1]));
    let module = stored(4, &nodes).unwrap();
    let mut b = Builder::default();
    let inputs = [0, 1].map(|index| b.input(&module.graph().inputs()[index]));
    let outputs = b.call(module.graph(), &inputs);
    let operands: usize = b.finish(&outputs).nodes().iter().map(|node| node.operands.len()).sum();
    assert!(operands < 5000, "{operands}");
}

#[test]
fn what_could_not_be_loaded_is_not_traced() {
    let layer = LinearConfig::new(4, 1).init(&Device::flex());
    let forward = |layer: &Linear, x: Tensor<2>| layer.forward(x).repeat_dim(1, 1 << 28).sum_dim(1);
    let error = TracedModule::new(&layer, 4, forward).unwrap_err().to_string();
    assert!(error.contains("out of proportion"), "{error}");
}

#[test]
fn large_honest_networks_are_traced_and_loaded() {
    let device = Device::flex();
    let layers = [3, 64].map(|channels| Conv2dConfig::new([channels, 64], [3, 3]).init(&device));
    let convolutions = TracedModule::new(&layers, 3 * 506 * 506, |layers, x| {
        let image = layers.iter().fold(x.reshape([0, 3, 506, 506]), |x, layer| relu(layer.forward(x)));
        image.flatten::<3>(2, 3).mean_dim(2).flatten(1, 2)
    });
    let layers = [1, 32, 32, 32].map(|inputs| LinearConfig::new(inputs, 32).init(&device));
    let attention = TracedModule::new(&layers, 400, |[embedding, layers @ ..], x| {
        let tokens = embedding.forward(x.unsqueeze_dim::<3>(2));
        let [queries, keys, values] = layers.each_ref().map(|layer| layer.forward(tokens.clone()));
        softmax(queries.matmul(keys.swap_dims(1, 2)), 2).matmul(values).mean_dim(1).flatten(1, 2)
    });
    let choices = 1 << 22;
    let one_hot = TracedModule::new(&LinearConfig::new(choices, 1).init(&device), 1, |layer, x| {
        let options = TensorData::new((0..choices).map(|option| option as f32).collect(), [1, choices]);
        let shape = [x.dims()[0], choices];
        let options = Tensor::<2>::from_data(options, &x.device()).expand(shape);
        layer.forward(x.expand(shape).equal(options).float())
    });
    for traced in [convolutions, attention, one_hot] {
        let (module, _) = traced.unwrap();
        assert!(reloaded(&module).unwrap() == module);
    }
}
