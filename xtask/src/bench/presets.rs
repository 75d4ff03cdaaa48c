//! Trains with each preset and compares the returns with those that RL Baselines3 Zoo publishes for TRPO.

use anyhow::Result;

use super::ours::Ours;
use super::samples::Samples;
use super::table::{Table, fixed, verdict};

const TARGETS: [(&str, f64); 3] = [("CartPole-v1", 500.0), ("Acrobot-v1", -83.1), ("Pendulum-v1", -174.6)];
const STEPS: u64 = 100_000;
const SEEDS: usize = 5;
const EPISODES: u64 = 100;

pub fn measure(ours: &Ours) -> Result<Table> {
    let mut table = Table::new(
        &format!("Presets after {STEPS} steps: mean return of {EPISODES} episodes, over {SEEDS} seeds"),
        &["Environment", "Median", "Min", "Max", "Target", "Result"],
    );
    for (env, target) in TARGETS {
        let mut returns = Samples::default();
        for seed in 0..SEEDS {
            eprintln!("presets: {env}, seed {seed}");
            returns.add(ours.preset_return(env, STEPS, EPISODES, seed)?);
        }
        table.row([
            env.to_owned(),
            fixed(returns.median(), 1),
            fixed(returns.min(), 1),
            fixed(returns.max(), 1),
            fixed(Some(target), 1),
            verdict(returns.median().map(|median| median >= target)),
        ]);
    }
    Ok(table)
}
