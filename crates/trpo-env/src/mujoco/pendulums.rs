//! One pole, and two in a chain, to balance on a cart.

use super::model::Field;
use super::picture::View;
use super::robot::{Body, Rules, factory, frame_skip, reset_noise_scale};
use super::simulation::Simulation;
use crate::argument::{Parameter, number};
use crate::{Argument, Outcome, Task};

const HEALTHY_REWARD: Parameter = ("healthy_reward", Argument::Number(10.0));

pub const INVERTED_PENDULUM: Task = Task {
    id: "InvertedPendulum-v5",
    summary: "Balance a pole on a cart with a continuous force",
    defaults: &[frame_skip(2.0), reset_noise_scale(0.01)],
    maker: |id, arguments| {
        let body = Body {
            file: "inverted_pendulum.xml",
            sizes: [2, 1],
            normal_velocities: false,
            view: View::Fixed(1.1),
        };
        factory(id, arguments, body, OnePole)
    },
};

pub const INVERTED_DOUBLE_PENDULUM: Task = Task {
    id: "InvertedDoublePendulum-v5",
    summary: "Balance two poles, one on the other, on a cart",
    defaults: &[frame_skip(5.0), reset_noise_scale(0.1), HEALTHY_REWARD],
    maker: |id, arguments| {
        let body = Body {
            file: "inverted_double_pendulum.xml",
            sizes: [3, 1],
            normal_velocities: true,
            view: View::Fixed(1.4),
        };
        factory(id, arguments, body, TwoPoles { healthy_reward: number(arguments, HEALTHY_REWARD)? })
    },
};

struct OnePole;

impl Rules for OnePole {
    fn observe(&self, simulation: &Simulation, observation: &mut Vec<f64>) {
        observation.extend(simulation[Field::Positions].iter().chain(&simulation[Field::Velocities]));
    }

    fn judge(&self, simulation: &Simulation, _speed: f64) -> Outcome {
        let terminated = simulation[Field::Positions][1].abs() > 0.2;
        Outcome { reward: f64::from(!terminated), terminated, truncated: false }
    }
}

struct TwoPoles {
    healthy_reward: f64,
}

impl Rules for TwoPoles {
    fn observe(&self, simulation: &Simulation, observation: &mut Vec<f64>) {
        let (cart, angles) = simulation[Field::Positions].split_at(1);
        observation.extend(cart);
        observation
            .extend(angles.iter().map(|angle| angle.sin()).chain(angles.iter().map(|angle| angle.cos())));
        let clipped = simulation[Field::Velocities].iter().chain(&simulation[Field::ConstraintForces][..1]);
        observation.extend(clipped.map(|value| value.clamp(-10.0, 10.0)));
    }

    fn judge(&self, simulation: &Simulation, _speed: f64) -> Outcome {
        let [x, _, height] = simulation[Field::SitePositions].first_chunk().copied().unwrap_or_default();
        let (spins, terminated) = (&simulation[Field::Velocities][1..], height <= 1.0);
        let cost = 0.01 * x * x + (height - 2.0).powi(2) + 1e-3 * spins[0].powi(2) + 5e-3 * spins[1].powi(2);
        Outcome { reward: self.healthy_reward * f64::from(!terminated) - cost, terminated, truncated: false }
    }
}
