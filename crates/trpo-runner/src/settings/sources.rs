//! Lays the sources of settings over each other.

use std::path::Path;

use toml::{Table, Value};

use super::{FORMAT_VERSION, Settings, find_task, schema};
use crate::Error;

const PRESETS: &str = include_str!("../../presets.toml");

/// Settings for a built-in environment as they were given. Later ones win, and all of them win
/// over the environment's preset, which wins over the defaults.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    entries: Vec<Entry>,
    skip_preset: bool,
}

#[derive(Clone, Debug)]
struct Entry {
    key: String,
    value: Value,
    /// Put before an error about this entry: its file, if it has one.
    origin: String,
}

impl Sources {
    /// Adds a TOML file.
    pub fn file(&mut self, path: &Path) -> Result<(), Error> {
        let origin = format!("{}: ", path.display());
        let refuse = |cause: &dyn std::fmt::Display| Error::Usage(format!("{origin}{cause}"));
        let text = std::fs::read_to_string(path).map_err(|error| refuse(&error))?;
        let mut table: Table = text.parse().map_err(|error| refuse(&error))?;
        match table.remove("format_version") {
            None | Some(Value::Integer(FORMAT_VERSION)) => {}
            Some(other) => {
                return Err(refuse(&format!(
                    "its format_version is {other}, and this trpo reads only the number {FORMAT_VERSION}"
                )));
            }
        }
        flatten("", table, &origin, &mut self.entries);
        Ok(())
    }

    /// Adds one setting. `value` is TOML, and a word needs no quotes.
    pub fn set(&mut self, key: &str, value: &str) {
        let value = value.trim().parse().unwrap_or_else(|_| Value::String(value.trim().to_owned()));
        self.entries.push(Entry { key: key.trim().to_owned(), value, origin: String::new() });
    }

    /// Leaves the environment's preset out.
    pub fn skip_preset(&mut self) {
        self.skip_preset = true;
    }

    /// The settings that result, checked.
    pub fn resolve(&self) -> Result<Settings, Error> {
        let mut settings = Settings::default();
        let id = self.entries.iter().rfind(|entry| entry.key == "env.id").map(|entry| &entry.value);
        let task =
            find_task(&id.map_or(settings.env.id, |id| id.as_str().map_or(id.to_string(), String::from)))?;
        settings.env.id = task.id.to_owned();
        settings.env.arguments =
            task.defaults.iter().map(|&(name, value)| (name.to_owned(), value)).collect();

        let mut preset = Vec::new();
        let mut presets: Table = PRESETS.parse().map_err(usage)?;
        if let Some(Value::Table(table)) = presets.remove(task.id).filter(|_| !self.skip_preset) {
            flatten("", table, "the preset: ", &mut preset);
        }
        let keys = schema::keys(task);
        let mut table = Table::try_from(&settings).map_err(usage)?;
        for Entry { key, value, origin } in
            preset.iter().chain(&self.entries).filter(|entry| entry.key != "env.id")
        {
            let Some(known) = keys.iter().find(|known| known.name == *key) else {
                return Err(usage(format!("{origin}{}", schema::unknown(key, task))));
            };
            insert(&mut table, key, known.accept(value).map_err(|cause| usage(format!("{origin}{cause}")))?);
        }
        let settings: Settings = table.try_into().map_err(usage)?;
        settings.validate()?;
        Ok(settings)
    }
}

fn usage(cause: impl ToString) -> Error {
    Error::Usage(cause.to_string())
}

fn flatten(prefix: &str, table: Table, origin: &str, entries: &mut Vec<Entry>) {
    for (name, value) in table {
        match value {
            Value::Table(section) => flatten(&format!("{prefix}{name}."), section, origin, entries),
            value => entries.push(Entry { key: format!("{prefix}{name}"), value, origin: origin.to_owned() }),
        }
    }
}

fn insert(table: &mut Table, key: &str, value: Value) {
    match key.split_once('.') {
        Some((section, rest)) if let Some(Value::Table(section)) = table.get_mut(section) => {
            insert(section, rest, value)
        }
        _ => drop(table.insert(key.to_owned(), value)),
    }
}
