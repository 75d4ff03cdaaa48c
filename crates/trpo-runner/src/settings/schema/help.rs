//! The keys, described for the reference page and for a terminal.

use trpo_env::Task;

use super::kind::Kind;
use super::{Key, common_keys};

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
