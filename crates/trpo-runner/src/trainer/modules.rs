use trpo::{CompiledCritic, CompiledPolicy, Critic, Engine, Policy};

/// Burn modules of your own, for [`Trainer::with_modules`](crate::Trainer::with_modules). A run
/// starts from their weights and does not change them. What is not given is a perceptron.
#[derive(Default)]
pub struct Modules<'a> {
    pub(super) policy: Option<Own<'a, CompiledPolicy>>,
    pub(super) critic: Option<Own<'a, CompiledCritic>>,
}

/// A module of any type.
pub(super) struct Own<'a, Compiled> {
    pub(super) name: String,
    pub(super) compile: Box<Compile<'a, Compiled>>,
}

/// Takes the size of an observation.
type Compile<'a, Compiled> = dyn Fn(&Engine, usize) -> Result<Compiled, trpo::Error> + 'a;

impl<'a> Modules<'a> {
    /// Trains this policy. It is given normalised observations, if the run normalises.
    pub fn policy<P: Policy>(self, policy: &'a P) -> Self {
        let compile = Box::new(move |engine: &Engine, inputs| CompiledPolicy::new(engine, policy, inputs));
        Self { policy: Some(Own { name: name_of::<P>(), compile }), ..self }
    }

    /// Trains this critic.
    pub fn critic<C: Critic>(self, critic: &'a C) -> Self {
        let compile = Box::new(move |engine: &Engine, inputs| CompiledCritic::new(engine, critic, inputs));
        Self { critic: Some(Own { name: name_of::<C>(), compile }), ..self }
    }
}

fn name_of<T>() -> String {
    std::any::type_name::<T>().to_owned()
}
