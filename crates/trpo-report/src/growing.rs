//! One run that is drawn again and again as it trains, at a cost that does not grow with it.

use crate::metrics::{parse, without_mark};
use crate::run::Run;
use crate::settings::Settings;
use crate::{Report, group, text};

/// A run's history, which is given its metrics a line at a time.
#[derive(Debug)]
pub struct GrowingRun(Run);

impl GrowingRun {
    /// A run of no iterations, with the settings in this `config.toml`.
    pub fn new(config: &str) -> Result<Self, String> {
        Ok(Self(Run::new(String::new(), Settings::parse(config)?)))
    }

    /// Adds a line of `metrics.jsonl`, if it is one.
    pub fn push(&mut self, line: &[u8]) {
        if let Ok(row) = parse(without_mark(line)) {
            self.0.push(row);
        }
    }

    /// The report that a folder of this name would give, with these lines and this `config.toml`.
    pub fn report(&self, name: &str, config: &str) -> Result<Report, String> {
        let mut run = self.0.clone();
        run.name = text::printable(name);
        run.settings = Settings::parse(config)?;
        Ok(Report { groups: group::by_settings(vec![run]) })
    }
}
