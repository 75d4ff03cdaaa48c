//! Where graphs run: on the compiled CPU path, or replayed on a Burn device.
//!
//! The algorithm sees only the types of this module, so one step serves every device.

mod layout;
mod replayed;
mod scalar;
mod vector;

use std::sync::Arc;

use burn::tensor::Device;
use trpo_cpu::{Column, InstructionSet};
use trpo_graph::Graph;

use crate::Error;
pub(crate) use layout::Layout;
use replayed::{Replayed, Tiles};
pub use scalar::Scalar;
pub use vector::Vector;

/// What computes an update. The module that is trained may live on any device.
///
/// On the CPU, work is shared among the threads of the current rayon pool.
#[derive(Clone, Debug)]
pub enum Engine {
    /// Our compiled path, with these vector instructions.
    Cpu(InstructionSet),
    /// Burn's own operations on this device.
    Burn(Device),
}

impl Engine {
    /// Rows that a Burn device works on at once, which bounds the size of its intermediate values.
    pub const BURN_TILE: usize = replayed::TILE;

    /// The most elements of one such value. With wide rows, it works on fewer at once.
    pub const BURN_ELEMENTS: usize = replayed::MOST_ELEMENTS;

    /// The compiled CPU path, with the widest instructions that this processor has.
    pub fn cpu() -> Self {
        Self::Cpu(InstructionSet::default())
    }

    /// Burn's flex backend.
    pub fn flex() -> Self {
        Self::Burn(Device::flex())
    }

    /// Burn's ndarray backend.
    pub fn ndarray() -> Self {
        #[allow(deprecated)]
        Self::Burn(Device::ndarray())
    }

    /// The best WGPU adapter. Fails without one, or without this crate's `wgpu` feature.
    pub fn wgpu() -> Result<Self, Error> {
        #[cfg(feature = "wgpu")]
        return match Device::enumerate(burn::tensor::DeviceType::Wgpu).is_empty() {
            true => Err(Error::Device("WGPU found no graphics adapter".into())),
            false => Ok(Self::Burn(Device::wgpu(Default::default()))),
        };
        #[cfg(not(feature = "wgpu"))]
        Err(Error::Device("this build has no WGPU; build with `--features wgpu`".into()))
    }

    pub(crate) fn compile(&self, graph: &Graph) -> Result<Program, Error> {
        Ok(match self {
            Self::Cpu(set) => Program::Cpu(trpo_cpu::Program::compile(graph, *set)?),
            Self::Burn(device) => Program::Burn(Replayed::new(graph, device)?),
        })
    }

    pub(crate) fn vector(&self, values: Vec<f32>) -> Vector {
        match self {
            Self::Cpu(_) => values.into(),
            Self::Burn(device) => Vector::from(values).on(device).into(),
        }
    }

    /// Runs work on a thread of the pool, from where handing out tiles is quickest.
    pub(crate) fn enter<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match self {
            Self::Cpu(_) => rayon::scope(|_| work()),
            Self::Burn(_) => work(),
        }
    }

    /// Runs two jobs, side by side on the CPU. Whichever thread finishes first helps with the other.
    pub(crate) fn join<A: Send, B: Send>(
        &self,
        a: impl FnOnce() -> A + Send,
        b: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        match self {
            Self::Cpu(_) => rayon::join(a, b),
            Self::Burn(_) => (a(), b()),
        }
    }
}

/// A value for each row of a batch, as an engine stores it. Clones share their memory.
#[derive(Clone)]
pub(crate) enum Rows {
    Cpu(Arc<Column>),
    Burn(Tiles),
}

impl Rows {
    pub(crate) fn is_on_demand(&self) -> bool {
        match self {
            Self::Cpu(column) => column.is_on_demand(),
            Self::Burn(tiles) => tiles.source.is_some(),
        }
    }

    /// The values in row-major order.
    pub(crate) fn to_vec(&self) -> Result<Vec<f32>, Error> {
        match self {
            Self::Cpu(column) => Ok(column.to_rows()),
            Self::Burn(tiles) => tiles.to_vec(),
        }
    }
}

/// A graph made ready for one engine.
pub(crate) enum Program {
    Cpu(trpo_cpu::Program),
    Burn(Replayed),
}

impl Program {
    /// Runs the graph. Inputs and outputs come in two kinds, each in the graph's order: those
    /// without rows, of which there are `N` outputs, and those with rows.
    pub(crate) fn run<const N: usize>(
        &self,
        vectors: &[&Vector],
        rows: &[&Rows],
    ) -> Result<([Vector; N], Vec<Rows>), Error> {
        const FOREIGN: &str = "rows are made by the engine that compiled the program";
        let (vectors, rows): (Vec<Vector>, Vec<Rows>) = match self {
            Self::Cpu(program) => {
                let values = vectors.iter().map(|vector| vector.values()).collect::<Result<Vec<_>, _>>()?;
                let columns = rows.iter().map(|rows| match rows {
                    Rows::Cpu(column) => &**column,
                    Rows::Burn(_) => unreachable!("{FOREIGN}"),
                });
                let shared: Vec<&[f32]> = values.iter().map(|values| &**values).collect();
                let outputs = program.run(&shared, &columns.collect::<Vec<_>>());
                let columns = outputs.columns.into_iter().map(|column| Rows::Cpu(Arc::new(column)));
                (outputs.shared.into_iter().map(Vector::from).collect(), columns.collect())
            }
            Self::Burn(program) => {
                let tiles = rows.iter().map(|rows| match rows {
                    Rows::Burn(tiles) => tiles,
                    Rows::Cpu(_) => unreachable!("{FOREIGN}"),
                });
                let (vectors, tiles) = program.run(vectors, &tiles.collect::<Vec<_>>());
                (vectors, tiles.into_iter().map(Rows::Burn).collect())
            }
        };
        Ok((vectors.try_into().expect("as many outputs as the graph has"), rows))
    }
}
