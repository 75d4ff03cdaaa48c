//! A pole hinged on a cart. The actions push the cart left (0) or right (1).

use std::f64::consts::TAU;

use rand::RngExt;

use super::pictures;
use crate::argument::{Parameter, flag};
use crate::slices::{read_choice, read_state, write_observation};
use crate::{Argument, Environment, Error, Factory, Outcome, Scene, Space, Spec, Stream, Task};

/// Pays −1 for the fall and nothing else, in place of 1 for every step.
const SUTTON_BARTO_REWARD: Parameter = ("sutton_barto_reward", Argument::Flag(false));

pub const TASK: Task = Task {
    id: "CartPole-v1",
    summary: "Balance a pole by pushing its cart left or right",
    defaults: &[SUTTON_BARTO_REWARD],
    maker: |id, arguments| {
        let sutton_barto_reward = flag(arguments, SUTTON_BARTO_REWARD)?;
        Factory::new(id, move || CartPole { sutton_barto_reward, state: [0.0; 4] })
    },
};

const ACTIONS: usize = 2;
const GRAVITY: f64 = 9.8;
const POLE_MASS: f64 = 0.1;
const TOTAL_MASS: f64 = 1.0 + POLE_MASS;
const HALF_LENGTH: f64 = 0.5;
const POLE_MOMENT: f64 = POLE_MASS * HALF_LENGTH;
const FORCE: f64 = 10.0;
const TIME_STEP: f64 = 0.02;
const MAX_POSITION: f64 = 2.4;
const MAX_ANGLE: f64 = 12.0 * TAU / 360.0;

struct CartPole {
    sutton_barto_reward: bool,
    /// The cart's position and velocity, then the pole's angle from upright and its rate.
    state: [f64; 4],
}

impl Environment for CartPole {
    fn spec(&self) -> Spec {
        // Twice the limits, so that the observation of a fall is still inside the space.
        let bounds = [2.0 * MAX_POSITION, f64::INFINITY, 2.0 * MAX_ANGLE, f64::INFINITY];
        Spec::new(Space::symmetric(&bounds.map(|bound| bound as f32)), Space::Discrete(ACTIONS), 500)
    }

    fn reset(&mut self, stream: &mut Stream, observation: &mut [f32]) -> Result<(), Error> {
        self.state = std::array::from_fn(|_| stream.random_range(-0.05..0.05));
        write_observation(self.state, observation)
    }

    fn step(&mut self, action: &[f32], _: &mut Stream, observation: &mut [f32]) -> Result<Outcome, Error> {
        let force = if read_choice(action, ACTIONS)? == 0 { -FORCE } else { FORCE };
        let rates = rates(self.state, force);
        self.state = std::array::from_fn(|i| self.state[i] + TIME_STEP * rates[i]);
        write_observation(self.state, observation)?;

        let [position, _, angle, _] = self.state;
        let terminated = position.abs() > MAX_POSITION || angle.abs() > MAX_ANGLE;
        let reward = match (self.sutton_barto_reward, terminated) {
            (false, _) => 1.0,
            (true, false) => 0.0,
            (true, true) => -1.0,
        };
        Ok(Outcome { reward, terminated, truncated: false })
    }

    fn save(&self) -> Result<Vec<f64>, Error> {
        Ok(self.state.to_vec())
    }

    fn restore(&mut self, state: &[f64]) -> Result<(), Error> {
        self.state = read_state(state)?;
        Ok(())
    }

    fn draw(&self) -> Result<Scene, Error> {
        let [position, _, angle, _] = self.state;
        let pole = [angle.sin(), angle.cos()].map(|part| 2.0 * HALF_LENGTH * part);
        Ok(pictures::cart_pole(position, pole, MAX_POSITION, TIME_STEP))
    }
}

/// The state's derivative in time, for total mass M and a pole of mass m and half-length l:
///
/// ```text
/// a  = (F + m l θ′² sin θ) / M
/// θ″ = (g sin θ − a cos θ) / (l (4/3 − m cos² θ / M))
/// x″ = a − m l θ″ cos θ / M
/// ```
fn rates([_, velocity, angle, spin]: [f64; 4], force: f64) -> [f64; 4] {
    let (sin, cos) = angle.sin_cos();
    let push = (force + POLE_MOMENT * (spin * spin) * sin) / TOTAL_MASS;
    let effective_length = HALF_LENGTH * (4.0 / 3.0 - POLE_MASS * (cos * cos) / TOTAL_MASS);
    let spin_rate = (GRAVITY * sin - cos * push) / effective_length;
    [velocity, push - POLE_MOMENT * spin_rate * cos / TOTAL_MASS, spin, spin_rate]
}
