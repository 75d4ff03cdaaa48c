//! What the legend calls each group.

use crate::scratch::{Scratch, healthy};

/// A run of each of the settings, which are separated by "; ", and its label.
#[track_caller]
fn assert_labels(runs: &[(&str, &str)]) {
    let scratch = Scratch::new();
    for (index, (settings, _)) in runs.iter().enumerate() {
        scratch.run(&format!("run{index}"), &settings.replace("; ", "\n"), &healthy(1));
    }
    let html = scratch.report().html();
    let entries = html.split("<li>").skip(1);
    let labels = entries.map(|entry| entry.split_once("</i>").unwrap().1.split_once(" <span").unwrap().0);
    assert_eq!(labels.collect::<Vec<_>>(), runs.iter().map(|run| run.1).collect::<Vec<_>>());
}

#[test]
fn the_method_stands_for_the_settings_that_come_with_it() {
    assert_labels(&[
        ("rollout.steps = 256; [update]; method = 'trpo'; kl_limit = 0.01", "update.method = trpo"),
        ("rollout.steps = 256; [update]; method = 'ppo'; clip = 0.2", "update.method = ppo"),
    ]);
}

#[test]
fn a_label_leaves_out_the_keys_that_its_group_lacks() {
    let trpo = |sampling, fisher| {
        let settings =
            format!("rollout.sampling = '{sampling}'; update = {{ method = 'trpo', fisher = '{fisher}' }}");
        (settings, format!("rollout.sampling = {sampling}, update.method = trpo, update.fisher = {fisher}"))
    };
    let [plain, empirical, vine] =
        [trpo("path", "analytic"), trpo("path", "empirical"), trpo("vine", "analytic")];
    assert_labels(&[
        (&plain.0, &plain.1),
        (&empirical.0, &empirical.1),
        (&(vine.0 + "; vine.states = 9; vine.steps = 9"), &vine.1),
        ("rollout.sampling = 'path'; update.method = 'ppo'", "rollout.sampling = path, update.method = ppo"),
    ]);
}

#[test]
fn keys_that_all_groups_have_are_preferred() {
    assert_labels(&[
        ("some = 1; all = 1; kind = 1", "all = 1, kind = 1, and 1 more differs"),
        ("some = 2; all = 2; kind = 1", "all = 2, kind = 1, and 1 more differs"),
        ("all = 1; kind = 2", "all = 1, kind = 2"),
        ("some = 3; all = 3; kind = 3", "all = 3, kind = 3, and 1 more differs"),
    ]);
}

#[test]
fn groups_that_differ_only_in_which_keys_they_have() {
    assert_labels(&[("steps = 9", "steps = 9"), ("episodes = 4", "episodes = 4")]);
    assert_labels(&[("", "without from"), ("from = 'a'", "from = a")]);
}

#[test]
fn a_few_differences_are_all_named_and_too_many_give_way_to_folders() {
    assert_labels(&[("a = 1; b = 1", "a = 1, b = 1"), ("a = 2; b = 2", "a = 2, b = 2")]);
    assert_labels(&[
        ("", "run0"),
        ("a = 1", "run1"),
        ("b = 1", "run2"),
        ("c = 1", "run3"),
        ("d = 1", "run4"),
        ("e = 1", "run5"),
    ]);
}

#[test]
fn a_label_says_how_many_more_settings_differ() {
    let ten = |value: u32| Vec::from_iter(('a'..='j').map(|key| format!("{key} = {value}"))).join("; ");
    assert_labels(&[(&ten(1), "a = 1, and 9 more differ"), (&ten(2), "a = 2, and 9 more differ")]);
    assert_labels(&[
        (
            "rollout.steps = 256; [update]; method = 'trpo'; kl_limit = 0.01",
            "update.method = trpo, and 1 more differs",
        ),
        (
            "rollout.steps = 512; [update]; method = 'ppo'; clip = 0.2",
            "update.method = ppo, and 1 more differs",
        ),
    ]);
}
