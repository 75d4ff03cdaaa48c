//! Finding and configuring a built-in task by name.

use crate::{Argument, Arguments, Error, Factory, TASKS};

/// A built-in environment. [`TASKS`] lists them all.
#[derive(Debug)]
pub struct Task {
    /// Its id in Gymnasium, such as `CartPole-v1`.
    pub id: &'static str,
    /// What the agent must do, in one short line.
    pub summary: &'static str,
    /// The arguments that it takes, each with its default.
    pub defaults: &'static [(&'static str, Argument)],
    pub(crate) maker: fn(id: &str, &Arguments) -> Result<Factory, Error>,
}

impl Task {
    /// Looks up an id, ignoring case. A name without a version means the version built in; any
    /// other version is a different task and is not found.
    pub fn find(name: &str) -> Option<&'static Task> {
        TASKS.iter().find(|task| {
            let bare = task.id.rsplit_once('-').map_or(task.id, |(bare, _version)| bare);
            name.eq_ignore_ascii_case(task.id) || name.eq_ignore_ascii_case(bare)
        })
    }

    /// A factory for this task. Missing arguments take their defaults; one that is unknown, of
    /// the wrong type or not finite is an error.
    pub fn factory(&self, arguments: &Arguments) -> Result<Factory, Error> {
        let known: Vec<_> = self.defaults.iter().map(|&(name, _)| name).collect();
        if let Some(name) = arguments.keys().find(|name| !known.contains(&name.as_str())) {
            return Err(Error::UnknownArgument { task: self.id, name: name.clone(), known });
        }
        (self.maker)(self.id, arguments)
    }
}
