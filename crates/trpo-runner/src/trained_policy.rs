use std::sync::Arc;

use trpo::{CompiledPolicy, Engine, Family, Policy, TracedModule};
use trpo_env::{Factory, Leaf, Space, Spec};

use crate::actions::ActionBounds;
use crate::encoding::{Encoding, Stacks};
use crate::error::usage;
use crate::exploration::Exploration;
use crate::normalizer::Normalizer;
use crate::row_layout::{Memory, RowLayout};
use crate::settings::{Architecture, Continuous, ConvolutionSettings, EnvSettings};
use crate::{Actor, Choice, Error, Settings};

/// All that acting needs: weights, the network's graph, spaces and normaliser.
#[derive(Clone, Debug)]
pub struct TrainedPolicy {
    pub(crate) env: EnvSettings,
    pub(crate) spec: Spec,
    pub(crate) stacks: Stacks,
    pub(crate) architecture: Architecture,
    pub(crate) convolution: ConvolutionSettings,
    pub(crate) family: Family,
    pub(crate) noise_correlation: f64,
    /// [observation, mask, state] ↦ [distribution, next state]
    pub(crate) network: TracedModule,
    pub(crate) theta: Vec<f32>,
    pub(crate) normalizer: Option<Arc<Normalizer>>,
    /// What its environment had [learned](trpo_env::VectorEnvironment::learned).
    pub(crate) learned: Option<String>,
}

impl TrainedPolicy {
    pub(crate) fn new(
        settings: &Settings,
        spec: Spec,
        stacks: Stacks,
        family: Family,
        network: TracedModule,
        theta: Vec<f32>,
        normalizer: Option<Arc<Normalizer>>,
    ) -> Self {
        let (env, convolution) = (settings.env.clone(), settings.convolution.clone());
        let (architecture, noise_correlation) =
            (settings.policy.architecture(), settings.policy.noise_correlation);
        Self {
            env,
            spec,
            stacks,
            architecture,
            convolution,
            family,
            noise_correlation,
            network,
            theta,
            normalizer,
            learned: None,
        }
    }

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
        self.actor_for(Choice::MostLikely)
    }

    /// The same, for [`Actor::act_on_each`] to choose in this way.
    pub fn actor_for(&self, choice: Choice) -> Result<Actor, Error> {
        Actor::new(self, choice, 1, None)
    }

    /// Writes its weights into a module of the type that was trained. To act with that, give it the
    /// [`features`](Self::features) of an observation, and pass what it chooses to [`action`](Self::action).
    pub fn store(&self, module: &mut impl Policy) -> Result<(), Error> {
        Ok(self.network.store(&self.theta, module)?)
    }

    /// What its module is given for a raw observation: numbers normalised, if the run normalised, choices
    /// one-hot, and images as they are. The observation comes without its mask, which applies after the module.
    pub fn features(&self, observation: &[f32]) -> Result<Vec<f32>, Error> {
        let encoding = Encoding::new(&Spec { masked: false, ..self.spec.clone() }, self.stacks);
        encoding.check(observation, 1)?;
        let mut row = observation.to_vec();
        self.normalizer.iter().for_each(|normalizer| normalizer.apply(&mut row, encoding.numbers()));
        Ok(encoding.features(&row))
    }

    /// The environment's action for one from its module's distribution, where the bounds are ±1.
    pub fn action(&self, chosen: &[f32]) -> Result<Vec<f32>, Error> {
        let size = self.spec.action.size();
        if chosen.len() != size {
            return Err(usage(format!("an action must be {size} numbers, not {}", chosen.len())));
        }
        let mut action = chosen.to_vec();
        ActionBounds::of(&self.spec.action).fit(&mut action);
        Ok(action)
    }

    pub(crate) fn encoding(&self) -> Encoding {
        Encoding::new(&self.spec, self.stacks)
    }

    /// The values that it remembers from step to step.
    pub(crate) fn state_size(&self) -> usize {
        self.network.output_width() - self.family.parameter_size()
    }

    /// The rows that it needs to choose so, beside this critic.
    pub(crate) fn layout(&self, choice: Choice, critic: Option<&TracedModule>) -> RowLayout {
        let (observation_size, correlation) = (self.spec.observation.size(), self.noise_correlation as f32);
        let memory = match (self.state_size(), critic.map_or(0, |critic| critic.output_width() - 1)) {
            _ if correlation > 0.0 && choice == Choice::Sample => Memory::Noise(Exploration {
                observation_size,
                action_size: self.family.action_size(),
                correlation,
            }),
            (0, 0) => Memory::Nothing,
            (policy, critic) => Memory::States { policy, critic },
        };
        RowLayout { observation_size, input_size: self.spec.input_size(), memory }
    }

    /// Compiles it for training on such rows, through this many steps if it is recurrent.
    pub(crate) fn compile(
        &self,
        engine: &Engine,
        layout: RowLayout,
        steps: usize,
    ) -> Result<CompiledPolicy, Error> {
        let network = layout.policy(&self.network, &self.family, Some(steps))?;
        Ok(CompiledPolicy::from_traced(engine, network, self.family.clone(), self.theta.clone())?)
    }

    /// Makes settings say what this policy is.
    pub(crate) fn describe(&self, settings: &mut Settings) {
        if self.encoding().number_count() > 0 {
            settings.rollout.normalize = self.normalizer.is_some();
        }
        let has_beta = self.family.variables().iter().any(|family| matches!(family, Family::Beta { .. }));
        settings.policy.distribution = if has_beta { Continuous::Beta } else { Continuous::Gaussian };
        settings.policy.noise_correlation = self.noise_correlation;
        settings.policy.set_architecture(self.architecture.clone());
        (settings.convolution, settings.memory.size) = (self.convolution.clone(), self.state_size());
    }

    /// Refuses an environment in which it cannot act as it was trained to.
    pub(crate) fn check_fits(&self, environment: &Factory) -> Result<(), Error> {
        let (trained, given, name) = (&self.spec, environment.spec(), environment.name());
        let difference = if trained.action != given.action {
            format!("the policy acts in {:?}, but {name} takes {:?}", trained.action, given.action)
        } else if trained.masked != given.masked {
            format!("only one of the policy and {name} has an action mask")
        } else if Encoding::of(trained) != Encoding::of(given)
            || arrangement(&trained.observation) != arrangement(&given.observation)
        {
            format!("the policy sees {}, but {name} shows {}", trained.observation, given.observation)
        } else {
            return Ok(());
        };
        Err(usage(difference))
    }
}

/// Where each value of a space lies, and what it stands for. Bounds may differ without changing that.
fn arrangement(space: &Space) -> Vec<(String, &[usize], &[i64])> {
    let place = |Leaf { path, space, .. }| match space {
        Space::MultiDiscrete { starts, shape, .. } => (path, &shape[..], &starts[..]),
        _ => (path, space.shape(), &[][..]),
    };
    space.leaves().into_iter().map(place).collect()
}
