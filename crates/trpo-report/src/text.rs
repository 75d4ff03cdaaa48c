//! Numbers and names as a reader wants to see them.

/// About four significant digits, without trailing zeros.
pub fn number(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        size if (1e-4..1e7).contains(&size) => decimal(value, (3.0 - size.log10().floor()) as usize),
        _ => format!("{value:.1e}"),
    }
}

/// At most `places` decimal places.
pub fn decimal(value: f64, places: usize) -> String {
    let text = format!("{value:.places$}");
    if places == 0 { text } else { text.trim_end_matches('0').trim_end_matches('.').to_owned() }
}

/// "1 run", "2 runs".
pub fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Replaces control characters, which would steer a terminal and are illegal in an SVG file.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), "\u{fffd}")
}
