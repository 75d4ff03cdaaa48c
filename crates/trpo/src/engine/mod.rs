//! Where graphs run: on the compiled CPU path, or replayed on a Burn device.
//!
//! The algorithm sees only the types of this module, so one step serves every device.

mod basis;
mod layout;
mod program;
mod replayed;
mod scalar;
mod tiles;
mod transfer;
mod vector;

use std::sync::Arc;

use burn::backend::DispatchDevice;
use burn::tensor::Device;
use trpo_cpu::InstructionSet;

use crate::ranks::Alone;
use crate::{Error, Ranks};
pub(crate) use basis::Basis;
pub(crate) use layout::{Layout, Rows};
pub(crate) use program::{Program, Reduced};
pub use scalar::Scalar;
pub use vector::Vector;

/// What computes an update. The module that is trained may live on any device.
///
/// On the CPU, work is shared among the threads of the current rayon pool.
#[derive(Clone, Debug)]
pub struct Engine {
    backend: Backend,
    ranks: Arc<dyn Ranks>,
}

#[derive(Clone, Debug)]
enum Backend {
    Cpu(InstructionSet),
    Burn(Device),
}

impl Engine {
    /// The compiled CPU path, with the widest instructions that this processor has.
    pub fn cpu() -> Self {
        Self::cpu_with(InstructionSet::default())
    }

    /// The compiled CPU path, with these vector instructions.
    pub fn cpu_with(set: InstructionSet) -> Self {
        Self { backend: Backend::Cpu(set), ranks: Arc::new(Alone) }
    }

    /// Burn's own operations on this device.
    pub fn burn(device: Device) -> Self {
        Self { backend: Backend::Burn(device.without_autodiff()), ranks: Arc::new(Alone) }
    }

    /// Burn's flex backend.
    pub fn flex() -> Self {
        Self::burn(Device::flex())
    }

    /// Burn's ndarray backend.
    pub fn ndarray() -> Self {
        #[allow(deprecated)]
        Self::burn(Device::ndarray())
    }

    /// The best WGPU adapter. Fails without one, or without this crate's `wgpu` feature.
    pub fn wgpu() -> Result<Self, Error> {
        #[cfg(feature = "wgpu")]
        return match Device::enumerate(burn::tensor::DeviceType::Wgpu).is_empty() {
            true => Err(Error::Device("WGPU found no graphics adapter".into())),
            false => Ok(Self::burn(Device::wgpu(Default::default()))),
        };
        #[cfg(not(feature = "wgpu"))]
        Err(Error::Device("this build has no WGPU; build with `--features wgpu`".into()))
    }

    /// The first NVIDIA GPU. Fails without one, or without this crate's `cuda` feature.
    pub fn cuda() -> Result<Self, Error> {
        #[cfg(feature = "cuda")]
        return match trpo_graph::catch_panic(|| Device::enumerate(burn::tensor::DeviceType::Cuda).is_empty())
        {
            Ok(false) => Ok(Self::burn(Device::cuda(0))),
            _ => Err(Error::Device("CUDA found no GPU, or no driver".into())),
        };
        #[cfg(not(feature = "cuda"))]
        Err(Error::Device("this build has no CUDA; build with `--features cuda`".into()))
    }

    /// The same engine as one of these ranks, which then share every batch.
    pub fn among(self, ranks: impl Ranks + 'static) -> Self {
        Self { ranks: Arc::new(ranks), ..self }
    }

    /// Its Burn device, unless it is the compiled path.
    pub fn device(&self) -> Option<&Device> {
        match &self.backend {
            Backend::Cpu(_) => None,
            Backend::Burn(device) => Some(device),
        }
    }

    /// Whether its memory and its arithmetic are apart from the host's.
    #[doc(hidden)]
    pub fn is_gpu(&self) -> bool {
        self.device().is_some_and(is_gpu)
    }

    /// The most rows that one thread works on at once, if the widest value has this many elements in each.
    #[doc(hidden)]
    pub fn tile_rows(&self, width: usize) -> usize {
        self.device().map_or(trpo_cpu::TILE, |device| tiles::tile_rows(width, device))
    }

    pub(crate) fn ranks(&self) -> &dyn Ranks {
        &*self.ranks
    }

    pub(crate) fn vector(&self, values: Vec<f32>) -> Result<Vector, Error> {
        match self.device() {
            None => Ok(values.into()),
            Some(device) => self.guard(|| Ok(Vector::from(values).on(device).into())),
        }
    }

    /// Runs work where it belongs: for the compiled path, on a thread of the pool, from where handing out tiles is
    /// quickest.
    pub(crate) fn enter<T: Send>(&self, work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
        match self.device() {
            None => rayon::scope(|_| work()),
            Some(_) => self.guard(work),
        }
    }

    /// Burn panics when a GPU is lost or full, which becomes an error here.
    pub(crate) fn guard<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        if self.is_gpu() { trpo_graph::catch_panic(work).map_err(transfer::failure)? } else { work() }
    }

    /// Runs two jobs, side by side on the CPU, where whichever thread finishes first helps with the other. Ranks take
    /// them in turn, so that all send their messages in one order.
    pub(crate) fn join<A: Send, B: Send>(
        &self,
        a: impl FnOnce() -> A + Send,
        b: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        if self.device().is_none() && self.ranks.count() == 1 { rayon::join(a, b) } else { (a(), b()) }
    }
}

#[allow(deprecated)]
fn is_gpu(device: &Device) -> bool {
    !matches!(device.as_dispatch(), DispatchDevice::Flex(_) | DispatchDevice::NdArray(_))
}
