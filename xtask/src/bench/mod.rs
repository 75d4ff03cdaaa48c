//! `cargo xtask bench`: its command line, and the order in which the sections run.

mod features;
mod fisher;
mod floor;
mod gpu;
mod memory;
mod methods;
mod metrics;
mod network;
mod ours;
mod peers;
mod physics;
mod process;
mod python;
mod ranks;
mod returns;
mod runs;
mod samples;
mod scale;
mod shape;
mod storage;
mod table;
mod training;
mod workload;

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::Path;

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use serde_json::Value;

use features::Feature;
use network::Network;
use ours::Ours;
use peers::{Peer, Peers};
use returns::suite;
use shape::{Module, Shape};
use workload::Workloads;

#[derive(Args)]
pub struct Options {
    /// One section; without it, all run but `defaults`, `gpu`, `ranks`, `returns` and `scale`
    #[command(subcommand)]
    section: Option<Section>,
    /// How many times each side is timed [default: 3, and 1 for `physics`]
    #[arg(long, global = true)]
    rounds: Option<NonZeroUsize>,
    /// Cargo features to build our side with
    #[arg(long, global = true, value_name = "LIST", value_delimiter = ',')]
    features: Vec<Feature>,
    /// The peers to time; sb3 is slow, so `training` runs it in the first round only
    #[arg(long, global = true, value_delimiter = ',', default_value = "torch,jax,sb3")]
    peers: Vec<Peer>,
    /// Time only us, without Python
    #[arg(long, global = true, conflicts_with = "peers")]
    no_peers: bool,
}

#[derive(Args)]
struct Format {
    /// Print one JSON object in place of the tables
    #[arg(long)]
    json: bool,
}

impl Format {
    fn print(&self, json: Value, tables: impl Display) -> Result<()> {
        if self.json { print(json) } else { print(tables) }
    }
}

#[derive(Subcommand)]
enum Section {
    /// One Fisher-vector product, against PyTorch, JAX and the arithmetic floor
    Fisher {
        /// Rows of one shape to time in place of the standard ones
        #[arg(long, requires = "layers")]
        rows: Option<NonZeroU64>,
        /// Its layer sizes from input to output, such as 17,64,64,6
        #[arg(long, requires = "rows", value_delimiter = ',')]
        layers: Vec<NonZeroU64>,
        /// Its module
        #[arg(long, requires = "rows", default_value = "mlp")]
        module: Module,
        /// Time only convolutional and recurrent policies: all in benchmarks/networks.json, or those named
        #[arg(long, value_name = "NAME", num_args = 0.., value_delimiter = ',', conflicts_with = "rows")]
        networks: Option<Vec<String>>,
        #[command(flatten)]
        format: Format,
    },
    /// Whole training runs, against JAX, sb3-contrib and the arithmetic floor
    Training {
        /// Names from benchmarks/workloads.toml; without any, the classic ones
        #[arg(value_name = "WORKLOAD")]
        names: Vec<String>,
        /// Run the workloads that nothing was tuned to, against JAX and the floor
        #[arg(long, conflicts_with = "names")]
        sweep: bool,
        #[command(flatten)]
        format: Format,
    },
    /// PPO against Stable-Baselines3, `trpo compare` against single runs, and every method on CartPole
    Methods {
        #[command(flatten)]
        format: Format,
    },
    /// Our peak memory, and how time and memory grow with the rows
    Memory {
        #[command(flatten)]
        format: Format,
    },
    /// The Python package's learn, predict and import, against sb3-contrib and a bare loop
    Python {
        #[command(flatten)]
        format: Format,
    },
    /// Training and rollouts on MuJoCo, against sb3-contrib and bare mj_step
    Physics {
        /// MuJoCo tasks, such as Hopper-v5; without any, all six that run
        #[arg(value_name = "TASK")]
        names: Vec<String>,
    },
    /// What the defaults learn on a suite of tasks, at several budgets; stop it at will, and it goes on
    Defaults(returns::Options),
    /// The same with the presets, by default on the tasks that have one
    Returns(returns::Options),
    /// What a run folder and a report cost, and one action from a loaded policy
    Storage,
    /// One whole update on the CPU and the devices in --features (by default wgpu), against PyTorch and JAX
    Gpu {
        /// Rows of one batch to time in place of the standard ones
        #[arg(long)]
        rows: Option<NonZeroU64>,
        #[command(flatten)]
        format: Format,
    },
    /// Two ranks of Open MPI against one process, on Hopper
    Ranks {
        #[command(flatten)]
        format: Format,
    },
    /// Time and memory with up to ten million rows in a batch, and over one long run
    Scale {
        /// The long run's steps; it runs once, whatever the rounds
        #[arg(long, default_value = "100000000", value_parser = clap::value_parser!(u64).range(scale::LEAST_STEPS..))]
        steps: u64,
        #[command(flatten)]
        format: Format,
    },
}

/// A mistake on the command line that the parser cannot see.
#[derive(Debug)]
pub struct WrongCall(String);

