//! Which setting brings about a change, whatever the method.
//!
//! A run records only the settings that it uses, so its own keys say which advice applies.

use crate::run::Run;

/// Ways to one end, each a direction and a key. The first key that the run has is the one that counts.
pub type Remedy = &'static [(&'static str, &'static str)];

/// An adaptive penalty has δ too, and soon forgets its first `update.penalty`.
const SHORTER_STEPS: Remedy = &[
    ("a smaller", "update.kl_limit"),
    ("a larger", "update.penalty"),
    ("a smaller", "update.step_size"),
    ("a smaller", "update.learning_rate"),
];
/// A penalty adapts only between iterations, so δ cannot hold back an Adam that is too fast.
const SLOWER_POLICY: Remedy = &[("a smaller", "update.learning_rate")];
pub const LONGER_STEPS: Remedy = &[
    ("a larger", "update.kl_limit"),
    ("a smaller", "update.penalty"),
    ("a larger", "update.step_size"),
    ("a larger", "update.learning_rate"),
];
pub const LARGER_BATCH: Remedy =
    &[("more", "vine.states"), ("more", "rollout.episodes"), ("a larger", "rollout.steps")];
pub const LONGER_RUN: Remedy = &[("more", "steps")];

pub const LESS_ENTROPY: Remedy = &[("a smaller", "update.entropy_bonus")];
pub const MORE_DAMPING: Remedy = &[("a larger", "update.damping")];
pub const MORE_BACKTRACKS: Remedy = &[("a larger", "update.max_backtracks")];
pub const MORE_FISHER_STATES: Remedy = &[("a larger", "update.fisher_fraction")];

// PPO's critic learns with the policy.
pub const SLOWER_CRITIC: Remedy =
    &[("a smaller", "critic.learning_rate"), ("a smaller", "update.learning_rate")];
pub const OTHER_CRITIC_RATE: Remedy =
    &[("another", "critic.learning_rate"), ("another", "update.learning_rate")];
pub const MORE_CRITIC_EPOCHS: Remedy = &[("more", "critic.epochs"), ("more", "update.epochs")];

/// What shortens this run's steps. A smaller δ does not, if they ignore the one that it has.
pub fn shorter_steps(run: &Run) -> Remedy {
    if run.overshot && run.uses_adam() { SLOWER_POLICY } else { SHORTER_STEPS }
}

/// A sentence to append, with its leading space. Empty if the run has none of the settings.
pub fn suggest(run: &Run, remedies: &[Remedy]) -> String {
    let used = |remedy: &Remedy| remedy.iter().find(|(_, key)| run.settings.get(key).is_some());
    let changes = remedies.iter().filter_map(used).map(|(way, key)| format!("{way} {}", setting(run, key)));
    match changes.collect::<Vec<_>>().as_slice() {
        [] => String::new(),
        [only] => format!(" Try {only}."),
        [others @ .., last] => format!(" Try {} or {last}.", others.join(", ")),
    }
}

/// A setting's name with its value in this run.
pub fn setting(run: &Run, key: &str) -> String {
    run.settings.get(key).map_or_else(|| format!("`{key}`"), |value| format!("`{key}` (now {value})"))
}
