//! Which environments a rank has, and how many of them act together.

use std::ops::Range;

use trpo::Ranks;
use trpo_env::Factory;

use crate::Error;
use crate::error::usage;
use crate::settings::{RolloutSettings, Sampling};

/// The environments that act together on a GPU. Each thread sends such batches of its own.
const GPU_GROUP: usize = 256;

/// A batch of this many multiply-adds takes a core about a millisecond, which repays the trip to a GPU.
const GPU_WORK: usize = 1 << 25;

pub(crate) struct Plan {
    /// This rank's environments among all.
    pub(crate) own: Range<usize>,
    pub(crate) group_size: usize,
    pub(crate) acts_on_gpu: bool,
}

impl Plan {
    /// `gpu_work` is the policy's multiply-adds for one observation, if there is a GPU.
    pub(crate) fn new(
        settings: &RolloutSettings,
        factory: &Factory,
        ranks: &dyn Ranks,
        gpu_work: Option<usize>,
    ) -> Result<Self, Error> {
        let own = Self::share(settings, ranks)?;
        let in_step = settings.episodes.is_none() && settings.sampling == Sampling::SinglePath;
        let batch = if factory.is_local() { own.len() } else { own.len().min(GPU_GROUP) };
        let acts_on_gpu = in_step && gpu_work.is_some_and(|work| work.saturating_mul(batch) >= GPU_WORK);
        let group_size = match own.len() {
            _ if !in_step => 1,
            // Those on the calling thread are one group.
            _ if acts_on_gpu || factory.is_local() => batch,
            // A vector's worth, once that still leaves several groups.
            64.. => 16,
            _ => 1,
        };
        Ok(Self { own, group_size, acts_on_gpu })
    }

    /// Every rank gets some of the environments that have episodes to play.
    pub(crate) fn share(settings: &RolloutSettings, ranks: &dyn Ranks) -> Result<Range<usize>, Error> {
        let (key, busy) = match settings.episodes {
            Some(episodes) if episodes < settings.envs => ("rollout.episodes", episodes),
            _ => ("rollout.envs", settings.envs),
        };
        if busy < ranks.count() {
            return Err(usage(format!(
                "`{key}` is {busy}, too few for {} ranks to share; use fewer ranks or, in a new run, raise it",
                ranks.count()
            )));
        }
        let own = ranks.share(busy);
        Ok(own.start..if own.end == busy { settings.envs } else { own.end })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Settings;
    use crate::job::Job;

    #[test]
    fn only_large_batches_act_on_a_gpu() {
        let factory = Settings::default().env.built_in().unwrap();
        let plan = |envs, gpu_work| {
            let settings = RolloutSettings { envs, ..RolloutSettings::default() };
            let plan = Plan::new(&settings, &factory, &Job::default(), gpu_work).unwrap();
            (plan.acts_on_gpu, plan.group_size)
        };
        assert_eq!(plan(300, Some(384 * 384)), (true, 256));
        assert_eq!(plan(32, Some(1024 * 1024)), (true, 32));
        assert_eq!([plan(300, Some(64 * 64)), plan(300, None)], [(false, 16); 2]);
    }
}
