//! `trpo train` and `trpo resume`.

use std::ops::ControlFlow;
use std::path::Path;

use serde_json::json;
use trpo::Ranks;
use trpo_env::Factory;

use super::arguments::{Resume, Train};
use super::interrupt::Interrupt;
use super::progress::Progress;
use super::{Call, Output, say};
use crate::run_folder::Claim;
use crate::settings::Sources;
use crate::trainer::TrainerState;
use crate::{Device, Error, Finish, Metrics, Modules, Observer, RunFolder, StoredRun, Trainer};

pub(super) fn train(arguments: &Train, call: &Call) -> Result<Output, Error> {
    let ranks = &call.ranks;
    let mut trainer = ranks.agree(set_up(arguments, call))?;
    ranks.meet(&mut trainer)?;
    let interrupt = Interrupt::listen(ranks.job.leads());
    let create = || {
        let folder = match &arguments.out {
            Some(path) => RunFolder::create(path, &trainer)?,
            None => RunFolder::create_under("runs", &trainer)?,
        };
        let (env, seed, out) =
            (trainer.environment().name(), trainer.settings().seed, folder.path().display());
        say(format_args!("Training {env} on {} with seed {seed}, into {out}", place(&trainer, call)));
        Ok(folder)
    };
    let folder = ranks.agree(ranks.job.leads().then(create).transpose())?;
    run(trainer, folder, interrupt, arguments.run.options.json, call)
}

fn set_up(arguments: &Train, call: &Call) -> Result<Trainer, Error> {
    let job = &call.ranks.job;
    let (mut settings, environment) =
        arguments.run.sources(call)?.resolve_with(|env| env.find(call.registry))?;
    arguments.out.as_deref().filter(|_| job.leads()).map_or(Ok(()), RunFolder::check_unused)?;
    settings.device.get_or_insert_with(|| {
        let (device, reason) = Device::preferred();
        reason.inspect(|reason| call.ranks.announce(format_args!("{reason}; using {device} instead")));
        device
    });
    Trainer::in_job(job, &environment, settings, Modules::default())
}

/// Only rank 0 reads the folder, so the others need not see it.
pub(super) fn resume(arguments: &Resume, call: &Call) -> Result<Output, Error> {
    let (ranks, job) = (&call.ranks, &call.ranks.job);
    let (taken_up, environment) =
        ranks.agree(job.leads().then(|| take_up(arguments, call)).transpose())?.unzip();
    let (state, claim) = taken_up.unzip();
    let mut trainer = ranks.agree(job.broadcast(state).and_then(|state: TrainerState| {
        let environment = environment.map_or_else(|| state.settings.env.find(call.registry), Ok)?;
        Trainer::from_state(job, &environment, state, None)
    }))?;
    ranks.meet(&mut trainer)?;
    let folder = ranks.agree(claim.map(|claim| claim.open(&mut trainer)).transpose())?;
    let interrupt = Interrupt::listen(job.leads());
    let (env, steps, total) =
        (trainer.environment().name(), trainer.summary().steps, trainer.settings().steps);
    ranks.announce(match trainer.finished() {
        None => format!("Resuming {env} on {} at {steps} of {total} steps", place(&trainer, call)),
        Some(Finish::TargetReturn) => {
            "The run has reached its target; to go on, add `--set eval.target_return=unset`.".into()
        }
        Some(_) => format!("The run has taken its {total} steps; to go on, give a larger `--steps`."),
    });
    run(trainer, folder, interrupt, arguments.options.json, call)
}

fn take_up(arguments: &Resume, call: &Call) -> Result<((TrainerState, Claim), Factory), Error> {
    let mut stored = StoredRun::open(&arguments.folder)?;
    let mut changes = Sources::default();
    arguments.options.add_to(&mut changes);
    stored.settings = changes.resolve_over(&stored.settings)?;
    let (environment, device) =
        (stored.settings.env.find(call.registry)?, stored.settings.device.unwrap_or(Device::Cpu));
    device.engine().inspect_err(|_| say(format_args!("Without {device}, resume with `--device cpu`.")))?;
    stored.losses().iter().for_each(say);
    if stored.has_checkpoint() && !stored.is_exact() {
        say("This environment cannot save its state, so it starts new episodes.");
    }
    Ok((stored.take_up(&environment)?, environment))
}

