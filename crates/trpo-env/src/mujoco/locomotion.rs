//! The rules that the six running robots share:
//!
//! reward = weight · speed + pay for health − weight · Σ control² − weight · Σ contact force²

use super::model::Field;
use super::robot::{self, Body, Rules};
use super::simulation::Simulation;
use crate::argument::{Parameter, flag, number, range};
use crate::{Argument, Arguments, Error, Factory, Outcome};

pub(super) const FORWARD_WEIGHT: &str = "forward_reward_weight";
pub(super) const CONTROL_WEIGHT: &str = "ctrl_cost_weight";
pub(super) const CONTACT_WEIGHT: &str = "contact_cost_weight";
pub(super) const HEALTHY_REWARD: &str = "healthy_reward";
pub(super) const HEIGHTS: &str = "healthy_z_range";
pub(super) const ANGLES: &str = "healthy_angle_range";
pub(super) const STATES: &str = "healthy_state_range";
pub(super) const FORCES: &str = "contact_force_range";
pub(super) const CONTACT_COSTS: &str = "contact_cost_range";

pub(super) const TERMINATE: Parameter = ("terminate_when_unhealthy", Argument::Flag(true));
pub(super) const EXCLUDE_PLACE: Parameter =
    ("exclude_current_positions_from_observation", Argument::Flag(true));
pub(super) const INERTIAS: Parameter = ("include_cinert_in_observation", Argument::Flag(true));
pub(super) const BODY_VELOCITIES: Parameter = ("include_cvel_in_observation", Argument::Flag(true));
pub(super) const ACTUATOR_FORCES: Parameter = ("include_qfrc_actuator_in_observation", Argument::Flag(true));
pub(super) const CONTACT_FORCES: Parameter = ("include_cfrc_ext_in_observation", Argument::Flag(true));

/// What no argument changes.
#[derive(Clone, Copy)]
pub(super) struct Runner {
    pub(super) body: Body,
    /// How many positions, at the start, give its place on the floor. Its height and angle follow.
    pub(super) place: usize,
    /// Observed velocities are clipped to this.
    pub(super) velocity_limit: f64,
    pub(super) tracked: Tracked,
}

/// The point whose speed is rewarded.
#[derive(Clone, Copy)]
pub(super) enum Tracked {
    Root,
    Torso,
    CentreOfMass,
}

/// An argument that a task does not take has the value that makes no difference.
struct Locomotion {
    runner: Runner,
    forward_weight: f64,
    control_weight: f64,
    contact_weight: f64,
    healthy_reward: f64,
    terminate: bool,
    heights: [f64; 2],
    angles: [f64; 2],
    states: [f64; 2],
    forces: [f64; 2],
    contact_costs: [f64; 2],
    hidden_positions: usize,
    /// Further arrays to observe, each less its first values (the world's, or the free joint's), within bounds.
    extras: Vec<(Field, usize, [f64; 2])>,
}

const ANY: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

pub(super) fn factory(id: &str, arguments: &Arguments, runner: Runner) -> Result<Factory, Error> {
    let number = |name| number(arguments, (name, Argument::Number(0.0)));
    let range = |name| range(arguments, (name, Argument::Range(ANY)));
    let flag = |(name, _): Parameter| flag(arguments, (name, Argument::Flag(false)));
    let mut extras = Vec::new();
    for (switch, extra) in [
        (INERTIAS, (Field::BodyInertias, 10, ANY)),
        (BODY_VELOCITIES, (Field::BodyVelocities, 6, ANY)),
        (ACTUATOR_FORCES, (Field::ActuatorForces, 6, ANY)),
        (CONTACT_FORCES, (Field::BodyForces, 6, range(FORCES)?)),
    ] {
        extras.extend(flag(switch)?.then_some(extra));
    }
    let rules = Locomotion {
        runner,
        forward_weight: number(FORWARD_WEIGHT)?,
        control_weight: number(CONTROL_WEIGHT)?,
        contact_weight: number(CONTACT_WEIGHT)?,
        healthy_reward: number(HEALTHY_REWARD)?,
        terminate: flag(TERMINATE)?,
        heights: range(HEIGHTS)?,
        angles: range(ANGLES)?,
        states: range(STATES)?,
        forces: range(FORCES)?,
        contact_costs: range(CONTACT_COSTS)?,
        hidden_positions: if flag(EXCLUDE_PLACE)? { runner.place } else { 0 },
        extras,
    };
    robot::factory(id, arguments, runner.body, rules)
}

impl Locomotion {
    fn is_healthy(&self, simulation: &Simulation) -> bool {
        let within = |value: f64, [low, high]: [f64; 2]| low < value && value < high;
        let pose = &simulation[Field::Positions][self.runner.place..];
        within(pose[0], self.heights)
            && within(pose[1], self.angles)
            && pose[1..].iter().chain(&simulation[Field::Velocities]).all(|&value| within(value, self.states))
    }
}

impl Rules for Locomotion {
    fn observe(&self, simulation: &Simulation, observation: &mut Vec<f64>) {
        let limit = self.runner.velocity_limit;
        let state = [(Field::Positions, self.hidden_positions, ANY), (Field::Velocities, 0, [-limit, limit])];
        for &(field, skipped, [low, high]) in state.iter().chain(&self.extras) {
            observation.extend(simulation[field].iter().skip(skipped).map(|value| value.clamp(low, high)));
        }
    }

    fn judge(&self, simulation: &Simulation, speed: f64) -> Outcome {
        let squares = |field, [low, high]: [f64; 2]| {
            simulation[field].iter().map(|x| x.clamp(low, high).powi(2)).sum::<f64>()
        };
        let control_cost = self.control_weight * squares(Field::Controls, ANY);
        let contact_cost = self.contact_weight * squares(Field::BodyForces, self.forces);
        let contact_cost = contact_cost.clamp(self.contact_costs[0], self.contact_costs[1]);
        let healthy = self.is_healthy(simulation);
        let reward = self.forward_weight * speed + f64::from(healthy) * self.healthy_reward
            - control_cost
            - contact_cost;
        Outcome { reward, terminated: self.terminate && !healthy, truncated: false }
    }

    fn position(&self, simulation: &Simulation) -> f64 {
        match self.runner.tracked {
            Tracked::Root => simulation[Field::Positions][0],
            // Body 0 is the world.
            Tracked::Torso => simulation[Field::BodyPositions][3],
            Tracked::CentreOfMass => {
                let (masses, xs) =
                    (&simulation.model.body_masses, simulation[Field::BodyCentres].iter().step_by(3));
                masses.iter().zip(xs).map(|(mass, x)| mass * x).sum::<f64>() / masses.iter().sum::<f64>()
            }
        }
    }

    fn uses_body_forces(&self) -> bool {
        self.contact_weight != 0.0 || self.extras.iter().any(|(field, ..)| matches!(field, Field::BodyForces))
    }
}
