//! Which environment a run is on, and how it is found.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::Table;
use trpo_env::{Factory, Task};

use super::suggest;
use crate::Error;
use crate::error::usage;

/// Which environment, with its arguments under Gymnasium's names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EnvSettings {
    /// The environment's id, as `trpo envs` lists them or, in the Python package, as Gymnasium registers it.
    pub id: String,
    /// Steps after which an episode is cut short. If unset, the environment's own limit.
    pub max_episode_steps: Option<usize>,
    /// The environment's own arguments.
    #[serde(flatten)]
    #[schemars(skip)]
    pub arguments: Table,
}

/// Environments that are not built in, such as Gymnasium's.
pub trait Registry: Sync {
    /// The environment with this id and these arguments.
    fn factory(&self, env: &EnvSettings) -> Result<Factory, Error>;
}

impl EnvSettings {
    /// The built-in environment that these settings name.
    pub fn built_in(&self) -> Result<Factory, Error> {
        let arguments = self.arguments.clone().try_into().map_err(usage)?;
        find_task(&self.id)?.factory(&arguments).map_err(|error| match error {
            trpo_env::Error::NoMujoco(_) => Error::Unavailable(error),
            wrong_argument => usage(wrong_argument),
        })
    }

    /// The environment with exactly this id: the built-in one if there is one, or else the registry's.
    pub fn find(&self, registry: Option<&dyn Registry>) -> Result<Factory, Error> {
        match (self.task(), registry) {
            (Some(_), _) => self.built_in(),
            (None, Some(registry)) => registry.factory(self),
            (None, None) => Err(usage(format!(
                "it was trained on `{}`, which is not built in, so only the program that has its code can run it",
                self.id
            ))),
        }
    }

    pub(super) fn task(&self) -> Option<&'static Task> {
        Task::find(&self.id).filter(|task| task.id == self.id)
    }
}

pub(super) fn find_task(name: &str) -> Result<&'static Task, Error> {
    Task::find(name).ok_or_else(|| {
        let ids = Task::all().map(|task| task.id);
        let hint = match name.ends_with(".toml") {
            true => "; to use a settings file, put `--config` before it".to_owned(),
            false => suggest::hint(name, ids.clone()),
        };
        usage(format!(
            "there is no environment `{name}`{hint} (built in: {}); for Gymnasium's others, use the Python package's `trpo`",
            Vec::from_iter(ids).join(", ")
        ))
    })
}
