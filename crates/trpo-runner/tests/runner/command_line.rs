use serde_json::Value;

use crate::fixtures::{Sandbox, devices};

#[test]
fn a_run_learns_and_fills_its_folder() {
    let sandbox = Sandbox::new("learns");
    let result = sandbox.json("train CARTPOLE --steps 50k --seed 3 --device cpu");
    assert_eq!(
        (&result["env"], &result["device"], &result["seed"]),
        (&"CartPole-v1".into(), &"cpu".into(), &3.into())
    );
    assert!(
        result["eval_return"].as_f64().unwrap() >= 475.0
            && result["steps_per_second"].as_f64().unwrap() > 0.0
    );

    let (run, steps) = ("runs/CartPole-v1-1", result["steps"].as_u64().unwrap());
    let metrics = sandbox.metrics(run);
    assert_eq!(result["iterations"], metrics.len());
    assert!(steps >= 50_000 && metrics[metrics.len() - 2]["steps"].as_u64().unwrap() < 50_000);
    let accepted: Vec<&Value> = metrics.iter().filter(|line| line["accepted"] == true).collect();
    assert!(accepted.len() > metrics.len() / 2);
    for line in accepted {
        let [kl, limit, improvement] =
            ["kl", "kl_limit", "improvement"].map(|key| line[key].as_f64().unwrap());
        assert!(kl <= limit && limit <= 0.015 && improvement > 0.0, "{line}");
    }

    let episodes = sandbox.text(&format!("{run}/episodes.csv"));
    let rows: Vec<Vec<u64>> =
        episodes.lines().skip(1).map(|line| line.split(',').map(|x| x.parse().unwrap()).collect()).collect();
    assert!(
        episodes.starts_with("step,return,length\n")
            && rows.is_sorted()
            && rows.iter().all(|row| row[1] == row[2])
    );
    assert!(steps - rows.iter().map(|row| row[2]).sum::<u64>() < 8 * 500);

    let score = sandbox.json(&format!("eval {run} --seed 3"));
    assert_eq!((&score["episodes"], &score["mean_return"]), (&10.into(), &result["eval_return"]));
}

#[test]
fn every_device_learns() {
    let sandbox = Sandbox::new("devices");
    for device in devices() {
        let result = sandbox.json(&format!(
            "train --steps 12k --set critic.epochs=3 --set critic.batch=512 --device {device}"
        ));
        assert!(result["eval_return"].as_f64().unwrap() > 150.0, "{result}");
    }
}

#[test]
#[cfg_attr(feature = "wgpu", ignore = "too slow on a software adapter")]
fn with_no_arguments_it_trains_cartpole() {
    let finished = Sandbox::new("bare").run("");
    assert!(
        finished.status == 0 && finished.stdout.starts_with("CartPole-v1: return 500.0"),
        "{}",
        finished.stdout
    );
}

