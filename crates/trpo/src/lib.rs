//! Trust Region Policy Optimization (Schulman et al., 2015) for any Burn module.
//!
//! Implement [`Policy`] for a module, and [`Trpo::step`] improves it on a [`Batch`]:
//!
//! ```
//! use burn::prelude::*;
//! use trpo::{Batch, Distribution, Engine, Policy, StepSettings, Trpo};
//!
//! #[derive(Module, Debug)]
//! struct Chooser {
//!     logits: nn::Linear,
//! }
//!
//! impl Policy for Chooser {
//!     fn forward(&self, observations: Tensor<2>) -> Distribution {
//!         Distribution::categorical(self.logits.forward(observations))
//!     }
//! }
//!
//! let mut policy = Chooser { logits: nn::LinearConfig::new(1, 2).init(&Device::flex()) };
//! let batch = Batch::new(&[0.5, 0.5], &[0.0, 1.0], &[-1.0, 1.0]); // observations, actions, advantages
//! let report = Trpo::new(Engine::cpu(), StepSettings::default()).step(&mut policy, &batch)?;
//! assert!(report.accepted() && report.kl <= 0.01);
//! # Ok::<(), trpo::Error>(())
//! ```
//!
//! The pieces are public too: the step is made of [`Surrogate`], [`Fisher`], [`conjugate_gradient`]
//! and a line search, all on a [`CompiledPolicy`]. It is one [`method`] of five, and you can add your
//! own. An [`Agent`] adds a critic and [`gae`].

mod adam;
mod advantage;
mod agent;
mod batch;
mod cache;
mod conjugate_gradient;
mod critic;
mod engine;
mod error;
mod estimator;
mod experience;
mod fisher;
mod formula;
mod forward;
mod line_search;
pub mod method;
mod minibatch;
mod natural_direction;
mod objective;
mod observations;
mod optimizer;
mod policy;
mod ranks;
mod recurrence;
mod report;
mod settings;
mod step;
mod surrogate;

pub use adam::{Adam, Pace};
pub use advantage::{gae, standardize};
pub use agent::{Agent, AgentState, UpdateReport};
pub use batch::Batch;
pub use conjugate_gradient::{Solution, SolverStop, conjugate_gradient};
pub use critic::{CompiledCritic, Fit, trace_critic};
pub use engine::{Engine, Scalar, Vector};
pub use error::Error;
pub use estimator::Estimator;
pub use experience::{Branches, Experience, Trajectory};
pub use fisher::Fisher;
pub use formula::{Formula, Terms};
#[doc(hidden)]
pub use forward::Forward;
pub use method::{Method, Update};
pub use natural_direction::natural_direction;
pub use objective::Objective;
pub use observations::{ObservationRows, Observations, Packed, Packing};
pub use optimizer::Trpo;
pub use policy::{CompiledPolicy, trace_policy};
pub use ranks::Ranks;
pub use recurrence::{StepLayout, trace_recurrent_critic, trace_recurrent_policy};
pub use report::{StepOutcome, StepReport};
pub use settings::{FisherEstimate, FitSettings, KlStatistic, StepSettings, UpdateSettings};
pub use step::{Step, step};
pub use surrogate::{Measurement, Surrogate};
pub use trpo_cpu::InstructionSet;
pub use trpo_graph::{Error as ModuleError, Parameter, Reduction, TracedModule};
pub use trpo_policy::{
    Activation, Cnn, CnnConfig, ConvLayer, Critic, Distribution, Family, Image, Mlp, MlpConfig, Policy,
    PolicyNetwork, RecurrentCritic, RecurrentPolicy, Senses, ValueNetwork,
};
