//! The page as a real browser lays it out.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use maud::{DOCTYPE, Html, html};
use serde_json::{Value, json};

use crate::scratch::{Scratch, healthy, metrics};

/// Replaces the frames by what it measured in each, for `--dump-dom` to print.
const PROBE: &str = "onload = () => {
    const measure = ({ contentDocument: page }) => {
        const all = (selector, within = page) => [...within.querySelectorAll(selector)];
        const box = element => element.getBoundingClientRect();
        const drawn = chart => box(chart).width > 200 && box(chart).height > 100
            && all('path.line', chart).some(line => box(line).width > box(chart).width / 2);
        const spills = text => box(text).left < box(text.closest('figure')).left
            || box(text).right > box(text.closest('figure')).right;
        const pattern = element => page.defaultView.getComputedStyle(element).backgroundImage.split('(')[0]
            + page.defaultView.getComputedStyle(element).backgroundImage.includes('deg');
        return {
            patterns: new Set(all('.bar i').map(pattern)).size,
            shaded_tables: all('.scroll').filter(table => pattern(table).includes('gradient')).length,
            charts: all('svg.chart').filter(drawn).length,
            spilt_labels: all('svg text').filter(spills).length,
            overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
            injected: all('script, img').length,
            names: all('#runs td:first-child').map(cell => encodeURIComponent(cell.textContent)),
        };
    };
    document.body.textContent = JSON.stringify([...document.querySelectorAll('iframe')].map(measure));
};";

#[test]
#[ignore = "needs Chromium on PATH"]
fn charts_show_and_names_stay_text_wide_and_narrow() {
    let scratch = Scratch::new();
    let long = "x".repeat(120);
    scratch.run("<img src=x onerror=f>", "seed = 1", &healthy(30));
    scratch.run("<script>", "seed = 2", &metrics(20, |_| json!({ "accepted": false })));
    scratch.run(&long, &format!("policy.module = '{long}'"), &healthy(30));
    let page = scratch.report().html();
    // Frames, because a headless window cannot be as narrow as a phone.
    let harness = html! {
        (DOCTYPE) meta charset="utf-8"; script { (Html::from_already_escaped(PROBE.into())) }
        body { @for width in [1280, 375] { iframe width=(width) height="800" srcdoc=(page) {} } }
    };
    let file = scratch.0.join("harness.html");
    fs::write(&file, harness.into_string()).unwrap();

    let mut chromium = Command::new("chromium");
    chromium.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]);
    chromium.args(["--disable-background-networking", "--disable-component-update", "--dump-dom"]);
    chromium.arg(format!("--user-data-dir={}", scratch.0.join("profile").display()));
    if fs::metadata(&file).unwrap().uid() == 0 {
        chromium.arg("--no-sandbox"); // Chromium's sandbox refuses root.
    }
    let output = chromium.arg(&file).output().expect("chromium should be on PATH");
    let dom = String::from_utf8_lossy(&output.stdout);
    let body = dom.split_once("<body>").and_then(|(_, rest)| rest.split_once("</body>"));
    let (body, _) = body.unwrap_or_else(|| panic!("no page: {}", String::from_utf8_lossy(&output.stderr)));

    let names = ["%3Cimg%20src%3Dx%20onerror%3Df%3E", "%3Cscript%3E", &long];
    let expected = json!({
        "charts": 7, "spilt_labels": 0, "overflow": 0, "injected": 0, "names": names,
        "patterns": 4, "shaded_tables": 2,
    });
    assert_eq!(serde_json::from_str::<Value>(body).unwrap(), json!([expected, expected]));
}
