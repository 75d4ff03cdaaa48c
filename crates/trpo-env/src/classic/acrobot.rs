//! Two links hanging from a pivot. The actions 0, 1 and 2 put a torque of −1, 0 and 1 on the
//! joint between them.

use std::f64::consts::{PI, TAU};

use rand::RngExt;

use super::pictures;
use crate::slices::{read_choice, read_state, write_observation};
use crate::{Environment, Error, Factory, Outcome, Scene, Space, Spec, Stream, Task};

pub const TASK: Task = Task {
    id: "Acrobot-v1",
    summary: "Swing the tip of a two-link chain above a line",
    defaults: &[],
    maker: |id, _| Factory::new(id, || Acrobot::at([0.0; 4])),
};

const ACTIONS: usize = 3;
const GRAVITY: f64 = 9.8;
const TIME_STEP: f64 = 0.2;
const MAX_SPINS: [f64; 2] = [4.0 * PI, 9.0 * PI];
const GOAL_HEIGHT: f64 = 1.0;

// The two links are alike.
const MASS: f64 = 1.0;
const LENGTH: f64 = 1.0;
const CENTRE: f64 = 0.5;
const INERTIA_AT_JOINT: f64 = 1.0 + MASS * CENTRE * CENTRE;
const COUPLING: f64 = MASS * LENGTH * CENTRE;

struct Acrobot {
    /// The first link's angle from straight down, the second's from the first, then their rates.
    state: [f64; 4],
    /// The sine and cosine of both angles, shared by the observation, the goal and the next step.
    sin_cos: [(f64, f64); 2],
}

impl Acrobot {
    fn at(state: [f64; 4]) -> Self {
        Self { state, sin_cos: [state[0].sin_cos(), state[1].sin_cos()] }
    }

    /// The state's derivative in time, from the equations of motion
    ///
    /// ```text
    /// d₁ θ₁″ + d₂ θ₂″ + φ₁ = 0
    /// d₂ θ₁″ + J  θ₂″ + φ₂ = τ
    /// ```
    ///
    /// where d₁, d₂ and J are inertias, and φ₁, φ₂ gather gravity and the terms in the rates.
    fn rates(&self, torque: f64) -> [f64; 4] {
        let [_, _, spin1, spin2] = self.state;
        let [(sin1, cos1), (sin2, cos2)] = self.sin_cos;
        let d1 = 2.0 * INERTIA_AT_JOINT + MASS * LENGTH * LENGTH + 2.0 * COUPLING * cos2;
        let d2 = INERTIA_AT_JOINT + COUPLING * cos2;
        let weight1 = MASS * (CENTRE + LENGTH) * GRAVITY * sin1;
        let weight2 = MASS * CENTRE * GRAVITY * (sin1 * cos2 + cos1 * sin2);
        let phi1 = weight1 + weight2 - COUPLING * sin2 * spin2 * (spin2 + 2.0 * spin1);
        let phi2 = weight2 + COUPLING * sin2 * spin1 * spin1;
        let determinant = d1 * INERTIA_AT_JOINT - d2 * d2;
        let spin_rate1 = (-INERTIA_AT_JOINT * phi1 - d2 * (torque - phi2)) / determinant;
        let spin_rate2 = (d1 * (torque - phi2) + d2 * phi1) / determinant;
        [spin1, spin2, spin_rate1, spin_rate2]
    }

    /// The state after one step of the fourth-order Runge–Kutta method.
    fn integrate(&self, torque: f64) -> [f64; 4] {
        let ahead = |time: f64, rates: [f64; 4]| std::array::from_fn(|i| self.state[i] + time * rates[i]);
        let k1 = self.rates(torque);
        let k2 = Self::at(ahead(TIME_STEP / 2.0, k1)).rates(torque);
        let k3 = Self::at(ahead(TIME_STEP / 2.0, k2)).rates(torque);
        let k4 = Self::at(ahead(TIME_STEP, k3)).rates(torque);
        ahead(TIME_STEP / 6.0, std::array::from_fn(|i| k1[i] + 2.0 * k2[i] + 2.0 * k3[i] + k4[i]))
    }

    /// The tip's height above the pivot: −cos θ₁ − cos(θ₁ + θ₂).
    fn height(&self) -> f64 {
        let [(sin1, cos1), (sin2, cos2)] = self.sin_cos;
        -cos1 - (cos1 * cos2 - sin1 * sin2)
    }

    fn observe(&self, observation: &mut [f32]) -> Result<(), Error> {
        let [(sin1, cos1), (sin2, cos2)] = self.sin_cos;
        write_observation([cos1, sin1, cos2, sin2, self.state[2], self.state[3]], observation)
    }
}

impl Environment for Acrobot {
    fn spec(&self) -> Spec {
        Spec::new(
            Space::symmetric(&[1.0, 1.0, 1.0, 1.0, MAX_SPINS[0] as f32, MAX_SPINS[1] as f32]),
            Space::Discrete(ACTIONS),
            500,
        )
    }

    fn reset(&mut self, stream: &mut Stream, observation: &mut [f32]) -> Result<(), Error> {
        // Gymnasium rounds the starting state to f32, and no later one.
        *self = Self::at(std::array::from_fn(|_| f64::from(stream.random_range(-0.1..0.1_f64) as f32)));
        self.observe(observation)
    }

    fn step(&mut self, action: &[f32], _: &mut Stream, observation: &mut [f32]) -> Result<Outcome, Error> {
        let torque = f64::from(read_choice(action, ACTIONS)?) - 1.0;
        let [angle1, angle2, spin1, spin2] = self.integrate(torque);
        let [max1, max2] = MAX_SPINS;
        *self = Self::at([wrap(angle1), wrap(angle2), spin1.clamp(-max1, max1), spin2.clamp(-max2, max2)]);
        self.observe(observation)?;

        let terminated = self.height() > GOAL_HEIGHT;
        Ok(Outcome { reward: if terminated { 0.0 } else { -1.0 }, terminated, truncated: false })
    }

    fn save(&self) -> Result<Vec<f64>, Error> {
        Ok(self.state.to_vec())
    }

    fn restore(&mut self, state: &[f64]) -> Result<(), Error> {
        *self = Self::at(read_state(state)?);
        Ok(())
    }

    fn draw(&self) -> Result<Scene, Error> {
        let link = |[x, y]: [f64; 2], angle: f64| [x + LENGTH * angle.sin(), y - LENGTH * angle.cos()];
        let elbow = link([0.0; 2], self.state[0]);
        let tip = link(elbow, self.state[0] + self.state[1]);
        Ok(pictures::acrobot(elbow, tip, GOAL_HEIGHT, TIME_STEP))
    }
}

/// Brings an angle into [−π, π]. One that is there already keeps all its bits.
fn wrap(angle: f64) -> f64 {
    if angle.abs() <= PI { angle } else { (angle + PI).rem_euclid(TAU) - PI }
}
