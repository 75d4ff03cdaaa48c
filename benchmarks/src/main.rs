//! Our side of `cargo xtask bench fisher`: times one Fisher-vector product, as the peers do.

mod residual;

use std::error::Error;
use std::time::Instant;

use burn::tensor::Device;
use clap::{Parser, ValueEnum};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use residual::Residual;
use trpo::{CompiledPolicy, Engine, Family, Fisher, InstructionSet, MlpConfig, Vector};

#[derive(Parser)]
enum Command {
    /// Prints the median time of one product of a Gaussian policy, as JSON
    Fisher {
        #[arg(long)]
        rows: usize,
        #[arg(long, value_delimiter = ',', required = true)]
        layers: Vec<usize>,
        #[arg(long, default_value = "mlp")]
        module: Architecture,
        /// Vector instructions, such as AVX2 [default: the widest]
        #[arg(long)]
        instructions: Option<String>,
    },
}

#[derive(Clone, ValueEnum)]
enum Architecture {
    Mlp,
    Residual,
}

fn main() -> Result<(), Box<dyn Error + Send + Sync>> {
    let Command::Fisher { rows, layers, module, instructions } = Command::parse();
    let wanted =
        |set: &InstructionSet| instructions.as_ref().is_none_or(|name| name.eq_ignore_ascii_case(set.name()));
    let set = InstructionSet::available()
        .into_iter()
        .find(wanted)
        .ok_or("this processor lacks those instructions")?;
    let (engine, device, mut rng) = (Engine::Cpu(set), Device::flex(), Xoshiro256PlusPlus::seed_from_u64(0));
    let policy = match (module, &layers[..]) {
        _ if layers.contains(&0) => return Err("a layer cannot be empty".into()),
        (Architecture::Mlp, &[inputs, ref hidden @ .., dimensions]) => {
            let config = MlpConfig { hidden: hidden.to_vec(), ..MlpConfig::default() };
            let module = config.init_policy(inputs, Family::Gaussian { dimensions }, &mut rng, &device);
            CompiledPolicy::new(&engine, &module, inputs)?
        }
        (Architecture::Residual, &[inputs, width, outputs]) => {
            CompiledPolicy::new(&engine, &Residual::new(inputs, width, outputs, &device), inputs)?
        }
        _ => return Err("an MLP needs at least two layer sizes, and the residual module three".into()),
    };

    let mut normal = |count: usize| (0..count).map(|_| rng.sample(StandardNormal)).collect::<Vec<f32>>();
    let fisher = Fisher::new(&policy, &normal(rows * layers[0]), 0.0)?;
    let v = Vector::from(normal(policy.parameters().size()));
    // On a thread of the pool, as inside a step.
    let seconds = rayon::scope(|_| median_seconds(|| fisher.product(&v)))?;
    println!("{}", serde_json::json!({ "ours_ms": 1e3 * seconds }));
    Ok(())
}

/// Over at least seven runs and one second, after one run to warm up.
fn median_seconds(work: impl Fn() -> Result<Vector, trpo::Error>) -> Result<f64, trpo::Error> {
    work()?;
    let (mut times, began) = (Vec::new(), Instant::now());
    while times.len() < 7 || began.elapsed().as_secs() < 1 {
        let start = Instant::now();
        std::hint::black_box(work()?);
        times.push(start.elapsed().as_secs_f64());
    }
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}
