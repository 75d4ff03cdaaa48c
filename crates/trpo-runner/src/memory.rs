//! Refuses a run that cannot fit in memory, before any of it is allocated.

use sysinfo::{MemoryRefreshKind, RefreshKind, System};
use trpo::{Engine, Fisher, MlpConfig};
use trpo_env::Factory;

use crate::actions::family_for;
use crate::cgroup::Cgroups;
use crate::encoding::Encoding;
use crate::error::usage;
use crate::rollout::estimator;
use crate::settings::Sampling;
use crate::{Error, Settings};

/// How many such runs the memory holds at once, or an error if not even one. Each has these settings on
/// each of its ranks on this machine.
pub(crate) fn runs_that_fit(
    settings: &Settings,
    environment: &Factory,
    encoding: &Encoding,
    engine: &Engine,
    ranks_here: usize,
) -> Result<usize, Error> {
    let system = System::new_with_specifics(
        RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()),
    );
    let of_machine = system.map_or(0, |system| system.total_memory());
    let available = of_machine.min(Cgroups::of_this_process().memory().unwrap_or(u64::MAX)) as f64;
    let parts = needed_bytes(settings, environment, encoding, engine)?;
    let needed = ranks_here as f64 * parts.iter().map(|(bytes, _)| bytes).sum::<f64>();
    // Zero means that this system does not tell.
    if available == 0.0 || needed <= available {
        return Ok(if available == 0.0 { usize::MAX } else { (available / needed) as usize });
    }
    let (_, cause) =
        parts.into_iter().fold((0.0, ""), |largest, part| if part.0 > largest.0 { part } else { largest });
    let (needed, available) = (needed / 1e9, available / 1e9);
    Err(usage(format!(
        "this run needs about {needed:.1} GB of memory and the machine, container or job has {available:.1} GB; reduce {cause}"
    )))
}

/// Estimates for the rollout, the branches and the networks, each with what decides it. They are in `f64`,
/// where no size overflows.
fn needed_bytes(
    settings: &Settings,
    environment: &Factory,
    encoding: &Encoding,
    engine: &Engine,
) -> Result<[(f64, &'static str); 3], Error> {
    let Settings { rollout, vine, update, memory, .. } = settings;
    let (spec, time_limit) = (environment.spec(), settings.env.max_episode_steps.unwrap_or(1) as f64);
    let family = family_for(&spec.action, settings.policy.distribution);
    let (inputs, outputs, envs) =
        (spec.input_size() as f64, family.parameter_size() as f64, rollout.envs as f64);
    let (rows, row_cause) = match rollout.episodes {
        Some(episodes) => (episodes as f64 * time_limit, "`rollout.episodes` × `env.max_episode_steps`"),
        None => (envs * rollout.steps as f64, "`rollout.envs` × `rollout.steps`"),
    };
    // Noise that carries over puts the step before into each row.
    let widening = if settings.policy.noise_correlation > 0.0 { 2.0 } else { 1.0 };
    // Floats are held raw, normalised and in tiles; each row has a dozen or so other values.
    let observation = encoding
        .packing(spec.input_size())
        .map_or(16.0 * inputs * widening, |packing| packing.row_bytes() as f64);
    let row = observation + 4.0 * (6.0 * memory.size as f64 + 3.0 * outputs + 12.0);
    let copies = envs * (1024.0 + 12.0 * inputs + environment.bytes_per_copy() as f64);

    // A vine saves the environment's state at every step, and each branch's rewards and last observation.
    let branches = rows.min(vine.states as f64) * estimator(&family, vine).actions() as f64;
    let branch = 8.0 * time_limit.min(vine.steps.unwrap_or(0) as f64) + 32.0 * (inputs + outputs);
    let [states, branches] = if rollout.sampling == Sampling::Vine {
        [rows * (256.0 + 24.0 * inputs), branches * branch]
    } else {
        [0.0; 2]
    };

    let senses = Senses::of(settings, encoding)?;
    let [(policy, units), (critic, critic_units)] =
        [&settings.policy.network, &settings.critic.network].map(|network| senses.before(network, outputs));
    let (threads, units) = (settings.thread_count() as f64, units * widening);
    // The solver keeps a vector for each iteration; tiles' sums, Adam and the modules keep more.
    let vectors = policy * (update.step.cg_iterations as f64 + 24.0 + threads) + critic * (24.0 + threads);
    let kept = (4.0 * rows * update.step.fisher_fraction * units).min(Fisher::KEPT_BYTES as f64);
    let tiles_at_once = match engine.device() {
        None => threads,
        Some(_) => f64::from(!engine.is_gpu()),
    };
    let least_rows = if memory.size > 0 { trpo_cpu::full_tile(memory.steps) } else { 1 };
    let tile = engine.tile_rows(encoding.feature_size()).max(least_rows) as f64 * tiles_at_once;
    let tiles = 4.0 * tile.min(rows) * (units + critic_units);
    Ok([
        (rows * row + copies + states + kept, row_cause),
        (branches, "`vine.states` × `vine.actions` × `vine.steps`"),
        (4.0 * (vectors + tiles), "`policy.hidden` and `critic.hidden`, or the observation's size"),
    ])
}

/// The size of what lies before a perceptron.
struct Senses {
    parameters: f64,
    /// The values that it computes for each step.
    units: f64,
    outputs: f64,
}

impl Senses {
    fn of(settings: &Settings, encoding: &Encoding) -> Result<Self, Error> {
        let (images, features, state) =
            (encoding.images(), encoding.feature_size() as f64, settings.memory.size as f64);
        let (config, mut senses) = (
            settings.convolution.config(&images)?,
            Self { parameters: 0.0, units: features, outputs: features },
        );
        for image in &images {
            let shapes = config.shapes(image).unwrap_or_default();
            let sizes = Vec::from_iter(
                shapes.iter().map(|shape| shape.iter().map(|&length| length as f64).product::<f64>()),
            );
            let filters = config
                .layers
                .iter()
                .zip(&shapes)
                .map(|(layer, shape)| (layer.kernel.pow(2) * layer.channels) as f64 * shape[2] as f64);
            senses.parameters += filters.sum::<f64>();
            senses.units += sizes.iter().sum::<f64>();
            senses.outputs += sizes.last().unwrap_or(&0.0) - image.size() as f64;
        }
        let Self { parameters, units, outputs } = senses;
        Ok(Self {
            parameters: parameters + 3.0 * state * (outputs + state),
            units: units + 6.0 * state,
            outputs: outputs + state,
        })
    }

    /// The parameters and the units of the whole network.
    fn before(&self, perceptron: &MlpConfig, outputs: f64) -> (f64, f64) {
        let hidden = perceptron.hidden.iter().map(|&width| width as f64);
        let layer = |(sum, before): (f64, f64), width: f64| (sum + (before + 1.0) * width, width);
        (
            hidden.clone().chain([outputs]).fold((self.parameters, self.outputs), layer).0,
            self.units + hidden.sum::<f64>(),
        )
    }
}