fn place(trainer: &Trainer, call: &Call) -> String {
    let device = trainer.settings().device.unwrap_or(Device::Cpu);
    match call.ranks.job.count() {
        1 => device.to_string(),
        count => format!("{count} ranks of {device}"),
    }
}

/// Says so when the run's folder is no longer where the user was told.
struct Followed<'a>(&'a mut RunFolder);

impl Followed<'_> {
    fn write<T>(&mut self, write: impl FnOnce(&mut RunFolder) -> T) -> T {
        let before = self.0.path().to_owned();
        let result = write(self.0);
        if self.0.path() != before {
            let now = self.0.path().display();
            say(format_args!(
                "{} was moved, deleted or taken over. The whole run is now in {now}",
                before.display()
            ));
        }
        result
    }
}

impl Observer for Followed<'_> {
    fn iteration(&mut self, trainer: &Trainer, metrics: &Metrics) -> Result<ControlFlow<()>, Error> {
        self.write(|folder| folder.iteration(trainer, metrics))
    }

    fn finish(&mut self, trainer: &Trainer) -> Result<(), Error> {
        self.write(|folder| folder.finish(trainer))
    }
}

/// Only rank 0 has a `folder`.
fn run(
    mut trainer: Trainer,
    folder: Option<RunFolder>,
    mut interrupt: Interrupt,
    json: bool,
    call: &Call,
) -> Result<Output, Error> {
    let Some(mut folder) = folder else {
        return trainer.train(&mut [&mut interrupt]).map(|_| String::new().into());
    };
    if call.ranks.job.count() > 1 {
        let resume = resume_command(folder.path(), call);
        say(format_args!("To go on from the last checkpoint, with or without mpirun: {resume}"));
    }
    let mut progress = Progress::new(trainer.settings().steps);
    let trained = trainer.train(&mut [&mut Followed(&mut folder), &mut progress, &mut interrupt]);
    let resume = resume_command(folder.path(), call);
    let summary = trained.inspect_err(|error| {
        let advice = match error {
            _ if error.is_of_training() => {
                "Resuming would repeat this; `trpo train --from` goes on from its policy.".into()
            }
            Error::Update(_) => {
                format!("To go on from it: {resume}, with `--device cpu` if this happens again")
            }
            _ => format!("To go on from it: {resume}"),
        };
        say(format_args!("The last checkpoint is whole. {advice}"));
    })?;
    let Some(finish) = trainer.finished().filter(|_| !interrupt.has_come()) else {
        say(format_args!("Saved after {} steps. To go on: {resume}", summary.steps));
        return Ok(Output { text: String::new(), status: interrupt.status() });
    };
    folder.findings().iter().for_each(say);

    let (score, environment, settings) = (trainer.final_score()?, trainer.environment(), trainer.settings());
    let (env, out) = (environment.name(), folder.path().display().to_string());
    let (steps, seconds, speed) = (summary.steps, summary.seconds, summary.steps as f64 / summary.seconds);
    if let (Finish::TargetReturn, Some(reached)) = (finish, summary.last_evaluation) {
        say(format_args!("Stopped at the target: an evaluation scored {reached:.1}."));
    }
    let traffic = call.ranks.job.traffic();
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
            "delivered_steps": summary.delivered_steps.unwrap_or(steps),
            "training_return": summary.training_return(),
            "stopped_at": finish,
            "fisher_products": summary.fisher_products,
            "critic_steps": summary.critic_steps,
            "ranks": call.ranks.job.count(),
            "messages": traffic[0],
            "message_bytes": traffic[1],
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
