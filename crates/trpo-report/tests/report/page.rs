//! What the page and the SVG file hold.

use serde_json::json;

use crate::scratch::{Scratch, healthy, metrics};

fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    text.split_once(start).unwrap().1.split_once(end).unwrap().0
}

#[test]
fn only_settings_that_affect_results_split_groups() {
    let scratch = Scratch::new();
    scratch.run("a", "seed = 1\nthreads = 1\ngamma = 0.9\nsteps = 5", &healthy(3));
    scratch.run("b", "steps = 5\ngamma = 0.9\nseed = 2\nthreads = 2\ncheckpoint_seconds = 9", &healthy(1));
    scratch.run("c", "seed = 1\ngamma = 0.9\nsteps = 5\n[new.table]\nkey = [1]", &healthy(3));
    let html = scratch.report().html();
    assert!(html.contains("<h1>3 runs in 2 groups</h1>"));
    let differences = between(&html, "id=\"differences\"", "</table>");
    assert_eq!(between(differences, "<th>Runs</th>", "</tr>"), "<th><code>new.table.key</code></th>");
    assert!(
        differences.contains("a and 1 more</td><td>unset</td>") && differences.contains("c</td><td>[1]</td>")
    );
    let shared = between(&html, "<dl>", "</dl>");
    assert!(shared.contains("gamma") && !shared.contains("seed") && !shared.contains("new.table"));
}

#[test]
fn each_environment_and_each_eight_groups_have_their_own_charts() {
    let scratch = Scratch::new();
    for run in 0..10 {
        let env = if run == 4 { "B" } else { "A" };
        scratch.run(&run.to_string(), &format!("steps = {run}\nenv.id = '{env}'"), &healthy(3));
    }
    let svg = scratch.report().return_svg();
    let panels =
        svg.split("Return on ").skip(1).map(|panel| (&panel[..1], panel.matches("class=\"line\"").count()));
    assert_eq!(panels.collect::<Vec<_>>(), [("A", 8), ("A", 1), ("B", 1)]);
}

#[test]
fn the_median_band_and_evaluations_are_drawn_in_place() {
    let scratch = Scratch::new();
    for (name, end) in [("a", 20), ("b", 100), ("c", 60)] {
        let rows = metrics(2, |i| json!({ "return": i * end, "eval_return": (i == 1).then_some(100) }));
        scratch.run(name, "", &rows);
    }
    // The axes run to 200 steps and a return of 100, with y from the top: median 60, quartiles 40 and 80.
    let svg = scratch.report().return_svg();
    for path in ["M500,1000 1000,400", "M500,1000 1000,200 1000,600 500,1000Z", "M1000,0h0"] {
        assert!(svg.contains(&format!("d=\"{path}\"")), "{path} is not in {svg}");
    }
}

#[test]
fn time_is_split_with_the_rest_as_other() {
    let scratch = Scratch::new();
    scratch.run("run", "", &healthy(10));
    let html = scratch.report().html();
    for part in [">10 s<", "rollout 20%", "update 40%", "evaluation 10%", "other 30%"] {
        assert!(html.contains(part), "{part}");
    }
}

#[test]
fn a_long_run_makes_a_small_page() {
    let scratch = Scratch::new();
    scratch.run("run", "", &healthy(10_000));
    let html = scratch.report().html();
    assert!(html.contains("<td>10000</td>") && html.len() < 50_000, "{} bytes", html.len());
}

#[test]
fn names_and_settings_stay_text() {
    let scratch = Scratch::new();
    let rejected = metrics(10, |_| json!({ "accepted": false }));
    let settings = "env.id = \"<script>\\u001b\"\nupdate.kl_limit = '`<script>'";
    scratch.run("<script>\u{1b}", &format!("{settings}\n'<script>' = '<script>'"), &rejected);
    scratch.run("other", settings, &rejected);
    let report = scratch.report();
    for text in [report.html(), report.return_svg()] {
        assert!(text.contains("&lt;script&gt;") && !text.contains("<script") && !text.contains('\u{1b}'));
    }
    assert!(report.findings()[0].contains("in <script>\u{fffd}."));
}

