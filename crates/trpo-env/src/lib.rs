//! Environments to train on: the traits to implement, and Gymnasium's classic control and MuJoCo tasks.
//!
//! Implement [`Environment`] and wrap it in a [`Factory`], or take a factory from one of the
//! built-in [`Task`]s. The caller owns the random streams and the buffers, counts steps against
//! the time limit, and decides when to reset.
//!
//! ```
//! use rand::SeedableRng;
//! use trpo_env::{Arguments, Outcome, Stream, Task};
//!
//! let factory = Task::find("cartpole").expect("a built-in task").factory(&Arguments::new())?;
//! let mut carts = factory.make(1)?;
//! let mut streams = [Stream::seed_from_u64(0)];
//! let mut observation = vec![0.0; factory.spec().observation.size()];
//! let mut outcomes = [Outcome::default()];
//!
//! carts.reset(0, &mut streams[0], &mut observation)?;
//! carts.step(&[1.0], &mut streams, &mut observation, &mut outcomes)?;
//! assert_eq!(outcomes[0].reward, 1.0);
//! # Ok::<(), trpo_env::Error>(())
//! ```

mod argument;
mod bound;
mod classic;
mod environment;
mod error;
mod factory;
mod mujoco;
mod scene;
mod slices;
mod space;
mod spec;
mod task;
mod vector;

pub use argument::{Argument, Arguments};
pub use environment::{Environment, Outcome, Stream};
pub use error::Error;
pub use factory::{Factory, Purpose, Request};
pub use scene::{Color, Point, Scene, Shape};
pub use space::{Dtype, Leaf, Space};
pub use spec::Spec;
pub use task::{CLASSIC_TASKS, MUJOCO_TASKS, Task};
pub use vector::VectorEnvironment;
