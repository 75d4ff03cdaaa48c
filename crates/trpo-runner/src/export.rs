//! A policy as one graph from raw observations to actions, for other runtimes.

use std::path::Path;

use burn::tensor::{Tensor, TensorData};
use trpo::Distribution;
use trpo_env::{Dtype, Leaf, Space};
use trpo_graph::{Binary, Builder, Graph, Id, OnnxPort, OnnxType, ROWS, trace};

use crate::actions::{ActionBounds, Element};
use crate::encoding::Encoding;
use crate::error::usage;
use crate::normalizer::Normalizer;
use crate::{Error, TrainedPolicy, whole_file};

/// Protocol buffers, and so ONNX files, end here.
const MAX_BYTES: usize = i32::MAX as usize;

impl TrainedPolicy {
    /// Writes an ONNX model that acts as [`Actor::act`](crate::Actor::act) does. It has an input for each
    /// array of the observation and an output for each of the action, in their own shapes.
    pub fn export_onnx(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let mask_size = self.spec.input_size() - self.spec.observation.size();
        let vector = |name: &str, size: usize| {
            (size > 0).then(|| OnnxPort { name: name.into(), shape: vec![size], element: OnnxType::Float })
        };
        let [mut inputs, mut outputs] =
            [("observation", &self.spec.observation), ("action", &self.spec.action)]
                .map(|(name, space)| Vec::from_iter(space.leaves().iter().map(|leaf| port(name, leaf))));
        inputs.extend(vector("action_mask", mask_size).into_iter().chain(vector("state", self.state_size())));
        outputs.extend(vector("next_state", self.state_size()));

        let bytes = self.acting_graph(&inputs)?.to_onnx(&inputs, &outputs);
        if bytes.len() > MAX_BYTES {
            return Err(usage("the policy is larger than the 2 GB that an ONNX file can hold"));
        }
        whole_file::write_result(path.as_ref(), "onnx", &bytes)
    }

    fn acting_graph(&self, ports: &[OnnxPort]) -> Result<Graph, Error> {
        let (network, parameter_size) = (self.network.graph(), self.family.parameter_size());
        let before = trace(&[&network.inputs()[1]], |inputs| match &self.normalizer {
            Some(normalizer) => vec![normalize(inputs.get(0), normalizer, &self.encoding())],
            None => vec![inputs.get(0)],
        })?;
        let after = trace(&[&[ROWS, parameter_size]], |inputs| {
            let modes = Distribution::from_parameters(&self.family, inputs.get(0)).mode();
            vec![fit(modes, &ActionBounds::of(&self.spec.action))]
        })?;

        let mut b = Builder::default();
        let mut inputs =
            Vec::from_iter(ports.iter().map(|port| b.input(&[ROWS, port.shape.iter().product()])));
        for (input, leaf) in inputs.iter_mut().zip(self.spec.observation.leaves()) {
            *input = shift_by_starts(&mut b, Binary::Sub, *input, leaf.space);
        }
        let (raw, theta) = (b.concat(&inputs, 1), b.constant(&self.theta, &network.inputs()[0]));
        let rows = b.call(&before, &[raw])[0];
        let results = b.call(network, &[theta, rows])[0];
        let parameters = b.slice(results, 1, 0..parameter_size);
        let action = b.call(&after, &[parameters])[0];
        let mut outputs = Vec::new();
        for Leaf { space, range, .. } in self.spec.action.leaves() {
            let part = b.slice(action, 1, range);
            outputs.push(shift_by_starts(&mut b, Binary::Add, part, space));
        }
        outputs.extend(
            (self.state_size() > 0).then(|| b.slice(results, 1, parameter_size..self.network.output_width())),
        );
        Ok(b.finish(&outputs))
    }
}

fn port(name: &str, Leaf { path, space, .. }: &Leaf) -> OnnxPort {
    let element = match space {
        Space::Box { dtype: Dtype::Uint8, .. } => OnnxType::Byte,
        Space::Box { dtype, .. } if !dtype.is_whole() => OnnxType::Float,
        _ => OnnxType::Integer,
    };
    OnnxPort { name: format!("{name}{path}"), shape: space.shape().to_vec(), element }
}

/// Between choices as their numbers and as their indices.
fn shift_by_starts(b: &mut Builder, way: Binary, values: Id, space: &Space) -> Id {
    let Space::MultiDiscrete { starts, .. } = space else { return values };
    let starts = b.constant(&Vec::from_iter(starts.iter().map(|&start| start as f32)), &[1, starts.len()]);
    b.binary(way, values, starts)
}

fn normalize(rows: Tensor<2>, normalizer: &Normalizer, encoding: &Encoding) -> Tensor<2> {
    normalizer.parts(encoding.numbers()).fold(rows, |rows, (range, means, scales)| {
        let numbers = rows.clone().narrow(1, range.start, range.len());
        let [means, scales] = [means, scales].map(|values| in_each_row(values.to_vec(), &numbers));
        rows.slice_assign(
            [0..ROWS, range],
            ((numbers - means) * scales).clamp(-normalizer.clip, normalizer.clip),
        )
    })
}

fn fit(samples: Tensor<2>, ActionBounds(elements): &ActionBounds) -> Tensor<2> {
    let each = |value: fn(&Element) -> f32| in_each_row(elements.iter().map(value).collect(), &samples);
    let scaled = samples.clone() * each(|element| element.scale) + each(|element| element.centre);
    let rounded =
        scaled.clone().mask_where(each(|element| element.whole.into()).greater_elem(0.0), scaled.round());
    rounded.max_pair(each(|element| element.low)).min_pair(each(|element| element.high))
}

fn in_each_row(values: Vec<f32>, rows: &Tensor<2>) -> Tensor<2> {
    Tensor::<2>::from_data(TensorData::new(values, [1, rows.dims()[1]]), &rows.device()).expand(rows.dims())
}
