//! Settings as a TOML table, and as a list of dotted keys.

use toml::{Table, Value};
use trpo_report::{FORMAT_VERSION, flatten};

use super::Settings;
use crate::Error;
use crate::error::usage;

/// One setting that differs.
pub(crate) struct Change {
    pub(crate) key: String,
    old: Option<Value>,
    new: Option<Value>,
}

impl Change {
    /// Says that the setting must have its new value.
    pub(crate) fn as_demand(&self) -> String {
        format!("`{}` must be {}", self.key, shown(&self.new))
    }
}

impl std::fmt::Display for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "`{}` was {} and is now {}", self.key, shown(&self.old), shown(&self.new))
    }
}

fn shown(value: &Option<Value>) -> String {
    value.as_ref().map_or("unset".into(), Value::to_string)
}

impl Settings {
    /// The settings as the text of a `config.toml`.
    pub fn to_toml(&self) -> Result<String, Error> {
        let mut table = Table::try_from(self).map_err(usage)?;
        for key in self.flat()?.keys().filter(|key| self.ruled_out_by(key).is_some()) {
            insert(&mut table, key, None);
        }
        table.retain(|_, value| value.as_table().is_none_or(|section| !section.is_empty()));
        for section in table.iter_mut().filter_map(|(_, section)| section.as_table_mut()) {
            if section.contains_key("module") {
                section.retain(|key, _| !matches!(key, "hidden" | "activation" | "layer_norm"));
            }
            if section.contains_key("module") || section.contains_key("from") {
                section.retain(|key, _| !matches!(key, "initial_std" | "input_gain"));
            }
        }
        Ok(format!("format_version = {FORMAT_VERSION}\n{table}"))
    }

    /// Every setting that is set, under its dotted key.
    pub(crate) fn flat(&self) -> Result<Table, Error> {
        Table::try_from(self).map(flatten).map_err(usage)
    }

    pub(crate) fn changes_to(&self, other: &Self) -> Result<Vec<Change>, Error> {
        let (old, new) = (self.flat()?, other.flat()?);
        let keys = old.keys().chain(new.keys().filter(|key| !old.contains_key(*key)));
        let changes = keys.map(|key| Change {
            key: key.clone(),
            old: old.get(key).cloned(),
            new: new.get(key).cloned(),
        });
        Ok(changes.filter(|change| change.old != change.new).collect())
    }
}

/// Sets or removes the value of a dotted key.
pub(super) fn insert(table: &mut Table, key: &str, value: Option<Value>) {
    match key.split_once('.') {
        Some((section, rest)) if let Some(Value::Table(section)) = table.get_mut(section) => {
            insert(section, rest, value)
        }
        _ if let Some(value) = value => drop(table.insert(key.to_owned(), value)),
        _ => drop(table.remove(key)),
    }
}

/// A value as it would be typed: text without its quotes, and anything else as TOML.
pub(super) fn unquoted(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}
