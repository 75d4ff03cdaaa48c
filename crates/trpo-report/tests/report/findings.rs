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
fn entropy_collapse() {
    let falls = |i: u32, from: f64, to: f64| if i < 5 { from } else { to };
    let stuck = |from, to| findings("", 20, |i| json!({ "entropy": falls(i, from, to), "return": flat(i) }));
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
    assert_says(findings("", 40, share(0.05)), &["critic explains nothing", "0.05", "critic.learning_rate"]);
    assert_says(findings("rollout.normalize = false", 40, share(0.0)), &["rollout.normalize=true"]);
    assert_eq!(findings("", 40, share(0.15)), "");
    assert_eq!(findings("", 15, share(0.0)), "");
    let solved = |i: u32| json!({ "return": (50 * i).min(500), "explained_variance": if i < 10 { 0.6 } else { -4.0 } });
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
    let trained = "policy.from = 'swing'";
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
