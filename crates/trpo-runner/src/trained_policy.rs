use std::sync::Arc;

use trpo::{CompiledPolicy, Engine, Family, Policy, TracedModule};
use trpo_env::{Factory, Spec};

use crate::exploration::Exploration;
use crate::normalizer::Normalizer;
use crate::settings::{Architecture, EnvSettings};
use crate::{Actor, Choice, Error};

/// All that acting needs: weights, the network's graph, spaces and normaliser.
#[derive(Clone, Debug)]
pub struct TrainedPolicy {
    pub(crate) env: EnvSettings,
    pub(crate) spec: Spec,
    pub(crate) architecture: Architecture,
    pub(crate) family: Family,
    pub(crate) noise_correlation: f64,
    pub(crate) network: TracedModule,
    pub(crate) theta: Vec<f32>,
    pub(crate) normalizer: Option<Arc<Normalizer>>,
}

impl TrainedPolicy {
    /// The environment that it was trained on.
    pub fn env(&self) -> &EnvSettings {
        &self.env
    }

    /// The spaces and the time limit that it was trained with.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// Compiles it for acting.
    pub fn actor(&self) -> Result<Actor, Error> {
        Actor::new(self, Choice::MostLikely, 1)
    }

    /// Writes its weights into a module of the type that was trained. The module expects normalised
    /// observations, if the run normalised.
    pub fn store(&self, module: &mut impl Policy) -> Result<(), Error> {
        Ok(self.network.store(&self.theta, module)?)
    }

    pub(crate) fn exploration(&self) -> Exploration {
        Exploration {
            observation_size: self.network.input_width(),
            family: self.family,
            correlation: self.noise_correlation as f32,
        }
    }

    /// Compiles it for training, on the rows that its exploration gives.
    pub(crate) fn compile(&self, engine: &Engine) -> Result<CompiledPolicy, Error> {
        Ok(CompiledPolicy::from_traced(
            engine,
            self.exploration().policy(&self.network)?,
            self.family,
            self.theta.clone(),
        )?)
    }

    /// Refuses an environment in which it cannot act as it was trained to.
    pub(crate) fn check_fits(&self, environment: &Factory) -> Result<(), Error> {
        let (trained, given) = (&self.spec, environment.spec());
        let difference = if trained.observation.size() != given.observation.size() {
            format!(
                "the policy sees {}, but {} shows {}",
                trained.observation,
                environment.name(),
                given.observation
            )
        } else if trained.action != given.action {
            format!(
                "the policy acts in {:?}, but {} takes {:?}",
                trained.action,
                environment.name(),
                given.action
            )
        } else {
            return Ok(());
        };
        Err(Error::Usage(difference))
    }
}
