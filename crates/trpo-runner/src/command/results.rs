//! The commands that use what a run has stored.

use std::path::PathBuf;

use crate::{Error, RunFolder, TrainedPolicy, evaluate, write_report};
use serde_json::json;

use super::arguments::{Eval, Export, Play, Report};
use super::{Call, Output};

pub(super) fn eval(Eval { player, episodes, json }: &Eval, call: &Call) -> Result<Output, Error> {
    let policy = TrainedPolicy::load(&player.policy)?;
    let environment = policy.env().find(call.registry)?;
    let score = evaluate(&policy, &environment, *episodes as usize, player.seed, player.choice())?;
    Ok(Output::from(match json {
        true => json!(score).to_string(),
        false => format!(
            "{}: return {:.1} ± {:.1} over {episodes} episodes",
            environment.name(),
            score.mean_return,
            score.std_return
        ),
    }))
}

pub(super) fn play(Play { player, gif }: &Play, call: &Call) -> Result<Output, Error> {
    let policy = TrainedPolicy::load(&player.policy)?;
    let episode =
        crate::play(&policy, &policy.env().find(call.registry)?, player.seed, player.choice(), gif)?;
    let (id, score, steps) = (&policy.env().id, episode.total_reward, episode.length);
    Ok(format!("{id}: return {score:.1} in {steps} steps, drawn in {}", gif.display()).into())
}

pub(super) fn export(Export { policy, onnx }: &Export) -> Result<Output, Error> {
    let policy = TrainedPolicy::load(policy)?;
    policy.export_onnx(onnx)?;
    let (observation, action) = (&policy.spec().observation, &policy.spec().action);
    Ok(format!("{} maps `observation`, {observation}, to `action`, {action}", onnx.display()).into())
}

pub(super) fn report(Report { folders, out }: &Report) -> Result<Output, Error> {
    let page = out.clone().unwrap_or_else(|| match &folders[..] {
        [only] => only.join(RunFolder::REPORT),
        _ => PathBuf::from(RunFolder::REPORT),
    });
    let mut lines = write_report(folders, &page)?;
    lines.push(format!("The report is in {}", page.display()));
    Ok(lines.join("\n").into())
}
