//! The interquartile mean, against figures from SciPy 1.17.

use trpo_report::interquartile_mean;

const SCORES: [f64; 11] = [500.0, 9.0, 480.0, 212.5, -30.0, 455.0, 500.0, 371.0, 128.0, 499.0, 42.0];

#[test]
fn the_value_is_scipys_trim_mean() {
    for (n, expected) in
        [(1, 500.0), (3, 329.6666666666667), (4, 346.25), (7, 331.3), (8, 379.625), (11, 312.5)]
    {
        let value = interquartile_mean(&SCORES[..n]).unwrap().value;
        assert!((value - expected).abs() < 1e-10, "{value} for {n} scores");
    }
}

/// From `bootstrap(method="percentile")` with at least 200,000 resamples. With as few as ours, its own
/// ends move by up to the tolerance.
#[test]
fn the_interval_is_scipys_percentile_bootstrap() {
    let squares: Vec<_> = (0..100).map(|i| f64::from(i * i)).collect();
    for (scores, low, high, tolerance) in [(&SCORES[..], 123.6, 467.9, 5.0), (&squares, 1920.4, 3505.8, 25.0)]
    {
        let found = interquartile_mean(scores).unwrap();
        assert!((found.low - low).abs() < tolerance && (found.high - high).abs() < tolerance, "{found:?}");
    }
}

#[test]
fn the_order_of_the_scores_does_not_matter() {
    let mut reversed = SCORES;
    reversed.reverse();
    assert_eq!(interquartile_mean(&reversed), interquartile_mean(&SCORES));
}

#[test]
fn a_failed_run_ranks_lowest() {
    const FAILED: f64 = f64::NEG_INFINITY;
    let of = |scores: &[f64]| interquartile_mean(scores).map(|it| [it.low, it.value, it.high]).unwrap();
    assert_eq!(of(&[3.0, FAILED, 1.0, 2.0]), [FAILED, 1.5, 3.0]);
    assert_eq!(of(&[3.0, FAILED, 1.0]), [FAILED, FAILED, 3.0]);
    assert_eq!(of(&[FAILED; 5]), [FAILED; 3]);
    assert_eq!(of(&[FAILED, f64::INFINITY]), [FAILED, FAILED, f64::INFINITY]);
    let among_many = |score| of(&(0..20).map(f64::from).chain([score]).collect::<Vec<_>>());
    assert_eq!(among_many(FAILED), among_many(-1.0));
}

#[test]
fn missing_equal_and_non_finite_scores() {
    assert_eq!(interquartile_mean(&[]), None);
    let equal = interquartile_mean(&[0.1; 3]).unwrap();
    assert_eq!([equal.value, equal.low, equal.high], [0.1; 3]);
    assert!(interquartile_mean(&[1.0, 2.0, 3.0, f64::NAN]).unwrap().value.is_nan());
    assert_eq!(interquartile_mean(&[1.0, 2.0, 3.0, f64::INFINITY]).unwrap().value, 2.5);
}
