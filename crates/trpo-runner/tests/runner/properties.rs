//! Seeded properties of settings and of stored files. `PROPTEST_CASES` makes them longer.

use std::path::Path;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use trpo_runner::settings::Sources;
use trpo_runner::{Settings, StoredRun, TrainedPolicy};

use crate::fixtures::{Sandbox, test_file};

fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..ProptestConfig::default() }
}

fn keys() -> Vec<String> {
    let reference = trpo_runner::settings::reference();
    let keys = reference.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
    // Those that name a file or a type in some program.
    keys.filter(|key| !key.ends_with("from") && !key.ends_with("module")).map(String::from).collect()
}

fn values() -> impl Strategy<Value = String> {
    let words = "true false unset ppo penalty natural vine beta relu max pendulum [8,8] [] 1e400 nan -0.0 1k '' [[1]] {a=1}";
    prop_oneof![
        3 => (1..40_u32).prop_map(|count| count.to_string()),
        2 => (0.0..1.0).prop_map(|share: f64| share.to_string()),
        3 => select(Vec::from_iter(words.split(' '))).prop_map(String::from),
        1 => any::<i128>().prop_map(|number| (number >> (number & 127)).to_string()),
        1 => any::<String>(),
    ]
}

/// A change to a stored file.
#[derive(Clone, Debug)]
enum Slip {
    Byte(u8),
    /// The next run of digits becomes this number.
    Number(u64),
    Zeros(usize),
    Cut,
}

fn slips() -> impl Strategy<Value = Vec<(Index, Slip)>> {
    let number = prop_oneof![0..20_u64, (0..64_u32).prop_map(|bits| 1 << bits), Just(65_521), Just(u64::MAX)];
    let slip = prop_oneof![
        4 => any::<u8>().prop_map(Slip::Byte),
        8 => number.prop_map(Slip::Number),
        1 => (1..200_usize).prop_map(Slip::Zeros),
        1 => Just(Slip::Cut),
    ];
    prop::collection::vec((any::<Index>(), slip), 1..3)
}

fn apply(slips: &[(Index, Slip)], mut bytes: Vec<u8>) -> Vec<u8> {
    for (place, slip) in slips {
        let start = place.index(bytes.len() + 1);
        match slip {
            Slip::Byte(value) => bytes.iter_mut().skip(start).take(1).for_each(|byte| *byte = *value),
            Slip::Number(number) => {
                let start = start + bytes[start..].iter().take_while(|byte| !byte.is_ascii_digit()).count();
                let digits = bytes[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
                bytes.splice(start..start + digits, number.to_string().into_bytes());
            }
            Slip::Zeros(count) => bytes.iter_mut().skip(start).take(*count).for_each(|byte| *byte = 0),
            Slip::Cut => bytes.truncate(start),
        }
    }
    bytes
}

/// Changes the header of a policy file of format 1, which has no checksum to stop that.
fn change_policy(slips: &[(Index, Slip)], file: &[u8]) -> Vec<u8> {
    let (length, rest) = file.split_first_chunk().unwrap();
    let (header, tensors) = rest.split_at(u64::from_le_bytes(*length) as usize);
    let header = apply(slips, header.to_vec());
    [&(header.len() as u64).to_le_bytes()[..], &header, tensors].concat()
}

/// Changes a checkpoint's contents, and gives it their checksum.
fn change_checkpoint(slips: &[(Index, Slip)], file: &[u8]) -> Vec<u8> {
    let body = apply(slips, file[24..].to_vec());
    [&file[..20], &crc32c::crc32c(&body).to_le_bytes(), &body].concat()
}

/// Trains a stored run for one more iteration.
fn go_on(path: &Path) -> Result<(), trpo_runner::Error> {
    let mut stored = StoredRun::open(path)?;
    stored.settings.steps = stored.summary().steps.saturating_add(1);
    let environment = stored.settings.env.built_in()?;
    let (mut trainer, mut folder) = stored.resume(&environment)?;
    trainer.train(&mut [&mut folder]).map(drop)
}

fn run_names() -> impl Strategy<Value = String> {
    select(&["pendulum", "gru", "ppo", "beta-vine"][..]).prop_map(|name| format!("format-1-runs/{name}"))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn settings_are_refused_by_name_or_survive_their_own_file(
        entries in prop::collection::vec((select(keys()), values()), 1..4),
    ) {
        let mut sources = Sources::default();
        entries.iter().for_each(|(key, value)| sources.set(key, value));
        match sources.resolve() {
            Err(error) => {
                let names_it = |(key, _): &(String, _)| error.to_string().contains(key) || key == "env.id";
                prop_assert!(entries.iter().any(names_it), "{}", error);
            }
            Ok(settings) => {
                let mut stored = Sources::default();
                stored.file(&Sandbox::new("property-settings").write("config.toml", settings.to_toml()?))?;
                prop_assert_eq!(stored.resolve()?, settings);
            }
        }
    }

    #[test]
    fn a_changed_settings_file_is_refused_or_valid(run in run_names(), slips in slips()) {
        let bytes = apply(&slips, std::fs::read(test_file(&run).join("config.toml"))?);
        let mut sources = Sources::default();
        let read = sources.file(&Sandbox::new("property-config").write("config.toml", bytes));
        prop_assert!(read.and_then(|()| sources.resolve()).iter().map(Settings::validate).all(|valid| valid.is_ok()));
    }

    #[test]
    fn a_changed_policy_is_refused_or_acts(run in run_names(), slips in slips()) {
        let sandbox = Sandbox::new("property-policy");
        let bytes = change_policy(&slips, &std::fs::read(test_file(&run).join("policy.safetensors"))?);
        if let Ok(policy) = TrainedPolicy::load(sandbox.write("policy", bytes)) {
            let observation = vec![0.0; policy.spec().input_size()];
            prop_assert_eq!(policy.actor()?.act(&observation)?.len(), policy.spec().action.size());
            policy.export_onnx(sandbox.0.join("policy.onnx"))?;
        }
    }

    #[test]
    fn a_changed_checkpoint_is_refused_or_trains(run in run_names(), slips in slips()) {
        let sandbox = Sandbox::new("property-checkpoint");
        sandbox.copy_run(test_file(&run), "a");
        sandbox.write("a/checkpoint.bin", change_checkpoint(&slips, &sandbox.bytes("a/checkpoint.bin")));
        if go_on(&sandbox.0.join("a")).is_ok() {
            TrainedPolicy::load(sandbox.0.join("a"))?;
        }
    }

    #[test]
    fn a_run_goes_on_whatever_has_happened_to_a_log_or_a_checkpoint(file in any::<Index>(), slips in slips()) {
        let sandbox = Sandbox::new("property-run");
        sandbox.copy_run(test_file("format-1-runs/pendulum"), "a");
        let files = Vec::from_iter(sandbox.files("a").into_iter().filter(|(name, _)| name != "config.toml"));
        let (name, bytes) = file.get(&files);
        let changed = apply(&slips, bytes.clone());
        // Another version number is no damage.
        prop_assume!(name != "checkpoint.bin" || changed.get(16..20).is_none_or(|version| *version == bytes[16..20]));
        sandbox.write(&format!("a/{name}"), changed);
        go_on(&sandbox.0.join("a"))?;
        prop_assert_eq!(&sandbox.metrics("a").pop().unwrap()["steps"], 8192);
    }
}
