use trpo::{Critic, Family, Method, Policy, TracedModule, trace_critic, trace_policy};

/// Burn modules of your own, for [`Trainer::with_modules`](crate::Trainer::with_modules). A run
/// starts from their weights and does not change them. What is not given is a perceptron.
#[derive(Default)]
pub struct Modules<'a> {
    pub(super) policy: Option<Own<'a, (TracedModule, Family, Vec<f32>)>>,
    pub(super) critic: Option<Own<'a, (TracedModule, Vec<f32>)>>,
    pub(super) method: Option<Box<dyn Method>>,
}

/// A module of any type.
pub(super) struct Own<'a, Traced> {
    pub(super) name: String,
    pub(super) trace: Box<Trace<'a, Traced>>,
}

/// Takes the size of an observation.
type Trace<'a, Traced> = dyn Fn(usize) -> Result<Traced, trpo::Error> + 'a;

impl<'a> Modules<'a> {
    /// Trains this policy. It is given normalised observations, if the run normalises.
    pub fn policy<P: Policy>(self, policy: &'a P) -> Self {
        let trace = Box::new(move |inputs| trace_policy(policy, inputs));
        Self { policy: Some(Own { name: name_of::<P>(), trace }), ..self }
    }

    /// Trains this critic.
    pub fn critic<C: Critic>(self, critic: &'a C) -> Self {
        let trace = Box::new(move |inputs| trace_critic(critic, inputs));
        Self { critic: Some(Own { name: name_of::<C>(), trace }), ..self }
    }

    /// Updates the policy with this method, in place of `update.method`.
    pub fn method(self, method: impl Method + 'static) -> Self {
        Self { method: Some(Box::new(method)), ..self }
    }
}

fn name_of<T>() -> String {
    std::any::type_name::<T>().to_owned()
}
