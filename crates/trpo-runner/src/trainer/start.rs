//! Sets up a new run.

use std::sync::Arc;

use rand::{Rng, SeedableRng};
use rayon::{ThreadPool, ThreadPoolBuilder};
use trpo::{Agent, CompiledCritic, Engine, Method, TracedModule};
use trpo_env::{Factory, Spec, Stream};

use super::best::TrainingScores;
use super::{Evidence, Modules, Statistics, Trainer};
use crate::encoding::Encoding;
use crate::error::usage;
use crate::job::Job;
use crate::rollout::{Plan, Rollout};
use crate::{Actor, Choice, Device, Error, Settings, Summary, TrainedPolicy, memory};

pub(super) struct Computer {
    engine: Engine,
    pub(super) pool: ThreadPool,
    job: Job,
}

/// What learns in a run.
pub(super) struct Learners {
    pub(super) policy: TrainedPolicy,
    pub(super) critic: Option<(TracedModule, Vec<f32>)>,
    pub(super) method: Box<dyn Method>,
}

impl Trainer {
    /// Checks the settings, and sets up a new run of the built-in networks on this environment.
    pub fn new(environment: &Factory, settings: Settings) -> Result<Self, Error> {
        Self::with_modules(environment, settings, Modules::default())
    }

    /// The same, with a policy, a critic or a method of your own.
    pub fn with_modules(environment: &Factory, settings: Settings, modules: Modules) -> Result<Self, Error> {
        Self::in_job(&Job::default(), environment, settings, modules)
    }

    /// One rank's part of a new run. It sends no message.
    pub(crate) fn in_job(
        job: &Job,
        environment: &Factory,
        mut settings: Settings,
        mut modules: Modules,
    ) -> Result<Self, Error> {
        modules.describe(&mut settings);
        let saved = settings.policy.from.as_ref().map(TrainedPolicy::load).transpose()?;
        let environment =
            &environment.fitted_to(saved.as_ref().map_or(environment.spec(), TrainedPolicy::spec));
        let learned = saved.as_ref().and_then(|saved| saved.learned.clone());
        let encoding = match &saved {
            Some(saved) => Encoding::new(environment.spec(), saved.stacks),
            None => Encoding::of(environment.spec()),
        };
        let (spec, computer) = prepare(job, environment, &encoding, &mut settings)?;
        let method = settings.update.build(modules.method.take())?;
        if let Some(saved) = &saved {
            check_start(saved, environment, &settings, modules.policy.is_some())?;
        }

        let mut seeds = Stream::seed_from_u64(settings.seed);
        let [mut policy_rng, mut critic_rng, mut rollout_rng] =
            [(); 3].map(|()| Stream::from_rng(&mut seeds));
        let (network, family, theta) = match &saved {
            Some(saved) if modules.policy.is_none() => {
                (saved.network.clone(), saved.family.clone(), Vec::new())
            }
            _ => modules.trace_policy(&spec, &encoding, &settings, &mut policy_rng, &computer.pool)?,
        };
        let (theta, normalizer) = match saved {
            Some(saved) if saved.network == network => (saved.theta, saved.normalizer),
            Some(_) => {
                return Err(usage("the policy in `policy.from` is not of this module: their graphs differ"));
            }
            None => (theta, None),
        };
        let policy = TrainedPolicy::new(&settings, spec, encoding.stacks, family, network, theta, normalizer);
        let policy = TrainedPolicy { learned, ..policy };
        let critic = modules.trace_critic(&policy, &settings, &mut critic_rng, &computer.pool)?;
        let learners = Learners { policy, critic, method };
        Self::assemble(environment, settings, computer, learners, seeds.next_u64(), &mut rollout_rng)
    }

    /// Tells rank 0 of all environments. It then returns how the ranks' runs differ, if they do.
    pub(crate) fn meet_ranks(&mut self) -> Result<Option<String>, Error> {
        self.rollout.send_states()?;
        let checksum = self.checksum()?;
        for (rank, other) in (1..).zip(self.job.gather(&(self.settings.clone(), checksum))) {
            let (settings, other_checksum): (Settings, u32) = other.open()?;
            if let Some(change) = settings.changes_to(&self.settings)?.first() {
                return Ok(Some(format!(
                    "the ranks need the same settings, so on rank {rank}, {}",
                    change.as_demand()
                )));
            } else if other_checksum != checksum {
                return Ok(Some(format!("rank {rank} starts from another policy than rank 0")));
            }
        }
        Ok(None)
    }

