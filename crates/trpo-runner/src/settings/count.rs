/// Reads a count as people type it: `100000`, `100_000`, `1e5`, `100k` or `1M`.
pub fn parse_count(text: &str) -> Option<u64> {
    let digits = text.trim().replace('_', "");
    // As an exponent, a suffix keeps `1.1k` exact, which multiplying by a thousand would not.
    let scaled = match (digits.strip_suffix(['k', 'K']), digits.strip_suffix(['m', 'M'])) {
        (Some(thousands), _) => format!("{thousands}e3"),
        (_, Some(millions)) => format!("{millions}e6"),
        _ => digits.clone(),
    };
    digits.parse().ok().or_else(|| whole(scaled.parse().ok()?))
}

pub(super) fn whole(value: f64) -> Option<u64> {
    ((0.0..u64::MAX as f64).contains(&value) && value.fract() == 0.0).then_some(value as u64)
}

#[cfg(test)]
mod tests {
    use super::parse_count;

    #[test]
    fn counts_are_read_in_every_usual_form() {
        for text in ["100000", "100_000", "1e5", "100k", "100K", "0.1M", "100000.0"] {
            assert_eq!(parse_count(text), Some(100_000), "{text}");
        }
        assert_eq!(parse_count("1.1k"), Some(1100));
        assert_eq!(parse_count("9007199254740993"), Some(9_007_199_254_740_993));
        for text in ["", "k", "-1", "1.5", "1e30", "nan", "inf", "1,000", "ten"] {
            assert_eq!(parse_count(text), None, "{text}");
        }
    }
}
