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
    let (sandbox, task) = (Sandbox::new("sources"), ("env.id", "swimmer"));
    let mut bare = Sources::default();
    bare.set(task.0, task.1);
    bare.skip_preset();
    assert_eq!(bare.resolve().unwrap().gamma, 0.99);
    assert_eq!(resolve(&sandbox, "", &[task]).unwrap().gamma, 0.9999);
    assert_eq!(resolve(&sandbox, "gamma = 0.8", &[task]).unwrap().gamma, 0.8);
    assert_eq!(resolve(&sandbox, "gamma = 0.8", &[task, ("gamma", ".7")]).unwrap().gamma, 0.7);
    assert_eq!(
        sandbox
            .json("train --set steps=9000 --steps 1 --set rollout.envs=2 --set rollout.steps=8 --device cpu")
            ["steps"],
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
fn a_file_as_people_save_it_gives_the_same_run() {
    let sandbox = Sandbox::new("saved");
    sandbox.json("train --steps 1 --device cpu --out départ");
    let text = "# réglages\nsteps = 3000\ndevice = 'cpu'\ngamma = 1\npolicy.from = 'départ'\n";
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let latin_comment = [b"# r\xe9glages\n", text.as_bytes()].concat();
    let utf_16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (index, bytes) in
        [text.into(), windows.into_bytes(), text.replace('\n', "\r").into_bytes(), latin_comment, utf_16]
            .iter()
            .enumerate()
    {
        sandbox.write("réglages.toml", bytes);
        sandbox.json(&format!("train --config réglages.toml --out été-{index}"));
        sandbox.assert_same_run("été-0", &format!("été-{index}"));
    }
}

#[test]
fn mistakes_in_a_file_name_its_line() {
    let sandbox = Sandbox::new("mistakes");
    for (file, expected) in [
        (
            "[update]\r\n\r\nkl_limt = 0.02",
            "line 3: there is no setting `update.kl_limt`; the nearest is `update.kl_limit`",
        ),
        ("gamma = 0.9\nsteps = = 3", "line 2"),
        ("# é\ngamma = 'high'", "line 2: `gamma` takes a number"),
        ("seed = 1\n[critic]\nepochs = 3\nbatch = 0", "line 4: `critic.batch` must be at least 1"),
        ("\nupdate = { damping = -1 }", "line 2: `update.damping` must be at least 0"),
        ("\n\nenv.id = 'pendulm'", "line 3: there is no environment `pendulm`"),
        (
            "[polcy]\nhidden = [8]",
            "line 2: there is no setting `polcy.hidden`; the nearest is `policy.hidden`",
        ),
        ("seed = 1\r\rgamma = 2", "line 3: `gamma` must be"),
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

#[test]
fn a_config_with_no_settings_is_refused() {
    let sandbox = Sandbox::new("empty-config");
    for text in ["", "\u{feff}# gamma = 0.9\r\n[update]\r\n", "format_version = 1"] {
        sandbox.write("a.toml", text);
        sandbox.assert_refused("train --config a.toml", 2, "a.toml: it is empty of settings");
    }
}

#[test]
fn a_key_cannot_be_both_set_and_varied() {
    let sandbox = Sandbox::new("set-and-varied");
    for options in [
        "--set gamma=0.5 --vary gamma=0.9,1",
        "--steps 1 --vary steps=2,3",
        "acrobot --vary env.id=cartpole,pendulum",
    ] {
        sandbox.assert_refused(&format!("compare {options}"), 2, "is both set and varied");
    }
    sandbox.write("base.toml", "gamma = 0.5\nsteps = 1\ndevice = 'cpu'");
    assert_eq!(
        sandbox.json("compare --config base.toml --vary gamma=0.9,1 --seeds 1")["variants"][1]["label"],
        "gamma=1.0"
    );
}

#[test]
fn the_documented_limits_are_the_products() {
    let page = std::fs::read_to_string(test_file("../../../docs/settings.md")).unwrap();
    let rows = page.split_once("## Limits").unwrap().1.lines().filter(|line| line.starts_with("| `"));
    let mut checked = 0;
    for row in rows {
        let [_, keys, least, most, _] = Vec::from_iter(row.split('|').map(str::trim))[..] else {
            panic!("{row}")
        };
        for key in keys.split(", ").map(|key| key.trim_matches('`')) {
            let accepts = |value: f64| {
                let mut sources = Sources::default();
                let is_list =
                    ["hidden", "channels", "kernels", "strides"].iter().any(|end| key.ends_with(end));
                sources.set("memory.size", if key.starts_with("vine") { "0" } else { "1" });
                sources.set("rollout.sampling", "vine");
                sources.set(key, &if is_list { format!("[{value}]") } else { value.to_string() });
                sources.resolve().is_ok()
            };
            let [least, most] = [least, most].map(|limit| limit.replace(',', "").parse::<f64>().unwrap());
            let verdicts = [least - 1.0, least, most, most + 1.0].map(accepts);
            assert_eq!(verdicts, [false, true, true, false], "{key}");
            checked += 1;
        }
    }
    assert!(checked > 10);
}
