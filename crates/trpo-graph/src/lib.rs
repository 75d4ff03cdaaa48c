//! Traces Burn code to a graph, differentiates the graph, and replays it on any Burn device.
//!
//! Burn's autodiff is first-order. But [`Graph::pullback`] turns a graph into the graph of its
//! gradient, so applying it twice is double backprop, from Burn's own derivative rules.
//!
//! This crate is internal: apart from what `trpo` re-exports, its API may change in any release, and
//! so may the methods of [`TracedModule`] that take or give a [`Graph`] or an [`Outline`].
//!
//! ```
//! use trpo_graph::{ROWS, trace};
//!
//! let cubes = trace(&[&[ROWS, 1]], |inputs| {
//!     let x = inputs.get::<2>(0);
//!     vec![x.clone() * x.clone() * x]
//! })?;
//! let slope = cubes.pullback(0)?; // (x, u) ↦ 3x² · u
//! let curvature = slope.pullback(0)?; // (x, u, v) ↦ 6x · u · v
//! assert_eq!(curvature.inputs().len(), 3);
//! # Ok::<(), trpo_graph::Error>(())
//! ```

mod builder;
mod convolution;
mod cut;
mod differentiate;
mod error;
mod graph;
mod hoist;
mod import;
mod long_axes;
mod lower;
mod module;
mod onnx;
mod operation;
mod proportion;
mod replay;
mod scan;
pub mod shape;
mod stage;
mod trace;
mod validate;
mod verify;

pub use builder::Builder;
pub use convolution::{Convolution, ConvolutionPart};
pub use cut::Cut;
pub use error::{Error, catch_panic};
pub use graph::{Graph, Id, Node};
pub use module::{Outline, Parameter, TracedModule};
pub use onnx::{OnnxPort, OnnxType};
pub use operation::{Binary, Bits, Op, Reduction, Unary};
pub use scan::Scan;
pub use shape::ROWS;
pub use stage::Stage;
pub use trace::{Inputs, trace};
pub use verify::{Probe, Variable, scattered};
