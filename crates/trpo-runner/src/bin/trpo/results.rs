//! The commands that use what a run has stored.

use std::path::PathBuf;

use serde_json::json;
use trpo_runner::{Error, RunFolder, TrainedPolicy, evaluate, write_report};

use crate::arguments::{Eval, Export, Play, Report};
use crate::{Output, built_in};

pub fn eval(Eval { player, episodes, json }: &Eval) -> Result<Output, Error> {
    let policy = TrainedPolicy::load(&player.policy)?;
    let environment = built_in(policy.env())?;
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

pub fn play(Play { player, gif }: &Play) -> Result<Output, Error> {
    let policy = TrainedPolicy::load(&player.policy)?;
    let episode = trpo_runner::play(&policy, &built_in(policy.env())?, player.seed, player.choice(), gif)?;
    let (id, score, steps) = (&policy.env().id, episode.total_reward, episode.length);
    Ok(format!("{id}: return {score:.1} in {steps} steps, drawn in {}", gif.display()).into())
}

pub fn export(Export { policy, onnx }: &Export) -> Result<Output, Error> {
    let policy = TrainedPolicy::load(policy)?;
    policy.export_onnx(onnx)?;
    let (observation, action) = (&policy.spec().observation, &policy.spec().action);
    Ok(format!("{} maps `observation`, {observation}, to `action`, {action}", onnx.display()).into())
}

pub fn report(Report { folders, out }: &Report) -> Result<Output, Error> {
    let page = out.clone().unwrap_or_else(|| match &folders[..] {
        [only] => only.join(RunFolder::REPORT),
        _ => PathBuf::from(RunFolder::REPORT),
    });
    let mut lines = write_report(folders, &page)?;
    lines.push(format!("The report is in {}", page.display()));
    Ok(lines.join("\n").into())
}
