//! The list of keys, read from the [`Settings`] structure, and what each key accepts.

use schemars::generate::SchemaSettings;
use serde_json::{Value as Json, json};
use toml::Value;
use trpo_env::{Argument, Task};

use super::count::{parse_count, whole};
use super::{EnvSettings, Settings, relevance, suggest};

pub(super) struct Key {
    /// With its section: `update.kl_limit`.
    pub(super) name: String,
    kind: Kind,
    default: Json,
    description: String,
}

enum Kind {
    Flag,
    Count,
    Counts,
    Number,
    Range,
    Text,
    OneOf(Vec<String>),
    /// Whatever an environment that is not built in takes.
    Any,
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

/// All settings, and then each built-in environment's arguments, as Markdown tables.
pub fn reference() -> String {
    let rows =
        described(|name, kind, default, meaning| format!("| `{name}` | {kind} | {default} | {meaning} |\n"));
    let tasks = arguments(|id, arguments| format!("| {id} | `{}` |\n", arguments.join("`, `")));
    format!(
        "| Key | Takes | Default | Meaning |\n|---|---|---|---|\n{rows}\n\
         | Environment | Its arguments under `env.`, as in Gymnasium |\n|---|---|\n{tasks}"
    )
}

/// The same, as text for a terminal.
pub fn listing() -> String {
    let settings =
        described(|name, kind, default, meaning| format!("{name} = {default}  ({kind})\n    {meaning}\n"));
    let tasks = arguments(|id, arguments| {
        format!("\n{id}, as in Gymnasium:\n    env.{}\n", arguments.join("\n    env."))
    });
    settings.replace('`', "") + &tasks
}

fn arguments(entry: impl Fn(&str, &[String]) -> String) -> String {
    let describe = |task: &Task| {
        entry(task.id, &Vec::from_iter(task.defaults.iter().map(|(name, value)| format!("{name} = {value}"))))
    };
    Task::all().filter(|task| !task.defaults.is_empty()).map(describe).collect()
}

fn described(entry: impl Fn(&str, &Kind, &str, &str) -> String) -> String {
    let describe = |key: Key| {
        let default = if key.default.is_null() { "unset".to_owned() } else { format!("`{}`", key.default) };
        entry(&key.name, &key.kind, &default, &key.description)
    };
    common_keys().into_iter().map(describe).collect()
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

impl Kind {
    fn convert(&self, value: &Value) -> Option<Value> {
        let count = |count: u64| i64::try_from(count).ok().map(Value::Integer);
        match (self, value) {
            (Self::Any, Value::Array(items)) => {
                items.iter().map(|item| self.convert(item)).collect::<Option<_>>().map(Value::Array)
            }
            // Python's spelling.
            (Self::Any, Value::String(text)) if text == "True" || text == "False" => {
                Self::Flag.convert(value)
            }
            (Self::Any, Value::Float(_)) => Self::Number.convert(value),
            (Self::Any, Value::Boolean(_) | Value::Integer(_) | Value::String(_))
            | (Self::Flag, Value::Boolean(_))
            | (Self::Text, Value::String(_)) => Some(value.clone()),
            (Self::Text, Value::Integer(number)) => Some(Value::String(number.to_string())),
            (Self::Flag, Value::String(text)) => text.to_lowercase().parse().ok().map(Value::Boolean),
            (Self::Count, Value::Integer(0..)) => Some(value.clone()),
            (Self::Count, Value::Float(number)) => count(whole(*number)?),
            (Self::Count, Value::String(text)) => count(parse_count(text)?),
            (Self::Counts, Value::Array(items)) => {
                items.iter().map(|item| Self::Count.convert(item)).collect::<Option<_>>().map(Value::Array)
            }
            (Self::Number, Value::Float(number)) if number.is_finite() => Some(value.clone()),
            (Self::Number, Value::Integer(number)) => Some(Value::Float(*number as f64)),
            (Self::Number, Value::String(text)) => self.convert(&Value::Float(text.parse().ok()?)),
            (Self::Range, Value::Array(ends)) => {
                let end = |end: &Value| {
                    end.as_str().map_or_else(|| end.to_string(), String::from).parse::<f64>().ok()
                };
                let [low, high] = &ends[..] else { return None };
                Value::try_from(Argument::Range([end(low)?, end(high)?])).ok()
            }
            (Self::OneOf(names), Value::String(text)) => {
                names.iter().find(|name| name.eq_ignore_ascii_case(text)).cloned().map(Value::String)
            }
            _ => None,
        }
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Flag => write!(f, "`true` or `false`"),
            Self::Count => write!(f, "a count"),
            Self::Counts => write!(f, "a list of counts, such as `[64,64]`"),
            Self::Number => write!(f, "a number"),
            Self::Range => write!(f, "two bounds, such as `[0.7,inf]`"),
            Self::Text => write!(f, "text"),
            Self::Any => write!(f, "a truth value, a finite number, text or a list of those"),
            Self::OneOf(names) => write!(f, "`{}`", names.join("` or `")),
        }
    }
}
