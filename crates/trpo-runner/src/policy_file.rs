//! `policy.safetensors`: a [`TrainedPolicy`] in one file. `docs/run-folder.md` gives the format.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use atomic_write_file::AtomicWriteFile;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};
use trpo::{MlpConfig, Policy, TracedModule};
use trpo_env::Spec;

use crate::normalizer::Normalizer;
use crate::run_folder::POLICY;
use crate::settings::{EnvSettings, validate_network};
use crate::trained_policy::blank_module;
use crate::{Error, TrainedPolicy};

const FORMAT_VERSION: u64 = 1;
/// The one metadata entry. Several would be written in no fixed order.
const METADATA_KEY: &str = "trpo";
const MEANS: &str = "normalizer.mean";
const SCALES: &str = "normalizer.scale";

type Fault = Box<dyn std::error::Error + Send + Sync>;

#[derive(Serialize, Deserialize)]
struct Header {
    format_version: u64,
    env: EnvSettings,
    spec: Spec,
    network: MlpConfig,
    normalize: bool,
}

impl TrainedPolicy {
    /// Writes the policy to a file, which is whole at every moment.
    pub fn save(&self, path: &Path) -> Result<(), Error> {
        let write = || -> Result<(), Fault> {
            let mut file = AtomicWriteFile::open(path)?;
            file.write_all(&self.encode()?)?;
            Ok(file.commit()?)
        };
        write().map_err(Error::in_file(path))
    }

    /// Reads a policy file, or the one in a run folder.
    pub fn load(path: &Path) -> Result<Self, Error> {
        let refuse = |cause: &str| Err(Error::Usage(format!("{}: {cause}", path.display())));
        let path = &match path.join(POLICY) {
            _ if !path.exists() => return refuse("there is no such file or run folder"),
            _ if !path.is_dir() => path.to_owned(),
            file if file.exists() => file,
            _ => {
                return refuse(&format!(
                    "it holds no {POLICY}: it is no run, or one that was stopped before its first save"
                ));
            }
        };

        Self::decode(&std::fs::read(path).map_err(Error::in_file(path))?).map_err(Error::in_file(path))
    }

    fn encode(&self) -> Result<Vec<u8>, Fault> {
        let header = Header {
            format_version: FORMAT_VERSION,
            env: self.env.clone(),
            spec: self.spec.clone(),
            network: self.architecture.clone(),
            normalize: self.normalizer.is_some(),
        };
        let view = |shape: &[usize], values| {
            TensorView::new(Dtype::F32, shape.to_vec(), bytemuck::cast_slice::<f32, u8>(values))
        };
        let mut tensors = Vec::new();
        for parameter in self.network.layout() {
            tensors.push((
                parameter.name.as_str(),
                view(&parameter.shape, &self.theta[parameter.range.clone()])?,
            ));
        }
        if let Some(Normalizer { means, scales }) = self.normalizer.as_deref() {
            tensors.extend([(MEANS, view(&[means.len()], means)?), (SCALES, view(&[scales.len()], scales)?)]);
        }
        let metadata = HashMap::from([(METADATA_KEY.to_owned(), serde_json::to_string(&header)?)]);
        Ok(safetensors::serialize(tensors, Some(metadata))?)
    }

    fn decode(bytes: &[u8]) -> Result<Self, Fault> {
        let file = SafeTensors::deserialize(bytes)
            .map_err(|cause| format!("it is not a whole safetensors file ({cause})"))?;
        let Header { env, spec, network: architecture, normalize, .. } = read_header(bytes)?;
        spec.validate()?;
        validate_network("network", &architecture)?;
        let inputs = spec.observation.size();
        // Checked before the network is built, so that a damaged header cannot exhaust memory.
        if crate::memory::parameter_count(&architecture, &spec) > bytes.len() as f64 {
            return Err("it is too small for the network that it describes".into());
        }

        let tensor = |name: &str, shape: &[usize]| -> Result<Vec<f32>, Fault> {
            let tensor = file.tensor(name)?;
            let values: Vec<f32> =
                tensor.data().as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
            let fits = (tensor.dtype(), tensor.shape()) == (Dtype::F32, shape)
                && values.iter().all(|x| x.is_finite());
            if fits {
                Ok(values)
            } else {
                Err(format!("`{name}` must hold finite F32 values in shape {shape:?}").into())
            }
        };
        let module = blank_module(&architecture, &spec);
        let (network, mut theta) =
            TracedModule::new(&module, inputs, |module, rows| module.forward(rows).parameters())?;
        for parameter in network.layout() {
            theta[parameter.range.clone()].copy_from_slice(&tensor(&parameter.name, &parameter.shape)?);
        }
        let normalizer = match normalize {
            true => Some(Arc::new(Normalizer {
                means: tensor(MEANS, &[inputs])?,
                scales: tensor(SCALES, &[inputs])?,
            })),
            false => None,
        };
        Ok(Self { env, spec, architecture, network, theta, normalizer })
    }
}

fn read_header(bytes: &[u8]) -> Result<Header, Fault> {
    let (_, metadata) = SafeTensors::read_metadata(bytes)?;
    let text = metadata.metadata().as_ref().and_then(|entries| entries.get(METADATA_KEY));
    let header: serde_json::Value =
        serde_json::from_str(text.ok_or("it is a safetensors file, but no trpo policy")?)?;
    match &header["format_version"] {
        version if *version == FORMAT_VERSION => Ok(serde_path_to_error::deserialize(header)?),
        version => {
            Err(format!("its format version is {version}, and this trpo reads {FORMAT_VERSION}").into())
        }
    }
}
