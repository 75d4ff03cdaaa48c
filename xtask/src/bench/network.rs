//! The convolutional and recurrent policies of `benchmarks/networks.json`, which both sides read too.

use std::fmt::{self, Display};

use anyhow::Result;
use serde_json::{Map, Value};

use super::WrongCall;

pub struct Network {
    pub name: String,
    described: Value,
}

impl Network {
    /// The named networks; without names, all of them.
    pub fn choose(names: &[String]) -> Result<Vec<Self>> {
        let all: Map<_, _> = serde_json::from_str(include_str!("../../../benchmarks/networks.json"))?;
        if let Some(name) = names.iter().find(|&name| !all.contains_key(name)) {
            let known = Vec::from_iter(all.keys().map(String::as_str)).join(", ");
            return Err(WrongCall(format!("no network `{name}`; there are {known}")).into());
        }
        let chosen = all.into_iter().filter(|(name, _)| names.is_empty() || names.contains(name));
        Ok(chosen.map(|(name, described)| Self { name, described }).collect())
    }

    /// The flags that both our program and `fisher.py` take.
    pub fn arguments(&self) -> Vec<String> {
        vec!["--network".to_owned(), self.name.clone()]
    }
}

impl Display for Network {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} on {} ", self.name, self.described["rows"])?;
        match self.described.get("memory") {
            Some(memory) => write!(formatter, "sequences of {}", memory["steps"]),
            None => write!(formatter, "frames"),
        }
    }
}
