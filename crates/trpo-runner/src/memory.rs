//! Refuses a run that cannot fit in memory, before any of it is allocated.

use sysinfo::{MemoryRefreshKind, RefreshKind, System};
use trpo::{Engine, Fisher, MlpConfig};
use trpo_env::{Factory, Spec};

use crate::actor::family_for;
use crate::rollout::estimator;
use crate::settings::Sampling;
use crate::{Device, Error, Settings};

/// How many such runs the memory holds at once, or an error if not even one.
pub(crate) fn runs_that_fit(settings: &Settings, environment: &Factory) -> Result<usize, Error> {
    let system = System::new_with_specifics(
        RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()),
    );
    let limit = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory);
    let available = system.total_memory().min(limit) as f64;
    let (rollout, networks) = needed_bytes(settings, environment.spec());
    let rollout = rollout + settings.rollout.envs as f64 * environment.bytes_per_copy() as f64;
    let branches = branch_bytes(settings, environment.spec());
    let needed = rollout + branches + networks;
    // Zero means that this system does not tell.
    if available == 0.0 || needed <= available {
        return Ok(if available == 0.0 { usize::MAX } else { (available / needed) as usize });
    }
    let cause = if branches > rollout.max(networks) {
        "`vine.states` × `vine.actions` × `vine.steps`"
    } else if rollout > networks && settings.rollout.episodes.is_some() {
        "`rollout.episodes` × `env.max_episode_steps`"
    } else if rollout > networks {
        "`rollout.envs` × `rollout.steps`"
    } else {
        "`policy.hidden` and `critic.hidden`"
    };
    let (needed, available) = (needed / 1e9, available / 1e9);
    Err(Error::Usage(format!(
        "this run needs about {needed:.1} GB of memory and the machine has {available:.1} GB; reduce {cause}"
    )))
}

/// Estimates for the rollout and for the networks, in `f64`, where no size overflows.
fn needed_bytes(settings: &Settings, spec: &Spec) -> (f64, f64) {
    let (inputs, outputs) =
        (spec.observation.size() as f64, family_for(&spec.action).parameter_size() as f64);
    let parameters = |network| parameter_count(network, spec);
    let (envs, rows) = (settings.rollout.envs as f64, most_rows(settings));
    // Noise that carries over puts the step before into each row.
    let widening = if settings.policy.noise_correlation > 0.0 { 2.0 } else { 1.0 };
    // Observations are held raw, normalised and in tiles; each row has a dozen or so other values.
    let rollout = rows * 4.0 * (4.0 * inputs * widening + 3.0 * outputs + 12.0) + envs * 1024.0;
    // A vine saves the environment's state at every step.
    let rollout = rollout
        + if settings.rollout.sampling == Sampling::Vine { rows * (256.0 + 24.0 * inputs) } else { 0.0 };
    // The solver keeps a vector for each iteration; tiles' sums, Adam and the modules keep more.
    let policy = parameters(&settings.policy.network) * (settings.update.step.cg_iterations as f64 + 24.0);
    let critic = 24.0 * parameters(&settings.critic.network);
    let threads = settings.thread_count() as f64;
    let sums = threads * (parameters(&settings.policy.network) + parameters(&settings.critic.network));

    let [units, critic_units] =
        [&settings.policy.network, &settings.critic.network].map(|n| n.hidden.iter().sum::<usize>() as f64);
    let units = units * widening;
    let kept = (4.0 * rows * settings.update.step.fisher_fraction * units).min(Fisher::KEPT_BYTES as f64);
    let rows_at_once = if settings.device == Some(Device::Cpu) {
        trpo_cpu::TILE as f64 * threads
    } else {
        Engine::BURN_TILE as f64
    };
    let tiles = 4.0 * rows_at_once.min(rows) * (units + critic_units);
    (rollout + kept, 4.0 * (policy + critic + sums + tiles))
}

fn time_limit(settings: &Settings) -> f64 {
    settings.env.max_episode_steps.unwrap_or(1) as f64
}

fn most_rows(settings: &Settings) -> f64 {
    let fixed = settings.rollout.envs as f64 * settings.rollout.steps as f64;
    settings.rollout.episodes.map_or(fixed, |episodes| episodes as f64 * time_limit(settings))
}

/// Each branch keeps its rewards, its first action and its last observation.
fn branch_bytes(settings: &Settings, spec: &Spec) -> f64 {
    let Settings { vine, rollout, .. } = settings;
    let branches = most_rows(settings).min(vine.states as f64)
        * estimator(family_for(&spec.action), vine).actions() as f64;
    let values = time_limit(settings).min(vine.steps.unwrap_or(0) as f64)
        + 4.0 * (spec.observation.size() + spec.action.size()) as f64;
    if rollout.sampling == Sampling::Vine { 8.0 * branches * values } else { 0.0 }
}

/// About how many parameters a policy of this architecture has.
fn parameter_count(network: &MlpConfig, spec: &Spec) -> f64 {
    let widths = network.hidden.iter().copied().chain([family_for(&spec.action).parameter_size()]);
    let layer = |(sum, before): (f64, f64), width: usize| (sum + (before + 1.0) * width as f64, width as f64);
    widths.fold((0.0, spec.observation.size() as f64), layer).0
}
