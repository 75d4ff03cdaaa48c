//! One whole update on one device, with the settings of `update.json`, timed as the peers time theirs.

use std::num::NonZeroUsize;

use clap::Args;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};
use serde_json::{Value, from_value, json};
use trpo::{
    Agent, CompiledCritic, CompiledPolicy, Experience, Family, MlpConfig, Trajectory, UpdateSettings,
};
use trpo_runner::Device;

use crate::Figures;
use crate::fisher::normal;
use crate::stopwatch::{median, timed};

/// Fewer than for short work, since a large update takes a processor many seconds.
const LEAST_RUNS: usize = 3;

#[derive(Args)]
pub struct Options {
    /// A whole number of trajectories
    #[arg(long)]
    rows: NonZeroUsize,
    /// The policy's sizes from input to output; the critic has the same hidden ones
    #[arg(long, value_delimiter = ',', required = true)]
    layers: Vec<NonZeroUsize>,
    /// As the `trpo` command names them
    #[arg(long, default_value = "cpu")]
    device: String,
}

pub fn measure(Options { rows, layers, device }: Options) -> Figures {
    let (rows, layers) = (rows.get(), Vec::from_iter(layers.iter().map(|size| size.get())));
    let &[inputs, ref hidden @ .., dimensions] = &layers[..] else {
        return Err("an MLP needs at least two layer sizes".into());
    };
    let (settings, steps) = settings(rows)?;
    if !rows.is_multiple_of(steps) {
        return Err(format!("the rows must be a multiple of {steps}").into());
    }
    let device: Device = from_value(Value::String(device))?;
    let engine = match device.engine() {
        Ok(engine) => engine,
        Err(reason) => return Ok(json!({ "missing": reason.to_string() })),
    };

    let (host, mut rng) = (burn::tensor::Device::flex(), Xoshiro256PlusPlus::seed_from_u64(0));
    let config = MlpConfig { hidden: hidden.to_vec(), ..MlpConfig::default() };
    let policy = config.init_policy(inputs, &Family::Gaussian { dimensions }, &mut rng, &host);
    let critic = config.init_critic(inputs, &mut rng, &host);
    let mut agent = Agent::new(
        CompiledPolicy::new(&engine, &policy, inputs)?,
        Some(CompiledCritic::new(&engine, &critic, inputs)?),
        0,
    );
    let experience = experience(rows, steps, inputs, dimensions, &mut rng);

    let (theta, state, mut last) = (agent.policy.parameters().clone(), agent.state()?, None);
    let seconds = median(LEAST_RUNS, || {
        agent.policy.set_parameters(&theta)?;
        agent.restore(state.clone())?;
        // On a thread of the pool, as in a run.
        rayon::scope(|_| {
            timed(|| {
                last = Some(agent.update(&experience, &settings)?);
                // A device may still be at work until its results are read.
                let critic = agent.critic.as_ref().map(|critic| critic.parameters().to_vec()).transpose()?;
                Ok::<_, trpo::Error>((agent.policy.parameters().to_vec()?, critic))
            })
        })
    })?;
    let (report, (hardware, gpu)) = (last.ok_or("no update was timed")?, hardware(device));
    Ok(json!({
        "ms": 1e3 * seconds,
        "hardware": hardware,
        "gpu": gpu,
        "improvement": report.step.improvement,
        "kl": report.step.kl,
        "fisher_products": report.step.fisher_products,
        "critic_steps": report.critic_steps,
    }))
}

/// The update's settings, and the steps in each trajectory.
fn settings(rows: usize) -> serde_json::Result<(UpdateSettings, usize)> {
    let given: Value = serde_json::from_str(include_str!("../update.json"))?;
    let number = |key: &str| from_value::<f64>(given[key].clone());
    let count = |key: &str| from_value::<usize>(given[key].clone());
    let mut settings = UpdateSettings::default();
    (settings.gamma, settings.gae_lambda) = (number("gamma")?, number("gae_lambda")?);
    (settings.step.kl_limit, settings.step.damping) = (number("kl_limit")?, number("damping")?);
    // The peers' solvers never stop early.
    (settings.step.cg_iterations, settings.step.cg_tolerance) = (count("cg_iterations")?, 0.0);
    (settings.fit.epochs, settings.fit.learning_rate) = (count("critic_epochs")?, number("learning_rate")?);
    settings.fit.batch = rows / count("critic_minibatches")?;
    Ok((settings, count("trajectory_steps")?))
}

/// A new policy's actions are all but standard normal. The reward is the first action times the first
/// observation, so that there is something to learn.
fn experience(rows: usize, steps: usize, inputs: usize, dimensions: usize, rng: &mut impl Rng) -> Experience {
    let (observations, actions) = (normal(rows * inputs, rng), normal(rows * dimensions, rng));
    let rewards = (0..rows).map(|row| observations[row * inputs] * actions[row * dimensions]).collect();
    let trajectories =
        (0..rows / steps).map(|_| Trajectory { steps, cut_at: Some(normal(inputs, rng)) }).collect();
    Experience { observations: observations.into(), actions, rewards, trajectories, ..Experience::default() }
}

/// What is behind a device, and whether that is a graphics card. WGPU may have found a software adapter.
fn hardware(device: Device) -> (String, bool) {
    match device {
        #[cfg(feature = "wgpu")]
        Device::Wgpu => adapter(&burn::tensor::Device::wgpu(Default::default())),
        #[cfg(feature = "cuda")]
        Device::Cuda => adapter(&burn::tensor::Device::cuda(0_usize)),
        Device::Cpu => ("CPU".to_owned(), false),
        other => (other.to_string(), false),
    }
}

#[cfg(any(feature = "wgpu", feature = "cuda"))]
fn adapter(device: &burn::tensor::Device) -> (String, bool) {
    device.identity().map_or(("unknown".to_owned(), false), |found| (found.name, found.physical.is_some()))
}
