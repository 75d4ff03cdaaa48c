//! The settings that a comparison compares.

use toml::{Table, Value};
use trpo_env::Factory;
use trpo_report::INCIDENTAL;

use crate::error::usage;
use crate::settings::Sources;
use crate::{Error, Registry, Settings};

pub(super) struct Variant {
    pub(super) settings: Settings,
    pub(super) environment: Factory,
    /// The varied settings that it uses.
    pub(super) values: Table,
}

/// Each combination of values, once. A setting applies to the variants that use it, and some must.
pub(super) fn of(
    sources: &Sources,
    varied: &[(String, Vec<String>)],
    registry: Option<&dyn Registry>,
) -> Result<Vec<Variant>, Error> {
    let mut combinations = vec![sources.clone()];
    for (index, (key, values)) in varied.iter().enumerate() {
        if INCIDENTAL.contains(&key.as_str()) {
            return Err(usage(format!(
                "`{key}` cannot be varied: runs that differ only in it are repeats of one experiment"
            )));
        }
        if varied[..index].iter().any(|(earlier, _)| earlier == key) {
            return Err(usage(format!("`{key}` is varied twice; list all its values in one place")));
        }
        if sources.names(key) {
            return Err(usage(format!(
                "`{key}` is both set and varied; list all its values in `--vary` alone"
            )));
        }
        let extend =
            |sources: &Sources| Vec::from_iter(values.iter().map(|value| sources.clone().with(key, value)));
        combinations = combinations.iter().flat_map(extend).collect();
    }

    let mut variants: Vec<Variant> = Vec::new();
    for (settings, environment) in Sources::resolve_all(&combinations, |env| env.find(registry))? {
        if variants.iter().all(|known| known.settings != settings) {
            let (all, unset) = (settings.flat()?, Value::from("unset"));
            let used = varied.iter().map(|(key, _)| key).filter(|key| settings.ruled_out_by(key).is_none());
            let values = used.map(|key| (key.clone(), all.get(key).unwrap_or(&unset).clone())).collect();
            variants.push(Variant { settings, environment, values });
        }
    }
    Ok(variants)
}

impl Variant {
    pub(super) fn label(&self) -> String {
        self.label_of(self.values.iter().collect())
    }

    fn label_of(&self, values: Vec<(&String, &Value)>) -> String {
        let assignment = |(key, value): (&String, &Value)| match value {
            Value::String(text) => format!("{key}={text}"),
            value => format!("{key}={}", value.to_string().replace(' ', "")),
        };
        let label = Vec::from_iter(values.into_iter().map(assignment)).join(" ");
        if label.is_empty() { self.settings.env.id.clone() } else { label }
    }

    /// A name that any file system and shell take as it is, and that no other variant has.
    pub(super) fn folder_name(&self, seed: u64) -> String {
        let mut values = Vec::from_iter(&self.values);
        values.sort_by(|a, b| a.0.cmp(b.0));
        let label = self.label_of(values).replace(' ', ",");
        let safe = |c: &char| c.is_ascii_alphanumeric() || "=,._-".contains(*c);
        let name: String = label.chars().filter(safe).take(150).collect();
        match name == label {
            true => format!("{name}-seed-{seed}"),
            false => format!("{name}-{:08x}-seed-{seed}", crc32c::crc32c(label.as_bytes())),
        }
    }
}
