//! The kinds of value that a key takes, and the ways in which each may be typed.

use toml::Value;
use trpo_env::Argument;

use crate::settings::count::{parse_count, whole};
use crate::settings::table::unquoted;

pub(super) enum Kind {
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

impl Kind {
    /// The value in the type of this kind, if it can be read as that.
    pub(super) fn convert(&self, value: &Value) -> Option<Value> {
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
                let end = |end: &Value| unquoted(end).parse::<f64>().ok();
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
