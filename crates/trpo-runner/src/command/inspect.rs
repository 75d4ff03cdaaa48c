//! The commands that show what this build and this machine can do.

use serde_json::json;
use trpo_env::{Arguments, Factory, Task};

use crate::{Device, DeviceCheck, Error};

use super::arguments::Run;
use super::{Call, Output, say};

pub(super) fn check(arguments: &Run, call: &Call) -> Result<Output, Error> {
    let (settings, environment) = arguments.sources(call)?.resolve_with(|env| env.find(call.registry))?;
    let present = |device: &Device| {
        device.engine().inspect_err(|why| say(format_args!("Skipping {device}: {why}"))).is_ok()
    };
    let devices = settings
        .device
        .map_or_else(|| Device::ALL.into_iter().filter(present).collect(), |device| vec![device]);
    let checks = crate::check(&environment, &settings, &devices)?;
    let passed = checks.iter().all(|check| check.passed);
    if arguments.options.json {
        let text = json!({ "env": settings.env.id, "passed": passed, "devices": checks }).to_string();
        return Ok(Output { text, status: u8::from(!passed) });
    }
    let line = |name: &str, product: &str, step: &str, verdict: &str| {
        format!("{name:16}{product:>24}{step:>24}  {verdict}").trim_end().to_owned() + "\n"
    };
    let mut text = line("device", "factored vs literal Fv", "TRPO step vs ndarray's", "");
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

pub(super) fn envs() -> Output {
    let line = |[id, observations, actions, limit, summary]: [&str; 5]| {
        format!("{id:27}{observations:14}{actions:13}{limit:7}{summary}\n")
    };
    let (mut text, mut missing) = (line(["id", "observations", "actions", "limit", "task"]), None);
    for task in Task::all() {
        // The tasks that can be missing come last, and all for one reason.
        let factory = missing
            .is_none()
            .then(|| task.factory(&Arguments::new()).map_err(|why| missing = Some(why)).ok());
        let [observations, actions, limit] = match factory.flatten().as_ref().map(Factory::spec) {
            Some(spec) => {
                [spec.observation.to_string(), spec.action.to_string(), spec.max_episode_steps.to_string()]
            }
            None => ["-"; 3].map(String::from),
        };
        text += &line([task.id, &observations, &actions, &limit, task.summary]);
    }
    missing.into_iter().for_each(say);
    text.into()
}
