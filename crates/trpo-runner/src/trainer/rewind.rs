//! Takes a trainer back to the start of an iteration that has failed, so that every whole one can still be saved.

use std::sync::Arc;

use trpo::Vector;

use super::{Statistics, Trainer};
use crate::Error;
use crate::normalizer::Normalizer;
use crate::rollout::CopyState;

/// All that an iteration changes before its update.
pub(super) struct Start {
    statistics: Option<Statistics>,
    normalizer: Option<Arc<Normalizer>>,
    /// New statistics are folded into these.
    policy: Vector,
    critic: Option<Vector>,
    environments: Vec<CopyState>,
}

impl Trainer {
    /// None among ranks, where a failure ends the job.
    pub(super) fn start_of_iteration(&self) -> Option<Start> {
        let environments = (self.job.ranks().count() == 1).then(|| self.rollout.save().ok())??;
        Some(Start {
            statistics: self.statistics.clone(),
            normalizer: self.actor.normalizer.clone(),
            policy: self.agent.policy.parameters().clone(),
            critic: self.agent.critic.as_ref().map(|critic| critic.parameters().clone()),
            environments,
        })
    }

    /// Returns whether the trainer is whole again. Environments that cannot save their state start new episodes.
    pub(super) fn rewind(&mut self, start: Option<Start>, error: &Error) -> bool {
        // These come before the policy's step. After any other, the update may be half done.
        let Some(start) = start.filter(|_| matches!(error, Error::Environment { .. } | Error::Diverged(_)))
        else {
            return false;
        };
        self.statistics = start.statistics;
        self.actor.normalizer = start.normalizer;
        let steps = self.summary.steps;
        self.set_parameters(&start.policy, start.critic.as_ref()).is_ok()
            && (self.rollout.abandon(steps) || self.rollout.restore(&start.environments, steps).is_ok())
    }
}
