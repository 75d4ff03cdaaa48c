//! What every MuJoCo task does alike: reset with noise, hold an action for some frames, save, draw.

use std::sync::Arc;

use rand::RngExt;
use rand_distr::StandardNormal;

use super::locate::unusable;
use super::model::{Field, Model};
use super::picture::{View, draw};
use super::simulation::Simulation;
use crate::argument::{Parameter, number};
use crate::slices::{check_finite, check_length, write_observation};
use crate::{Argument, Arguments, Environment, Error, Factory, Outcome, Scene, Space, Spec, Stream};

const MAX_FRAME_SKIP: f64 = 1000.0;
/// A saved state is these arrays, then [`Rules::position`].
const STATE: [Field; 3] = [Field::Positions, Field::Velocities, Field::WarmStart];

pub(super) const fn frame_skip(default: f64) -> Parameter {
    ("frame_skip", Argument::Number(default))
}

pub(super) const fn reset_noise_scale(default: f64) -> Parameter {
    ("reset_noise_scale", Argument::Number(default))
}

/// What a task observes and pays for.
pub(super) trait Rules: Send + Sync + 'static {
    /// Appends the observation.
    fn observe(&self, simulation: &Simulation, observation: &mut Vec<f64>);

    /// The outcome of the step just taken, in which [`position`](Self::position) changed at this speed.
    fn judge(&self, simulation: &Simulation, speed: f64) -> Outcome;

    /// How far along x the robot is.
    fn position(&self, simulation: &Simulation) -> f64 {
        simulation[Field::Positions][0]
    }

    /// Whether it reads [`Field::BodyForces`].
    fn uses_body_forces(&self) -> bool {
        false
    }
}

/// What no argument changes.
#[derive(Clone, Copy)]
pub(super) struct Body {
    pub(super) file: &'static str,
    /// Its numbers of positions and of controls, which tell a wrong file from the right one.
    pub(super) sizes: [usize; 2],
    /// Whether starting velocities are normal instead of uniform.
    pub(super) normal_velocities: bool,
    pub(super) view: View,
}

/// What the copies of a task share.
struct Setup<R> {
    body: Body,
    rules: R,
    spec: Spec,
    frame_skip: usize,
    reset_noise_scale: f64,
}

struct Robot<R> {
    setup: Arc<Setup<R>>,
    simulation: Simulation,
    /// The last [`Rules::position`]. A step leaves bodies' positions as they were before its last
    /// integration, and Gymnasium's rewards use those, so this does not follow from the state.
    position: f64,
    observation: Vec<f64>,
}

pub(super) fn factory(
    id: &str,
    arguments: &Arguments,
    body: Body,
    rules: impl Rules,
) -> Result<Factory, Error> {
    let frames = number(arguments, frame_skip(1.0))?;
    if !(1.0..=MAX_FRAME_SKIP).contains(&frames) || frames.fract() != 0.0 {
        let (expected, found) = ("a whole number from 1 to 1000", Argument::Number(frames));
        return Err(Error::InvalidArgument { name: "frame_skip", expected, found });
    }
    let reset_noise_scale = number(arguments, reset_noise_scale(0.0))?;
    if reset_noise_scale < 0.0 {
        let found = Argument::Number(reset_noise_scale);
        return Err(Error::InvalidArgument { name: "reset_noise_scale", expected: "at least 0", found });
    }

    let model = Arc::new(Model::load(body.file)?);
    if [Field::Positions, Field::Controls].map(|field| model.length(field)) != body.sizes {
        return Err(unusable(format!("{} is not the model of {id}", body.file)));
    }
    let mut observation = Vec::new();
    rules.observe(&Simulation::new(&model)?, &mut observation);
    let (low, high) = model.control_ranges.chunks(2).map(|range| (range[0] as f32, range[1] as f32)).unzip();
    let spec = Spec::new(Space::unbounded(observation.len()), Space::bounded(low, high), 1000);

    let setup =
        Arc::new(Setup { body, rules, spec: spec.clone(), frame_skip: frames as usize, reset_noise_scale });
    let bytes = model.used_bytes;
    let factory = Factory::vector(id, spec, move |copies| {
        let robot = |_| {
            Ok(Robot {
                setup: setup.clone(),
                simulation: Simulation::new(&model)?,
                position: 0.0,
                observation: Vec::new(),
            })
        };
        Ok(Box::new((0..copies).map(robot).collect::<Result<Vec<_>, Error>>()?))
    });
    Ok(factory?.with_bytes_per_copy(bytes))
}

impl<R: Rules> Robot<R> {
    fn observe(&mut self, observation: &mut [f32]) -> Result<(), Error> {
        self.observation.clear();
        self.setup.rules.observe(&self.simulation, &mut self.observation);
        write_observation(&self.observation, observation)
    }

    fn step_seconds(&self) -> f64 {
        self.simulation.model.time_step * self.setup.frame_skip as f64
    }
}

impl<R: Rules> Environment for Robot<R> {
    fn spec(&self) -> Spec {
        self.setup.spec.clone()
    }

    fn reset(&mut self, stream: &mut Stream, observation: &mut [f32]) -> Result<(), Error> {
        self.simulation.reset();
        for (field, normal) in
            [(Field::Positions, false), (Field::Velocities, self.setup.body.normal_velocities)]
        {
            for value in &mut self.simulation[field] {
                let noise: f64 =
                    if normal { stream.sample(StandardNormal) } else { stream.random_range(-1.0..1.0) };
                *value += self.setup.reset_noise_scale * noise;
            }
        }
        // No time passes, but a state too large to simulate is refused.
        self.simulation.advance(0)?;
        self.simulation.forward();
        self.position = self.setup.rules.position(&self.simulation);
        self.observe(observation)
    }

    fn step(&mut self, action: &[f32], _: &mut Stream, observation: &mut [f32]) -> Result<Outcome, Error> {
        check_length("action", action, self.simulation[Field::Controls].len())?;
        check_finite("action", action)?;
        self.simulation[Field::Controls].iter_mut().zip(action).for_each(|(to, &from)| *to = from.into());
        self.simulation.advance(self.setup.frame_skip)?;
        if self.setup.rules.uses_body_forces() {
            self.simulation.compute_body_forces();
        }
        let before = std::mem::replace(&mut self.position, self.setup.rules.position(&self.simulation));
        self.observe(observation)?;
        Ok(self.setup.rules.judge(&self.simulation, (self.position - before) / self.step_seconds()))
    }

    fn save(&self) -> Result<Vec<f64>, Error> {
        Ok(STATE.iter().flat_map(|&field| &self.simulation[field]).chain([&self.position]).copied().collect())
    }

    fn restore(&mut self, state: &[f64]) -> Result<(), Error> {
        check_length(
            "saved state",
            state,
            STATE.iter().map(|&field| self.simulation[field].len()).sum::<usize>() + 1,
        )?;
        check_finite("saved state", state)?;
        let write = |simulation: &mut Simulation| {
            let mut values = state.iter();
            for field in STATE {
                simulation[field].iter_mut().zip(&mut values).for_each(|(to, &from)| *to = from);
            }
        };
        self.simulation.reset();
        write(&mut self.simulation);
        self.simulation.advance(0)?;
        // This places the geometry for `draw`, and in some versions moves the solver's warm start.
        self.simulation.forward();
        write(&mut self.simulation);
        self.position = state[state.len() - 1];
        Ok(())
    }

    fn draw(&self) -> Result<Scene, Error> {
        Ok(draw(&self.simulation, self.setup.body.view, self.position, self.step_seconds()))
    }
}