impl Display for WrongCall {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for WrongCall {}

/// Runs the chosen sections. A missed target is a result, not an error.
pub fn run(root: &Path, options: &Options) -> Result<()> {
    let workloads = Workloads::read(&root.join("benchmarks/workloads.toml"))?;
    // A round of `physics` takes many minutes.
    let [rounds, physics_rounds] = [3, 1].map(|default| options.rounds.map_or(default, NonZeroUsize::get));
    let build_with = |more: &[Feature]| Ours::build(root, &[&options.features, more].concat());
    let build = || build_with(&[]);
    let find_peers = || Peers::find(root, if options.no_peers { &[] } else { &options.peers });

    // Each arm checks its arguments before it builds or installs anything.
    match &options.section {
        Some(Section::Fisher { rows, layers, module, networks, format }) => {
            let given = rows.map(|rows| Shape::checked(rows, layers, *module)).transpose()?;
            let (shapes, networks) = match (given, networks) {
                (Some(shape), _) => (vec![shape], Vec::new()),
                (None, Some(names)) => (Vec::new(), Network::choose(names)?),
                (None, None) => (Shape::standard(), Network::choose(&[])?),
            };
            let report = fisher::measure(&build()?, &mut find_peers(), &shapes, &networks, rounds)?;
            format.print(report.json(), report)
        }
        Some(Section::Training { names, sweep, format }) => {
            let chosen = if *sweep { workloads.sweep() } else { workloads.choose(names)? };
            let report = training::measure(&build()?, &mut find_peers(), &chosen, rounds)?;
            format.print(report.json(), report)
        }
        Some(Section::Methods { format }) => {
            let report = methods::measure(&build()?, &find_peers(), &workloads, rounds)?;
            format.print(report.json(), report)
        }
        Some(Section::Memory { format }) => {
            let report = memory::measure(&build()?, &workloads, rounds)?;
            format.print(report.json(), report)
        }
        Some(Section::Python { format }) => {
            let report = python::measure(&build()?, &find_peers(), &workloads, rounds)?;
            format.print(report.json(), report)
        }
        Some(Section::Physics { names }) => {
            let (tasks, peers) = (suite::choose(names, physics::runs)?, find_peers());
            print(physics::measure(
                &build()?.with_python(peers.python())?,
                &peers,
                &workloads,
                &tasks,
                physics_rounds,
            )?)
        }
        Some(Section::Defaults(_) | Section::Returns(_)) if options.rounds.is_some() => {
            Err(WrongCall("returns take no --rounds, since their seeds fix them".to_owned()).into())
        }
        Some(section @ (Section::Defaults(chosen) | Section::Returns(chosen))) => {
            let with_presets = matches!(section, Section::Returns(_));
            let presets: toml::Table = include_str!("../../../crates/trpo-runner/presets.toml").parse()?;
            let is_tuned = |env| {
                presets
                    .get(env)
                    .and_then(toml::Value::as_table)
                    .is_some_and(|preset| preset.keys().any(|key| key != "steps"))
            };
            let tasks = suite::choose(&chosen.names, |task| !with_presets || is_tuned(task.env))?;
            let peers = find_peers();
            let ours = build()?.with_python(peers.python())?;
            print(returns::measure(&ours, peers.python(), &tasks, chosen, with_presets)?)
        }
        Some(Section::Storage) => print(storage::measure(&build()?, rounds)?),
        Some(Section::Gpu { rows, format }) => {
            let (shapes, devices) = (gpu::shapes(*rows)?, Feature::devices(&options.features));
            let report = gpu::measure(&build_with(&devices)?, &find_peers(), &devices, shapes, rounds)?;
            format.print(report.json(), report)
        }
        Some(Section::Ranks { format }) => {
            let ours = build_with(&[Feature::Mpi])?.with_python(find_peers().python())?;
            let report = ranks::measure(&ours, rounds)?;
            format.print(report.json(), report)
        }
        Some(Section::Scale { steps, format }) => {
            let report = scale::measure(&build()?, *steps, rounds)?;
            format.print(report.json(), report)
        }
        None => {
            let ours = build()?;
            let mut peers = find_peers();
            print(fisher::measure(&ours, &mut peers, &Shape::standard(), &Network::choose(&[])?, rounds)?)?;
            print(training::measure(&ours, &mut peers, &workloads.choose(&[])?, rounds)?)?;
            print(methods::measure(&ours, &peers, &workloads, rounds)?)?;
            print(memory::measure(&ours, &workloads, rounds)?)?;
            print(python::measure(&ours, &peers, &workloads, rounds)?)?;
            print(storage::measure(&ours, rounds)?)?;
            print(physics::measure(
                &ours.with_python(peers.python())?,
                &peers,
                &workloads,
                &suite::choose(&[], physics::runs)?,
                physics_rounds,
            )?)
        }
    }
}

fn print(result: impl Display) -> Result<()> {
    writeln!(io::stdout(), "{result}").context("cannot write the results")
}
