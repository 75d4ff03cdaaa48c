//! `cargo xtask bench`: its command line, and the order in which the sections run.

mod fisher;
mod floor;
mod memory;
mod methods;
mod network;
mod ours;
mod peers;
mod physics;
mod process;
mod python;
mod returns;
mod runs;
mod samples;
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

use network::Network;
use ours::Ours;
use peers::{Peer, Peers};
use shape::{Module, Shape};
use workload::Workloads;

#[derive(Args)]
pub struct Options {
    /// One section; without it, all but `returns` run
    #[command(subcommand)]
    section: Option<Section>,
    /// How many times each side is timed
    #[arg(long, global = true, default_value = "3")]
    rounds: NonZeroUsize,
    /// The peers to time; sb3 is slow, so `training` runs it in the first round only
    #[arg(long, global = true, value_delimiter = ',', default_value = "torch,jax,sb3")]
    peers: Vec<Peer>,
    /// Time only us, without Python
    #[arg(long, global = true, conflicts_with = "peers")]
    no_peers: bool,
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
        /// Print one JSON object in place of the table
        #[arg(long)]
        json: bool,
    },
    /// Whole training runs, against JAX, sb3-contrib and the arithmetic floor
    Training {
        /// Names from benchmarks/workloads.toml; without any, all of them
        #[arg(value_name = "WORKLOAD")]
        names: Vec<String>,
        /// Print one JSON object in place of the tables
        #[arg(long)]
        json: bool,
    },
    /// PPO against Stable-Baselines3, `trpo compare` against single runs, and every method on CartPole
    Methods {
        /// Print one JSON object in place of the tables
        #[arg(long)]
        json: bool,
    },
    /// Our peak memory, and how time and memory grow with the rows
    Memory {
        /// Print one JSON object in place of the tables
        #[arg(long)]
        json: bool,
    },
    /// The Python package's learn, predict and import, against sb3-contrib and a bare loop
    Python {
        /// Print one JSON object in place of the table
        #[arg(long)]
        json: bool,
    },
    /// Training and rollouts on MuJoCo, against sb3-contrib and bare mj_step, in one round
    Physics {
        /// MuJoCo tasks, such as Hopper-v5; without any, all six that run
        #[arg(value_name = "TASK")]
        names: Vec<String>,
    },
    /// The returns that the presets reach, against the best published; stop it at will, and it goes on
    Returns {
        /// Tasks, such as Hopper-v5; without any, all of them
        #[arg(value_name = "TASK")]
        names: Vec<String>,
    },
    /// What a run folder and a report cost, and one action from a loaded policy
    Storage,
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
    let rounds = options.rounds.get();
    let find_peers = || Peers::find(root, if options.no_peers { &[] } else { &options.peers });

    // Each arm checks its arguments before it builds or installs anything.
    match &options.section {
        Some(Section::Fisher { rows, layers, module, networks, json }) => {
            let given = rows.map(|rows| Shape::checked(rows, layers, *module)).transpose()?;
            let (shapes, networks) = match (given, networks) {
                (Some(shape), _) => (vec![shape], Vec::new()),
                (None, Some(names)) => (Vec::new(), Network::choose(names)?),
                (None, None) => (Shape::standard(), Network::choose(&[])?),
            };
            let report = fisher::measure(&Ours::build(root)?, &mut find_peers(), &shapes, &networks, rounds)?;
            if *json { print(report.json()) } else { print(report) }
        }
        Some(Section::Training { names, json }) => {
            let chosen = workloads.choose(names)?;
            let report = training::measure(&Ours::build(root)?, &mut find_peers(), &chosen, rounds)?;
            if *json { print(report.json()) } else { print(report) }
        }
        Some(Section::Methods { json }) => {
            let report = methods::measure(&Ours::build(root)?, &find_peers(), &workloads, rounds)?;
            if *json { print(report.json()) } else { print(report) }
        }
        Some(Section::Memory { json }) => {
            let report = memory::measure(&Ours::build(root)?, &workloads, rounds)?;
            if *json { print(report.json()) } else { print(report) }
        }
        Some(Section::Python { json }) => {
            let report = python::measure(&Ours::build(root)?, &find_peers(), &workloads, rounds)?;
            if *json { print(report.json()) } else { print(report) }
        }
        Some(Section::Physics { names }) => {
            let (goals, peers) = (returns::choose(names)?, find_peers());
            print(physics::measure(
                &Ours::build(root)?.with_python(peers.python())?,
                &peers,
                &workloads,
                &goals,
            )?)
        }
        Some(Section::Returns { names }) => {
            let goals = returns::choose(names)?;
            print(returns::measure(&Ours::build(root)?, &goals, &root.join("docs/pictures"))?)
        }
        Some(Section::Storage) => print(storage::measure(&Ours::build(root)?, rounds)?),
        None => {
            let ours = Ours::build(root)?;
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
                &returns::choose(&[])?,
            )?)
        }
    }
}

fn print(result: impl Display) -> Result<()> {
    writeln!(io::stdout(), "{result}").context("cannot write the results")
}