#[test]
#[cfg(all(feature = "wgpu", target_os = "linux"))]
fn without_an_adapter_only_the_default_falls_back() {
    let sandbox = Sandbox::new("no-adapter");
    let run = |arguments| {
        crate::fixtures::finish(sandbox.command(arguments).envs(
            ["VK_ICD_FILENAMES", "__EGL_VENDOR_LIBRARY_FILENAMES"].map(|drivers| (drivers, "none.json")),
        ))
    };
    let fallback = run("train --steps 1 --json");
    assert!(fallback.stdout.contains(r#""device":"cpu""#) && fallback.stderr.contains("no graphics adapter"));
    assert_eq!(run("train --steps 1 --device wgpu").status, 1);
    assert_eq!(sandbox.json("train --steps 1 --set rollout.envs=2 --set rollout.steps=8")["device"], "wgpu");
}

#[test]
fn one_seed_gives_the_same_bits_on_any_threads() {
    let sandbox = Sandbox::new("threads");
    let runs = [
        "cartpole --steps 8k --device cpu",
        "pendulum --steps 20k --device cpu --set rollout.envs=70 --set rollout.steps=101 --set update.fisher_fraction=0.5",
        "acrobot --steps 1 --device flex --set rollout.envs=9 --set critic.batch=5000",
        "pendulum --steps 1 --device ndarray --set rollout.envs=9 --set critic.batch=5000",
    ];
    for (index, run) in runs.into_iter().enumerate() {
        let [one, two, five, other_seed] = [(1, 0), (2, 0), (5, 0), (2, 1)].map(|(threads, seed)| {
            let out = format!("{index}-{threads}-{seed}");
            sandbox.json(&format!("train {run} --threads {threads} --seed {seed} --out {out}"));
            (
                sandbox.bytes(&format!("{out}/policy.safetensors")),
                sandbox.text(&format!("{out}/episodes.csv")),
            )
        });
        assert!(one == two && one == five && one != other_seed, "{run}");
    }
}

#[test]
fn a_stored_config_repeats_its_run() {
    let sandbox = Sandbox::new("repeat");
    sandbox.json("train pendulum --steps 5k --seed 9 --set env.g=7 --set env.max_episode_steps=50 --device cpu --out a");
    sandbox.json("train --config a/config.toml --out b");
    for file in ["config.toml", "episodes.csv", "policy.safetensors"] {
        assert!(sandbox.bytes(&format!("a/{file}")) == sandbox.bytes(&format!("b/{file}")), "{file}");
    }
    assert!(sandbox.text("a/episodes.csv").lines().skip(1).all(|line| line.ends_with(",50")));
    assert_ne!(sandbox.json("eval a"), sandbox.json("eval a/policy.safetensors --stochastic"));

    let refused = sandbox.run("train --device cpu --out a");
    assert!(refused.status == 2 && refused.stderr.contains("already holds a run"));
    assert!(sandbox.bytes("a/config.toml") == sandbox.bytes("b/config.toml"));
}

#[test]
fn wrong_calls_exit_2_before_any_work() {
    let sandbox = Sandbox::new("wrong");
    for (arguments, expected) in [
        ("train CartPole-v0", "the nearest is `CartPole-v1`"),
        ("train pendulm", "the nearest is `Pendulum-v1`"),
        ("train --set kl_limit=0.02", "the nearest is `update.kl_limit`"),
        ("train --set critic.epoch=3", "the nearest is `critic.epochs`"),
        ("train --set policy.hiden=[3]", "the nearest is `policy.hidden`"),
        ("train --set max_kl=0.02", "the nearest is `update.kl_limit`"),
        ("train HalfCheetah-v4", "the nearest is `HalfCheetah-v5` (built in: CartPole-v1,"),
        ("train run/config.toml", "put `--config` before it"),
        ("eval .", "holds no policy.safetensors"),
        ("train --set env.g=3", "no setting `env.g` for CartPole-v1"),
        ("train --set policy.activation=tahn", "the nearest is `tanh`"),
        ("train --device ndaray", "the nearest is `ndarray`"),
        ("train --set gamma=1.5", "`gamma` must be from 0 to 1, not 1.5"),
        ("train --set update.kl_limit=0", "`update.kl_limit` must be at least 1e-6"),
        ("train --set update.damping=nan", "`update.damping` takes a number"),
        ("train --set critic.batch=0", "`critic.batch` must be at least 1"),
        ("train --set policy.hidden=[8,0]", "`policy.hidden` must be at least 1"),
        ("train --set policy.hidden=64", "takes a list of counts"),
        ("train --set gamma", "KEY=VALUE"),
        ("train --steps -5", "`steps` takes a count"),
        ("train --config absent.toml", "absent.toml"),
        ("train --set rollout.envs=1e9 --set rollout.steps=1e12", "GB of memory"),
        ("check --set rollout.steps=1e15", "reduce `rollout.envs` × `rollout.steps`"),
        ("check --set rollout.envs=1 --set rollout.steps=1", "no step is taken"),
        ("eval absent", "no such file or run folder"),
        ("resume absent", "no such run folder"),
        ("resume .", "holds no checkpoint.bin"),
        ("report .", "no run in ."),
        ("export absent --onnx a.onnx", "no such file or run folder"),
        ("train --from absent", "no such file or run folder"),
        ("train --set eval.every=0 --set eval.target_return=5", "needs evaluations"),
        ("train --set checkpoint_seconds=-1", "`checkpoint_seconds` must be at least 0"),
        ("train --set policy.noise_correlation=0.5", "only continuous actions"),
        ("train pendulum --set policy.noise_correlation=1", "must be from 0 to 0.999"),
        ("train pendulum --set policy.initial_std=0", "`policy.initial_std` must be from"),
        ("train --set update.final_kl_share=2", "`update.final_kl_share` must be from 0 to 1"),
        ("train hopper --set env.healthy_z_range=[1]", "takes two bounds"),
        ("train hopper --set env.healthy_z_range=[2,1]", "a lower and then an upper bound"),
        ("train hopper --set env.frame_skip=0.5", "`frame_skip` must be a whole number"),
        ("trian", "train"),
    ] {
        sandbox.assert_refused(arguments, 2, expected);
        assert!(sandbox.0.read_dir().unwrap().next().is_none(), "{arguments}");
    }
}

#[test]
fn check_passes_on_every_device() {
    for env in ["cartpole", "pendulum"] {
        let result = Sandbox::new("check").json(&format!("check {env}"));
        let checked =
            |name: String| result["devices"].as_array().unwrap().iter().any(|line| line["device"] == name);
        assert!(
            result["passed"] == true && devices().iter().all(|device| checked(device.to_string())),
            "{result}"
        );
    }
}

#[test]
fn every_classic_environment_is_listed_and_trains() {
    let sandbox = Sandbox::new("envs");
    let listing = sandbox.run("envs").stdout;
    let ids: Vec<&str> = listing.lines().skip(1).filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(ids.len(), 13);
    for &id in &ids[..5] {
        assert_eq!(sandbox.json(&format!("train {id} --steps 1 --device cpu"))["env"], id);
    }
}

#[test]
#[cfg(unix)]
fn bash_completes_commands_and_options() {
    let sandbox = Sandbox::new("completions");
    sandbox.write("trpo.bash", sandbox.run("completions bash").stdout);
    for (words, expected) in
        [("trpo res", "resume"), ("trpo export --on", "--onnx"), ("trpo train Pen", "Pendulum-v1")]
    {
        let script = format!(
            "source trpo.bash; COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); \
             _trpo trpo ${{COMP_WORDS[COMP_CWORD]}} ${{COMP_WORDS[COMP_CWORD - 1]}}; echo ${{COMPREPLY[@]}}"
        );
        let mut bash = std::process::Command::new("bash");
        assert_eq!(
            crate::fixtures::finish(bash.args(["-c", &script]).current_dir(&sandbox.0)).stdout.trim(),
            expected
        );
    }
}

#[test]
fn the_examples_in_the_help_run() {
    let sandbox = Sandbox::new("help");
    let help = sandbox.run("--help").stdout;
    let examples: Vec<&str> = help.lines().filter_map(|line| line.strip_prefix("  trpo ")).collect();
    assert!(examples.len() > 5);
    for example in examples {
        let quicker = example
            .replace("00k", "k")
            .replace("train ", "train --device cpu ")
            .replace("compare ", "compare --device cpu ");
        assert_eq!(sandbox.run(&quicker).status, 0, "{example}");
    }
}

#[test]
#[cfg(not(feature = "mpi"))]
fn ranks_without_mpi_are_refused() {
    let sandbox = Sandbox::new("no-mpi");
    let finished = crate::fixtures::finish(sandbox.command("train").env("OMPI_COMM_WORLD_SIZE", "2"));
    assert!(finished.status == 2 && finished.stderr.contains("--features mpi"), "{}", finished.stderr);
}
