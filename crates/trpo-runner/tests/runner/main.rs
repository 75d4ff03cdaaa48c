//! The runner as a library and as a command, and the whole stack against outside references.

#[cfg(target_os = "linux")]
mod clusters;
mod command_line;
mod compare;
mod damage;
mod defaults;
mod evaluation;
mod exploration;
mod fixtures;
#[cfg(feature = "wgpu")]
mod gpu;
#[cfg(unix)]
mod interruptions;
mod methods;
mod mujoco;
mod odd_values;
mod onnx;
mod own_run;
mod pictures;
mod ppo;
mod properties;
mod pytorch;
#[cfg(all(feature = "mpi", target_os = "linux"))]
mod ranks;
mod resume;
mod rollouts;
mod sampling;
mod senses;
mod settings;
mod stored;
mod tensorboard;
