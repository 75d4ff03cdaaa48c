//! One iteration of the Pong preset on a large batch of frames. Whoever starts it watches its memory.

use rand::RngExt;
use trpo_env::{Environment, Error, Factory, Outcome, Space, Spec, Stream};
use trpo_runner::Trainer;
use trpo_runner::settings::Sources;

use crate::Figures;

const ACTIONS: u8 = 6;
const FRAMES: [usize; 3] = [4, 84, 84];

/// Shows one shade of grey at a time, and rewards the action that goes with it.
#[derive(Default)]
struct Shades {
    shade: u8,
}

impl Environment for Shades {
    fn spec(&self) -> Spec {
        Spec::new(Space::image(&FRAMES), Space::Discrete(ACTIONS.into()), 1000)
    }

    fn reset(&mut self, stream: &mut Stream, observation: &mut [f32]) -> Result<(), Error> {
        self.shade = stream.random();
        observation.fill(self.shade.into());
        Ok(())
    }

    fn step(
        &mut self,
        action: &[f32],
        stream: &mut Stream,
        observation: &mut [f32],
    ) -> Result<Outcome, Error> {
        let reward = f64::from(action[0] == f32::from(self.shade / u8::MAX.div_ceil(ACTIONS)));
        self.reset(stream, observation)?;
        Ok(Outcome { reward, ..Outcome::default() })
    }
}

pub fn measure(rows: usize) -> Figures {
    let mut sources = Sources::default();
    sources.allow_any_environment();
    for (key, value) in [("env.id", "ALE/Pong-v5"), ("device", "cpu"), ("critic.epochs", "1")] {
        sources.set(key, value);
    }
    let mut settings = sources.resolve()?;
    settings.steps = rows as u64;
    settings.rollout.steps = rows.div_ceil(settings.rollout.envs);
    let summary = Trainer::new(&Factory::new("Shades", Shades::default)?, settings)?.train(&mut [])?;
    Ok(serde_json::to_value(summary)?)
}
