//! Refuses a run that cannot fit in memory, before any of it is allocated.

use sysinfo::{MemoryRefreshKind, RefreshKind, System};
use trpo::MlpConfig;
use trpo_env::Spec;

use crate::actor::family_for;
use crate::{Error, Settings};

pub(crate) fn check_fits(settings: &Settings, spec: &Spec) -> Result<(), Error> {
    let system = System::new_with_specifics(
        RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()),
    );
    let limit = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory);
    let available = system.total_memory().min(limit) as f64;
    let (rollout, networks) = needed_bytes(settings, spec);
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
    // Observations are held raw, normalised and in tiles; each row has a dozen or so other values.
    let rollout = envs * steps * 4.0 * (4.0 * inputs + 3.0 * outputs + 12.0) + envs * 1024.0;
    // The solver keeps a vector for each iteration; tiles' sums, Adam and the modules keep more.
    let policy = parameters(&settings.policy) * (settings.update.step.cg_iterations as f64 + 24.0);
    (rollout, 4.0 * (policy + 24.0 * parameters(&settings.critic.network)))
}

/// About how many parameters a policy of this architecture has.
pub(crate) fn parameter_count(network: &MlpConfig, spec: &Spec) -> f64 {
    let widths = network.hidden.iter().copied().chain([family_for(&spec.action).parameter_size()]);
    let layer = |(sum, before): (f64, f64), width: usize| (sum + (before + 1.0) * width as f64, width as f64);
    widths.fold((0.0, spec.observation.size() as f64), layer).0
}
