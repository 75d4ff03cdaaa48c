//! An airliner that captures and holds its altitude in turbulence. It is linear and its cost is quadratic, so LQR is
//! optimal.

use rand::RngExt;
use trpo_env::{Environment, Error, Factory, Outcome, Space, Spec, Stream};

use super::{Controller, Plant, costing, dot, normal, show};

const STEP_SECONDS: f64 = 0.1;
/// m/s
const AIRSPEED: f64 = 100.0;
/// The one to hold, in metres.
const ALTITUDE: f64 = 3000.0;
/// Radians either way.
const MOST_ELEVATOR: f32 = 0.35;

/// By SciPy's `solve_discrete_are` for this step and this cost.
const LQR: [f64; 4] = [-1.131875, 0.521201, 1.876926, 0.004621];

/// In radians, seconds and metres.
#[derive(Default)]
struct Airliner {
    attack: f64,
    pitch_rate: f64,
    pitch: f64,
    altitude: f64,
}

pub fn plant() -> Result<Plant, Error> {
    Ok(Plant { environment: Factory::new("Airliner", Airliner::default)?, controller: lqr, gains: &LQR })
}

fn lqr(gains: &[f64]) -> Controller {
    let gains = gains.to_vec();
    Box::new(move |state| {
        let elevator = gains[3] * ALTITUDE - dot(&gains, state);
        vec![(elevator as f32).clamp(-MOST_ELEVATOR, MOST_ELEVATOR)]
    })
}

impl Airliner {
    fn observe(&self, observation: &mut [f32]) {
        show(&[self.attack, self.pitch_rate, self.pitch, self.altitude], observation);
    }
}

impl Environment for Airliner {
    fn spec(&self) -> Spec {
        Spec::new(Space::unbounded(4), Space::symmetric(&[MOST_ELEVATOR]), 200)
    }

    fn reset(&mut self, stream: &mut Stream, observation: &mut [f32]) -> Result<(), Error> {
        *self = Self { altitude: ALTITUDE + stream.random_range(-40.0..40.0), ..Self::default() };
        self.observe(observation);
        Ok(())
    }

    fn save(&self) -> Result<Vec<f64>, Error> {
        Ok(vec![self.attack, self.pitch_rate, self.pitch, self.altitude])
    }

    fn restore(&mut self, state: &[f64]) -> Result<(), Error> {
        [self.attack, self.pitch_rate, self.pitch, self.altitude] =
            state.try_into().map_err(Error::failed)?;
        Ok(())
    }

    fn step(
        &mut self,
        action: &[f32],
        stream: &mut Stream,
        observation: &mut [f32],
    ) -> Result<Outcome, Error> {
        let elevator = f64::from(action[0]);
        let Self { attack, pitch_rate, pitch, .. } = *self;
        self.attack += STEP_SECONDS * (pitch_rate - 0.8 * attack) + 0.003 * normal(stream);
        self.pitch_rate += STEP_SECONDS * (3.0 * elevator - 2.5 * attack - 0.9 * pitch_rate);
        self.pitch += STEP_SECONDS * pitch_rate;
        self.altitude += STEP_SECONDS * AIRSPEED * (pitch - attack);
        self.observe(observation);
        let errors = [(self.altitude - ALTITUDE) / 20.0, self.pitch / 0.1, elevator / 0.1];
        Ok(costing(errors.iter().map(|error| error * error).sum()))
    }
}
