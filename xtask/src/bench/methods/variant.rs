//! Reads what `trpo compare` prints.

use anyhow::{Context, Result};
use serde_json::Value;

use crate::bench::process::Outcome;

/// Each seed's return in the variant where `key` has `value`.
pub fn returns(compared: &Outcome, key: &str, value: &str) -> Result<Vec<f64>> {
    let variant = compared.list("variants")?.iter().find(|variant| variant["settings"][key] == value);
    variant
        .and_then(|variant| variant["returns"].as_array()?.iter().map(Value::as_f64).collect())
        .with_context(|| format!("`trpo compare` gave no returns for {key}={value}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_variant_is_found_by_its_setting_and_must_be_whole() -> Result<()> {
        let printed = json!({ "variants": [
            { "settings": { "update.method": "trpo" }, "returns": [500.0, null] },
            { "settings": { "update.method": "ppo" }, "returns": [9.5, 500.0] },
        ] });
        let compared = Outcome::from(printed);
        assert_eq!(returns(&compared, "update.method", "ppo")?, [9.5, 500.0]);
        assert!(returns(&compared, "update.method", "trpo").is_err());
        assert!(returns(&compared, "update.method", "natural").is_err());
        Ok(())
    }
}
