//! `policy.safetensors`: a [`TrainedPolicy`] in one file. `docs/run-folder.md` gives the format.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use trpo::{Family, TracedModule};
use trpo_env::Spec;
use trpo_graph::Outline;

use crate::actions::check_serves;
use crate::encoding::{Encoding, Stacks};
use crate::error::{Fault, usage};
use crate::exploration::Exploration;
use crate::normalizer::Normalizer;
use crate::run_folder::POLICY;
use crate::settings::{Architecture, ConvolutionSettings, EnvSettings};
use crate::{Error, RunFolder, TrainedPolicy, whole_file};

/// Version 1 has no `checksum` and no `stacks`.
const FORMAT_VERSION: u64 = 2;
const DAMAGED: &str = "it is damaged: its checksum does not match";
const MEND: &str = "resuming the run writes it anew from the checkpoint";
/// The one metadata entry. Several would be written in no fixed order.
const METADATA_KEY: &str = "trpo";
// No path in a module has a slash, so these never clash with its parameters.
const MEANS: &str = "normalizer/mean";
const SCALES: &str = "normalizer/scale";
const CONSTANT: &str = "constant/";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Header {
    format_version: u64,
    #[serde(default)]
    checksum: String,
    env: EnvSettings,
    spec: Spec,
    #[serde(default = "Stacks::of_format_1")]
    stacks: Stacks,
    architecture: Architecture,
    convolution: ConvolutionSettings,
    distribution: Family,
    noise_correlation: f64,
    normalizer: Option<NormalizerHeader>,
    graph: Outline,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    learned: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct NormalizerHeader {
    count: u64,
    clip: f32,
}

impl TrainedPolicy {
    /// Writes the policy to a file, which is whole at every moment.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        whole_file::write(path, &self.encode().map_err(Error::in_file(path))?)
    }

    /// Reads a policy file, or the one that a run folder delivers.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let refuse = |cause: &str| Err(usage(format!("{}: {cause}", path.display())));
        let file = &match path.join(POLICY) {
            _ if !path.exists() => return refuse("there is no such file or run folder"),
            _ if !path.is_dir() => path.to_owned(),
            file if file.exists() => file,
            _ if RunFolder::holds_run(path) => return refuse(&format!("its {POLICY} is missing; {MEND}")),
            _ => return refuse(&format!("it holds no {POLICY}, so it is no run's own folder")),
        };
        let decoded = Self::decode(&std::fs::read(file).map_err(Error::in_file(file))?);
        let advise = |cause| if file == path { cause } else { format!("{cause}; {MEND}").into() };
        decoded.map_err(advise).map_err(Error::in_file(file))
    }

    pub(crate) fn encode(&self) -> Result<Vec<u8>, Fault> {
        let (graph, constants) = self.network.to_parts();
        let mut header = Header {
            format_version: FORMAT_VERSION,
            checksum: String::new(),
            env: self.env.clone(),
            spec: self.spec.clone(),
            stacks: self.stacks,
            architecture: self.architecture.clone(),
            convolution: self.convolution.clone(),
            distribution: self.family.clone(),
            noise_correlation: self.noise_correlation,
            normalizer: self
                .normalizer
                .as_deref()
                .map(|&Normalizer { count, clip, .. }| NormalizerHeader { count, clip }),
            graph,
            learned: self.learned.clone(),
        };
        let view = |shape: &[usize], values| {
            TensorView::new(Dtype::F32, shape.to_vec(), bytemuck::cast_slice::<f32, u8>(values))
        };
        let mut tensors = Vec::new();
        for parameter in self.network.layout() {
            tensors.push((
                parameter.name.clone(),
                view(&parameter.shape, &self.theta[parameter.range.clone()])?,
            ));
        }
        for (index, values) in constants.iter().enumerate() {
            tensors.push((format!("{CONSTANT}{index}"), view(&[values.len()], values)?));
        }
        if let Some(Normalizer { means, scales, .. }) = self.normalizer.as_deref() {
            tensors.push((MEANS.to_owned(), view(&[means.len()], means)?));
            tensors.push((SCALES.to_owned(), view(&[scales.len()], scales)?));
        }
        header.checksum = checksum(&serde_json::to_string(&header)?, &tensors);
        let metadata = HashMap::from([(METADATA_KEY.to_owned(), serde_json::to_string(&header)?)]);
        Ok(safetensors::serialize(tensors, Some(metadata))?)
    }

    pub(crate) fn decode(bytes: &[u8]) -> Result<Self, Fault> {
        let file = SafeTensors::deserialize(bytes)
            .map_err(|cause| format!("it is damaged or foreign: not a whole safetensors file ({cause})"))?;
        let Header {
            env,
            spec,
            stacks,
            architecture,
            convolution,
            distribution: family,
            noise_correlation,
            normalizer,
            graph,
            learned,
            ..
        } = read_header(bytes, &file)?;
        spec.validate()?;
        if !Exploration::CORRELATIONS.contains(&noise_correlation) {
            return Err(format!("its noise correlation is {noise_correlation}").into());
        }
        let constants = (0..).map_while(|index| file.tensor(&format!("{CONSTANT}{index}")).ok());
        let network = TracedModule::from_parts(graph, constants.map(|tensor| floats(&tensor)).collect())?;
        let (inputs, state_size) = (
            Encoding::new(&spec, stacks).number_count(),
            network.input_width().checked_sub(spec.input_size()),
        );
        if check_serves(&family, &spec.action).is_err()
            || state_size.map(|size| family.parameter_size() + size) != Some(network.output_width())
        {
            return Err("its network does not fit its spaces".into());
        }

        let tensor = |name: &str, shape: &[usize]| -> Result<Vec<f32>, Fault> {
            let tensor = file.tensor(name)?;
            let (values, fits) = (floats(&tensor), tensor.dtype() == Dtype::F32 && tensor.shape() == shape);
            if !fits || !values.iter().all(|x| x.is_finite()) {
                return Err(format!("`{name}` must hold finite F32 values in shape {shape:?}").into());
            }
            Ok(values)
        };
        let mut theta = Vec::new();
        for parameter in network.layout() {
            theta.extend(tensor(&parameter.name, &parameter.shape)?);
        }
        theta.resize(network.parameter_count(), 0.0);
        let normalizer = match normalizer {
            Some(NormalizerHeader { clip: ..=0.0, .. }) => {
                return Err("its normaliser's clip must be above 0".into());
            }
            Some(NormalizerHeader { count, clip }) => Some(Arc::new(Normalizer {
                means: tensor(MEANS, &[inputs])?,
                scales: tensor(SCALES, &[inputs])?,
                count,
                clip,
            })),
            None => None,
        };
        Ok(Self {
            env,
            spec,
            stacks,
            architecture,
            convolution,
            family,
            noise_correlation,
            network,
            theta,
            normalizer,
            learned,
        })
    }
}

