//! Reads `benchmarks/workloads.toml`, which the peers' drivers read too.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use toml::{Table, Value};

use super::WrongCall;

/// Each of our settings, with the workload's key that gives its value.
const SETTINGS: [(&str, &str); 8] = [
    ("update.method", "method"),
    ("gamma", "gamma"),
    ("gae_lambda", "gae_lambda"),
    ("rollout.envs", "envs"),
    ("rollout.steps", "steps"),
    ("rollout.normalize", "normalize"),
    ("policy.hidden", "hidden"),
    ("critic.hidden", "hidden"),
];

/// What only one method has. `trpo` refuses a setting that the method does not use.
struct Method {
    settings: &'static [(&'static str, &'static str)],
    /// What its peers do whatever the workload.
    as_the_peers: &'static [&'static str],
    critic_epochs: &'static str,
}

const TRPO: Method = Method {
    settings: &[
        ("critic.epochs", "critic_epochs"),
        ("critic.batch", "critic_batch"),
        ("critic.learning_rate", "learning_rate"),
        ("update.kl_limit", "kl_limit"),
        ("update.cg_iterations", "cg_iterations"),
        ("update.damping", "damping"),
    ],
    // JAX's solver never stops early, so ours must not either.
    as_the_peers: &[
        "update.cg_tolerance=0",
        "update.fisher_fraction=1",
        "update.final_kl_share=1",
        "update.adapt_kl=false",
        "update.final_std_share=0",
        "critic.anneal=false",
    ],
    critic_epochs: "critic_epochs",
};

const PPO: Method = Method {
    settings: &[
        ("update.epochs", "epochs"),
        ("update.batch", "batch"),
        ("update.learning_rate", "learning_rate"),
        ("update.clip", "clip"),
        ("update.max_gradient_norm", "max_gradient_norm"),
        ("update.critic_weight", "critic_weight"),
    ],
    as_the_peers: &["update.entropy_bonus=0"],
    critic_epochs: "epochs",
};

pub struct Workload {
    pub name: String,
    pub env: String,
    /// The section that runs it, if plain `training` does not.
    section: Option<String>,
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
        let method = match value("method")?.as_str() {
            Some("trpo") => TRPO,
            Some("ppo") => PPO,
            _ => bail!("`method` is neither trpo nor ppo"),
        };
        let given = SETTINGS.iter().chain(method.settings);
        let settings = given.map(|(setting, key)| Ok(format!("{setting}={}", value(key)?)));
        let settings = settings.chain(method.as_the_peers.iter().map(|&setting| Ok(setting.to_owned())));
        Ok(Self {
            name: name.to_owned(),
            env: value("env")?.as_str().context("`env` is not a string")?.to_owned(),
            section: own.get("section").and_then(Value::as_str).map(String::from),
            settings: settings.collect::<Result<_>>()?,
            policy_layers: [&trunk[..], &[count("outputs")?]].concat(),
            critic_layers: [&trunk[..], &[1]].concat(),
            rows: count("envs")? * count("steps")?,
            iterations: count("iterations")?,
            cg_iterations: count("cg_iterations")?,
            critic_epochs: count(method.critic_epochs)?,
        })
    }

    /// What makes a peer's driver run it.
    pub fn arguments(&self, seed: usize) -> [String; 3] {
        [self.name.clone(), "--seed".to_owned(), seed.to_string()]
    }

    /// Whether it is one of the sizes that nothing was tuned to.
    pub fn is_in_sweep(&self) -> bool {
        self.section.as_deref() == Some("sweep")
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

    /// The named training workloads, each once; without names, all the classic ones.
    pub fn choose(&self, names: &[String]) -> Result<Vec<&Workload>, WrongCall> {
        for name in names {
            let workload = self.named(name)?;
            if let Some(section) = workload.section.as_ref().filter(|_| !workload.is_in_sweep()) {
                return Err(WrongCall(format!("`{name}` is run by `bench {section}`")));
            }
        }
        let chosen = |workload: &&Workload| match names {
            [] => workload.section.is_none(),
            _ => names.contains(&workload.name),
        };
        Ok(self.0.iter().filter(chosen).collect())
    }

    pub fn sweep(&self) -> Vec<&Workload> {
        self.0.iter().filter(|workload| workload.is_in_sweep()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn workloads() -> Result<Workloads> {
        Workloads::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../benchmarks/workloads.toml"))
    }

    #[test]
    fn ppo_gets_none_of_trpos_settings_and_is_no_training_workload() -> Result<()> {
        let workloads = workloads()?;
        let ppo = workloads.named("cartpole-ppo")?;
        let has = |start| ppo.settings.iter().any(|given| given.starts_with(start));
        assert!(has("update.clip=0.2") && !has("update.cg_") && !has("critic.epochs"));
        assert!(workloads.choose(&[])?.iter().all(|workload| workload.name != ppo.name));
        Ok(())
    }

    #[test]
    fn the_sweep_runs_only_when_asked_for() -> Result<()> {
        let workloads = workloads()?;
        assert!(!workloads.choose(&[])?.iter().any(|workload| workload.is_in_sweep()));
        assert_eq!(workloads.choose(&[workloads.sweep()[0].name.clone()])?.len(), 1);
        Ok(())
    }

    #[test]
    fn a_workload_overrides_the_defaults() -> Result<()> {
        let workloads = workloads()?;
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
