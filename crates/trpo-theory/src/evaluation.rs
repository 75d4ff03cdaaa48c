//! Section 2: what a policy earns, and what that predicts about another policy.

use crate::error::check_finite;
use crate::linear::{dot, solve_discounted};
use crate::{Error, Mdp, Policy};

/// Everything about one policy π on one MDP. It comes from [`Mdp::evaluate`].
#[derive(Clone, Debug, PartialEq)]
pub struct Evaluation {
    pub(crate) gamma: f64,
    policy: Policy,
    eta: f64,
    values: Vec<f64>,
    advantages: Vec<f64>,
    visitation: Vec<f64>,
}

impl Mdp {
    /// Solves V = r_π + γP_π V and ρ = ρ₀ + γP_πᵀ ρ, where r_π and P_π are averaged over π's actions.
    pub fn evaluate(&self, policy: &Policy) -> Result<Evaluation, Error> {
        let (states, gamma) = (self.states(), self.gamma());
        policy.check_shape([states, self.actions()])?;

        let mut rewards = vec![0.0; states];
        let mut chain = vec![vec![0.0; states]; states];
        for (state, probabilities) in policy.rows().enumerate() {
            for (action, probability) in probabilities.iter().enumerate() {
                let (reward, next) = self.effect(state, action);
                rewards[state] += probability * reward;
                chain[state].iter_mut().zip(next).for_each(|(sum, next)| *sum += probability * next);
            }
        }
        let values = solve_discounted(&rewards, gamma, |from, to| chain[from][to]);
        let visitation = solve_discounted(self.start(), gamma, |to, from| chain[from][to]);

        let mut advantages = Vec::new();
        for (state, value) in values.iter().enumerate() {
            let effects = (0..self.actions()).map(|action| self.effect(state, action));
            advantages.extend(effects.map(|(reward, next)| reward + gamma * dot(next, &values) - value));
        }
        // Finite rewards can still overflow when they are summed.
        check_finite("advantages", &advantages)?;

        let eta = dot(self.start(), &values);
        Ok(Evaluation { gamma, policy: policy.clone(), eta, values, advantages, visitation })
    }
}

impl Evaluation {
    /// The policy π that was evaluated.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// The expected discounted return, η(π) = E Σₜ γᵗ r(sₜ,aₜ) = Σₛ ρ₀(s) V(s).
    pub fn eta(&self) -> f64 {
        self.eta
    }

    /// V(s), the expected discounted return from each state.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// A(s,a) = r(s,a) + γ Σₛ′ P(s′∣s,a) V(s′) − V(s), as `[states, actions]`.
    pub fn advantages(&self) -> &[f64] {
        &self.advantages
    }

    /// The discounted visitation frequencies, ρ(s) = Σₜ γᵗ P(sₜ = s). They sum to 1/(1−γ).
    pub fn visitation(&self) -> &[f64] {
        &self.visitation
    }

    /// Ā(s) = Σₐ π̃(a∣s) A(s,a) for each state, where π̃ is `new`.
    ///
    /// The performance-difference identity is η(π̃) = η(π) + Σₛ ρ_π̃(s) Ā(s).
    pub fn expected_advantages(&self, new: &Policy) -> Result<Vec<f64>, Error> {
        new.check_shape(self.policy.shape())?;
        Ok(new.rows().zip(self.advantages.chunks(new.actions)).map(|(new, row)| dot(new, row)).collect())
    }

    /// L(π̃) = η(π) + Σₛ ρ_π(s) Ā(s): the identity, as if π̃ visited the states that π does.
    pub fn surrogate(&self, new: &Policy) -> Result<f64, Error> {
        Ok(self.eta + dot(&self.visitation, &self.expected_advantages(new)?))
    }

    /// ∂η/∂θ(s,a) = ρ(s) π(a∣s) A(s,a) for softmax logits θ, as `[states, actions]`. At π it is also
    /// the gradient of L.
    pub fn gradient(&self) -> Vec<f64> {
        let pairs = self.policy.probabilities.iter().zip(&self.advantages).enumerate();
        pairs.map(|(i, (p, advantage))| self.visitation[i / self.policy.actions] * p * advantage).collect()
    }
}
