//! The paper's claims, on seeded random MDPs and against answers found another way.

mod bound;
mod environment;
mod evaluation;
mod inputs;
mod steps;

use rand::{RngExt, SeedableRng};
use trpo_env::Stream;
use trpo_theory::{Evaluation, Mdp, Policy};

/// A random MDP, and a random policy on it.
struct Case {
    mdp: Mdp,
    logits: Vec<f64>,
    old: Evaluation,
    rng: Stream,
}

fn cases(count: u64) -> impl Iterator<Item = Case> {
    (0..count).map(|seed| {
        let mut rng = Stream::seed_from_u64(seed);
        let (states, actions) = (rng.random_range(1..=6), rng.random_range(2..=4));
        let gamma = [0.1, 0.5, 0.9, 0.99][seed as usize % 4];
        let mdp = Mdp::random(states, actions, gamma, &mut rng).unwrap();
        let logits: Vec<f64> = (0..states * actions).map(|_| rng.random_range(-2.0..2.0)).collect();
        let old = mdp.evaluate(&Policy::softmax(actions, &logits).unwrap()).unwrap();
        Case { mdp, logits, old, rng }
    })
}

impl Case {
    /// `policy`, with each logit moved at random by up to `size`.
    fn near(&mut self, policy: &Policy, size: f64) -> Policy {
        let logits = policy.probabilities().iter().map(|p| p.ln() + self.rng.random_range(-size..size));
        Policy::softmax(self.mdp.actions(), &logits.collect::<Vec<_>>()).unwrap()
    }

    fn eta(&self, policy: &Policy) -> f64 {
        self.mdp.evaluate(policy).unwrap().eta()
    }
}

/// Action a leads to state a, from state 0 at first. Each step from state 1 pays 1.
fn two_states(gamma: f64) -> Mdp {
    Mdp::new(2, &[0.0, 0.0, 1.0, 1.0], &[1.0, 0.0, 0.0, 1.0].repeat(2), &[1.0, 0.0], gamma).unwrap()
}

/// Takes action 1 with probability `p` in both states.
fn coin(p: f64) -> Policy {
    Policy::softmax(2, &[(1.0 - p).ln(), p.ln()].repeat(2)).unwrap()
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    let close = found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() <= tolerance);
    assert!(close && found.len() == expected.len(), "found {found:?}, expected {expected:?}");
}
