//! A run's settings as a flat table, so that a new setting needs no change here.

use std::path::Path;

use toml::{Table, Value};

use crate::{Error, FORMAT_VERSION, text};

/// Dotted keys and their values as text, in the file's order.
#[derive(Debug, Default)]
pub struct Settings(Vec<(String, String)>);

impl Settings {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let text = std::fs::read_to_string(path).map_err(|cause| Error::file(path, cause))?;
        Self::parse(text.trim_start_matches('\u{feff}')).map_err(|cause| Error::file(path, cause))
    }

    fn parse(text: &str) -> Result<Self, String> {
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
        let mut settings = Self::default();
        settings.flatten("", table);
        Ok(settings)
    }

    fn flatten(&mut self, prefix: &str, table: Table) {
        for (key, value) in table {
            let key = format!("{prefix}{}", text::printable(&key));
            match value {
                Value::Table(inner) => self.flatten(&format!("{key}."), inner),
                Value::String(value) => self.0.push((key, text::printable(&value))),
                value => self.0.push((key, text::printable(&value.to_string()))),
            }
        }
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

/// The keys on which `all` do not agree, in order of first appearance. Unset counts as a value.
pub fn differing<'a>(all: &[&'a Settings]) -> Vec<&'a str> {
    let mut seen = std::collections::HashSet::new();
    let keys = all.iter().flat_map(|settings| settings.iter()).filter(|(key, _)| seen.insert(*key));
    keys.filter(|(key, value)| all.iter().any(|other| other.get(key) != Some(value)))
        .map(|(key, _)| key)
        .collect()
}
