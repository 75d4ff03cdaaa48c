//! A policy as one graph from raw observations to actions, for other runtimes.

use std::path::Path;

use burn::tensor::{Tensor, TensorData};
use trpo::Distribution;
use trpo_env::Space;
use trpo_graph::{Builder, Graph, OnnxOutput, OnnxSignature, ROWS, trace};

use crate::actor::ActionBounds;
use crate::normalizer::Normalizer;
use crate::{Error, TrainedPolicy, whole_file};

/// Protocol buffers, and so ONNX files, end here.
const MAX_BYTES: usize = i32::MAX as usize;

impl TrainedPolicy {
    /// Writes an ONNX model that acts as [`Actor::act`](crate::Actor::act) does.
    ///
    /// Its input `observation` is `float32 [batch, size]`. Its output `action` is
    /// `float32 [batch, size]`, or `int64 [batch]` for a discrete space.
    pub fn export_onnx(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let kind = match self.spec.action {
            Space::Discrete(_) => OnnxOutput::Index,
            Space::Box { .. } => OnnxOutput::Rows,
        };
        let bytes =
            self.acting_graph()?.to_onnx(OnnxSignature { input: "observation", output: "action", kind });
        if bytes.len() > MAX_BYTES {
            return Err(Error::Usage("the policy is larger than the 2 GB that an ONNX file can hold".into()));
        }
        whole_file::write_result(path.as_ref(), "onnx", &bytes)
    }

    fn acting_graph(&self) -> Result<Graph, Error> {
        let network = self.network.graph();
        let before = trace(&[&network.inputs()[1]], |inputs| {
            let rows = inputs.get(0);
            vec![self.normalizer.iter().fold(rows, |rows, normalizer| normalize(rows, normalizer))]
        })?;
        let after = trace(&[&[ROWS, self.family.parameter_size()]], |inputs| {
            let mode = Distribution::from_parameters(self.family, inputs.get(0)).mode();
            vec![ActionBounds::of(&self.spec.action).iter().fold(mode, fit)]
        })?;

        let mut b = Builder::default();
        let (raw, theta) = (b.input(&network.inputs()[1]), b.constant(&self.theta, &network.inputs()[0]));
        let observations = b.call(&before, &[raw])[0];
        let parameters = b.call(network, &[theta, observations]);
        let actions = b.call(&after, &parameters);
        Ok(b.finish(&actions))
    }
}

fn normalize(rows: Tensor<2>, Normalizer { means, scales, clip, .. }: &Normalizer) -> Tensor<2> {
    let [means, scales] = [means, scales].map(|values| in_each_row(values, &rows));
    ((rows - means) * scales).clamp(-clip, *clip)
}

fn fit(samples: Tensor<2>, ActionBounds { centre, scale, low, high }: &ActionBounds) -> Tensor<2> {
    let [centre, scale, low, high] = [centre, scale, low, high].map(|values| in_each_row(values, &samples));
    (samples * scale + centre).max_pair(low).min_pair(high)
}

fn in_each_row(values: &[f32], rows: &Tensor<2>) -> Tensor<2> {
    Tensor::<2>::from_data(TensorData::new(values.to_vec(), [1, values.len()]), &rows.device())
        .expand(rows.dims())
}
