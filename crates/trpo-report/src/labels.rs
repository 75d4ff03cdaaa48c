//! Names groups by the fewest settings that tell them apart.
//!
//! A run records only the settings that it uses, so a key that one group lacks mostly follows from
//! another choice, such as the method. That choice makes the better name.

use std::collections::BTreeSet;

use crate::group::{self, Group};

/// A label of more settings is harder to read than a folder's name.
const MOST_KEYS: usize = 4;

/// One label for each of the groups of an environment.
pub fn of(groups: &[Group]) -> Vec<String> {
    let differing = group::differing(groups);
    let keys = telling(groups, &differing);
    let label = |group| {
        label(group, keys.as_deref(), &differing) + &unnamed(group, groups, keys.as_deref(), &differing)
    };
    groups.iter().map(label).collect()
}

/// Says how many further settings of the group another has otherwise, lest the named ones pass for the cause.
fn unnamed(group: &Group, all: &[Group], named: Option<&[&str]>, differing: &[&str]) -> String {
    let Some(named) = named else { return String::new() };
    let is_contested = |key: &str| {
        let own = group.settings().get(key);
        own.is_some()
            && all.iter().any(|other| other.settings().get(key).is_some_and(|value| Some(value) != own))
    };
    match differing.iter().filter(|key| !named.contains(key) && is_contested(key)).count() {
        0 => String::new(),
        1 => ", and 1 more differs".into(),
        more => format!(", and {more} more differ"),
    }
}

/// The keys to name, in the order of `differing`, unless it takes too many.
fn telling<'a>(groups: &[Group], differing: &[&'a str]) -> Option<Vec<&'a str>> {
    let values: Vec<Vec<_>> =
        groups.iter().map(|group| differing.iter().map(|key| group.settings().get(key)).collect()).collect();
    let is_partial = |key: usize| values.iter().any(|row| row[key].is_none());
    if differing.len() <= MOST_KEYS && !(0..differing.len()).any(is_partial) {
        return Some(differing.to_vec());
    }
    let pairs = values.iter().enumerate().flat_map(|(i, a)| values[..i].iter().map(move |b| contrast(a, b)));
    let mut contrasts = Vec::from_iter(pairs.collect::<BTreeSet<_>>());
    // The search branches least where there is least choice.
    contrasts.sort_by_key(Vec::len);
    // A method may bring its own defaults for other settings, so it wins a tie.
    let rank = |keys: &Vec<usize>| {
        let partial = keys.iter().filter(|&&key| is_partial(key)).count();
        (partial, keys.iter().all(|&key| differing[key] != "update.method"))
    };
    let mut best =
        (1..=MOST_KEYS).find_map(|size| covers(&contrasts, Vec::new(), size).into_iter().min_by_key(rank))?;
    best.sort_unstable();
    Some(best.into_iter().map(|key| differing[key]).collect())
}

/// The keys that tell two groups apart. One that either lacks counts only if there is no other.
fn contrast(a: &[Option<&str>], b: &[Option<&str>]) -> Vec<usize> {
    let (in_both, in_one): (Vec<_>, _) =
        (0..a.len()).filter(|&key| a[key] != b[key]).partition(|&key| a[key].and(b[key]).is_some());
    if in_both.is_empty() { in_one } else { in_both }
}

/// The ways to extend `chosen` to at most `size` keys, so that it holds one of each contrast.
fn covers(contrasts: &[Vec<usize>], chosen: Vec<usize>, size: usize) -> Vec<Vec<usize>> {
    match contrasts.iter().find(|keys| !keys.iter().any(|key| chosen.contains(key))) {
        None => vec![chosen],
        Some(_) if chosen.len() == size => Vec::new(),
        Some(keys) => {
            keys.iter().flat_map(|&key| covers(contrasts, [&chosen[..], &[key]].concat(), size)).collect()
        }
    }
}

fn label(group: &Group, keys: Option<&[&str]>, differing: &[&str]) -> String {
    let first = &group.runs[0].name;
    let setting = |key: &&str| Some(format!("{key} = {}", group.settings().get(key)?));
    match (keys, group.runs.len()) {
        (None | Some([]), 1) => first.clone(),
        (None, count) => format!("{first} and {} more", count - 1),
        (Some([]), _) => "All seeds".to_owned(),
        (Some(keys), _) => (keys.iter().filter_map(setting))
            .reduce(|label, next| format!("{label}, {next}"))
            // It may have another setting in their place, as `rollout.episodes` replaces `rollout.steps`.
            .or_else(|| differing.iter().find_map(setting))
            .unwrap_or_else(|| format!("without {}", keys.join(" or "))),
    }
}
