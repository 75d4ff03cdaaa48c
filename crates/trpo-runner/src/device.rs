use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trpo::Engine;

use crate::Error;
use crate::error::usage;

/// Where updates are computed. Acting is on the compiled CPU path, except that a GPU takes large batches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum Device {
    Cpu,
    Ndarray,
    Flex,
    Wgpu,
    Cuda,
}

impl Device {
    /// Every device, whether or not this build and this machine have it.
    pub const ALL: [Self; 5] = [Self::Cpu, Self::Ndarray, Self::Flex, Self::Wgpu, Self::Cuda];

    /// The device to use when none is asked for, and why a better one that the build has cannot be used.
    pub(crate) fn preferred() -> (Self, Option<Error>) {
        let mut reason = None;
        let mut gpus = [Self::Cuda, Self::Wgpu].into_iter().filter(|gpu| gpu.is_built());
        let found = gpus.find(|gpu| gpu.engine().map_err(|missing| reason = Some(missing)).is_ok());
        (found.unwrap_or(Self::Cpu), reason)
    }

    /// Whether this build has the feature that it needs.
    pub fn is_built(self) -> bool {
        (self != Self::Wgpu || cfg!(feature = "wgpu")) && (self != Self::Cuda || cfg!(feature = "cuda"))
    }

    /// Its engine, if this build and this machine have it.
    pub fn engine(self) -> Result<Engine, Error> {
        let engine = match self {
            Self::Cpu => Ok(Engine::cpu()),
            Self::Ndarray => Ok(Engine::ndarray()),
            Self::Flex => Ok(Engine::flex()),
            Self::Wgpu => Engine::wgpu(),
            Self::Cuda => Engine::cuda(),
        };
        engine.map_err(|missing| if self.is_built() { missing.into() } else { usage(missing) })
    }
}

impl std::fmt::Display for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}
