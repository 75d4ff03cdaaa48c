//! What a policy met, and the advantages that follow from it.

use crate::batch::check_rows;
use crate::{CompiledCritic, Error, Estimator, ObservationRows, gae};

/// Trajectories laid end to end. Each row is one time step.
#[derive(Clone, Debug, Default)]
pub struct Experience {
    /// Row after row, the values that the policy saw.
    pub observations: ObservationRows,
    /// Row after row, the action as it was sampled.
    pub actions: Vec<f32>,
    /// Each row's reward.
    pub rewards: Vec<f32>,
    /// How the rows divide into trajectories.
    pub trajectories: Vec<Trajectory>,
    /// A vine's branches. The policy then learns from these, and the critic from the rest, the trunk.
    pub branches: Option<Branches>,
}

/// Consecutive steps of one episode.
#[derive(Clone, Debug)]
pub struct Trajectory {
    /// How many rows it has.
    pub steps: usize,
    /// The observation after the last step, if the episode was cut short there by a time limit or
    /// by the end of the batch. `None` if it terminated, so that nothing more can be earned.
    pub cut_at: Option<Vec<f32>>,
}

/// K actions tried in each of some states, each followed by a short rollout.
#[derive(Clone, Debug, Default)]
pub struct Branches {
    /// How the actions were chosen, and K.
    pub estimator: Estimator,
    /// State after state, the values that the policy saw.
    pub observations: Vec<f32>,
    /// Branch after branch, its first action.
    pub actions: Vec<f32>,
    /// Branch after branch, the reward of each step.
    pub rewards: Vec<f32>,
    /// One for each branch.
    pub trajectories: Vec<Trajectory>,
}

impl Experience {
    /// Each row's [`gae`] under these values. With values of zero and λ = 1 that is its discounted return.
    pub(crate) fn advantages(
        &self,
        critic: Option<&CompiledCritic>,
        values: &[f32],
        gamma: f64,
        lambda: f64,
    ) -> Result<Vec<f32>, Error> {
        let mut advantages = Vec::with_capacity(values.len());
        for (rewards, last_value) in with_last_values(&self.rewards, &self.trajectories, critic)? {
            let values = &values[advantages.len()..][..rewards.len()];
            advantages.extend(gae(rewards, values, last_value, gamma, lambda));
        }
        Ok(advantages)
    }

    /// Each row's discounted sum of the rewards up to its trajectory's end.
    pub fn discounted_returns(&self, gamma: f64) -> Result<Vec<f32>, Error> {
        self.advantages(None, &vec![0.0; self.rewards.len()], gamma, 1.0)
    }
}

impl Branches {
    /// Q̂ = Σₜ γᵗ rₜ + γᵀ V(s_T) for each branch.
    pub fn action_values(&self, critic: Option<&CompiledCritic>, gamma: f64) -> Result<Vec<f32>, Error> {
        let discounted = |(rewards, last_value): (&[f32], f32)| {
            rewards.iter().rfold(f64::from(last_value), |later, &now| f64::from(now) + gamma * later) as f32
        };
        Ok(with_last_values(&self.rewards, &self.trajectories, critic)?.into_iter().map(discounted).collect())
    }
}

/// Each trajectory's rewards, and V after its last step: zero if it terminated or there is no critic.
fn with_last_values<'a>(
    mut rewards: &'a [f32],
    trajectories: &[Trajectory],
    critic: Option<&CompiledCritic>,
) -> Result<Vec<(&'a [f32], f32)>, Error> {
    check_rows("rewards", rewards, trajectories.iter().map(|trajectory| trajectory.steps).sum(), 1)?;
    let mut cut_values = Vec::new().into_iter();
    if let Some(critic) = critic {
        let mut cuts = Vec::new();
        for cut in trajectories.iter().filter_map(|trajectory| trajectory.cut_at.as_ref()) {
            check_rows("observations at a cut", cut, 1, critic.network().input_width())?;
            cuts.extend(cut);
        }
        if !cuts.is_empty() {
            cut_values = critic.values(&cuts)?.into_iter();
        }
    }
    let split = |trajectory: &Trajectory| {
        let last_value = trajectory.cut_at.as_ref().and_then(|_| cut_values.next()).unwrap_or(0.0);
        (rewards.split_off(..trajectory.steps).unwrap_or_default(), last_value)
    };
    Ok(trajectories.iter().map(split).collect())
}
