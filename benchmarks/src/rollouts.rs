//! The rate of rollouts alone. Their episodes are written down too, so that bare MuJoCo can take the
//! very same steps: what a step costs depends on its contacts.

use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use trpo_env::{Environment, Error, Factory, Outcome, Spec, Stream, VectorEnvironment};
use trpo_runner::settings::Sources;
use trpo_runner::{Metrics, Trainer};

use crate::Figures;

/// Passes on to one copy of a task, and writes down each episode's start and actions.
struct Recorder {
    inner: Box<dyn VectorEnvironment>,
    spec: Spec,
    start: Vec<f64>,
    actions: Vec<Vec<f32>>,
    episodes: Arc<Mutex<Vec<Value>>>,
}

impl Recorder {
    fn end_episode(&mut self) {
        if let (false, Ok(mut episodes)) = (self.actions.is_empty(), self.episodes.lock()) {
            episodes.push(json!({ "start": self.start, "actions": std::mem::take(&mut self.actions) }));
        }
    }
}

impl Environment for Recorder {
    fn spec(&self) -> Spec {
        self.spec.clone()
    }

    fn reset(&mut self, stream: &mut Stream, observation: &mut [f32]) -> Result<(), Error> {
        self.end_episode();
        self.inner.reset(0, stream, observation)?;
        self.inner.save(0).map(|start| self.start = start)
    }

    fn step(
        &mut self,
        action: &[f32],
        stream: &mut Stream,
        observation: &mut [f32],
    ) -> Result<Outcome, Error> {
        self.actions.push(action.to_vec());
        let mut outcomes = [Outcome::default()];
        self.inner.step(action, std::slice::from_mut(stream), observation, &mut outcomes)?;
        Ok(outcomes[0])
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.end_episode();
    }
}

pub fn measure(run: &Path, episodes_file: &Path) -> Figures {
    let mut sources = Sources::default();
    sources.set_text("policy.from", &run.to_string_lossy());
    // The least δ keeps the policy as it was trained.
    for (key, value) in
        [("steps", "60k"), ("device", "cpu"), ("eval.every", "0"), ("update.kl_limit", "1e-6")]
    {
        sources.set(key, value);
    }
    let settings = sources.resolve()?;
    let (task, episodes) = (settings.env.built_in()?, Arc::new(Mutex::new(Vec::new())));
    let (inner, log) = (task.clone(), episodes.clone());
    let recorded = Factory::vector(task.name(), task.spec().clone(), move |copies| {
        let (spec, episodes) = (inner.spec(), &log);
        let recorder = |_| {
            Ok(Recorder {
                inner: inner.make(1)?,
                spec: spec.clone(),
                start: Vec::new(),
                actions: Vec::new(),
                episodes: episodes.clone(),
            })
        };
        Ok(Box::new((0..copies).map(recorder).collect::<Result<Vec<_>, Error>>()?))
    })?;
    Trainer::new(&recorded, settings.clone())?.train(&mut [])?;
    let episodes = std::mem::take(&mut *episodes.lock().map_err(|_| "a recorder panicked")?);
    std::fs::write(episodes_file, json!({ "env": task.name(), "episodes": episodes }).to_string())?;

    // One seed gives one run, so this takes the steps that were written down.
    let mut seconds = 0.0;
    let summary = Trainer::new(&task, settings)?
        .train(&mut [&mut |metrics: &Metrics| seconds += metrics.rollout_seconds])?;
    Ok(json!({ "steps_per_second": summary.steps as f64 / seconds }))
}
