//! The mountain car with a throttle from −1 to 1, which costs its square.
//!
//! Gymnasium stores this task's state as f32 after every step, so NumPy does its arithmetic in f32,
//! and so do we. Gymnasium's starting position alone is f64; ours is rounded.

use super::mountain_car::{
    GOAL_VELOCITY, GRAVITY, LEFT_WALL, MAX_SPEED, RIGHT_EDGE, observation_space, starting_state,
};
use super::pictures;
use crate::argument::number;
use crate::slices::{read_control, read_state, write_observation};
use crate::{Environment, Error, Factory, Outcome, Scene, Space, Spec, Stream, Task};

pub const TASK: Task = Task {
    id: "MountainCarContinuous-v0",
    summary: "Rock a weak car out of a valley with the least throttle",
    defaults: &[GOAL_VELOCITY],
    maker: |id, arguments| {
        let goal_velocity = number(arguments, GOAL_VELOCITY)? as f32;
        Factory::new(id, move || MountainCarContinuous { goal_velocity, state: [0.0; 2] })
    },
};

const MAX_THROTTLE: f32 = 1.0;
const POWER: f32 = 0.0015;
const GOAL_POSITION: f32 = 0.45;
const GOAL_REWARD: f64 = 100.0;
const THROTTLE_COST: f64 = 0.1;

struct MountainCarContinuous {
    goal_velocity: f32,
    /// Position and velocity.
    state: [f32; 2],
}

impl Environment for MountainCarContinuous {
    fn spec(&self) -> Spec {
        Spec::new(observation_space(), Space::symmetric(&[MAX_THROTTLE]), 999)
    }

    fn reset(&mut self, stream: &mut Stream, observation: &mut [f32]) -> Result<(), Error> {
        self.state = starting_state(stream).map(|value| value as f32);
        write_observation(self.state.map(f64::from), observation)
    }

    fn step(&mut self, action: &[f32], _: &mut Stream, observation: &mut [f32]) -> Result<Outcome, Error> {
        let throttle = read_control(action)?;
        let [position, velocity] = self.state;
        let pull = (GRAVITY * f64::from(3.0 * position).cos()) as f32;
        let acceleration = throttle.clamp(-MAX_THROTTLE, MAX_THROTTLE) * POWER - pull;
        let velocity = (velocity + acceleration).clamp(-MAX_SPEED as f32, MAX_SPEED as f32);
        let position = (position + velocity).clamp(LEFT_WALL as f32, RIGHT_EDGE as f32);
        let velocity = if position == LEFT_WALL as f32 { velocity.max(0.0) } else { velocity };
        self.state = [position, velocity];
        write_observation(self.state.map(f64::from), observation)?;

        let terminated = position >= GOAL_POSITION && velocity >= self.goal_velocity;
        // As in Gymnasium, the cost is that of the throttle asked for, not the one applied.
        let cost = THROTTLE_COST * f64::from(throttle).powi(2);
        let prize = if terminated { GOAL_REWARD } else { 0.0 };
        Ok(Outcome { reward: prize - cost, terminated, truncated: false })
    }

    fn save(&self) -> Result<Vec<f64>, Error> {
        Ok(self.state.map(f64::from).to_vec())
    }

    fn restore(&mut self, state: &[f64]) -> Result<(), Error> {
        self.state = read_state(state)?.map(|value| value as f32);
        Ok(())
    }

    fn draw(&self) -> Result<Scene, Error> {
        Ok(pictures::mountain_car(self.state[0].into(), GOAL_POSITION.into()))
    }
}
