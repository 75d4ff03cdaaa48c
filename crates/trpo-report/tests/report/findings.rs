//! Each finding on a run that has the fault, and on its nearest harmless neighbour.

use serde_json::{Value, json};

use crate::scratch::{Scratch, healthy, metrics};

fn findings(settings: &str, iterations: u32, change: impl Fn(u32) -> Value) -> String {
    let scratch = Scratch::new();
    scratch.run("run", settings, &metrics(iterations, change));
    scratch.report().findings().join("\n")
}

#[track_caller]
fn assert_says(findings: String, phrases: &[&str]) {
    assert!(phrases.iter().all(|phrase| findings.contains(phrase)), "{findings:?} lacks one of {phrases:?}");
}

/// A return that wobbles and goes nowhere.
fn flat(i: u32) -> u32 {
    20 + i % 3
}

#[test]
fn rejected_steps() {
    let first = |n: u32, outcome: &'static str| move |i| json!({ "accepted": i >= n, "outcome": outcome });
    let failed = "line_search_failed";
    assert_eq!(findings("", 20, first(10, failed)), "");
    assert_eq!(findings("", 4, first(4, failed)), "");
    assert_eq!(findings("", 300, |i| json!({ "accepted": i < 100 })), "", "converged");
    let settings = "update.kl_limit = 0.5";
    assert_says(
        findings(settings, 20, first(11, failed)),
        &["rejected. 11 of 20", "`update.kl_limit` (now 0.5)"],
    );
    assert_says(findings("update.fisher_fraction = 0.01", 20, first(11, failed)), &["fisher_fraction"]);
    assert_says(findings("", 20, first(20, "zero_gradient")), &["gradient was zero"]);
    let declined = findings(settings, 20, first(20, "declined"));
    assert!(declined.contains("itself declined") && !declined.contains("Try"), "{declined}");
}

#[test]
fn non_finite_steps() {
    for outcome in ["non_finite_gradient", "non_finite_fisher"] {
        let found = findings("", 10, |_| json!({ "accepted": false, "outcome": outcome }));
        assert!(!found.contains("rejected"));
        assert_says(found, &["NaN or infinity in 10 iterations"]);
    }
}

#[test]
fn a_step_that_overflows_is_shortened_by_the_setting_of_its_method() {
    for (update, advice) in [
        ("kl_limit = 1, damping = 1", " Try a smaller `update.kl_limit` (now 1)."),
        ("penalty = 1, damping = 1", " Try a larger `update.penalty` (now 1)."),
        ("penalty = 1, learning_rate = 1", " Try a larger `update.penalty` (now 1)."),
        ("penalty = 1, kl_limit = 1, learning_rate = 1", " Try a smaller `update.kl_limit` (now 1)."),
        ("step_size = 1", " Try a smaller `update.step_size` (now 1)."),
        ("clip = 1, learning_rate = 1", " Try a smaller `update.learning_rate` (now 1)."),
        ("method = 'own'", ""),
    ] {
        let dropped = |i| json!({ "accepted": false, "outcome": "non_finite_step", "return": flat(i) });
        assert_eq!(
            findings(&format!("update = {{ {update} }}"), 30, dropped),
            format!(
                "Steps were too large. The step gave NaN or infinity in 30 iterations, and was dropped.{advice}"
            )
        );
    }
}

#[test]
fn huge_steps() {
    let of = |settings, kl: f64, score: fn(u32) -> i64| {
        findings(
            settings,
            25,
            |i| json!({ "kl": if i == 7 { kl } else { 0.01 }, "kl_limit": null, "return": score(i) }),
        )
    };
    let (vanilla, stuck) = ("update.step_size = 100", |i| flat(i).into());
    assert_says(
        of(vanilla, 1e21, stuck),
        &["too much", "1 iteration, and reached 1.0e21", "`update.step_size`"],
    );
    let drifting = |i: u32| i64::from(8 * i + i % 2 * 90) - 1300;
    assert_says(of(vanilla, 25.0, drifting), &["too much"]);
    assert_says(of("policy.from = 'solved'", 25.0, |i| if i < 8 { 500 } else { 9 }), &["too much"]);
    assert_says(of("update.kl_limit = 0.3", 3.1, stuck), &["too much"]);

    assert_eq!(of(vanilla, 0.9, stuck), "");
    assert_eq!(of("update.kl_limit = 0.3", 2.9, stuck), "");
    assert_eq!(of(vanilla, 25.0, |i| (20 * i).into()), "", "it learnt all the same");
    assert_eq!(of("policy.from = 'solved'", 25.0, stuck), "");
    assert_eq!(findings("", 19, |i| json!({ "kl": 25, "return": flat(i) })), "", "too short to tell");
    assert_eq!(
        findings(
            "",
            25,
            |i| json!({ "kl": 25, "accepted": i != 0, "kl_limit": (i == 0).then_some(5), "return": flat(i) })
        ),
        "",
        "δ carries over"
    );
}

