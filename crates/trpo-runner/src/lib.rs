//! Rollouts, the training loop and run folders: the `trpo` command as a library.
//!
//! ```
//! use trpo_runner::{Choice, Settings, Trainer, evaluate};
//!
//! let settings = Settings { steps: 20_000, device: Some(trpo_runner::Device::Cpu), ..Settings::default() };
//! let environment = settings.env.built_in()?;
//! let mut trainer = Trainer::new(&environment, settings)?;
//! trainer.train(&mut [])?;
//! let score = evaluate(&trainer.policy()?, &environment, 10, 0, Choice::MostLikely)?;
//! assert!(score.mean_return > 100.0);
//! # Ok::<(), trpo_runner::Error>(())
//! ```

mod actions;
mod actor;
mod animation;
mod cgroup;
mod check;
pub mod command;
mod comparison;
mod device;
mod encoding;
mod error;
mod evaluate;
mod exploration;
mod export;
mod job;
mod memory;
mod metrics;
mod normalizer;
mod observer;
mod play;
mod policy_file;
mod report;
mod rollout;
mod row_layout;
mod run_folder;
pub mod settings;
mod trained_policy;
mod trainer;
mod whole_file;

pub use actor::{Actor, Choice};
pub use check::{DeviceCheck, check};
pub use comparison::{Comparison, Referee, Standing};
pub use device::Device;
pub use error::Error;
pub use evaluate::{Evaluation, evaluate};
pub use metrics::{Episode, Metrics, Summary};
pub use observer::Observer;
pub use play::play;
pub use report::write_report;
pub use run_folder::{RunFolder, RunRecord, StoredRun};
pub use settings::{Registry, Settings};
pub use trained_policy::TrainedPolicy;
pub use trainer::{Finish, Modules, Trainer};
