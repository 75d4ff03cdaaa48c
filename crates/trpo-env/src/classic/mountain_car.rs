//! A car in a valley, too weak to climb straight out. The actions drive left (0), coast (1) and
//! drive right (2).

use rand::RngExt;

use super::pictures;
use crate::argument::{Parameter, number};
use crate::slices::{read_choice, read_state, write_observation};
use crate::{Argument, Environment, Error, Factory, Outcome, Scene, Space, Spec, Stream, Task};

/// The least velocity at which reaching the goal counts.
pub const GOAL_VELOCITY: Parameter = ("goal_velocity", Argument::Number(0.0));

pub const TASK: Task = Task {
    id: "MountainCar-v0",
    summary: "Rock a weak car out of a valley in the fewest steps",
    defaults: &[GOAL_VELOCITY],
    maker: |id, arguments| {
        let goal_velocity = number(arguments, GOAL_VELOCITY)?;
        Factory::new(id, move || MountainCar { goal_velocity, state: [0.0; 2] })
    },
};

// The continuous task drives in the same valley.
pub const LEFT_WALL: f64 = -1.2;
pub const RIGHT_EDGE: f64 = 0.6;
pub const MAX_SPEED: f64 = 0.07;
pub const GRAVITY: f64 = 0.0025;

const ACTIONS: usize = 3;
const FORCE: f64 = 0.001;
const GOAL_POSITION: f64 = 0.5;

/// The positions and velocities that a car can have.
pub fn observation_space() -> Space {
    Space::bounded(vec![LEFT_WALL as f32, -MAX_SPEED as f32], vec![RIGHT_EDGE as f32, MAX_SPEED as f32])
}

/// At rest, near the bottom of the valley.
pub fn starting_state(stream: &mut Stream) -> [f64; 2] {
    [stream.random_range(-0.6..-0.4), 0.0]
}

struct MountainCar {
    goal_velocity: f64,
    /// Position and velocity.
    state: [f64; 2],
}

impl Environment for MountainCar {
    fn spec(&self) -> Spec {
        Spec::new(observation_space(), Space::Discrete(ACTIONS), 200)
    }

    fn reset(&mut self, stream: &mut Stream, observation: &mut [f32]) -> Result<(), Error> {
        self.state = starting_state(stream);
        write_observation(self.state, observation)
    }

    fn step(&mut self, action: &[f32], _: &mut Stream, observation: &mut [f32]) -> Result<Outcome, Error> {
        let direction = f64::from(read_choice(action, ACTIONS)?) - 1.0;
        let [position, velocity] = self.state;
        let acceleration = direction * FORCE - GRAVITY * (3.0 * position).cos();
        let velocity = (velocity + acceleration).clamp(-MAX_SPEED, MAX_SPEED);
        let position = (position + velocity).clamp(LEFT_WALL, RIGHT_EDGE);
        let velocity = if position == LEFT_WALL { velocity.max(0.0) } else { velocity };
        self.state = [position, velocity];
        write_observation(self.state, observation)?;

        let terminated = position >= GOAL_POSITION && velocity >= self.goal_velocity;
        Ok(Outcome { reward: -1.0, terminated, truncated: false })
    }

    fn save(&self) -> Result<Vec<f64>, Error> {
        Ok(self.state.to_vec())
    }

    fn restore(&mut self, state: &[f64]) -> Result<(), Error> {
        self.state = read_state(state)?;
        Ok(())
    }

    fn draw(&self) -> Result<Scene, Error> {
        Ok(pictures::mountain_car(self.state[0], GOAL_POSITION))
    }
}
