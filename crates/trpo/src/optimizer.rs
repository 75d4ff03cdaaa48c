use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use trpo_policy::Policy;

use crate::method::TrustRegion;
use crate::{Batch, CompiledPolicy, Engine, Error, Method, StepReport, StepSettings, step};

/// Takes trust-region steps on a Burn module, as an optimiser takes gradient steps.
pub struct Trpo {
    /// May be changed between steps.
    pub settings: StepSettings,
    method: Box<dyn Method>,
    engine: Engine,
    compiled: Option<CompiledPolicy>,
    rng: Xoshiro256PlusPlus,
}

impl Trpo {
    /// An optimiser that computes on `engine`.
    pub fn new(engine: Engine, settings: StepSettings) -> Self {
        Self {
            settings,
            method: Box::new(TrustRegion),
            engine,
            compiled: None,
            rng: Xoshiro256PlusPlus::seed_from_u64(0),
        }
    }

    /// Takes this method's steps instead. It then serves one architecture, as the method may keep state.
    pub fn with_method(self, method: impl Method + 'static) -> Self {
        Self { method: Box::new(method), ..self }
    }

    /// Seeds the choice of rows for minibatches, and for Fisher products if `fisher_fraction` is below one.
    pub fn with_seed(self, seed: u64) -> Self {
        Self { rng: Xoshiro256PlusPlus::seed_from_u64(seed), ..self }
    }

    /// Improves `policy` on a batch that it gathered, or leaves it as it is and reports why.
    ///
    /// The module is traced and checked in every call, so changes to it are always seen. It is compiled again
    /// only when something other than its trainable parameters has changed.
    pub fn step(&mut self, policy: &mut impl Policy, batch: &Batch) -> Result<StepReport, Error> {
        let observation_size = batch.observation_size()?;
        let compiled = match &mut self.compiled {
            Some(compiled) => compiled.refresh(policy, observation_size).map(|()| compiled)?,
            none => none.insert(CompiledPolicy::new(&self.engine, policy, observation_size)?),
        };
        let report = step(&mut *self.method, compiled, batch, &self.settings, &mut self.rng)?;
        if report.accepted() {
            compiled.store(policy)?;
        }
        Ok(report)
    }
}
