//! The list of keys, read from the [`Settings`] structure, and what each key accepts.

mod help;
mod kind;

use schemars::generate::SchemaSettings;
use serde_json::{Value as Json, json};
use toml::Value;
use trpo_env::{Argument, Task};

use super::{EnvSettings, Settings, relevance, suggest};
pub use help::{listing, reference};
use kind::Kind;

pub(super) struct Key {
    /// With its section: `update.kl_limit`.
    pub(super) name: String,
    kind: Kind,
    default: Json,
    description: String,
}

/// Every key that a run on this environment takes.
pub(super) fn keys(env: &EnvSettings) -> Vec<Key> {
    let default =
        |name: &str| env.task()?.defaults.iter().find(|(known, _)| *known == name).map(|&(_, value)| value);
    let arguments = env.arguments.keys().map(|name| argument_key(name, default(name)));
    common_keys().into_iter().chain(arguments).collect()
}

/// Why a run on this environment does not take a key.
pub(super) fn unknown(name: &str, env: &EnvSettings) -> String {
    match Task::all()
        .find(|other| other.defaults.iter().any(|(argument, _)| name.strip_prefix("env.") == Some(argument)))
    {
        Some(other) => format!("there is no setting `{name}` for {}; it is one of {}", env.id, other.id),
        None => {
            let hint = suggest::hint(name, keys(env).iter().map(|key| key.name.as_str()));
            format!("there is no setting `{name}`{hint} (`trpo settings` lists all)")
        }
    }
}

fn common_keys() -> Vec<Key> {
    let generator =
        SchemaSettings::default().with(|settings| settings.inline_subschemas = true).into_generator();
    let mut keys = Vec::new();
    let defaults = serde_json::to_value(Settings::default()).unwrap_or_default();
    collect("", generator.into_root_schema_for::<Settings>().as_value(), &defaults, &mut keys);
    keys
}

fn collect(prefix: &str, section: &Json, defaults: &Json, keys: &mut Vec<Key>) {
    for (name, schema) in section["properties"].as_object().into_iter().flatten() {
        // An optional value lists its type before "null".
        let kind = match (schema["enum"].as_array(), schema["type"].as_str().or(schema["type"][0].as_str())) {
            (Some(names), _) => {
                Kind::OneOf(names.iter().filter_map(Json::as_str).map(String::from).collect())
            }
            (_, Some("object")) => {
                collect(&format!("{prefix}{name}."), schema, &defaults[name], keys);
                continue;
            }
            (_, Some("boolean")) => Kind::Flag,
            (_, Some("integer")) => Kind::Count,
            (_, Some("array")) => Kind::Counts,
            (_, Some("number")) => Kind::Number,
            _ => Kind::Text,
        };
        let mut description = schema["description"].as_str().unwrap_or_default().replace('\n', " ");
        if let Some(methods) = relevance::users(&format!("{prefix}{name}")) {
            description += &format!(
                " For `{}`.",
                Vec::from_iter(methods.iter().map(ToString::to_string)).join("` and `")
            );
        }
        keys.push(Key {
            name: format!("{prefix}{name}"),
            kind,
            default: defaults[name].clone(),
            description,
        });
    }
}

fn argument_key(name: &str, default: Option<Argument>) -> Key {
    let kind = match default {
        Some(Argument::Flag(_)) => Kind::Flag,
        Some(Argument::Number(_)) => Kind::Number,
        Some(Argument::Range(_)) => Kind::Range,
        None => Kind::Any,
    };
    Key { name: format!("env.{name}"), kind, default: json!(default), description: String::new() }
}

impl Key {
    /// Whether this value takes back an optional setting.
    pub(super) fn is_unset_by(&self, value: &Value) -> bool {
        self.default.is_null() && value.as_str() == Some("unset")
    }

    /// The value in the type that this key has, or what is wrong with it.
    pub(super) fn accept(&self, value: &Value) -> Result<Value, String> {
        self.kind.convert(value).ok_or_else(|| {
            let hint = match (&self.kind, value.as_str()) {
                (Kind::OneOf(names), Some(typed)) => suggest::hint(typed, names.iter().map(String::as_str)),
                _ => String::new(),
            };
            format!("`{}` takes {}, not {value}{hint}", self.name, self.kind)
        })
    }
}
