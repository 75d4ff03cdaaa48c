//! Finding and configuring a built-in task by name.

use crate::classic::{acrobot, cart_pole, mountain_car, mountain_car_continuous, pendulum};
use crate::mujoco::{pendulums, runners};
use crate::{Argument, Arguments, Error, Factory};

/// The built-in tasks that need nothing installed.
pub static CLASSIC_TASKS: &[Task] =
    &[cart_pole::TASK, acrobot::TASK, mountain_car::TASK, mountain_car_continuous::TASK, pendulum::TASK];

/// The built-in tasks that need `pip install mujoco gymnasium`.
pub static MUJOCO_TASKS: &[Task] = &[
    runners::SWIMMER,
    runners::HOPPER,
    runners::WALKER,
    runners::HALF_CHEETAH,
    runners::ANT,
    runners::HUMANOID,
    pendulums::INVERTED_PENDULUM,
    pendulums::INVERTED_DOUBLE_PENDULUM,
];

/// A built-in environment.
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
    /// Every built-in task.
    pub fn all() -> impl Iterator<Item = &'static Task> + Clone {
        CLASSIC_TASKS.iter().chain(MUJOCO_TASKS)
    }

    /// Its arguments, each at its default.
    pub fn default_arguments(&self) -> Arguments {
        self.defaults.iter().map(|&(name, value)| (name.to_owned(), value)).collect()
    }

    /// Looks up an id, ignoring case. A name without a version means the version built in; any
    /// other version is a different task and is not found.
    pub fn find(name: &str) -> Option<&'static Task> {
        Self::all().find(|task| {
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
        let mut all = self.default_arguments();
        all.extend(arguments.clone());
        (self.maker)(self.id, &all)
    }
}
