//! `trpo train` and `trpo resume`.

use std::path::Path;

use crate::settings::Sources;
use crate::{Device, Error, Finish, RunFolder, StoredRun, Trainer};
use serde_json::json;

use super::arguments::{Resume, Train};
use super::interrupt::{INTERRUPTED, Interrupt};
use super::progress::Progress;
use super::{Call, Output, say};

pub(super) fn train(arguments: &Train, call: &Call) -> Result<Output, Error> {
    let mut settings = arguments.run.sources(call)?.resolve()?;
    arguments.out.as_deref().map_or(Ok(()), RunFolder::check_unused)?;
    let device = *settings.device.get_or_insert_with(|| {
        let (device, reason) = Device::preferred();
        reason.inspect(|reason| say(format_args!("{reason}; using {device} instead")));
        device
    });
    let trainer = Trainer::new(&settings.env.find(call.registry)?, settings)?;
    let interrupt = Interrupt::listen();
    let folder = match &arguments.out {
        Some(path) => RunFolder::create(path, &trainer)?,
        None => RunFolder::create_under("runs", &trainer)?,
    };
    let (env, seed, out) = (trainer.environment().name(), trainer.settings().seed, folder.path().display());
    say(format_args!("Training {env} on {device} with seed {seed}, into {out}"));
    run(trainer, folder, interrupt, arguments.run.options.json, call)
}

pub(super) fn resume(arguments: &Resume, call: &Call) -> Result<Output, Error> {
    let mut stored = StoredRun::open(&arguments.folder)?;
    let mut changes = Sources::default();
    arguments.options.add_to(&mut changes);
    stored.settings = changes.resolve_over(&stored.settings)?;
    let (environment, device) =
        (stored.settings.env.find(call.registry)?, stored.settings.device.unwrap_or(Device::Cpu));
    device.engine().inspect_err(|_| say(format_args!("Without {device}, resume with `--device cpu`.")))?;
    if !stored.is_exact() {
        say("This environment cannot save its state, so it starts new episodes.");
    }
    let (trainer, folder) = stored.resume(&environment)?;
    let interrupt = Interrupt::listen();
    let (env, steps, total) = (environment.name(), trainer.summary().steps, trainer.settings().steps);
    match trainer.finished() {
        None => say(format_args!("Resuming {env} on {device} at {steps} of {total} steps")),
        Some(Finish::TargetReturn) => {
            say("The run has reached its target; to go on, add `--set eval.target_return=unset`.")
        }
        Some(_) => {
            say(format_args!("The run has taken its {total} steps; to go on, give a larger `--steps`."))
        }
    }
    run(trainer, folder, interrupt, arguments.options.json, call)
}

fn run(
    mut trainer: Trainer,
    mut folder: RunFolder,
    mut interrupt: Interrupt,
    json: bool,
    call: &Call,
) -> Result<Output, Error> {
    let mut progress = Progress::new(trainer.settings().steps);
    let trained = trainer.train(&mut [&mut folder, &mut progress, &mut interrupt]);
    let resume = resume_command(folder.path(), call);
    let summary = trained.inspect_err(|error| {
        let advice = match error {
            _ if error.is_of_training() => {
                "Resuming would repeat this; `trpo train --from` goes on from its policy.".into()
            }
            _ => format!("To go on from it: {resume}"),
        };
        say(format_args!("The last checkpoint is whole. {advice}"));
    })?;
    let Some(finish) = trainer.finished().filter(|_| !interrupt.pressed()) else {
        say(format_args!("Saved after {} steps. To go on: {resume}", summary.steps));
        return Ok(Output { text: String::new(), status: INTERRUPTED });
    };
    folder.findings().iter().for_each(say);

    let (score, environment, settings) = (trainer.final_score()?, trainer.environment(), trainer.settings());
    let (env, out) = (environment.name(), folder.path().display().to_string());
    let (steps, seconds, speed) = (summary.steps, summary.seconds, summary.steps as f64 / summary.seconds);
    if let (Finish::TargetReturn, Some(reached)) = (finish, summary.last_evaluation) {
        say(format_args!("Stopped at the target: an evaluation scored {reached:.1}."));
    }
    Ok(Output::from(match json {
        true => json!({
            "env": env,
            "device": settings.device,
            "seed": settings.seed,
            "steps": steps,
            "iterations": summary.iterations,
            "seconds": seconds,
            "steps_per_second": speed,
            "eval_return": score,
            "best_eval_return": trainer.best_policy().map(|(_, score)| score),
            "training_return": summary.training_return(),
            "stopped_at": finish,
            "fisher_products": summary.fisher_products,
            "critic_steps": summary.critic_steps,
            "out": out,
        })
        .to_string(),
        false => format!(
            "{env}: return {score:.1} over {} episodes, after {steps} steps in {seconds:.2} s \
             ({speed:.0} steps/s)\nThe run is in {out}; {} there shows it",
            Trainer::FINAL_EPISODES,
            RunFolder::REPORT
        ),
    }))
}

fn resume_command(folder: &Path, call: &Call) -> String {
    let folder = folder.to_string_lossy();
    let end_of_options = folder.starts_with('-').then_some("--");
    call.line(["resume"].into_iter().chain(end_of_options).chain([&*folder]))
}