#[test]
fn steps_far_above_their_limit_are_shortened_by_the_learning_rate() {
    let penalty = "update = { kl_limit = 0.01, penalty = 1, learning_rate = 1 }";
    let collapse = |kl: f64| {
        findings(
            penalty,
            30,
            |i| json!({ "kl": if i == 20 { kl } else { 0.0 }, "return": if i < 20 { 25 * i } else { 9 } }),
        )
    };
    for found in [collapse(5.0), findings(penalty, 30, |i| json!({ "kl": 0.2, "return": flat(i) }))] {
        assert!(found.contains("smaller `update.learning_rate`") && !found.contains("kl_limit"), "{found}");
    }
    assert_says(collapse(0.05), &["smaller `update.kl_limit`"]);
}

#[test]
fn an_entropy_bonus_that_outweighs_the_reward() {
    let of =
        |bonus: f64, line: fn(u32) -> Value| findings(&format!("update.entropy_bonus = {bonus}"), 30, line);
    let widening = |i| json!({ "std": 1 + i, "entropy": 1.42 + f64::from(1 + i).ln(), "return": flat(i) });
    let uniform = |i| json!({ "entropy": 0.69, "return": flat(i) });
    for found in [of(10.0, widening), of(0.01, widening), of(10.0, uniform)] {
        assert!(
            found.contains("smaller `update.entropy_bonus`") && !found.contains("did not improve"),
            "{found}"
        );
    }
    let unrewarded = |_| json!({ "entropy": 0.69, "return": -200 });
    let learning = |i| json!({ "std": 1 + i, "entropy": 1 + i });
    for found in [of(0.0, widening), of(0.01, uniform), of(10.0, unrewarded), of(10.0, learning)] {
        assert!(!found.contains("bonus"), "{found}");
    }
}

#[test]
fn the_batch_and_the_critic_are_advised_by_the_settings_in_use() {
    let advice = |settings: &str, change: fn(u32) -> Value| {
        findings(settings, 40, change).split('`').skip(1).step_by(2).collect::<Vec<_>>().join(" ")
    };
    let stuck = |i| json!({ "return": flat(i) });
    assert_eq!(advice("rollout.steps = 9", stuck), "rollout.steps");
    assert_eq!(advice("rollout.episodes = 9", stuck), "rollout.episodes");
    assert_eq!(advice("rollout.steps = 9\nvine.states = 9", stuck), "vine.states");

    let useless = |_| json!({ "explained_variance": 0 });
    let ppo = "update = { learning_rate = 1, epochs = 1 }";
    assert_eq!(advice(ppo, useless), "update.learning_rate update.epochs");
    let apart = format!("{ppo}\ncritic = {{ learning_rate = 1, epochs = 1 }}");
    assert_eq!(advice(&apart, useless), "critic.learning_rate critic.epochs");
    assert_eq!(findings(ppo, 40, |_| json!({ "explained_variance": null })), "");
}

#[test]
fn entropy_collapse() {
    let falls = |i: u32, from: f64, to: f64| if i < 5 { from } else { to };
    let stuck = |from, to| {
        findings(
            "update.kl_limit = 0.01",
            20,
            |i| json!({ "entropy": falls(i, from, to), "return": flat(i) }),
        )
    };
    assert_says(stuck(0.69, 0.03), &["Entropy collapsed", "0.69 to 0.03", "update.kl_limit"]);
    assert_eq!(stuck(0.69, 0.04), "");
    let gaussian = |last_std| {
        let line =
            |std: f64, i| json!({ "entropy": 17.0 * (1.419 + std.ln()), "std": std, "return": flat(i) });
        findings("", 20, |i| line(falls(i, 0.3, last_std), i))
    };
    assert_eq!(gaussian(0.016), "");
    assert_says(gaussian(0.014), &["Entropy collapsed"]);

    let learning = |settings| findings(settings, 20, |i| json!({ "entropy": falls(i, 0.69, 0.001) }));
    assert_eq!(learning(""), "");
    assert_eq!(learning("eval.target_return = 200"), "");
    assert_says(learning("eval.target_return = 475"), &["Entropy collapsed"]);
}

