//! A damaged file costs the newest work, and never the run.

use crate::fixtures::{Sandbox, edited, test_file};

const RUN: &str = "train --device cpu --set policy.hidden=[8] --set critic.epochs=1 --set rollout.steps=256";

/// A sandbox with a run of 3 iterations in `start`, and of 5 in `whole`.
fn prepare(name: &str) -> Sandbox {
    let sandbox = Sandbox::new(name);
    sandbox.json(&format!("{RUN} --steps 6k --out start"));
    sandbox.json(&format!("{RUN} --steps 10k --out whole"));
    sandbox
}

/// A file missing, empty, halved, and with its start and its middle zeroed.
fn damaged(whole: &[u8]) -> [Option<Vec<u8>>; 5] {
    let zeroed = |start: usize| [&whole[..start], &[0; 100], &whole[start + 100..]].concat();
    let half = whole.len() / 2;
    [None, Some(Vec::new()), Some(whole[..half].to_vec()), Some(zeroed(0)), Some(zeroed(half))]
}

/// Resumes a copy of `start` in `a`, with these bytes in these files, and returns the messages.
fn resume_with(sandbox: &Sandbox, names: &[&str], bytes: Option<&[u8]>) -> String {
    sandbox.copy_run("start", "a");
    for name in names {
        match bytes {
            Some(bytes) => drop(sandbox.write(&format!("a/{name}"), bytes)),
            None => std::fs::remove_file(sandbox.0.join("a").join(name)).unwrap(),
        }
    }
    let finished = sandbox.run("resume a --steps 10k");
    assert_eq!(finished.status, 0, "{names:?}: {}", finished.stderr);
    finished.stderr
}

#[test]
fn one_damaged_checkpoint_or_policy_costs_nothing() {
    let sandbox = prepare("damaged-one");
    for name in [
        "checkpoint.bin",
        "checkpoint.spare.bin",
        "policy.safetensors",
        "last.safetensors",
        "best.safetensors",
    ] {
        for bytes in damaged(&sandbox.bytes(&format!("start/{name}"))) {
            let messages = resume_with(&sandbox, &[name], bytes.as_deref());
            assert!(
                name != "checkpoint.bin" || messages.contains("spare holds the run's first 6144"),
                "{messages}"
            );
            sandbox.assert_same_run("whole", "a");
            assert!(sandbox.bytes("a/checkpoint.bin") == sandbox.bytes("a/checkpoint.spare.bin"));
        }
    }
}

#[test]
fn a_damaged_log_costs_only_its_damaged_lines() {
    let sandbox = prepare("damaged-log");
    for name in ["metrics.jsonl", "episodes.csv"] {
        let whole = sandbox.text(&format!("start/{name}"));
        for bytes in damaged(whole.as_bytes()) {
            let messages = resume_with(&sandbox, &[name], bytes.as_deref());
            assert!(messages.contains(&format!("{name}: the lines of ")), "{messages}");
            assert!(sandbox.bytes("a/policy.safetensors") == sandbox.bytes("whole/policy.safetensors"));

            let (left, after) =
                (String::from_utf8(bytes.unwrap_or_default()).unwrap(), sandbox.text(&format!("a/{name}")));
            let mut survivors =
                left.split_inclusive('\n').filter(|line| line.ends_with('\n') && !line.contains('\0'));
            assert!(survivors.all(|line| after.contains(line)) && !after.contains('\0'));
            assert_eq!(
                sandbox.files("a").get(&format!("{name}.damaged")),
                left.contains('\0').then_some(&left.into_bytes())
            );
            assert!(sandbox.text("a/episodes.csv").starts_with("step,return,length\n"));

            sandbox.json("resume a --steps 12k");
            let iterations =
                Vec::from_iter(sandbox.metrics("a").iter().map(|line| line["iteration"].as_u64().unwrap()));
            assert!(
                iterations.ends_with(&[4, 5, 6]) && sandbox.run("report a").status == 0,
                "{iterations:?}"
            );
        }
    }
}

#[test]
fn with_no_whole_checkpoint_it_goes_on_from_its_policy() {
    let sandbox = Sandbox::new("damaged-both");
    sandbox.copy_run(test_file("format-1"), "start");
    let before = sandbox.metrics("start");
    let steps = before[before.len() - 1]["steps"].as_u64().unwrap();
    for bytes in [Some(&b"trpo check"[..]), None] {
        sandbox.copy_run("start", "a");
        std::fs::remove_file(sandbox.0.join("a/checkpoint.bin")).unwrap();
        bytes.map(|bytes| sandbox.write("a/checkpoint.bin", bytes));
        let finished = sandbox.run(&format!("resume a --steps {} --json", steps + 1));
        assert!(
            finished.status == 0 && finished.stderr.contains("The critic, the optimisers'"),
            "{}",
            finished.stderr
        );
        let mut after = sandbox.metrics("a");
        assert!(after.pop().unwrap()["iteration"] == before.len() + 1 && after == before);
        assert_eq!(sandbox.json("eval a/best.safetensors")["mean_return"], 500.0);
        assert!(sandbox.json("eval a")["mean_return"].as_f64().unwrap() > 400.0);
    }
}

