use trpo_runner::Settings;
use trpo_runner::settings::{Sources, reference};

use crate::fixtures::{Sandbox, test_file};

fn resolve(sandbox: &Sandbox, file: &str, sets: &[(&str, &str)]) -> Result<Settings, String> {
    let mut sources = Sources::default();
    sources.file(&sandbox.write("settings.toml", file)).map_err(|error| error.to_string())?;
    sets.iter().for_each(|(key, value)| sources.set(key, value));
    sources.resolve().map_err(|error| error.to_string())
}

#[test]
fn later_sources_win() {
    let (sandbox, task) = (Sandbox::new("sources"), ("env.id", "mountaincarcontinuous"));
    let mut bare = Sources::default();
    bare.set(task.0, task.1);
    bare.skip_preset();
    assert_eq!(bare.resolve().unwrap().gamma, 0.99);
    assert_eq!(resolve(&sandbox, "", &[task]).unwrap().gamma, 0.999);
    assert_eq!(resolve(&sandbox, "gamma = 0.8", &[task]).unwrap().gamma, 0.8);
    assert_eq!(resolve(&sandbox, "gamma = 0.8", &[task, ("gamma", ".7")]).unwrap().gamma, 0.7);
    assert_eq!(
        sandbox.json("train --set steps=9000 --steps 1 --set rollout.steps=8 --device cpu")["steps"],
        16
    );
}

#[test]
fn values_are_read_as_people_type_them() {
    let sandbox = Sandbox::new("typed");
    let clean = "gamma = 1.0\nsteps = 100000\n[rollout]\nsteps = 2000\n[policy]\nhidden = [32, 32]\nactivation = 'relu'";
    let saved = "\u{feff}# réglages\r\ngamma = 1\r\nsteps = '100k'\r\nrollout.steps = 2e3\r\n";
    let sets = [("policy.hidden", "[32,32]"), ("policy.activation", "ReLU"), ("update.method", "trpo")];
    assert_eq!(resolve(&sandbox, saved, &sets).unwrap(), resolve(&sandbox, clean, &[]).unwrap());
}

#[test]
fn mistakes_in_a_file_name_it() {
    let sandbox = Sandbox::new("mistakes");
    for (file, expected) in [
        (
            "[update]\nkl_limt = 0.02",
            "there is no setting `update.kl_limt`; the nearest is `update.kl_limit`",
        ),
        ("gamma = 0.9\nsteps = = 3", "line 2"),
        ("gamma = 'high'", "`gamma` takes a number"),
        ("format_version = 2", "its format_version is 2"),
    ] {
        let error = resolve(&sandbox, file, &[]).unwrap_err();
        assert!(error.contains("settings.toml: ") && error.contains(expected), "{error}");
    }
}

#[test]
fn the_reference_page_is_current() {
    let page = std::fs::read_to_string(test_file("../../../docs/settings.md")).unwrap();
    assert!(page.contains(&reference()), "docs/settings.md should hold:\n{}", reference());
}
