//! The theory of TRPO, computed exactly in `f64` on finite Markov decision processes.
//!
//! It follows sections 2 to 4 of the [paper](https://arxiv.org/abs/1502.05477), with no sampling and
//! no network. Read the files in this order:
//!
//! | Section | File | What it computes |
//! |---|---|---|
//! | 2 | `mdp.rs`, `policy.rs` | The problem, and a table of probabilities π(a∣s). |
//! | 2 | `evaluation.rs` | The return η, advantages A, visitation frequencies ρ and surrogate L. |
//! | 3 | `bound.rs` | The bound η ≥ L − C · maxₛ KL. |
//! | 3, 4 | `step.rs` | The step that maximises the bound, and the step to the edge of a trust region. |
//!
//! An [`Mdp`] is also an [environment](Mdp::environment), so sampled estimates can be compared with
//! the truth. Every table is row-major, and those of states and actions are `[states, actions]`.
//!
//! ```
//! use rand::SeedableRng;
//! use trpo_theory::{Mdp, Policy};
//!
//! let mdp = Mdp::random(4, 2, 0.9, &mut trpo_env::Stream::seed_from_u64(0))?;
//! let old = mdp.evaluate(&Policy::softmax(2, &[0.0; 8])?)?;
//! let new = old.minorise_maximise();
//!
//! assert!(old.bound(&new)? > old.eta());
//! assert!(mdp.evaluate(&new)?.eta() >= old.bound(&new)?);
//! # Ok::<(), trpo_theory::Error>(())
//! ```

mod bound;
mod environment;
mod error;
mod evaluation;
mod linear;
mod mdp;
mod optimum;
mod policy;
mod step;

pub use environment::MdpEnvironment;
pub use error::Error;
pub use evaluation::Evaluation;
pub use mdp::Mdp;
pub use policy::Policy;
