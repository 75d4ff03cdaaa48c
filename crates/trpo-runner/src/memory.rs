//! Refuses a run that cannot fit in memory, before any of it is allocated.

use sysinfo::{MemoryRefreshKind, RefreshKind, System};
use trpo::{Engine, Fisher, MlpConfig};
use trpo_env::{Factory, Spec};

use crate::actor::family_for;
use crate::{Device, Error, Settings};

pub(crate) fn check_fits(settings: &Settings, environment: &Factory) -> Result<(), Error> {
    let system = System::new_with_specifics(
        RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()),
    );
    let limit = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory);
    let available = system.total_memory().min(limit) as f64;
    let (rollout, networks) = needed_bytes(settings, environment.spec());
    let rollout = rollout + settings.rollout.envs as f64 * environment.bytes_per_copy() as f64;
    // Zero means that this system does not tell.
    if available == 0.0 || rollout + networks <= available {
        return Ok(());
    }
    let cause = if rollout > networks {
        "`rollout.envs` × `rollout.steps`"
    } else {
        "`policy.hidden` and `critic.hidden`"
    };
    let (needed, available) = ((rollout + networks) / 1e9, available / 1e9);
    Err(Error::Usage(format!(
        "this run needs about {needed:.1} GB of memory and the machine has {available:.1} GB; reduce {cause}"
    )))
}

/// Estimates for the rollout and for the networks, in `f64`, where no size overflows.
fn needed_bytes(settings: &Settings, spec: &Spec) -> (f64, f64) {
    let (inputs, outputs) =
        (spec.observation.size() as f64, family_for(&spec.action).parameter_size() as f64);
    let parameters = |network| parameter_count(network, spec);
    let (envs, steps) = (settings.rollout.envs as f64, settings.rollout.steps as f64);
    // Noise that carries over puts the step before into each row.
    let widening = if settings.policy.noise_correlation > 0.0 { 2.0 } else { 1.0 };
    // Observations are held raw, normalised and in tiles; each row has a dozen or so other values.
    let rollout = envs * steps * 4.0 * (4.0 * inputs * widening + 3.0 * outputs + 12.0) + envs * 1024.0;
    // The solver keeps a vector for each iteration; tiles' sums, Adam and the modules keep more.
    let policy = parameters(&settings.policy.network) * (settings.update.step.cg_iterations as f64 + 24.0);
    let critic = 24.0 * parameters(&settings.critic.network);
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = if settings.threads == 0 { cores } else { settings.threads } as f64;
    let sums = threads * (parameters(&settings.policy.network) + parameters(&settings.critic.network));

    let [units, critic_units] =
        [&settings.policy.network, &settings.critic.network].map(|n| n.hidden.iter().sum::<usize>() as f64);
    let units = units * widening;
    let kept =
        (4.0 * envs * steps * settings.update.step.fisher_fraction * units).min(Fisher::KEPT_BYTES as f64);
    let rows_at_once = if settings.device == Some(Device::Cpu) {
        trpo_cpu::TILE as f64 * threads
    } else {
        Engine::BURN_TILE as f64
    };
    let tiles = 4.0 * rows_at_once.min(envs * steps) * (units + critic_units);
    (rollout + kept, 4.0 * (policy + critic + sums + tiles))
}

/// About how many parameters a policy of this architecture has.
fn parameter_count(network: &MlpConfig, spec: &Spec) -> f64 {
    let widths = network.hidden.iter().copied().chain([family_for(&spec.action).parameter_size()]);
    let layer = |(sum, before): (f64, f64), width: usize| (sum + (before + 1.0) * width as f64, width as f64);
    widths.fold((0.0, spec.observation.size() as f64), layer).0
}
