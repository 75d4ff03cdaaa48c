//! A quadrotor in a vertical plane, which flies to the origin and hovers there in gusts.

use rand::RngExt;
use trpo_env::{Environment, Error, Factory, Outcome, Space, Spec, Stream};

use super::{Controller, Plant, dot, normal, show};

const STEP_SECONDS: f64 = 0.05;
const GRAVITY: f64 = 9.81;
/// kg, kg m² and m
const MASS: f64 = 1.0;
const INERTIA: f64 = 0.02;
const ARM: f64 = 0.15;
/// Of each rotor, in newtons.
const HOVER_THRUST: f64 = MASS * GRAVITY / 2.0;
const MOST_THRUST: f64 = 12.0;
/// It crashes beyond this many metres from the origin, or on its side.
const ROOM: f64 = 4.0;
const CRASH_COST: f64 = 100.0;

/// The right rotor's row of the LQR gain at hover, by SciPy's `solve_discrete_are` for this step and this cost.
const LQR: [f64; 6] = [-1.437, 2.0585, 4.7362, -1.2272, 1.5249, 0.7826];

/// x, z and tilt in metres and radians, and their rates.
#[derive(Default)]
struct Quadrotor {
    position: [f64; 3],
    velocity: [f64; 3],
}

pub fn plant() -> Result<Plant, Error> {
    Ok(Plant { environment: Factory::new("Quadrotor", Quadrotor::default)?, controller: lqr, gains: &LQR })
}

fn lqr(gains: &[f64]) -> Controller {
    let right = gains.to_vec();
    let left =
        Vec::from_iter(gains.iter().zip([-1.0, 1.0, -1.0].repeat(2)).map(|(gain, mirror)| gain * mirror));
    Box::new(move |state| {
        [&left, &right].map(|row| (HOVER_THRUST - dot(row, state)).clamp(0.0, MOST_THRUST) as f32).to_vec()
    })
}

impl Environment for Quadrotor {
    fn spec(&self) -> Spec {
        Spec::new(Space::unbounded(6), Space::bounded(vec![0.0; 2], vec![MOST_THRUST as f32; 2]), 200)
    }

    fn reset(&mut self, stream: &mut Stream, observation: &mut [f32]) -> Result<(), Error> {
        self.position = [2.0, 2.0, 0.3].map(|most| stream.random_range(-most..most));
        self.velocity = [0.5; 3].map(|most| stream.random_range(-most..most));
        show([self.position, self.velocity].as_flattened(), observation);
        Ok(())
    }

    fn save(&self) -> Result<Vec<f64>, Error> {
        Ok([self.position, self.velocity].concat())
    }

    fn restore(&mut self, state: &[f64]) -> Result<(), Error> {
        [self.position, self.velocity] = state.as_chunks().0.try_into().map_err(Error::failed)?;
        Ok(())
    }

    fn step(
        &mut self,
        action: &[f32],
        stream: &mut Stream,
        observation: &mut [f32],
    ) -> Result<Outcome, Error> {
        let [left, right] = [action[0], action[1]].map(f64::from);
        let (sin, cos) = self.position[2].sin_cos();
        let acceleration = [
            -(left + right) * sin / MASS + normal(stream),
            (left + right) * cos / MASS - GRAVITY + normal(stream),
            (right - left) * ARM / INERTIA,
        ];
        for ((position, velocity), acceleration) in
            self.position.iter_mut().zip(&mut self.velocity).zip(acceleration)
        {
            *velocity += STEP_SECONDS * acceleration;
            *position += STEP_SECONDS * *velocity;
        }
        show([self.position, self.velocity].as_flattened(), observation);

        let squares = |values: &[f64]| values.iter().map(|value| value * value).sum::<f64>();
        let effort = squares(&[left - HOVER_THRUST, right - HOVER_THRUST]);
        let running_cost =
            STEP_SECONDS * (squares(&self.position) + 0.1 * (squares(&self.velocity) + effort));
        let [x, z, tilt] = self.position.map(f64::abs);
        let crashed = x.max(z) > ROOM || tilt > std::f64::consts::FRAC_PI_2;
        let cost = running_cost + if crashed { CRASH_COST } else { 0.0 };
        Ok(Outcome { reward: -cost, terminated: crashed, truncated: false })
    }
}
