use trpo_theory::{Evaluation, Mdp, Policy};

use crate::{assert_close, cases, coin, two_states};

#[test]
fn minorise_maximise_never_lowers_the_return() {
    for case in cases(24) {
        let mut old = case.old.clone();
        for _ in 0..10 {
            let new = case.mdp.evaluate(&old.minorise_maximise()).unwrap();
            let bound = old.bound(new.policy()).unwrap();
            assert!(new.eta() >= bound - 1e-10 && bound >= old.eta() - 1e-10);
            old = new;
        }
        assert!(old.eta() > case.old.eta());
    }
}

#[test]
fn no_rival_has_a_higher_bound() {
    for mut case in cases(40) {
        let (old, best) = (case.old.clone(), case.old.minorise_maximise());
        let (peak, delta) = (old.bound(&best).unwrap(), old.policy().max_kl(&best).unwrap());
        let mut rivals =
            [0.5, 0.99, 1.01, 2.0].map(|scale| old.trust_region(scale * delta).unwrap()).to_vec();
        rivals.extend([1e-4, 1e-3, 0.01, 0.1, 1.0].repeat(40).into_iter().map(|size| case.near(&best, size)));
        assert!(rivals.iter().all(|rival| old.bound(rival).unwrap() <= peak + 1e-10));
    }
}

#[test]
fn no_rival_in_the_trust_region_has_a_higher_surrogate() {
    let mut compared = 0;
    for mut case in cases(40) {
        let (old, best) = (case.old.clone(), case.old.trust_region(0.01).unwrap());
        assert!((0.01 - 1e-10..=0.01).contains(&old.policy().max_kl(&best).unwrap()));
        for size in [1e-3, 0.01, 0.1].repeat(100) {
            let rival = case.near(&best, size);
            if old.policy().max_kl(&rival).unwrap() <= 0.01 {
                compared += 1;
                assert!(old.surrogate(&rival).unwrap() <= old.surrogate(&best).unwrap() + 1e-10);
            }
        }
    }
    assert!(compared > 1000, "only {compared} rivals were in the region");
}

#[test]
fn two_states_step_as_their_closed_forms_say() {
    let old = two_states(0.5).evaluate(&coin(0.5)).unwrap();
    // With q = (1 + x)/2, KL = −½ ln(1 − x²).
    let x = f64::sqrt(1.0 - f64::exp(-2.0 * 0.01));
    assert_close(
        old.trust_region(0.01).unwrap().probabilities(),
        coin((1.0 + x) / 2.0).probabilities(),
        1e-10,
    );
    // L = (1 + x)/2 and C = 2, so the bound peaks where ½ = 2x/(1 − x²).
    let x = f64::sqrt(5.0) - 2.0;
    assert_close(old.minorise_maximise().probabilities(), coin((1.0 + x) / 2.0).probabilities(), 1e-10);
}

#[test]
fn a_step_brings_back_an_abandoned_action() {
    let never = Policy::softmax(2, &[0.0, -1e4].repeat(2)).unwrap();
    let new = two_states(0.5).evaluate(&never).unwrap().trust_region(0.01).unwrap();
    assert_close(new.probabilities(), coin(1.0 - f64::exp(-0.01)).probabilities(), 1e-10);
}

#[test]
fn trust_region_steps_reach_the_optimum() {
    for case in cases(12) {
        let step = |old: Evaluation, _| case.mdp.evaluate(&old.trust_region(0.05).unwrap()).unwrap();
        let last = (0..60).fold(case.old.clone(), step);
        assert_close(&[last.eta()], &[case.mdp.optimum().unwrap().eta()], 1e-8);
    }
}

#[test]
fn with_no_penalty_the_step_is_greedy_and_with_no_advantage_it_stays() {
    let step = |rewards: &[f64], gamma| {
        let bandit = Mdp::new(2, rewards, &[1.0, 1.0], &[1.0], gamma).unwrap();
        bandit.evaluate(&Policy::softmax(2, &[0.0; 2]).unwrap()).unwrap().minorise_maximise()
    };
    assert_close(step(&[0.0, 1.0], 0.0).probabilities(), &[0.0, 1.0], 1e-12);
    assert_close(step(&[1.0, 1.0], 0.9).probabilities(), &[0.5, 0.5], 1e-12);
}