#[test]
fn the_page_gives_evaluations_and_says_how_each_run_ended() {
    let page = |settings| {
        let scratch = Scratch::new();
        scratch.run(
            "run",
            settings,
            &metrics(3, |i| json!({ "eval_return": (i < 2).then_some(250 * (i + 1)) })),
        );
        scratch.report().html()
    };
    let stopped = page("steps = 900\neval.target_return = 475");
    let legend = between(&stopped, "<li>", "</li>");
    assert!(
        legend.contains("final training return 30 · last evaluation 500 · <strong>stopped at"),
        "{legend}"
    );
    assert!(stopped.contains(" at step 200<") && !stopped.contains("unfinished"));
    assert!(page("steps = 900\neval.target_return = 501").contains("<td>300 of 900</td><td>unfinished</td>"));
    assert!(page("steps = 250").contains("<td>300</td><td>finished</td>"));
}

#[test]
fn delta_follows_the_metrics_and_falls_back_on_the_setting() {
    for (last, path) in [(None, "M0,0 1000,0"), (Some(0.001), "M500,0 1000,1000")] {
        let scratch = Scratch::new();
        let rows = metrics(2, |i| if i == 1 { json!({ "kl_limit": last }) } else { json!({}) });
        scratch.run("run", "update.kl_limit = 0.01", &rows);
        let html = scratch.report().html();
        let dashed = format!("d=\"{path}\" fill=\"none\" stroke=\"currentColor\"");
        assert!(between(&html, "KL of each step", "</figure>").contains(&dashed), "{path}");
    }
}

#[test]
fn delta_is_drawn_with_the_kl_that_it_limits() {
    for (update, expected) in [
        ("kl = 'mean', kl_limit = 0.01", [true, false]),
        ("kl = 'max', kl_limit = 0.01", [false, true]),
        ("method = 'ppo'", [false, false]),
    ] {
        let scratch = Scratch::new();
        scratch.run(
            "run",
            &format!("update = {{ {update} }}"),
            &metrics(2, |i| json!({ "max_kl": 0.01 + 0.99 * f64::from(i) })),
        );
        let report = scratch.report();
        let html = report.html();
        let charts = ["KL of each step", "Largest KL"].map(|title| between(&html, title, "</figure>"));
        assert_eq!(charts.map(|chart| chart.contains("dasharray")), expected, "{update}");
        assert!(charts[1].contains("d=\"M500,1000 1000,0\""));
        assert_eq!(report.kl_svg().contains("Dashes: δ"), expected[0]);
    }
}

#[test]
fn the_kl_svg_is_logarithmic_with_zero_at_the_bottom() {
    let scratch = Scratch::new();
    scratch.run("run", "", &metrics(5, |i| json!({ "kl": ([1e-4, 0.01, 10.0, 0.0, -1e-9][i as usize]) })));
    let svg = scratch.report().kl_svg();
    for part in ["d=\"M200,1000 400,600 600,0 800,1000 1000,1000\"", ">1e-4<", ">0.001<", ">1<", ">10<"] {
        assert!(svg.contains(part), "{part} is not in {svg}");
    }
}

#[test]
fn the_svg_of_five_seeds_explains_itself() {
    let scratch = Scratch::new();
    for seed in 0..5 {
        let rows = metrics(3, |_| json!({ "eval_return": 3000 }));
        scratch.run(&seed.to_string(), &format!("seed = {seed}\nenv.id = 'Hopper-v5'"), &rows);
    }
    let svg = scratch.report().return_svg();
    for part in ["Return on Hopper-v5", ">5 seeds<", "Dots: evaluations. Of seeds: median and middle half.<"]
    {
        assert!(svg.contains(part), "{part}");
    }
}
