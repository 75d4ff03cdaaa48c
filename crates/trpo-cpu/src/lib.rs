//! Compiles a traced graph to tiled, vectorised, threaded CPU code.
//!
//! Rows are cut into tiles that stay in cache through the whole graph. A tile is stored feature by
//! feature, so vector lanes run along rows and a narrow layer wastes none of them.
//!
//! It is internal: its API is no promise, apart from what `trpo` re-exports.
//!
//! A [`Program`] runs a batch on the current rayon pool, and gives the same bits on any number of
//! threads. An [`Evaluator`] runs a few rows at a time on one thread.

mod buffer;
mod column;
mod compile;
mod evaluator;
mod instruction;
mod instruction_set;
mod kernel;
mod program;
pub mod vector;

pub use column::{Column, Source, full_tile};
pub use evaluator::Evaluator;
pub use instruction_set::InstructionSet;
pub use program::{Outputs, Program};

/// Rows in a tile: four AVX-512 vectors, and few enough that a layer's values fit in the L1 cache.
pub const TILE: usize = 64;

/// From this many values a row, as in an image, a tile no longer fits in a core's own cache.
const WIDE: usize = 2048;

/// Floats in a cache line, and in the widest vector.
const LINE: usize = 16;