#[test]
fn what_cannot_be_mended_is_refused_and_left_as_it_is() {
    let sandbox = Sandbox::new("damaged-run");
    let whole = sandbox.files(test_file("format-1"));
    let all = ["checkpoint.bin", "policy.safetensors", "best.safetensors"];
    for (names, bytes, status, cause) in [
        (&all[..], Vec::new(), 1, "the run cannot go on"),
        (&all[..1], edited(&whole["checkpoint.bin"], "\0\x01", "\0\x03"), 1, "its format version is 3"),
        (&["config.toml"], whole["config.toml"][..28].to_vec(), 1, "it is cut short; mend it, or delete it"),
        (&["config.toml"], edited(&whole["config.toml"], "= 1", "= 2"), 2, "line 1: its format_version is 2"),
    ] {
        sandbox.copy_run(test_file("format-1"), "a");
        names.iter().for_each(|name| drop(sandbox.write(&format!("a/{name}"), &bytes)));
        sandbox.write("a/.lock", "");
        let before = sandbox.files("a");
        sandbox.assert_refused("resume a --steps 1M", status, cause);
        assert!(sandbox.files("a") == before, "{cause}");
    }
}

#[test]
fn resuming_clears_what_kills_have_left_and_nothing_else() {
    let sandbox = Sandbox::new("leftovers");
    sandbox.json(&format!("{RUN} --steps 1 --out a"));
    let (left, others) = ([".policy.safetensors.Ab3xYz", ".partial-00ff"], [".config.toml.swp", "notes.txt"]);
    left.iter().chain(&others).for_each(|name| drop(sandbox.write(&format!("a/{name}"), "x")));
    sandbox.json("resume a");
    let files = sandbox.files("a");
    assert!(
        others.iter().all(|name| files.contains_key(*name))
            && !left.iter().any(|name| files.contains_key(*name))
    );
}

#[test]
fn a_damaged_version_is_damage_and_an_older_checkpoint_says_what_is_lost() {
    let sandbox = prepare("damaged-version");
    let mut bytes = sandbox.bytes("start/checkpoint.bin");
    bytes[17] = 0xff;
    assert!(resume_with(&sandbox, &["checkpoint.bin"], Some(&bytes)).contains("Its spare"));
    sandbox.write("a/checkpoint.bin", sandbox.bytes("start/checkpoint.bin"));
    assert!(
        sandbox.run("resume a --steps 10k").stderr.contains("after the checkpoint, at 6144 steps, are lost")
    );
    sandbox.assert_same_run("whole", "a");

    let all_but_the_best =
        ["checkpoint.bin", "checkpoint.spare.bin", "last.safetensors", "policy.safetensors"];
    assert!(resume_with(&sandbox, &all_but_the_best, None).contains("goes on from best.safetensors"));
}

#[test]
fn a_number_that_json_cannot_hold_is_damage_in_any_field() {
    let sandbox = prepare("damaged-number");
    let bytes = edited(&sandbox.bytes("start/metrics.jsonl"), r#""ranks":1"#, r#""ranks":1e999"#);
    assert!(resume_with(&sandbox, &["metrics.jsonl"], Some(&bytes)).contains("1 of 3 iterations"));
    assert_eq!(sandbox.metrics("a").len(), 4);
}

#[test]
fn episodes_that_a_spreadsheet_has_saved_again_are_no_damage() {
    let sandbox = prepare("spreadsheet");
    let clean = sandbox.text("start/episodes.csv");
    for text in [
        clean.replace(',', ";"),
        clean.replace('\n', ",note\r\n"),
        clean.replace(',', ".0,").replace("p.0", "p"),
    ] {
        assert!(!resume_with(&sandbox, &["episodes.csv"], Some(text.as_bytes())).contains("damaged"));
        assert!(sandbox.text("a/episodes.csv").starts_with(&text));
    }
}

#[test]
fn unseen_damage_to_a_best_policy_of_format_1_does_not_stop_its_run() {
    let sandbox = Sandbox::new("damaged-old-best");
    sandbox.copy_run(test_file("format-1-runs/pendulum"), "start");
    let bytes = edited(&sandbox.bytes("start/best.safetensors"), "[-2.0]", "[-0.0]");
    resume_with(&sandbox, &["best.safetensors"], Some(&bytes));
    sandbox.json("eval a/best.safetensors");
}