#[test]
fn useless_critic() {
    let share = |share: f64| move |_| json!({ "explained_variance": share });
    assert_says(
        findings("critic.learning_rate = 1", 40, share(0.05)),
        &["critic explains nothing", "0.05", "critic.learning_rate"],
    );
    assert_says(findings("rollout.normalize = false", 40, share(0.0)), &["rollout.normalize=true"]);
    assert_eq!(findings("", 40, share(0.15)), "");
    assert_eq!(findings("", 15, share(0.0)), "");
    let solved = |i: u32| {
        let share = if i < 10 { 0.6 } else { -4.0 };
        json!({ "return": (50 * i).min(500), "explained_variance": share })
    };
    assert_eq!(findings("", 60, solved), "");
}

#[test]
fn fallen_return() {
    let ending = |end: u32| move |i: u32| json!({ "return": if i < 40 { (25 * i).min(500) } else { end } });
    assert_says(findings("", 50, ending(200)), &["fell far", "reached 500 and ended at 200"]);
    assert_eq!(findings("", 50, ending(300)), "");
}

#[test]
fn sudden_collapse() {
    let of = |settings, returns: &[i32]| {
        findings(settings, returns.len() as u32, |i| json!({ "return": returns[i as usize] }))
    };
    let trained = "policy.from = 'swing'\nupdate.kl_limit = 2";
    // A trained pendulum, continued with δ = 2.
    let wrecked = [
        -145, -603, -1188, -1390, -1291, -1307, -988, -937, -985, -1233, -1054, -567, -840, -1017, -931,
        -1145, -1462, -1464, -1446, -1355, -1147, -989, -1012, -1218, -1210,
    ];
    assert_says(of(trained, &wrecked), &["fell far", "reached -145", "update.kl_limit"]);
    assert_says(of(trained, &[-150, -840, -880, -890, -1250, -890, -1130, -1230, -810]), &["reached -150"]);
    assert_says(of(trained, &[500, 9, 10, 9, 9, 10]), &["reached 500"]);
    assert_says(of("", &[20, 100, 200, 300, 400, 500, 500, 500, 500, 9, 10, 9]), &["reached 500"]);

    assert_eq!(of(trained, &[-95, -160, -130, -190, -150, -170, -165]), "", "a lucky start");
    assert_eq!(of(trained, &[500, 500, 500, 500, 500, 500, 100]), "", "one bad iteration");
    assert_eq!(of(trained, &[500, 20, 20, 200, 400, 500, 500]), "", "recovered");
    assert_eq!(of("", &[-20, -90, -100, -110, -105, -110]), "", "short episodes end first");
    assert_eq!(of("", &[0, 0, 0, 90, 0, 0, 0, 0]), "", "one lucky episode");
}

#[test]
fn no_episode() {
    assert_says(findings("", 10, |_| json!({ "return": null })), &["No episode", "env.max_episode_steps"]);
    assert_eq!(findings("", 9, |_| json!({ "return": null })), "");
    assert_eq!(findings("", 10, |i| json!({ "return": (i == 4).then_some(1) })), "");
}

#[test]
fn constant_return() {
    let constant = |_| json!({ "return": -200 });
    let found = findings("", 40, constant);
    assert!(found.contains("never changed. It was -200") && !found.contains("did not improve"), "{found}");
    assert_eq!(findings("", 24, constant), "");
    assert_eq!(findings("policy.from = 'solved'", 40, constant), "");
}

#[test]
fn no_progress() {
    let stuck = |i| json!({ "return": flat(i) });
    assert_says(
        findings("update.kl_limit = 1e-6", 30, stuck),
        &["did not improve", "larger `update.kl_limit`"],
    );
    assert_says(findings("update.kl_limit = 5", 30, stuck), &["smaller `update.kl_limit`"]);
    let moving = |kl: f64| findings("update.penalty = 1", 30, |i| json!({ "return": flat(i), "kl": kl }));
    assert_says(moving(1e-6), &["smaller `update.penalty`"]);
    assert_says(moving(5.0), &["larger `update.penalty`"]);
    assert_eq!(findings("", 29, stuck), "");
    assert_eq!(findings("policy.from = 'solved'", 30, stuck), "");
    assert_eq!(findings("", 1000, |i| json!({ "return": i / 10 + i % 2 * 200 })), "", "a rise under noise");
}

#[test]
fn a_group_reports_a_fault_once() {
    let scratch = Scratch::new();
    let rejected = metrics(10, |_| json!({ "accepted": false }));
    for (name, rows) in [("a", &healthy(10)), ("b", &rejected), ("c", &rejected)] {
        scratch.run(name, "", rows);
    }
    let [only] = scratch.report().findings().try_into().unwrap();
    assert_says(only, &["rejected in 2 of 3 seeds, such as b."]);
}
