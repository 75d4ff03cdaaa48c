//! Plants in physical units, each with the classical controller that an engineer would try first.

mod airliner;
mod heater;
mod quadrotor;
mod stock;

use std::path::Path;

use rand::SeedableRng;
use rand_distr::{Distribution, StandardNormal};
use serde_json::json;
use trpo_env::{Error, Factory, Outcome, Stream};
use trpo_runner::settings::EnvSettings;
use trpo_runner::{Registry, TrainedPolicy};

/// From an observation to an action. Each episode has its own, so it may keep an integral.
pub type Controller = Box<dyn FnMut(&[f32]) -> Vec<f32>>;

pub struct Plant {
    pub environment: Factory,
    /// The classical controller with these gains.
    pub controller: fn(&[f64]) -> Controller,
    /// The best gains for it.
    pub gains: &'static [f64],
}

pub struct Plants;

impl Registry for Plants {
    fn factory(&self, env: &EnvSettings) -> Result<Factory, trpo_runner::Error> {
        Ok(named(&env.id).map_err(trpo_runner::Error::Unavailable)?.environment)
    }
}

pub fn measure(name: &str, episodes: u64, policy: Option<&Path>) -> crate::Figures {
    let plant = named(name)?;
    let mean_return = match policy {
        None => plant.score(episodes, || (plant.controller)(plant.gains))?,
        Some(path) => {
            let actor = TrainedPolicy::load(path)?.actor()?;
            plant.score(episodes, || {
                let mut actor = actor.clone();
                Box::new(move |observation| actor.act(observation).expect("a plant stays finite").to_vec())
            })?
        }
    };
    Ok(json!({ "mean_return": mean_return }))
}

pub fn named(name: &str) -> Result<Plant, Error> {
    match name {
        "Heater" => heater::plant(),
        "Quadrotor" => quadrotor::plant(),
        "Airliner" => airliner::plant(),
        "Stock" => stock::with_backlog(),
        "LostSales" => stock::with_lost_sales(),
        _ => Err(Error::failed(format!("there is no plant `{name}`"))),
    }
}

impl Plant {
    /// The mean return over episodes whose starts and disturbances are the same for every controller.
    pub fn score(&self, episodes: u64, mut controller: impl FnMut() -> Controller) -> Result<f64, Error> {
        let spec = self.environment.spec();
        let mut copy = self.environment.make(1)?;
        let mut observation = vec![0.0; spec.input_size()];
        let mut total = 0.0;
        for episode in 0..episodes {
            let mut streams = [Stream::seed_from_u64(episode)];
            let mut outcomes = [Outcome::default()];
            let mut control = controller();
            copy.reset(0, &mut streams[0], &mut observation)?;
            for _ in 0..spec.max_episode_steps {
                copy.step(&control(&observation), &mut streams, &mut observation, &mut outcomes)?;
                total += outcomes[0].reward;
                if outcomes[0].terminated {
                    break;
                }
            }
        }
        Ok(total / episodes as f64)
    }
}

fn normal(stream: &mut Stream) -> f64 {
    StandardNormal.sample(stream)
}

fn show(values: &[f64], observation: &mut [f32]) {
    observation.iter_mut().zip(values).for_each(|(to, &value)| *to = value as f32);
}

fn costing(cost: f64) -> Outcome {
    Outcome { reward: -cost, ..Outcome::default() }
}

fn dot(gains: &[f64], values: &[f32]) -> f64 {
    gains.iter().zip(values).map(|(gain, &value)| gain * f64::from(value)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_nearby_gains_make_a_better_controller() {
        for name in ["Heater", "Quadrotor", "Airliner", "Stock", "LostSales"] {
            let plant = named(name).unwrap();
            let cost = |gains: &[f64]| -plant.score(100, || (plant.controller)(gains)).unwrap();
            let own = cost(plant.gains);
            for (index, factor) in (0..plant.gains.len()).flat_map(|index| [(index, 0.8), (index, 1.25)]) {
                let mut gains = plant.gains.to_vec();
                gains[index] *= factor;
                assert!(cost(&gains) > 0.998 * own, "{name}: {gains:?}");
            }
        }
    }
}
