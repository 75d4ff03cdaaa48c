use trpo_theory::Policy;

use crate::{assert_close, cases, two_states};

#[test]
fn two_states_match_the_closed_form() {
    let policy = |first: f64, second: f64| {
        Policy::softmax(2, &[1.0 - first, first, 1.0 - second, second].map(f64::ln)).unwrap()
    };
    // ρ = (1.8, 3.2) and A = (−0.64, 0.16), so ε comes from a negative advantage.
    let old = two_states(0.8).evaluate(&policy(0.8, 0.8)).unwrap();
    let surrogate = 3.2 + 0.8 * (1.8 * (0.9 - 0.8) + 3.2 * (0.5 - 0.8));
    let penalty = 4.0 * 0.64 * 0.8 / (0.2 * 0.2);
    let kl = 0.8 * f64::ln(0.8 / 0.5) + 0.2 * f64::ln(0.2 / 0.5);
    let found = [old.penalty(), old.bound(&policy(0.9, 0.5)).unwrap()];
    assert_close(&found, &[penalty, surrogate - penalty * kl], 1e-11);
}

#[test]
fn the_bound_is_never_violated_though_the_surrogate_overshoots() {
    let (mut overshoots, mut greatest_share) = (0, 0.0_f64);
    for mut case in cases(400) {
        let old = case.old.clone();
        for size in [0.01, 0.1, 1.0, 3.0, 10.0].repeat(4) {
            let new = case.near(old.policy(), size);
            let (eta, surrogate, bound) =
                (case.eta(&new), old.surrogate(&new).unwrap(), old.bound(&new).unwrap());
            assert!(eta >= bound - 1e-10, "η = {eta} is below the bound {bound}");
            if surrogate > eta + 1e-8 {
                overshoots += 1;
                greatest_share = greatest_share.max((surrogate - eta) / (surrogate - bound));
            }
        }
    }
    // So this test would fail with no penalty, or with a twentieth of it.
    assert!(overshoots > 1000 && greatest_share > 0.05, "{overshoots} overshoots, using {greatest_share}");
}
