//! The commands that show what this build and this machine can do.

use serde_json::json;
use trpo_env::{Arguments, TASKS};
use trpo_runner::settings::EnvSettings;
use trpo_runner::{Device, DeviceCheck, Error};

use crate::arguments::Run;
use crate::{Output, say};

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
    if arguments.options.json {
        let text = json!({ "env": settings.env.id, "passed": passed, "devices": checks }).to_string();
        return Ok(Output { text, status: u8::from(!passed) });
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
    Ok(Output { text, status: u8::from(!passed) })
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
