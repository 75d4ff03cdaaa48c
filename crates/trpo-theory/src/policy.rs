//! A policy as a table, and the divergence between two.

use std::slice::Chunks;

use crate::Error;
use crate::error::{check_finite, check_length};

/// No probability is smaller, so every KL is finite and a step can bring back any action.
const LEAST_PROBABILITY: f64 = 1e-100;

/// The probability π(a∣s) of each action in each state. None is below 10⁻¹⁰⁰.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub(crate) actions: usize,
    pub(crate) probabilities: Vec<f64>,
}

impl Policy {
    /// π(a∣s) ∝ exp θ(s,a), from logits θ of shape `[states, actions]`.
    pub fn softmax(actions: usize, logits: &[f64]) -> Result<Self, Error> {
        if actions == 0 || logits.is_empty() {
            return Err(Error::Empty);
        }
        check_length("logits", logits, logits.len().next_multiple_of(actions))?;
        check_finite("logits", logits)?;
        let rows = logits.chunks(actions).flat_map(|logits| {
            let top = maximum(logits.iter().copied());
            normalise(logits.iter().map(|logit| (logit - top).exp()).collect())
        });
        Ok(Self { actions, probabilities: rows.collect() })
    }

    /// π(a∣s), as `[states, actions]`.
    pub fn probabilities(&self) -> &[f64] {
        &self.probabilities
    }

    /// maxₛ KL(π(·∣s) ‖ π̃(·∣s)), where π is this policy and π̃ is `new`.
    pub fn max_kl(&self, new: &Self) -> Result<f64, Error> {
        new.check_shape(self.shape())?;
        Ok(maximum(self.rows().zip(new.rows()).map(|(old, new)| kl(old, new))))
    }

    pub(crate) fn rows(&self) -> Chunks<'_, f64> {
        self.probabilities.chunks(self.actions)
    }

    pub(crate) fn shape(&self) -> [usize; 2] {
        [self.rows().len(), self.actions]
    }

    pub(crate) fn check_shape(&self, expected: [usize; 2]) -> Result<(), Error> {
        let found = self.shape();
        if found == expected { Ok(()) } else { Err(Error::WrongShape { expected, found }) }
    }
}

/// KL(p ‖ q) = Σ p ln(p/q) = Σ p (q/p − 1 − ln(q/p)). No terms of the second sum cancel, so it stays
/// accurate for tiny steps.
pub(crate) fn kl(old: &[f64], new: &[f64]) -> f64 {
    old.iter().zip(new).map(|(p, q)| p * (q / p - 1.0 - (q / p).ln())).sum()
}

/// One state's probabilities, in proportion to `weights`.
pub(crate) fn normalise(mut weights: Vec<f64>) -> Vec<f64> {
    let sum: f64 = weights.iter().sum();
    weights.iter_mut().for_each(|weight| *weight = (*weight / sum).max(LEAST_PROBABILITY));
    weights
}

pub(crate) fn maximum(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(f64::NEG_INFINITY, f64::max)
}
