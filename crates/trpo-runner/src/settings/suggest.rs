/// The known name that `typed` most likely meant. A dotted name also matches by its last part.
pub(super) fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> &'a str {
    let last_part = |name: &str| name.rsplit('.').next().unwrap_or(name).to_owned();
    let typed = typed.to_lowercase();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        strsim::jaro_winkler(&last_part(&typed), &last_part(&name))
            + 0.3 * strsim::normalized_damerau_levenshtein(&typed, &name)
    };
    known.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default()
}
