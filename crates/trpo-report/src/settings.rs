//! A run's settings as a flat table, so that a new setting needs no change here.

use std::path::Path;

use toml::{Table, Value};

use crate::{Error, FORMAT_VERSION, text};

/// Dotted keys and their values as text, in the file's order.
#[derive(Clone, Debug, Default)]
pub struct Settings(Vec<(String, String)>);

impl Settings {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let bytes = std::fs::read(path).map_err(|cause| Error::file(path, cause))?;
        Self::parse(&settings_text(&bytes)).map_err(|cause| Error::file(path, cause))
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let mut table = text.parse::<Table>().map_err(|error| error.to_string().trim_end().to_owned())?;
        match table.remove("format_version") {
            Some(Value::Integer(1..=FORMAT_VERSION)) => {}
            Some(Value::Integer(newer)) if newer > FORMAT_VERSION => {
                return Err(format!(
                    "its format_version is {newer}, and this trpo reads up to {FORMAT_VERSION}; use a newer trpo"
                ));
            }
            Some(other) => return Err(format!("its format_version is {other}, which is no version")),
            None => return Err("it has no format_version, so it is not the settings of a run".to_owned()),
        }
        let entries = flatten(table).into_iter().map(|(key, value)| {
            let value = value.as_str().map_or_else(|| value.to_string(), String::from);
            (text::printable(&key), text::printable(&value))
        });
        Ok(Self(entries.collect()))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter().find_map(|(name, value)| (name == key).then_some(value))
    }

    pub fn number(&self, key: &str) -> Option<f64> {
        self.get(key)?.parse().ok().filter(|value: &f64| value.is_finite())
    }
}

/// A settings file's text, with the line ends that TOML takes.
pub fn settings_text(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n")
}

/// The same values in the same order, each under its dotted key, such as `update.kl_limit`.
pub fn flatten(table: Table) -> Table {
    let entries = table.into_iter().flat_map(|(name, value)| match value {
        Value::Table(section) => {
            flatten(section).into_iter().map(|(key, value)| (format!("{name}.{key}"), value)).collect()
        }
        value => vec![(name, value)],
    });
    entries.collect()
}

/// The keys on which `all` do not agree, in order of first appearance. Unset counts as a value.
pub fn differing<'a>(all: &[&'a Settings]) -> Vec<&'a str> {
    let mut seen = std::collections::HashSet::new();
    let keys = all.iter().flat_map(|settings| settings.iter()).filter(|(key, _)| seen.insert(*key));
    keys.filter(|(key, value)| all.iter().any(|other| other.get(key) != Some(value)))
        .map(|(key, _)| key)
        .collect()
}
