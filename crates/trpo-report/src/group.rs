//! Groups runs that repeat one experiment.

use std::collections::BTreeMap;

use crate::labels;
use crate::run::Run;
use crate::settings::{self, Settings};

/// Settings that leave an experiment the same: the seed, and those that do not affect results.
pub const INCIDENTAL: [&str; 3] = ["seed", "threads", "checkpoint_seconds"];

/// As many groups as colours can keep apart in one chart.
pub const MOST_IN_A_CHART: usize = 8;

/// One or more runs whose other settings are equal.
#[derive(Debug)]
pub struct Group {
    /// What sets it apart from the other groups of its environment.
    pub label: String,
    pub runs: Vec<Run>,
}

impl Group {
    pub fn settings(&self) -> &Settings {
        &self.runs[0].settings
    }

    pub fn env(&self) -> &str {
        self.settings().get("env.id").unwrap_or("Unnamed environment")
    }
}

/// The groups, by environment and then in order of first appearance.
pub fn by_settings(runs: Vec<Run>) -> Vec<Group> {
    let mut groups: Vec<Group> = Vec::new();
    let mut places = BTreeMap::new();
    for run in runs {
        let essential = run.settings.iter().filter(|(key, _)| !INCIDENTAL.contains(key));
        let identity: BTreeMap<_, _> = essential.map(|(k, v)| (k.to_owned(), v.to_owned())).collect();
        let place = *places.entry(identity).or_insert(groups.len());
        match groups.get_mut(place) {
            Some(group) => group.runs.push(run),
            None => groups.push(Group { label: String::new(), runs: vec![run] }),
        }
    }
    groups.sort_by(|a, b| a.env().cmp(b.env()));
    for rivals in groups.chunk_by_mut(|a, b| a.env() == b.env()) {
        let labels = labels::of(rivals);
        rivals.iter_mut().zip(labels).for_each(|(group, label)| group.label = label);
    }
    groups
}

/// The settings that set `groups` apart.
pub fn differing(groups: &[Group]) -> Vec<&str> {
    let mut keys = settings::differing(&groups.iter().map(Group::settings).collect::<Vec<_>>());
    keys.retain(|key| !INCIDENTAL.contains(key));
    keys
}

/// Sets of groups that share charts. Returns of different environments have no common scale.
pub fn sections(groups: &[Group]) -> impl Iterator<Item = &[Group]> {
    groups.chunk_by(|a, b| a.env() == b.env()).flat_map(|rivals| rivals.chunks(MOST_IN_A_CHART))
}

/// The runs of all of `groups`.
pub fn runs(groups: &[Group]) -> impl Iterator<Item = &Run> {
    groups.iter().flat_map(|group| &group.runs)
}
