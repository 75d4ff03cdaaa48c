use std::path::Path;

use serde_json::json;
use trpo_env::{Arguments, TASKS, Task};
use trpo_runner::settings::EnvSettings;
use trpo_runner::{Choice, Device, DeviceCheck, Error, RunFolder, TrainedPolicy, Trainer, evaluate};

use crate::arguments::{Eval, Run, Train};
use crate::progress::Progress;
use crate::say;

const EVAL_EPISODES: usize = 10;

/// What a command prints, and whether that is bad news.
pub struct Output {
    pub text: String,
    pub failed: bool,
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        Self { text, failed: false }
    }
}

pub fn train(arguments: &Train) -> Result<Output, Error> {
    let mut settings = arguments.run.settings()?;
    arguments.out.as_deref().map_or(Ok(()), RunFolder::check_unused)?;
    let device = *settings.device.get_or_insert_with(|| {
        let (device, reason) = Device::preferred();
        reason.inspect(|reason| say(format_args!("{reason}; using {device} instead")));
        device
    });
    let environment = settings.env.built_in()?;
    let mut trainer = Trainer::new(&environment, settings)?;
    let mut folder = match &arguments.out {
        Some(path) => RunFolder::create(path, trainer.settings())?,
        None => RunFolder::create_under(Path::new("runs"), trainer.settings())?,
    };
    let (env, seed, out) = (environment.name(), trainer.settings().seed, folder.path().display().to_string());
    say(format_args!("Training {env} on {device} with seed {seed}, into {out}"));
    let mut progress = Progress::new(trainer.settings().steps);
    let summary = trainer.train(&mut [&mut folder, &mut progress])?;
    if summary.accepted == 0 {
        say("No step was accepted, so the policy is untrained; `outcome` in metrics.jsonl says why.");
    }

    let policy = trainer.policy()?;
    let score = trainer
        .install(|| evaluate(&policy, &environment, EVAL_EPISODES, seed, Choice::MostLikely))?
        .mean_return;
    let (steps, seconds, speed) = (summary.steps, summary.seconds, summary.steps as f64 / summary.seconds);
    Ok(Output::from(match arguments.run.json {
        true => json!({
            "env": env,
            "device": device,
            "seed": seed,
            "steps": steps,
            "iterations": summary.iterations,
            "seconds": seconds,
            "steps_per_second": speed,
            "eval_return": score,
            "training_return": summary.training_return(),
            "fisher_products": summary.fisher_products,
            "critic_steps": summary.critic_steps,
            "out": out,
        })
        .to_string(),
        false => format!(
            "{env}: return {score:.1} over {EVAL_EPISODES} episodes, after {steps} steps in {seconds:.2} s \
             ({speed:.0} steps/s)\nThe run is in {out}"
        ),
    }))
}

pub fn eval(arguments: &Eval) -> Result<Output, Error> {
    let policy = TrainedPolicy::load(&arguments.policy)?;
    let id = &policy.env().id;
    if Task::find(id).is_none() {
        return Err(Error::Usage(format!(
            "the policy was trained on `{id}`, which is not built in; call `evaluate` from Rust"
        )));
    }
    let environment = policy.env().built_in()?;
    let choice = if arguments.stochastic { Choice::Sample } else { Choice::MostLikely };
    let score = evaluate(&policy, &environment, arguments.episodes as usize, arguments.seed, choice)?;
    Ok(Output::from(match arguments.json {
        true => json!(score).to_string(),
        false => format!(
            "{id}: return {:.1} ± {:.1} over {} episodes",
            score.mean_return, score.std_return, score.episodes
        ),
    }))
}

pub fn check(arguments: &Run) -> Result<Output, Error> {
    let settings = arguments.settings()?;
    let present = |device: &Device| {
        device.engine().inspect_err(|why| say(format_args!("Skipping {device}: {why}"))).is_ok()
    };
    let devices = settings
        .device
        .map_or_else(|| Device::ALL.into_iter().filter(present).collect(), |device| vec![device]);
    let checks = trpo_runner::check(&settings.env.built_in()?, &settings, &devices)?;
    let passed = checks.iter().all(|check| check.passed);
    if arguments.json {
        let text = json!({ "env": settings.env.id, "passed": passed, "devices": checks }).to_string();
        return Ok(Output { text, failed: !passed });
    }
    let line = |name: &str, product: &str, step: &str, verdict: &str| {
        format!("{name:16}{product:>24}{step:>24}  {verdict}").trim_end().to_owned() + "\n"
    };
    let mut text = line("device", "factored vs literal Fv", "step vs ndarray's", "");
    for check in checks {
        let name = format!("{} {}", check.device, check.instructions.unwrap_or_default());
        let (product, step) = (format!("{:.1e}", check.product_error), format!("{:.1e}", check.step_error));
        text += &line(&name, &product, &step, if check.passed { "ok" } else { "FAILED" });
    }
    text += &line(
        "limit",
        &format!("{:.1e}", DeviceCheck::PRODUCT_LIMIT),
        &format!("{:.1e}", DeviceCheck::STEP_LIMIT),
        "",
    );
    Ok(Output { text, failed: !passed })
}

pub fn envs() -> Result<Output, Error> {
    let line = |[id, observations, actions, limit, summary]: [&str; 5]| {
        format!("{id:26}{observations:14}{actions:13}{limit:7}{summary}\n")
    };
    let mut text = line(["id", "observations", "actions", "limit", "task"]);
    for task in TASKS {
        let factory =
            EnvSettings { id: task.id.into(), max_episode_steps: None, arguments: Arguments::new() }
                .built_in()?;
        let spec = factory.spec();
        let (observations, actions) = (spec.observation.to_string(), spec.action.to_string());
        text += &line([task.id, &observations, &actions, &spec.max_episode_steps.to_string(), task.summary]);
    }
    Ok(text.into())
}
