//! The Cargo features that our side can be built with.

use clap::ValueEnum;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Feature {
    Wgpu,
    Cuda,
    Mpi,
}

impl Feature {
    pub fn name(self) -> &'static str {
        match self {
            Self::Wgpu => "wgpu",
            Self::Cuda => "cuda",
            Self::Mpi => "mpi",
        }
    }

    /// Those that add a device of the same name, each once; without any, WGPU.
    pub fn devices(given: &[Self]) -> Vec<Self> {
        let devices = Vec::from_iter([Self::Wgpu, Self::Cuda].into_iter().filter(|one| given.contains(one)));
        if devices.is_empty() { vec![Self::Wgpu] } else { devices }
    }
}
