//! A rod of unit mass and length on a pivot. The action is a torque from −2 to 2.

use std::f64::consts::{PI, TAU};

use rand::RngExt;

use super::pictures;
use crate::argument::{Parameter, number};
use crate::slices::{read_control, read_state, write_observation};
use crate::{Argument, Environment, Error, Factory, Outcome, Scene, Space, Spec, Stream, Task};

const GRAVITY: Parameter = ("g", Argument::Number(10.0));

pub const TASK: Task = Task {
    id: "Pendulum-v1",
    summary: "Swing a pendulum up and hold it there with little torque",
    defaults: &[GRAVITY],
    maker: |id, arguments| {
        let gravity = number(arguments, GRAVITY)?;
        Factory::new(id, move || Pendulum::at(gravity, [0.0; 2]))
    },
};

const MAX_TORQUE: f32 = 2.0;
const MAX_SPIN: f64 = 8.0;
const TIME_STEP: f64 = 0.05;

struct Pendulum {
    gravity: f64,
    /// The angle from upright, which is never wrapped, and its rate.
    state: [f64; 2],
    /// The angle's sine and cosine, shared by the observation and the next step.
    sin_cos: (f64, f64),
}

impl Pendulum {
    fn at(gravity: f64, state: [f64; 2]) -> Self {
        Self { gravity, state, sin_cos: state[0].sin_cos() }
    }

    fn observe(&self, observation: &mut [f32]) -> Result<(), Error> {
        let (sin, cos) = self.sin_cos;
        write_observation([cos, sin, self.state[1]], observation)
    }
}

impl Environment for Pendulum {
    fn spec(&self) -> Spec {
        Spec::new(Space::symmetric(&[1.0, 1.0, MAX_SPIN as f32]), Space::symmetric(&[MAX_TORQUE]), 200)
    }

    fn reset(&mut self, stream: &mut Stream, observation: &mut [f32]) -> Result<(), Error> {
        *self = Self::at(self.gravity, [stream.random_range(-PI..PI), stream.random_range(-1.0..1.0)]);
        self.observe(observation)
    }

    fn step(&mut self, action: &[f32], _: &mut Stream, observation: &mut [f32]) -> Result<Outcome, Error> {
        // The terms in the torque alone stay in f32, as NumPy leaves them for an f32 action.
        let torque = read_control(action)?.clamp(-MAX_TORQUE, MAX_TORQUE);
        let [angle, spin] = self.state;
        let tilt = (angle + PI).rem_euclid(TAU) - PI;
        let cost = tilt * tilt + 0.1 * (spin * spin) + f64::from(0.001 * (torque * torque));

        // θ″ = (3/2) g sin θ + 3 τ
        let spin_rate = 1.5 * self.gravity * self.sin_cos.0 + f64::from(3.0 * torque);
        let spin = (spin + spin_rate * TIME_STEP).clamp(-MAX_SPIN, MAX_SPIN);
        *self = Self::at(self.gravity, [angle + spin * TIME_STEP, spin]);
        self.observe(observation)?;
        Ok(Outcome { reward: -cost, terminated: false, truncated: false })
    }

    fn save(&self) -> Result<Vec<f64>, Error> {
        Ok(self.state.to_vec())
    }

    fn restore(&mut self, state: &[f64]) -> Result<(), Error> {
        *self = Self::at(self.gravity, read_state(state)?);
        Ok(())
    }

    fn draw(&self) -> Result<Scene, Error> {
        // The angle runs anticlockwise.
        let (sin, cos) = self.sin_cos;
        Ok(pictures::pendulum([-sin, cos], TIME_STEP))
    }
}
