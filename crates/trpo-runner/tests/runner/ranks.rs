//! The command under Open MPI.

use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::fixtures::{Finished, Sandbox, finish};

const TRPO: &str = env!("CARGO_BIN_EXE_trpo");
const RUN: &str = "train pendulum --device cpu --set rollout.envs=5 --set rollout.steps=160 \
                   --set eval.every=1k --set eval.episodes=3";

fn mpirun(sandbox: &Sandbox, ranks: usize, arguments: &str) -> Command {
    let mut command = Command::new("mpirun");
    // Containers run as root, and have few cores.
    command.envs([("OMPI_ALLOW_RUN_AS_ROOT", "1"), ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")]);
    command.args(["--oversubscribe", "--timeout", "120", "-n", &ranks.to_string(), TRPO]);
    command.args(arguments.split_whitespace()).current_dir(&sandbox.0);
    command
}

fn json(sandbox: &Sandbox, ranks: usize, arguments: &str) -> Value {
    let Finished { status, stdout, stderr } =
        finish(&mut mpirun(sandbox, ranks, &format!("{arguments} --json")));
    assert_eq!(status, 0, "{arguments}: {stderr}");
    serde_json::from_str(&stdout).unwrap()
}

#[test]
fn the_first_update_is_that_of_one_process() {
    let sandbox = Sandbox::new("ranks-first");
    let cases =
        ["", "--set update.fisher_fraction=0.3", "--set memory.size=8", "--set policy.noise_correlation=0.5"];
    let episodes = "train cartpole --device cpu --set rollout.episodes=7".to_owned();
    for (index, run) in cases.map(|case| format!("{RUN} {case}")).into_iter().chain([episodes]).enumerate() {
        let (alone, shared) = (format!("alone-{index}"), format!("shared-{index}"));
        sandbox.json(&format!("{run} --steps 1 --out {alone}"));
        assert_eq!(
            json(&sandbox, 2 + index % 2, &format!("{run} --steps 1 --out {shared}"))["ranks"],
            2 + index % 2
        );
        let [alone, shared] = [alone, shared].map(|run| sandbox.metrics(&run).remove(0));
        assert_eq!(
            [&alone["steps"], &alone["critic_steps"]],
            [&shared["steps"], &shared["critic_steps"]],
            "{run}"
        );
        assert_eq!(alone["return"], shared["return"], "{run}");
        for key in ["improvement", "kl", "max_kl", "entropy", "gradient_norm"] {
            let ratio = shared[key].as_f64().unwrap() / alone[key].as_f64().unwrap();
            assert!((ratio - 1.0).abs() < 1e-3, "{run}: {key} differs by a factor of {ratio}");
        }
    }
}

#[test]
fn ranks_learn_with_every_method_and_a_vine() {
    let sandbox = Sandbox::new("ranks-learn");
    for choice in
        ["update.method=trpo", "update.method=ppo", "update.method=penalty", "rollout.sampling=vine"]
    {
        let result = json(&sandbox, 2, &format!("train cartpole --device cpu --steps 60k --set {choice}"));
        assert!(result["eval_return"].as_f64().unwrap() > 150.0, "{choice}: {result}");
    }
}

#[test]
fn a_run_resumes_exactly_on_as_many_ranks_and_carries_its_episodes_to_any_number() {
    let sandbox = Sandbox::new("ranks-resume");
    json(&sandbox, 2, &format!("{RUN} --steps 4000 --out whole"));
    json(&sandbox, 2, &format!("{RUN} --steps 1600 --out two"));
    sandbox.copy_run("two", "one");
    sandbox.copy_run("two", "three");
    json(&sandbox, 2, "resume two --steps 4000");
    sandbox.assert_same_run("whole", "two");

    sandbox.json("resume one --steps 4000");
    json(&sandbox, 3, "resume three --steps 4000");
    // The third iteration ends episodes that began before the checkpoint, with the same policy.
    let [whole, one, three] = ["whole", "one", "three"].map(|run| sandbox.metrics(run));
    assert!(whole[2]["return"].is_f64());
    for other in [one, three] {
        assert_eq!((other.len(), &other[2]["return"]), (whole.len(), &whole[2]["return"]));
    }
}

#[test]
fn a_dead_rank_ends_the_job_and_leaves_a_whole_checkpoint() {
    let sandbox = Sandbox::new("ranks-dead");
    for rank in [1, 0] {
        let arguments = format!("{RUN} --steps 1e12 --set checkpoint_seconds=0 --out {rank}");
        let mut job =
            mpirun(&sandbox, 2, &arguments).stderr(Stdio::null()).stdout(Stdio::null()).spawn().unwrap();
        let log = sandbox.0.join(format!("{rank}/metrics.jsonl"));
        while std::fs::read_to_string(&log).map_or(0, |text| text.lines().count()) < 3 {
            assert!(job.try_wait().unwrap().is_none());
            std::thread::sleep(Duration::from_millis(20));
        }
        let children = std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", job.id())).unwrap();
        let victim = children.split_whitespace().nth(rank).unwrap();
        assert_eq!(finish(Command::new("sh").args(["-c", &format!("kill -KILL {victim}")])).status, 0);
        assert_eq!(job.wait().unwrap().code(), Some(128 + 9));

        let steps =
            trpo_runner::StoredRun::open(sandbox.0.join(rank.to_string())).unwrap().summary().steps + 1600;
        json(&sandbox, 2, &format!("resume {rank} --steps {steps}"));
        json(&sandbox, 2, &format!("{RUN} --steps {steps} --out whole-{rank}"));
        sandbox.assert_same_run(&format!("whole-{rank}"), &rank.to_string());
    }
}

#[test]
fn a_mistake_is_told_once_and_nothing_is_written() {
    let sandbox = Sandbox::new("ranks-mistakes");
    let other_seed = format!("train --device cpu : -n 1 {TRPO} train --device cpu --seed 1");
    let other_typo = format!("train --device cpu : -n 1 {TRPO} train --config missing.toml");
    for (arguments, expected) in [
        ("train --device cpu --set rollout.envs=1", "is 1, too few for 2 ranks"),
        ("train --set gama=0.9", "gamma"),
        ("resume nowhere", "no such run folder"),
        ("compare cartpole", "only `train` and `resume`"),
        (&other_seed, "the ranks need the same settings"),
        (&other_typo, "rank 2: "),
    ] {
        let Finished { status, stderr, .. } = finish(&mut mpirun(&sandbox, 2, arguments));
        assert!(
            status == 2 && stderr.matches("error: ").count() == 1 && stderr.contains(expected),
            "{stderr}"
        );
    }
    assert!(sandbox.files(".").is_empty());
}

#[test]
fn sigterm_to_any_rank_saves_the_run() {
    let sandbox = Sandbox::new("ranks-sigterm");
    let arguments = format!("{RUN} --steps 1e12 --set checkpoint_seconds=1e9 --out a");
    let mut job =
        mpirun(&sandbox, 2, &arguments).stderr(Stdio::null()).stdout(Stdio::null()).spawn().unwrap();
    while std::fs::read(sandbox.0.join("a/metrics.jsonl")).unwrap_or_default().is_empty() {
        assert!(job.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(20));
    }
    let children = std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", job.id())).unwrap();
    let last = children.split_whitespace().last().unwrap();
    assert_eq!(finish(Command::new("sh").args(["-c", &format!("kill -TERM {last}")])).status, 0);
    assert_eq!(job.wait().unwrap().code(), Some(143));
    let steps = trpo_runner::StoredRun::open(sandbox.0.join("a")).unwrap().summary().steps;
    assert_eq!(sandbox.metrics("a").pop().unwrap()["steps"], steps);
}
