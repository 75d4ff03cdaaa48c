//! A finite Markov decision process.

use rand::{Rng, RngExt};

use crate::Error;
use crate::error::{check_finite, check_length};

/// How far from 1 the sum of a given distribution may be.
const SUM_TOLERANCE: f64 = 1e-9;
/// A random MDP may have this many transition probabilities, which take 1 GiB.
const MAX_TRANSITIONS: usize = 1 << 27;

/// Rewards r(s,a), transitions P(s′∣s,a), a start distribution ρ₀ and a discount γ. It never ends.
#[derive(Clone, Debug, PartialEq)]
pub struct Mdp {
    actions: usize,
    rewards: Vec<f64>,
    transitions: Vec<f64>,
    start: Vec<f64>,
    gamma: f64,
}

impl Mdp {
    /// Checks the tables, and that 0 ≤ γ < 1.
    ///
    /// # Shapes
    ///
    /// - `rewards`: `[states, actions]`
    /// - `transitions`: `[states, actions, next states]`
    /// - `start`: `[states]`
    pub fn new(
        actions: usize,
        rewards: &[f64],
        transitions: &[f64],
        start: &[f64],
        gamma: f64,
    ) -> Result<Self, Error> {
        let states = start.len();
        if states == 0 || actions == 0 {
            return Err(Error::Empty);
        }
        if !(0.0..1.0).contains(&gamma) {
            return Err(Error::InvalidGamma(gamma));
        }
        check_length("rewards", rewards, states.saturating_mul(actions))?;
        check_length("transitions", transitions, states.saturating_mul(rewards.len()))?;
        check_finite("rewards", rewards)?;
        let transitions = read_distributions("transitions", transitions, states)?;
        let start = read_distributions("start probabilities", start, states)?;
        Ok(Self { actions, rewards: rewards.to_vec(), transitions, start, gamma })
    }

    /// An MDP with rewards uniform in [0, 1), whose distributions each favour a few states.
    pub fn random(states: usize, actions: usize, gamma: f64, rng: &mut impl Rng) -> Result<Self, Error> {
        if states == 0 || actions == 0 {
            return Err(Error::Empty);
        }
        if states.saturating_mul(states).saturating_mul(actions) > MAX_TRANSITIONS {
            return Err(Error::TooLarge { states, actions });
        }
        let rewards: Vec<f64> = (0..states * actions).map(|_| rng.random()).collect();
        let transitions: Vec<f64> = rewards.iter().flat_map(|_| random_distribution(states, rng)).collect();
        Self::new(actions, &rewards, &transitions, &random_distribution(states, rng), gamma)
    }

    /// How many states there are.
    pub fn states(&self) -> usize {
        self.start.len()
    }

    /// How many actions each state offers.
    pub fn actions(&self) -> usize {
        self.actions
    }

    /// The discount γ.
    pub fn gamma(&self) -> f64 {
        self.gamma
    }

    /// r(s,a), as `[states, actions]`.
    pub fn rewards(&self) -> &[f64] {
        &self.rewards
    }

    /// P(s′∣s,a), as `[states, actions, next states]`.
    pub fn transitions(&self) -> &[f64] {
        &self.transitions
    }

    /// The start distribution ρ₀.
    pub fn start(&self) -> &[f64] {
        &self.start
    }

    /// r(s,a) and P(·∣s,a).
    pub(crate) fn effect(&self, state: usize, action: usize) -> (f64, &[f64]) {
        let row = state * self.actions + action;
        (self.rewards[row], &self.transitions[row * self.states()..][..self.states()])
    }
}

fn read_distributions(what: &'static str, table: &[f64], states: usize) -> Result<Vec<f64>, Error> {
    let mut distributions = Vec::with_capacity(table.len());
    for (row, given) in table.chunks(states).enumerate() {
        let sum: f64 = given.iter().sum();
        // NaN fails both of these comparisons.
        let valid = given.iter().all(|&p| p >= 0.0) && (sum - 1.0).abs() <= SUM_TOLERANCE;
        if !valid {
            return Err(Error::NotDistribution { what, row });
        }
        // The values would magnify what is left over by 1/(1−γ).
        distributions.extend(given.iter().map(|p| p / sum));
    }
    Ok(distributions)
}

fn random_distribution(states: usize, rng: &mut impl Rng) -> Vec<f64> {
    // With even weights, every policy would visit the same states and L would nearly equal η.
    let weights: Vec<f64> = (0..states).map(|_| (1.0 - rng.random::<f64>()).powi(8)).collect();
    let sum: f64 = weights.iter().sum();
    weights.iter().map(|weight| weight / sum).collect()
}
