//! Verifies this machine's devices against the definition of the Fisher product and each other.

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use serde::Serialize;
use trpo::method::TrustRegion;
use trpo::{Batch, CompiledPolicy, Engine, Fisher, InstructionSet, TracedModule, Vector};
use trpo_env::{Factory, Stream};

use crate::error::usage;
use crate::{Device, Error, Settings, TrainedPolicy, Trainer};

/// Iterations trained first, since an untrained policy's tiny last layer would hide faults.
const WARM_UP_ITERATIONS: usize = 3;

/// One device's errors, each relative, and the worst over the policy's tensors.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DeviceCheck {
    /// The device.
    pub device: Device,
    /// On the compiled path, which vector instructions.
    pub instructions: Option<&'static str>,
    /// The factored Fisher product against the literal one.
    pub product_error: f64,
    /// The whole step against ndarray's.
    pub step_error: f64,
    /// Whether both errors are within their limits.
    pub passed: bool,
}

impl DeviceCheck {
    /// The largest `product_error` that passes.
    pub(crate) const PRODUCT_LIMIT: f64 = 1e-4;
    /// The same on CUDA, where Burn rounds the factors of a matrix product to the 10 bits of TF32.
    pub(crate) const CUDA_PRODUCT_LIMIT: f64 = 1e-2;
    /// The largest `step_error` that passes.
    pub(crate) const STEP_LIMIT: f64 = 1e-2;
}

/// Checks each device, the compiled path with every instruction set, on a real batch.
pub fn check(
    environment: &Factory,
    settings: &Settings,
    devices: &[Device],
) -> Result<Vec<DeviceCheck>, Error> {
    let mut engines = Vec::new();
    for &device in devices {
        if device == Device::Cpu {
            let sets = InstructionSet::available().into_iter();
            engines.extend(sets.map(|set| (device, Some(set.name()), Engine::cpu_with(set))));
        } else {
            engines.push((device, None, device.engine()?));
        }
    }
    let rows = settings.rollout.envs.saturating_mul(settings.rollout.steps);
    let steps = (rows as u64).saturating_mul(WARM_UP_ITERATIONS as u64).min(settings.steps);
    let mut trainer =
        Trainer::new(environment, Settings { steps, device: Some(Device::Cpu), ..settings.clone() })?;
    trainer.train(&mut [])?;
    let (policy, experience) = (trainer.last_policy()?, trainer.collect()?.experience);
    let layout = trainer.layout();
    let compile = |engine: &Engine| policy.compile(engine, layout, settings.memory.steps);
    let advantages = experience.discounted_returns(settings.gamma)?;
    let batch = Batch::new(&experience.observations, &experience.actions, &advantages);

    trainer.install(|| {
        let (_, reference) = measure(compile(&Engine::ndarray())?, &policy, &batch, settings)?;
        if reference.iter().all(|&change| change == 0.0) {
            return Err(usage("with these settings no step is taken, so there is none to compare"));
        }
        let check = |(device, instructions, engine)| {
            let (product_error, step) = measure(compile(&engine)?, &policy, &batch, settings)?;
            let step_error = worst_error(&policy.network, &reference, &step);
            let limit = if device == Device::Cuda {
                DeviceCheck::CUDA_PRODUCT_LIMIT
            } else {
                DeviceCheck::PRODUCT_LIMIT
            };
            let passed = product_error <= limit && step_error <= DeviceCheck::STEP_LIMIT;
            Ok(DeviceCheck { device, instructions, product_error, step_error, passed })
        };
        engines.into_iter().map(check).collect()
    })
}

/// The product's error on this engine, and the change that a step makes to θ.
fn measure(
    mut policy: CompiledPolicy,
    trained: &TrainedPolicy,
    batch: &Batch,
    settings: &Settings,
) -> Result<(f64, Vec<f32>), Error> {
    let mut rng = Stream::seed_from_u64(settings.seed);
    let v = Vector::from(trained.theta.iter().map(|_| rng.sample(StandardNormal)).collect::<Vec<f32>>());
    let fisher = Fisher::new(&policy, batch.observations, 0.0)?;
    let error =
        worst_error(&trained.network, &fisher.literal_product(&v)?.to_vec()?, &fisher.product(&v)?.to_vec()?);

    trpo::step(&mut TrustRegion, &mut policy, batch, &settings.update.step, &mut rng)?;
    Ok((
        error,
        policy.parameters().to_vec()?.iter().zip(&trained.theta).map(|(new, old)| new - old).collect(),
    ))
}

fn worst_error(network: &TracedModule, expected: &[f32], found: &[f32]) -> f64 {
    let norm =
        |values: &mut dyn Iterator<Item = f32>| values.map(|x| f64::from(x).powi(2)).sum::<f64>().sqrt();
    // A tensor whose true value is next to nothing holds only rounding.
    let least = 1e-3 * norm(&mut expected.iter().copied()) + f64::MIN_POSITIVE;
    let errors = network.layout().iter().map(|parameter| {
        let range = parameter.range.clone();
        let error = norm(&mut range.clone().map(|i| expected[i] - found[i]));
        if error.is_nan() {
            f64::INFINITY
        } else {
            error / norm(&mut expected[range].iter().copied()).max(least)
        }
    });
    errors.fold(0.0, f64::max)
}
