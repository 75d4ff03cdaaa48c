use trpo_theory::Policy;

use crate::{assert_close, cases, coin, dot, two_states};

#[test]
fn two_states_match_their_closed_forms() {
    let (gamma, p) = (0.8, 0.3);
    let old = two_states(gamma).evaluate(&coin(p)).unwrap();
    // Every step after the first is in state 1 with probability p.
    let later = gamma / (1.0 - gamma);
    assert_close(&[old.eta()], &[later * p], 1e-12);
    assert_close(old.values(), &[later * p, 1.0 + later * p], 1e-12);
    assert_close(old.advantages(), &[-gamma * p, gamma * (1.0 - p)].repeat(2), 1e-12);
    assert_close(old.visitation(), &[1.0 + later * (1.0 - p), later * p], 1e-12);
    assert_close(&[two_states(gamma).optimum().unwrap().eta()], &[later], 1e-12);
}

#[test]
fn return_and_visitation_match_their_power_series() {
    for case in cases(40) {
        let (mdp, policy) = (&case.mdp, case.old.policy().probabilities());
        let (mut eta, mut visitation) = (0.0, vec![0.0; mdp.states()]);
        // γᵗ P(sₜ = s)
        let mut now = mdp.start().to_vec();
        while now.iter().sum::<f64>() > 1e-13 {
            let mut next = vec![0.0; mdp.states()];
            for (pair, transition) in mdp.transitions().chunks(mdp.states()).enumerate() {
                let weight = now[pair / mdp.actions()] * policy[pair];
                eta += weight * mdp.rewards()[pair];
                visitation[pair / mdp.actions()] += weight;
                next.iter_mut().zip(transition).for_each(|(next, p)| *next += mdp.gamma() * weight * p);
            }
            now = next;
        }
        assert_close(&[case.old.eta()], &[eta], 1e-9);
        assert_close(case.old.visitation(), &visitation, 1e-9);
    }
}

#[test]
fn the_performance_difference_identity_holds() {
    for mut case in cases(300) {
        let old = case.old.clone();
        let policy = case.near(old.policy(), 5.0);
        let new = case.mdp.evaluate(&policy).unwrap();
        let difference = dot(new.visitation(), &old.expected_advantages(&policy).unwrap());
        assert_close(&[new.eta() - old.eta()], &[difference], 1e-9);
    }
}

#[test]
fn the_surrogate_matches_the_return_to_first_order() {
    const H: f64 = 1e-4;
    for case in cases(100) {
        let slopes = |function: &dyn Fn(&Policy) -> f64| -> Vec<f64> {
            let at = |index: usize, shift| {
                let mut logits = case.logits.clone();
                logits[index] += shift;
                function(&Policy::softmax(case.mdp.actions(), &logits).unwrap())
            };
            (0..case.logits.len()).map(|index| (at(index, H) - at(index, -H)) / (2.0 * H)).collect()
        };
        let surrogate = |policy: &Policy| case.old.surrogate(policy).unwrap();
        assert_close(&[surrogate(case.old.policy())], &[case.old.eta()], 1e-10);
        assert_close(&slopes(&|policy| case.eta(policy)), &case.old.gradient(), 1e-6);
        assert_close(&slopes(&surrogate), &case.old.gradient(), 1e-6);
    }
}

#[test]
fn no_action_improves_on_the_optimum() {
    for case in cases(100) {
        assert!(case.mdp.optimum().unwrap().advantages().iter().all(|&advantage| advantage < 1e-10));
    }
}
