use std::sync::Arc;

use burn::tensor::Device;

use trpo::{MlpConfig, MlpPolicy, TracedModule};
use trpo_env::Spec;

use crate::actor::family_for;
use crate::normalizer::Normalizer;
use crate::settings::EnvSettings;
use crate::{Actor, Error};

/// All that acting needs: weights, architecture, spaces and normaliser.
#[derive(Clone, Debug)]
pub struct TrainedPolicy {
    pub(crate) env: EnvSettings,
    pub(crate) spec: Spec,
    pub(crate) architecture: MlpConfig,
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
        let mut actor = Actor::new(&self.network, &self.theta, &self.spec.action, 1)?;
        actor.normalizer = self.normalizer.clone();
        Ok(actor)
    }
}

/// A module of this architecture for these spaces, whose weights are there to be replaced.
pub(crate) fn blank_module(architecture: &MlpConfig, spec: &Spec) -> MlpPolicy {
    let (inputs, family) = (spec.observation.size(), family_for(&spec.action));
    architecture.blank_policy(inputs, family, &Device::flex())
}
