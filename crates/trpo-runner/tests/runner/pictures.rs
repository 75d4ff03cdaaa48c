//! `trpo play` and `trpo report`.

use trpo_env::CLASSIC_TASKS;

use crate::fixtures::Sandbox;

#[test]
fn play_draws_the_episode_that_eval_scores() {
    let sandbox = Sandbox::new("play");
    for id in CLASSIC_TASKS.iter().map(|task| task.id) {
        sandbox.json(&format!("train {id} --steps 1 --set env.max_episode_steps=40 --device cpu --out {id}"));
        let score =
            sandbox.json(&format!("eval {id} --episodes 1 --seed 2 --stochastic"))["mean_return"].clone();
        let played = sandbox.run(&format!("play {id} --seed 2 --stochastic --gif new/{id}.gif"));
        assert!(
            played.stdout.contains(&format!("return {:.1} in", score.as_f64().unwrap())),
            "{}",
            played.stderr
        );

        let bytes = sandbox.bytes(&format!("new/{id}.gif"));
        let frames = gif::DecodeOptions::new().read_info(&bytes[..]).unwrap().into_iter().map(Result::unwrap);
        assert!(frames.count() > 3, "{id}");
    }
}

#[test]
fn a_result_replaces_only_a_file_of_its_own_kind() {
    let sandbox = Sandbox::new("replace");
    sandbox.json("train --steps 1 --device cpu --out a");
    let before = sandbox.files("a");
    for (command, extension) in
        [("play a --gif", "gif"), ("export a --onnx", "onnx"), ("report a --out", "html")]
    {
        sandbox.assert_refused(
            &format!("{command} a/policy.safetensors"),
            2,
            &format!("must end in .{extension}"),
        );
        sandbox.write(&format!("old.{extension}"), "old");
        assert_eq!(sandbox.run(&format!("{command} old.{extension}")).status, 0);
        assert!(sandbox.bytes(&format!("old.{extension}")).len() > 1000 && sandbox.files("a") == before);
    }
}

#[test]
#[cfg(unix)]
fn reports_group_seeds_and_keep_names_as_text() {
    let sandbox = Sandbox::new("report");
    for (name, options) in [("<script>", "--seed 1"), ("b", "--seed 2"), ("c", "--set update.kl_limit=0.03")]
    {
        sandbox.json(&format!("train --steps 6k --device cpu {options} --out runs/{name}"));
    }
    assert_eq!(sandbox.run("report runs/<script> runs/b runs/c").status, 0);
    for page in ["runs/<script>/report.html", "report.html"].map(|page| sandbox.text(page)) {
        assert!(page.contains("&lt;script&gt;") && !page.contains("<script") && page.contains("<svg"));
    }
    assert!(sandbox.text("report.html").contains("0.03"));
    assert_eq!(sandbox.run("report runs --out curve.svg").status, 0);
    assert!(sandbox.text("curve.svg").starts_with("<svg"));
}

#[test]
fn a_run_that_goes_wrong_says_so() {
    let finished = Sandbox::new("findings")
        .run("train pendulum --steps 200 --set rollout.envs=2 --set rollout.steps=8 --device cpu");
    assert!(finished.status == 0 && finished.stderr.contains("env.max_episode_steps"), "{}", finished.stderr);
}
