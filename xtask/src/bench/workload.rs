//! Reads `benchmarks/workloads.toml`, which the peers' drivers read too.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use toml::{Table, Value};

use super::WrongCall;

/// Each of our settings, with the workload's key that gives its value.
const SETTINGS: [(&str, &str); 13] = [
    ("gamma", "gamma"),
    ("gae_lambda", "gae_lambda"),
    ("rollout.envs", "envs"),
    ("rollout.steps", "steps"),
    ("rollout.normalize", "normalize"),
    ("policy.hidden", "hidden"),
    ("critic.hidden", "hidden"),
    ("critic.epochs", "critic_epochs"),
    ("critic.batch", "critic_batch"),
    ("critic.learning_rate", "learning_rate"),
    ("update.kl_limit", "kl_limit"),
    ("update.cg_iterations", "cg_iterations"),
    ("update.damping", "damping"),
];

pub struct Workload {
    pub name: String,
    pub env: String,
    needs_mujoco: bool,
    /// `KEY=VALUE` for each of our `--set` flags.
    pub settings: Vec<String>,
    pub policy_layers: Vec<u64>,
    pub critic_layers: Vec<u64>,
    pub rows: u64,
    pub iterations: u64,
    pub cg_iterations: u64,
    pub critic_epochs: u64,
}

impl Workload {
    fn parse(name: &str, own: &Value, defaults: Option<&Value>) -> Result<Self> {
        let value =
            |key: &str| own.get(key).or_else(|| defaults?.get(key)).with_context(|| format!("no `{key}`"));
        let count = |key: &str| as_count(value(key)?).with_context(|| format!("`{key}` is not a count"));
        let hidden: Option<Vec<_>> =
            value("hidden")?.as_array().and_then(|sizes| sizes.iter().map(as_count).collect());
        let trunk = [vec![count("inputs")?], hidden.context("`hidden` is not a list of counts")?].concat();
        let settings = SETTINGS.iter().map(|(setting, key)| Ok(format!("{setting}={}", value(key)?)));
        Ok(Self {
            name: name.to_owned(),
            env: value("env")?.as_str().context("`env` is not a string")?.to_owned(),
            needs_mujoco: own.get("needs_mujoco").is_some(),
            settings: settings.collect::<Result<_>>()?,
            policy_layers: [&trunk[..], &[count("outputs")?]].concat(),
            critic_layers: [&trunk[..], &[1]].concat(),
            rows: count("envs")? * count("steps")?,
            iterations: count("iterations")?,
            cg_iterations: count("cg_iterations")?,
            critic_epochs: count("critic_epochs")?,
        })
    }

    pub fn total_steps(&self) -> u64 {
        self.rows * self.iterations
    }
}

fn as_count(value: &Value) -> Option<u64> {
    value.as_integer()?.try_into().ok()
}

pub struct Workloads(Vec<Workload>);

impl Workloads {
    pub fn read(path: &Path) -> Result<Self> {
        let parse = || -> Result<Self> {
            let table: Table = fs::read_to_string(path)?.parse()?;
            let workloads = table.iter().filter(|(name, _)| *name != "defaults").map(|(name, own)| {
                Workload::parse(name, own, table.get("defaults")).with_context(|| format!("in [{name}]"))
            });
            workloads.collect::<Result<_>>().map(Self)
        };
        parse().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn named(&self, name: &str) -> Result<&Workload, WrongCall> {
        self.0.iter().find(|workload| workload.name == name).ok_or_else(|| {
            let names: Vec<_> = self.0.iter().map(|workload| workload.name.as_str()).collect();
            WrongCall(format!("no workload `{name}`; there are {}", names.join(", ")))
        })
    }

    /// The named classic workloads, each once; without names, all of them.
    pub fn choose(&self, names: &[String]) -> Result<Vec<&Workload>, WrongCall> {
        for name in names {
            if self.named(name)?.needs_mujoco {
                return Err(WrongCall(format!("`{name}` is run by `bench physics`")));
            }
        }
        let classic = self.0.iter().filter(|workload| !workload.needs_mujoco);
        Ok(classic.filter(|workload| names.is_empty() || names.contains(&workload.name)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workload_overrides_the_defaults() -> Result<()> {
        let workloads =
            Workloads::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../benchmarks/workloads.toml"))?;
        let cartpole = workloads.named("cartpole-zoo")?;
        assert_eq!(cartpole.total_steps(), 102_400);
        assert_eq!(cartpole.policy_layers, [4, 64, 64, 2]);
        for setting in ["update.damping=0.001", "gamma=0.99", "critic.hidden=[64, 64]"] {
            assert!(cartpole.settings.iter().any(|given| given == setting), "{setting}");
        }
        assert!(workloads.choose(&["defaults".to_owned()]).is_err());
        Ok(())
    }
}
