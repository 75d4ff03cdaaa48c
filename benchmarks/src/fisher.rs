//! One Fisher-vector product of a Gaussian policy, timed as the peers time theirs.

use burn::tensor::Device;
use clap::{Args, ValueEnum};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, RngExt, SeedableRng};
use rand_distr::StandardNormal;
use trpo::{CompiledPolicy, Engine, Family, Fisher, InstructionSet, MlpConfig, Observations, Vector};

use crate::Figures;
use crate::residual::Residual;
use crate::stopwatch::median_seconds;

#[derive(Args)]
pub struct Options {
    #[arg(long)]
    rows: usize,
    #[arg(long, value_delimiter = ',', required = true)]
    layers: Vec<usize>,
    #[arg(long, default_value = "mlp")]
    module: Architecture,
    /// Vector instructions, such as AVX2 [default: the widest]
    #[arg(long)]
    instructions: Option<String>,
}

#[derive(Clone, ValueEnum)]
enum Architecture {
    Mlp,
    Residual,
}

pub fn measure(Options { rows, layers, module, instructions }: Options) -> Figures {
    let wanted =
        |set: &InstructionSet| instructions.as_ref().is_none_or(|name| name.eq_ignore_ascii_case(set.name()));
    let set = InstructionSet::available()
        .into_iter()
        .find(wanted)
        .ok_or("this processor lacks those instructions")?;
    let (engine, device, mut rng) =
        (Engine::cpu_with(set), Device::flex(), Xoshiro256PlusPlus::seed_from_u64(0));
    let policy = match (module, &layers[..]) {
        _ if layers.contains(&0) => return Err("a layer cannot be empty".into()),
        (Architecture::Mlp, &[inputs, ref hidden @ .., dimensions]) => {
            let config = MlpConfig { hidden: hidden.to_vec(), ..MlpConfig::default() };
            let module = config.init_policy(inputs, &Family::Gaussian { dimensions }, &mut rng, &device);
            CompiledPolicy::new(&engine, &module, inputs)?
        }
        (Architecture::Residual, &[inputs, width, outputs]) => {
            CompiledPolicy::new(&engine, &Residual::new(inputs, width, outputs, &device), inputs)?
        }
        _ => return Err("an MLP needs at least two layer sizes, and the residual module three".into()),
    };
    let observations = normal(rows * layers[0], &mut rng);
    time_product(&policy, (&observations).into(), &mut rng)
}

pub fn time_product(policy: &CompiledPolicy, observations: Observations, rng: &mut impl Rng) -> Figures {
    let (fisher, parameters) = (Fisher::new(policy, observations, 0.0)?, policy.parameters().size());
    let v = Vector::from(normal(parameters, rng));
    // On a thread of the pool, as inside a step.
    let seconds = rayon::scope(|_| median_seconds(|| fisher.product(&v)))?;
    Ok(serde_json::json!({ "ours_ms": 1e3 * seconds, "parameters": parameters }))
}

pub fn normal(count: usize, rng: &mut impl Rng) -> Vec<f32> {
    (0..count).map(|_| rng.sample(StandardNormal)).collect()
}