    /// A run at its first step.
    pub(super) fn assemble(
        environment: &Factory,
        settings: Settings,
        Computer { engine, pool, job }: Computer,
        Learners { policy, critic, method }: Learners,
        agent_seed: u64,
        rollout_rng: &mut Stream,
    ) -> Result<Self, Error> {
        let (critic, critic_theta) = critic.unzip();
        let gpu_work = engine.is_gpu().then(|| policy.network.graph().multiply_adds());
        let plan = Plan::new(&settings.rollout, environment, &job, gpu_work)?;
        let mut actor = Actor::new(&policy, Choice::Sample, plan.group_size, critic.as_ref())?;
        if plan.acts_on_gpu {
            actor.move_to(&engine, &policy)?;
        }
        let compile = |(network, theta)| {
            Ok::<_, Error>(CompiledCritic::from_traced(
                &engine,
                actor.layout.critic(network, settings.memory.steps)?,
                theta,
            )?)
        };
        let compiled_critic = critic.as_ref().zip(critic_theta).map(compile).transpose()?;
        let mut agent = Agent::new(
            policy.compile(&engine, actor.layout, settings.memory.steps)?,
            compiled_critic,
            agent_seed,
        );
        agent.method = method;
        actor.follow(&agent)?;
        let mut rollout =
            Rollout::new(environment, &policy.spec, &actor, &settings.rollout, &plan, &job, rollout_rng)?;
        rollout.adopt(policy.learned)?;
        Ok(Self {
            pool: Arc::new(pool),
            rollout,
            job,
            statistics: settings
                .rollout
                .normalize
                .then(|| Statistics::new(actor.encoding.number_count(), policy.normalizer.as_deref())),
            environment: environment.clone(),
            settings,
            spec: policy.spec,
            network: policy.network,
            critic,
            agent,
            actor,
            best: None,
            training_scores: TrainingScores::default(),
            evidence: Evidence::default(),
            summary: Summary::default(),
            mid_iteration: false,
        })
    }
}

/// Checks the settings and fills in those left unset. Returns the run's spec and what computes it.
pub(super) fn prepare(
    job: &Job,
    environment: &Factory,
    encoding: &Encoding,
    settings: &mut Settings,
) -> Result<(Spec, Computer), Error> {
    settings.validate()?;
    settings.refuse_unused(environment.spec())?;
    *settings = settings.without_unused()?;
    settings.fill_in(environment, encoding);
    settings.check_suit(environment, encoding)?;
    let mut spec = environment.spec().clone();
    spec.max_episode_steps = settings.env.max_episode_steps.unwrap_or(spec.max_episode_steps);
    let engine = settings.device.unwrap_or(Device::Cpu).engine()?.among(job.clone());
    let mut own = settings.clone();
    own.rollout.envs = Plan::share(&settings.rollout, job)?.len();
    own.rollout.episodes = own.rollout.episodes.map(|all| job.ranks().share(all).len());
    own.threads =
        if settings.threads == 0 { job.share_of_cores(settings.thread_count()) } else { settings.threads };
    memory::runs_that_fit(&own, environment, encoding, &engine, job.ranks_here())?;
    let pool = ThreadPoolBuilder::new().num_threads(own.threads).build()?;
    Ok((spec, Computer { engine, pool, job: job.clone() }))
}

/// Refuses settings that misdescribe a saved policy, or that would change how it acts.
fn check_start(
    saved: &TrainedPolicy,
    environment: &Factory,
    settings: &Settings,
    own_module: bool,
) -> Result<(), Error> {
    saved.check_fits(environment)?;
    let mut needed = settings.clone();
    saved.describe(&mut needed);
    needed.policy.noise_correlation = settings.policy.noise_correlation;
    if own_module {
        // A module is compared by its graph, since its type may have any name.
        needed = Settings { rollout: needed.rollout, ..settings.clone() };
    }
    match settings.changes_to(&needed)?.first() {
        Some(change) => {
            Err(usage(format!("to start from the policy in `policy.from`, {}", change.as_demand())))
        }
        None => Ok(()),
    }
}
