//! A house's electric heating over three winter days, with a night setback and a tariff that follows the hour.

use std::f64::consts::TAU;

use rand::RngExt;
use trpo_env::{Environment, Error, Factory, Outcome, Space, Spec, Stream};

use super::{Controller, Plant, costing, normal, show};

const STEP_SECONDS: f64 = 900.0;
const MOST_WATTS: f64 = 8000.0;
/// J/K
const AIR_CAPACITY: f64 = 3e6;
const WALL_CAPACITY: f64 = 3e7;
/// W/K
const AIR_TO_WALL: f64 = 600.0;
const AIR_TO_OUTSIDE: f64 = 60.0;
const WALL_TO_OUTSIDE: f64 = 110.0;
/// Euros in a step, for each squared kelvin off the set point.
const DISCOMFORT: f64 = 0.05;

/// Temperatures are in °C. The wall's is not observed.
#[derive(Default)]
struct House {
    air: f64,
    wall: f64,
    weather: f64,
    hour: f64,
}

pub fn plant() -> Result<Plant, Error> {
    Ok(Plant {
        environment: Factory::new("Heater", House::default)?,
        controller: pi,
        gains: &[3860.0, 1520.0, 0.13],
    })
}

/// PI on the set point less an offset that saves energy. It stops integrating while the heater is at a limit.
fn pi(gains: &[f64]) -> Controller {
    let (proportional, integral, offset) = (gains[0], gains[1], gains[2]);
    let mut integrated = MOST_WATTS / 4.0;
    Box::new(move |observation| {
        let error = f64::from(observation[2] - observation[0]) - offset;
        let watts = proportional * error + integrated;
        if (0.0..MOST_WATTS).contains(&watts) {
            integrated += integral * error;
        }
        vec![watts.clamp(0.0, MOST_WATTS) as f32]
    })
}

impl House {
    fn outside(&self) -> f64 {
        self.weather + 4.0 * (TAU * (self.hour - 15.0) / 24.0).cos()
    }

    fn set_point(&self) -> f64 {
        if (7.0..22.0).contains(&self.hour) { 21.0 } else { 18.0 }
    }

    fn euros_per_joule(&self) -> f64 {
        let per_kwh = if (16.0..21.0).contains(&self.hour) { 0.30 } else { 0.12 };
        per_kwh / 3.6e6
    }

    fn observe(&self, observation: &mut [f32]) {
        let (sin, cos) = (TAU * self.hour / 24.0).sin_cos();
        show(&[self.air, self.outside(), self.set_point(), self.euros_per_joule(), sin, cos], observation);
    }
}

impl Environment for House {
    fn spec(&self) -> Spec {
        Spec::new(Space::unbounded(6), Space::bounded(vec![0.0], vec![MOST_WATTS as f32]), 288)
    }

    fn reset(&mut self, stream: &mut Stream, observation: &mut [f32]) -> Result<(), Error> {
        let air = stream.random_range(16.0..22.0);
        let hour = f64::from(stream.random_range(0..24));
        *self = Self { air, wall: air - 2.0, weather: stream.random_range(-5.0..10.0), hour };
        self.observe(observation);
        Ok(())
    }

    fn save(&self) -> Result<Vec<f64>, Error> {
        Ok(vec![self.air, self.wall, self.weather, self.hour])
    }

    fn restore(&mut self, state: &[f64]) -> Result<(), Error> {
        [self.air, self.wall, self.weather, self.hour] = state.try_into().map_err(Error::failed)?;
        Ok(())
    }

    fn step(
        &mut self,
        action: &[f32],
        stream: &mut Stream,
        observation: &mut [f32],
    ) -> Result<Outcome, Error> {
        let watts = f64::from(action[0]);
        let energy_cost = watts * STEP_SECONDS * self.euros_per_joule();
        let into_wall = AIR_TO_WALL * (self.air - self.wall);
        let into_air = watts - into_wall - AIR_TO_OUTSIDE * (self.air - self.outside());
        self.air += STEP_SECONDS * into_air / AIR_CAPACITY;
        self.wall +=
            STEP_SECONDS * (into_wall - WALL_TO_OUTSIDE * (self.wall - self.outside())) / WALL_CAPACITY;
        self.weather += 0.15 * normal(stream);
        self.hour = (self.hour + STEP_SECONDS / 3600.0) % 24.0;
        self.observe(observation);
        Ok(costing(energy_cost + DISCOMFORT * (self.air - self.set_point()).powi(2)))
    }
}
