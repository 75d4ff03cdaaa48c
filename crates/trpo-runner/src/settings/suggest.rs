/// What other libraries call things, and our names for them.
const SYNONYMS: &[(&str, &str)] = &[
    ("env", "env.id"),
    ("steps", "steps"),
    ("max_kl", "update.kl_limit"),
    ("target_kl", "update.kl_limit"),
    ("delta", "update.kl_limit"),
    ("cg_damping", "update.damping"),
    ("n_envs", "rollout.envs"),
    ("n_steps", "rollout.steps"),
    ("lr", "critic.learning_rate"),
    ("ent_coef", "update.entropy_bonus"),
    ("vf_coef", "update.critic_weight"),
    ("clip_range", "update.clip"),
    ("a2c", "vanilla"),
    ("npg", "natural"),
    ("gpu", "wgpu"),
];

/// "; the nearest is …" with the known name that `typed` most likely meant, or nothing if none is
/// like it. A dotted name also matches by its last part.
pub(super) fn hint<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let last_part = |name: &str| name.rsplit('.').next().unwrap_or(name).to_owned();
    let typed = typed.to_lowercase();
    let likeness = |name: &str| match name.to_lowercase() {
        name if SYNONYMS.contains(&(&last_part(&typed), &name)) => f64::INFINITY,
        name => {
            strsim::jaro_winkler(&last_part(&typed), &last_part(&name))
                + 0.3 * strsim::normalized_damerau_levenshtein(&typed, &name)
        }
    };
    let alike = known.into_iter().filter(|name| likeness(name) > 0.8);
    let nearest = alike.max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    nearest.map(|name| format!("; the nearest is `{name}`")).unwrap_or_default()
}
