//! Finding runs, and reading files that are unfinished, re-saved or damaged.

use std::fs;
use std::path::Path;

use serde_json::json;
use trpo_report::{CONFIG, Error, METRICS, Report};

use crate::scratch::{Scratch, healthy, metrics};

fn page(folder: &Path) -> String {
    Report::read(&[folder]).unwrap().html()
}

fn refusal(folder: &Path, file: &str) -> String {
    match Report::read(&[folder]) {
        Err(Error::File { path, cause }) if path == folder.join(file) => cause,
        other => panic!("expected {file} to be refused, got {other:?}"),
    }
}

#[test]
fn a_parent_stands_for_its_runs_and_each_counts_once() {
    let scratch = Scratch::new();
    let ten = scratch.run("run-10", "", &healthy(2));
    scratch.run("run-9", "", &healthy(2));
    fs::create_dir(scratch.0.join("notes")).unwrap();
    let html = Report::read(&[scratch.0.clone(), ten.join("../run-10")]).unwrap().html();
    assert!(html.contains("<h1>2 runs in 1 group</h1>") && html.contains("</i>All seeds <"));
    assert!(html.find("run-9</td>").unwrap() < html.find("run-10</td>").unwrap());
}

#[test]
fn runs_of_one_name_are_told_apart_by_path() {
    let scratch = Scratch::new();
    let runs = ["a/run", "b/run"].map(|name| scratch.run(name, "", ""));
    let html = Report::read(&runs).unwrap().html();
    assert!(html.contains("a/run</td>") && html.contains("b/run</td>"));
}

#[test]
fn what_holds_no_run_is_a_wrong_call() {
    let scratch = Scratch::new();
    fs::write(scratch.0.join("file"), "").unwrap();
    for folder in [scratch.0.clone(), scratch.0.join("missing"), scratch.0.join("file")] {
        assert!(matches!(Report::read(&[&folder]), Err(Error::NoRun(path)) if path == folder));
    }
}

#[test]
fn a_missing_file_is_named() {
    let scratch = Scratch::new();
    for file in [CONFIG, METRICS] {
        let run = scratch.run("run", "", "");
        fs::remove_file(run.join(file)).unwrap();
        refusal(&run, file);
    }
}

#[test]
fn bad_settings_are_refused_with_the_cause() {
    let scratch = Scratch::new();
    let run = scratch.run("run", "", "");
    for (config, cause) in [
        ("format_version = 2", "newer trpo"),
        ("format_version = '1'", "no version"),
        ("seed = 1", "no format_version"),
        ("format_version = 1\nseed =", "line 2"),
    ] {
        fs::write(run.join(CONFIG), config).unwrap();
        assert!(refusal(&run, CONFIG).contains(cause), "{config}");
    }
}

#[test]
fn a_last_line_cut_anywhere_is_left_out() {
    let scratch = Scratch::new();
    let (two, three) = (healthy(2), healthy(3));
    let expected = page(&scratch.run("run", "", &two));
    for end in two.len()..three.len() - 1 {
        for newline in ["", "\n"] {
            assert!(
                page(&scratch.run("run", "", &format!("{}{newline}", &three[..end]))) == expected,
                "{end}"
            );
        }
    }
    assert!(page(&scratch.run("run", "", three.trim_end())) != expected, "a whole line needs no newline");
}

#[test]
fn a_bad_line_elsewhere_is_refused_by_number() {
    let scratch = Scratch::new();
    for bad in ["{\"steps\":3", "{}", "nonsense", "{\"steps\":1,\"accepted\":true,\"kl\":\"x\"}"] {
        let run = scratch.run("run", "", &format!("{0}{bad}\n{0}", healthy(2)));
        let cause = refusal(&run, METRICS);
        assert!(cause.starts_with("line 3,") && !cause.contains("line 1"), "{cause}");
    }
}

#[test]
fn resaved_files_and_unknown_fields_read_the_same() {
    let scratch = Scratch::new();
    let expected = page(&scratch.run("run", "seed = 1", &healthy(3)));
    let run = scratch.run("run", "seed = 1", &metrics(3, |_| json!({ "new": [{}], "outcome": "new" })));
    for path in [run.join(CONFIG), run.join(METRICS)] {
        let text = fs::read_to_string(&path).unwrap().replace('\n', "\r\n");
        fs::write(path, format!("\u{feff}{text}\r\n")).unwrap();
    }
    assert_eq!(page(&run), expected);
}

#[test]
fn absent_and_extreme_numbers_leave_the_charts_finite() {
    let scratch = Scratch::new();
    let extremes =
        [[None, None], [Some(f64::MAX), Some(f64::MIN)], [Some(5e-324), Some(0.0)], [Some(1e308); 2]];
    for (pair, iterations) in extremes.into_iter().flat_map(|pair| [0, 1, 40, 500].map(|n| (pair, n))) {
        let rows = metrics(iterations, |i| {
            let x = pair[i as usize % 2];
            json!({ "return": x, "eval_return": x, "kl": x, "entropy": x, "explained_variance": x, "seconds": x })
        });
        scratch.run("run", "update.kl_limit = nan", &rows);
        let html = scratch.report().html();
        assert!(!html.contains("NaN") && !html.contains("inf%"), "{pair:?} {iterations}");
    }
}

#[test]
fn files_beside_runs_are_skipped_but_missing_folders_are_not() {
    let scratch = Scratch::new();
    let (run, file) = (scratch.run("run", "", &healthy(2)), scratch.0.join("report.html"));
    fs::write(&file, "").unwrap();
    assert_eq!(Report::read(&[&file, &run]).unwrap().html(), page(&run));
    assert!(matches!(Report::read(&[run, scratch.0.join("missing")]), Err(Error::NoRun(_))));
}

#[test]
fn settings_in_other_encodings_read_the_same() {
    let scratch = Scratch::new();
    let run = scratch.run("run", "", "");
    let expected = page(&run);
    let utf_16 = "\u{feff}format_version = 1".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [b"format_version = 1 # caf\xe9".to_vec(), utf_16] {
        fs::write(run.join(CONFIG), bytes).unwrap();
        assert_eq!(page(&run), expected);
    }
}

#[test]
fn flattening_dots_the_keys_and_keeps_their_order() {
    let flat = trpo_report::flatten("z = 1\n[b]\ny = [2]\nc.d = 3\n[a]\nx = 4".parse().unwrap());
    assert_eq!(Vec::from_iter(flat.keys()), ["z", "b.y", "b.c.d", "a.x"]);
    assert_eq!(flat["b.c.d"].as_integer(), Some(3));
}