fn floats(tensor: &TensorView) -> Vec<f32> {
    tensor.data().as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
}

fn read_header(bytes: &[u8], file: &SafeTensors) -> Result<Header, Fault> {
    let (_, metadata) = SafeTensors::read_metadata(bytes)?;
    let text = metadata.metadata().as_ref().and_then(|entries| entries.get(METADATA_KEY));
    let text = text.ok_or("it is a safetensors file, but no trpo policy")?;
    let header: serde_json::Value =
        serde_json::from_str(text).map_err(|cause| format!("its header is damaged: {cause}"))?;
    match (header["format_version"].as_u64(), header["checksum"].as_str()) {
        (Some(1), None) => {}
        (Some(version), _) if version > FORMAT_VERSION => {
            return Err(format!(
                "its format version is {version}, and this trpo reads up to {FORMAT_VERSION}"
            )
            .into());
        }
        (_, Some(stored))
            if stored == checksum(&text.replacen(&format!("\"{stored}\""), "\"\"", 1), &file.tensors()) => {}
        _ => return Err(DAMAGED.into()),
    }
    Ok(serde_path_to_error::deserialize(header)?)
}

/// CRC-32C of the header with an empty checksum, and then of each tensor's name and bytes, in order of name.
fn checksum(header: &str, tensors: &[(String, TensorView)]) -> String {
    let mut tensors = Vec::from_iter(tensors);
    tensors.sort_by_key(|(name, _)| name);
    let parts = tensors.into_iter().flat_map(|(name, tensor)| [name.as_bytes(), tensor.data()]);
    format!("{:08x}", parts.fold(crc32c::crc32c(header.as_bytes()), crc32c::crc32c_append))
}

/// A policy inside another file, as the bytes of its own.
pub(crate) struct Embedded(pub(crate) TrainedPolicy);

impl Serialize for Embedded {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0.encode().map_err(serde::ser::Error::custom)?)
    }
}

impl<'de> Deserialize<'de> for Embedded {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = serde_bytes::ByteBuf::deserialize(deserializer)?;
        TrainedPolicy::decode(&bytes).map(Self).map_err(serde::de::Error::custom)
    }
}
