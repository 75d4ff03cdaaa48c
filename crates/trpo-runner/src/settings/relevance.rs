//! Which settings a run uses. One that it does not use is never silently ignored.

use toml::Table;
use trpo_env::Spec;
use trpo_report::flatten;

use super::table::insert;
use super::{Continuous, MethodName, Sampling, Settings};
use crate::Error;
use crate::error::usage;

const DELTA: [&str; 3] = ["kl_limit", "final_kl_share", "schedule_steps"];

/// Keys under `update.`, with the built-in methods that use them. All use the rest.
const USERS: [(&[&str], &[MethodName]); 8] = {
    use MethodName::*;
    [
        (&DELTA, &[Trpo, Penalty]),
        (&["kl", "backtrack_ratio", "max_backtracks", "adapt_kl", "final_std_share"], &[Trpo]),
        (&["fisher", "cg_iterations", "cg_tolerance", "damping", "fisher_fraction"], &[Trpo, Natural]),
        (&["step_size"], &[Vanilla]),
        (&["penalty"], &[Natural, Penalty]),
        (&["adapt_penalty"], &[Penalty]),
        (&["epochs", "batch", "learning_rate"], &[Penalty, Ppo]),
        (&["clip", "max_gradient_norm", "critic_weight"], &[Ppo]),
    ]
};

/// The built-in methods that use this key, unless all do.
pub(super) fn users(key: &str) -> Option<&'static [MethodName]> {
    let name = key.strip_prefix("update.")?;
    USERS.iter().find(|(names, _)| names.contains(&name)).map(|&(_, methods)| methods)
}

impl Settings {
    /// The setting whose value leaves `key` unused, if one does.
    pub(crate) fn ruled_out_by(&self, key: &str) -> Option<&'static str> {
        let (method, vine) = (self.update.method, self.rollout.sampling == Sampling::Vine);
        // A method of the user's own is handed only the step's settings.
        let may_use =
            method == MethodName::Own && !matches!(key, "update.adapt_kl" | "update.final_std_share");
        if !may_use && users(key).is_some_and(|users| !users.contains(&method)) {
            return Some("update.method");
        }
        let no_critic = !self.critic.enabled;
        Some(match key.split_once('.').unwrap_or(("", key)) {
            ("critic", "enabled") => return None,
            ("critic", _) | ("", "gae_lambda") | ("update", "critic_weight") if no_critic => "critic.enabled",
            ("critic", "epochs" | "batch" | "learning_rate" | "anneal")
                if method == MethodName::Ppo && !vine =>
            {
                "update.method"
            }
            ("update", "critic_weight") if vine => "rollout.sampling",
            ("update", name)
                if method == MethodName::Penalty
                    && !self.update.step.adapt_penalty
                    && DELTA.contains(&name) =>
            {
                "update.adapt_penalty"
            }
            ("rollout", "steps") if no_critic && !vine => "critic.enabled",
            ("rollout", "steps") if self.rollout.episodes.is_some() => "rollout.episodes",
            ("memory", "steps") if self.memory.size == 0 => "memory.size",
            ("policy", "initial_std" | "noise_correlation")
                if self.policy.distribution == Continuous::Beta =>
            {
                "policy.distribution"
            }
            ("vine", _) if !vine => "rollout.sampling",
            _ => return None,
        })
    }

    /// Says that `key` is not used, because of the setting `cause`.
    pub(super) fn why_unused(&self, key: &str, cause: &str) -> Result<String, Error> {
        let values = self.flat()?;
        let mut message = format!("`{key}` is not used when `{cause}` is {}", values[cause]);
        if cause == "update.method" {
            let own = values.keys().filter(|key| users(key).is_some() && self.ruled_out_by(key).is_none());
            message += &format!(", which takes `{}`", Vec::from_iter(own.map(String::as_str)).join("`, `"));
        }
        Ok(message)
    }

    /// The same run, with the plain value for all that it does not use, such as a preset for another method.
    pub(crate) fn without_unused(&self) -> Result<Self, Error> {
        let (mut table, defaults) = (Table::try_from(self).map_err(usage)?, Self::plain().flat()?);
        for key in flatten(table.clone()).keys().filter(|key| self.ruled_out_by(key).is_some()) {
            insert(&mut table, key, defaults.get(key).cloned());
        }
        table.try_into().map_err(usage)
    }

    /// Refuses a setting that has been changed from every default, and is not used.
    pub(crate) fn refuse_unused(&self, spec: &Spec) -> Result<(), Error> {
        let mut changes = Self::plain().changes_to(self)?;
        for defaults in [Self::default(), Self::for_spaces(spec)] {
            let own = defaults.changes_to(self)?;
            changes.retain(|change| own.iter().any(|other| other.key == change.key));
        }
        match changes.iter().find_map(|change| Some((&change.key, self.ruled_out_by(&change.key)?))) {
            Some((key, cause)) => Err(usage(self.why_unused(key, cause)?)),
            None => Ok(()),
        }
    }
}
