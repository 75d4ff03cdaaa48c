use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trpo::Engine;

use crate::Error;

/// Where updates are computed. Acting is always on the compiled CPU path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Device {
    Cpu,
    Ndarray,
    Flex,
    Wgpu,
}

impl Device {
    /// Every device, whether or not this build and this machine have it.
    pub const ALL: [Self; 4] = [Self::Cpu, Self::Ndarray, Self::Flex, Self::Wgpu];

    /// The device to use when none is asked for, and why it is not WGPU if the build has that.
    pub fn preferred() -> (Self, Option<Error>) {
        match cfg!(feature = "wgpu").then(|| Self::Wgpu.engine()) {
            Some(Ok(_)) => (Self::Wgpu, None),
            Some(Err(reason)) => (Self::Cpu, Some(reason)),
            None => (Self::Cpu, None),
        }
    }

    /// Its engine, if this build and this machine have it.
    pub fn engine(self) -> Result<Engine, Error> {
        match self {
            Self::Cpu => Ok(Engine::cpu()),
            Self::Ndarray => Ok(Engine::ndarray()),
            Self::Flex => Ok(Engine::flex()),
            Self::Wgpu if cfg!(feature = "wgpu") => Ok(Engine::wgpu()?),
            Self::Wgpu => Engine::wgpu().map_err(|missing| Error::Usage(missing.to_string())),
        }
    }
}

impl std::fmt::Display for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}
